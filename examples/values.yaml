# Chart values for the other examples.
jobNamespaces:
  - {name: etl, shuffleService: true}
  - {name: analytics, shuffleService: true}
  - {name: default}
