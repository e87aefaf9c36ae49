# Spark's settings and the scheduler's limits disagree. Three jobs are refused on submission, each
# with its sum, the limit and where that is set. The fourth runs, and is charged the minimum.
---
apiVersion: bobbin.dev/v1alpha1
kind: Scenario
metadata: {name: conflicting-limits-are-refused}
spec:
  nodes:
    - count: 2
      allocatable: {memory: 32Gi, cpu: 16}
  applications:
    - name: above-the-maximum
      queue: small
      spark:
        driver: {memory: 512m}
        executor: {memory: 2g, instances: 2}
      duration: 5m
    - name: below-the-minimum
      queue: general
      spark:
        executor: {memory: 2g, instances: 2}
      duration: 5m
    - name: too-many-cores
      queue: general
      spark:
        executor: {cores: 8, instances: 2}
      duration: 5m
    - name: initial-out-of-range
      queue: general
      spark:
        dynamicAllocation: {minExecutors: 1, initialExecutors: 10, maxExecutors: 4}
      duration: 5m
---
apiVersion: bobbin.dev/v1alpha1
kind: Queue
metadata: {name: root}
spec:
  cluster:
    minimumAllocation: {memory: 4Gi}
    maximumAllocation: {memory: 16Gi, cpu: 4}
---
apiVersion: bobbin.dev/v1alpha1
kind: Queue
metadata: {name: root.general}
spec:
  capacity: 90%
---
apiVersion: bobbin.dev/v1alpha1
kind: Queue
metadata: {name: root.small}
spec:
  capacity: 10%
  maximumAllocation: {memory: 1Gi}
