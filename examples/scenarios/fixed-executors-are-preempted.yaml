# A job with dynamic allocation off holds all 200 slots. When the other queue needs its half, the
# job is preempted down to its guarantee. It keeps its driver, redoes the lost tasks, and finishes.
---
apiVersion: bobbin.dev/v1alpha1
kind: Scenario
metadata: {name: fixed-executors-are-preempted}
spec:
  nodes:
    - count: 200
      allocatable: {memory: 2Gi, cpu: 1}
  applications:
    - name: backfill
      queue: root.bt.a
      user: ana
      spark:
        executor: {instances: 1000}
        dynamicAllocation: {enabled: false}
      tasks:
        - {count: 1000, duration: 4m}
    - name: report
      queue: root.bt.b
      user: ben
      arrival: 5m
      spark:
        executor: {instances: 1000}
      tasks:
        - {count: 396, duration: 2m}
---
apiVersion: bobbin.dev/v1alpha1
kind: Queue
metadata: {name: root.bt}
spec:
  capacity: 100%
---
apiVersion: bobbin.dev/v1alpha1
kind: Queue
metadata: {name: root.bt.a}
spec:
  capacity: 50%
  maximumCapacity: 100%
---
apiVersion: bobbin.dev/v1alpha1
kind: Queue
metadata: {name: root.bt.b}
spec:
  capacity: 50%
  maximumCapacity: 100%
