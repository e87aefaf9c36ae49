# One application at a time, on 1.59 TiB and 660 cores. Each job ends while requests of its own are
# still pending, and the next starts at once. In YARN it may stay ACCEPTED for ever (YARN-11834).
---
apiVersion: bobbin.dev/v1alpha1
kind: Scenario
metadata: {name: next-job-starts-at-once}
spec:
  nodes:
    - count: 11
      allocatable: {memory: 148Gi, cpu: 60}
  applications:
    - name: nightly
      user: etl
      repeat: {count: 3, every: 10s}
      spark:
        executor: {instances: 2000, memory: 1g, cores: 1}
      duration: 5m
---
apiVersion: bobbin.dev/v1alpha1
kind: Queue
metadata: {name: root}
spec:
  cluster: {resourceCalculator: Dominant}
  maxParallelApps: 1
