"""Holds its executors until told to count."""

from gates import wait_at
from pyspark import SparkContext

sc = SparkContext()
wait_at("started")
print("RESULT", sc.range(100).count())
