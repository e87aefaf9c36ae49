apiVersion: bobbin.dev/v1alpha1
kind: Queue
metadata: {name: root.etl}
spec:
  capacity: 60%
---
apiVersion: bobbin.dev/v1alpha1
kind: Queue
metadata: {name: root.analytics}
spec:
  capacity: 40%
  maximumDriverShare: 25%
  minimumUserLimitPercent: 50
