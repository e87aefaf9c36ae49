# Every node is labelled, so the default partition is empty. A job that names no partition goes to
# spark, the only one where its queue has a guarantee. With a user limit factor of 1, the driver
# and two executors run there, and the third says UserLimit.
---
apiVersion: bobbin.dev/v1alpha1
kind: Scenario
metadata: {name: empty-default-partition}
spec:
  nodes:
    - count: 2
      labels: {pool: hadoop}
      allocatable: {memory: 4096Mi, cpu: 3}
    - count: 2
      labels: {pool: spark}
      allocatable: {memory: 4096Mi, cpu: 3}
  applications:
    - name: unlabelled
      queue: tab
      user: tab
      spark:
        driver: {memory: 512m}
        executor: {memory: 512m, instances: 3}
      duration: 10m
---
apiVersion: bobbin.dev/v1alpha1
kind: NodePartition
metadata: {name: hadoop}
spec:
  nodeSelector:
    matchLabels: {pool: hadoop}
---
apiVersion: bobbin.dev/v1alpha1
kind: NodePartition
metadata: {name: spark}
spec:
  nodeSelector:
    matchLabels: {pool: spark}
  exclusive: false
---
apiVersion: bobbin.dev/v1alpha1
kind: Queue
metadata: {name: root}
spec:
  cluster: {resourceCalculator: Memory}
---
apiVersion: bobbin.dev/v1alpha1
kind: Queue
metadata: {name: root.dat}
spec:
  capacity: 80%
  userLimitFactor: 1
  maximumDriverShare: 80%
  partitions:
    spark: {capacity: 80%, maximumCapacity: 100%}
---
apiVersion: bobbin.dev/v1alpha1
kind: Queue
metadata: {name: root.tab}
spec:
  capacity: 20%
  userLimitFactor: 1
  maximumDriverShare: 80%
  partitions:
    spark: {capacity: 20%, maximumCapacity: 100%}
