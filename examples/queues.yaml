# Two teams share five 1 GiB slots of the batch partition. Each is guaranteed half, and may borrow the rest.
apiVersion: bobbin.dev/v1alpha1
kind: Queue
metadata:
  name: root
spec:
  cluster:
    minimumAllocation: {memory: 1Gi}
    resourceCalculator: Memory
    # Long enough for idle executors to be given back before any is evicted. The default is 15s.
    preemption: {waitBeforeKill: 5m}
  sparkDefaults:
    spark.dynamicAllocation.executorIdleTimeout: 10s
    # Small, so that the examples fit a laptop. With overhead, each pod takes one slot.
    spark.driver.memory: 512m
    spark.executor.memory: 512m
    spark.kubernetes.driver.request.cores: 100m
    spark.kubernetes.executor.request.cores: 100m
---
apiVersion: bobbin.dev/v1alpha1
kind: Queue
metadata:
  name: root.teams
spec:
  capacity: 100%
  partitions:
    batch:
      capacity: memory=5Gi,cpu=100%
      maximumCapacity: memory=5Gi,cpu=100%
---
apiVersion: bobbin.dev/v1alpha1
kind: Queue
metadata:
  name: root.teams.etl
spec:
  capacity: 50%
  defaultPartition: batch
  partitions:
    batch: {capacity: 50%, maximumCapacity: 100%}
---
apiVersion: bobbin.dev/v1alpha1
kind: Queue
metadata:
  name: root.teams.analytics
spec:
  capacity: 50%
  defaultPartition: batch
  partitions:
    batch: {capacity: 50%, maximumCapacity: 100%}
