"""Fails in a task, as most jobs do: the cause is far from the end of the driver's log."""

from pyspark import SparkContext

SparkContext().parallelize(["12", "twelve"], 1).map(int).sum()
