# A job fills 200 one-slot nodes, and is soon down to its last task. It only asks for 1,000
# executors and sets nothing else, so its idle executors go, and the next job gets their slots
# with no preemption.
---
apiVersion: bobbin.dev/v1alpha1
kind: Scenario
metadata: {name: idle-executors-are-released}
spec:
  nodes:
    - count: 200
      allocatable: {memory: 2Gi, cpu: 1}
  applications:
    - name: long-tail
      queue: root.bt.a
      user: ana
      spark:
        executor: {instances: 1000}
      tasks:
        - {count: 1, duration: 30m}
        - {count: 990, duration: 2m}
    - name: report
      queue: root.bt.b
      user: ben
      arrival: 12m
      spark:
        executor: {instances: 1000}
      tasks:
        - {count: 591, duration: 3m}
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
