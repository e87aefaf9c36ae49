# Takes every slot, then is down to one slow task. It names an executor count and nothing else, yet gives
# the idle executors back; the shuffle service keeps what they wrote.
apiVersion: v1
kind: ConfigMap
metadata:
  name: backfill
  namespace: etl
data:
  main.py: |
    import os
    import time
    from operator import add

    from pyspark import SparkContext

    def load(part, numbers):
        # Part 0 takes ten minutes, or until someone creates /tmp/finish in its executor.
        end = time.monotonic() + (600 if part == 0 else 20)
        while time.monotonic() < end and not os.path.exists("/tmp/finish"):
            time.sleep(0.5)
        return ((n % 1000, n) for n in numbers)

    numbers = SparkContext().range(1_000_000, numSlices=4)
    sums = numbers.mapPartitionsWithIndex(load).reduceByKey(add, 1)
    print("RESULT the numbers below a million add up to", sums.values().sum())
---
apiVersion: bobbin.dev/v1alpha1
kind: SparkApplication
metadata:
  name: backfill
  namespace: etl
spec:
  queue: root.teams.etl
  user: nightly
  type: Python
  mainApplicationFile: local:///opt/job/main.py
  volumes:
    - {name: job, configMap: {name: backfill}}
  driver:
    volumeMounts:
      - {name: job, mountPath: /opt/job}
  executor:
    instances: 4
