apiVersion: bobbin.dev/v1alpha1
kind: Queue
metadata: {name: root.etl}
spec:
  capacity: 90%
---
apiVersion: bobbin.dev/v1alpha1
kind: Queue
metadata: {name: root.analytics}
spec:
  capacity: 10%
  maximumDriverShare: 25%
  minimumUserLimitPercent: 50
