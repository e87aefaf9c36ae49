# With a minimum allocation of 4Gi, a 4g heap and its overhead are charged 8Gi, as a 7g heap is.
# The report gives request, charge and slack, and the largest heap that saves a slot.
---
apiVersion: bobbin.dev/v1alpha1
kind: Scenario
metadata: {name: rounding-slack}
spec:
  nodes:
    - count: 16
      allocatable: {memory: 64Gi, cpu: 16}
  applications:
    - name: heap-4g
      user: ana
      spark:
        driver: {memory: 4g}
        executor: {memory: 4g, instances: 100}
      duration: 10m
    - name: heap-7g
      user: ben
      arrival: 12m
      spark:
        driver: {memory: 7g}
        executor: {memory: 7g, instances: 100}
      duration: 10m
---
apiVersion: bobbin.dev/v1alpha1
kind: Queue
metadata: {name: root}
spec:
  cluster:
    minimumAllocation: {memory: 4096Mi}
