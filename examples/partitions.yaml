# The two node pools of kind-config.yaml.
apiVersion: bobbin.dev/v1alpha1
kind: NodePartition
metadata:
  name: batch
spec:
  nodeSelector:
    matchLabels: {pool: batch}
  placement: Spread
---
apiVersion: bobbin.dev/v1alpha1
kind: NodePartition
metadata:
  name: adhoc
spec:
  nodeSelector:
    matchLabels: {pool: adhoc}
