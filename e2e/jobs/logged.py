"""Prints in the driver and in a task, and then fails in that task."""

import os
import sys

from pyspark import SparkContext

attempt = 2 if os.environ["SPARK_APPLICATION_ID"].endswith("-1") else 1


def parse(text: str) -> int:
    print("TASK OF ATTEMPT", attempt, file=sys.stderr, flush=True)
    return int(text)


print("DRIVER OF ATTEMPT", attempt, flush=True)
SparkContext().parallelize(["twelve"], 1).map(parse).sum()
