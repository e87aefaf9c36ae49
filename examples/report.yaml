# A short job from another team.
apiVersion: v1
kind: ConfigMap
metadata:
  name: report
  namespace: analytics
data:
  main.py: |
    from math import isqrt

    from pyspark import SparkContext

    def is_prime(n):
        return all(n % d for d in range(2, isqrt(n) + 1))

    primes = SparkContext().range(2, 1_000_000, numSlices=8).filter(is_prime)
    print("RESULT the primes below a million number", primes.count())
---
apiVersion: bobbin.dev/v1alpha1
kind: SparkApplication
metadata:
  name: report
  namespace: analytics
spec:
  queue: root.teams.analytics
  user: dashboards
  type: Python
  mainApplicationFile: local:///opt/job/main.py
  volumes:
    - {name: job, configMap: {name: report}}
  driver:
    volumeMounts:
      - {name: job, mountPath: /opt/job}
  executor:
    instances: 2
