# A JVM job from the examples jar of the apache/spark image. On a fresh install it runs in root.default.
apiVersion: bobbin.dev/v1alpha1
kind: SparkApplication
metadata:
  name: pi
  namespace: default
spec:
  type: Scala
  image: apache/spark:4.1.2
  mainClass: org.apache.spark.examples.SparkPi
  mainApplicationFile: local:///opt/spark/examples/jars/spark-examples_2.13-4.1.2.jar
  arguments: ["100"]
  driver:
    memory: 512m
    coreRequest: 100m
  executor:
    instances: 2
    memory: 512m
    coreRequest: 100m
