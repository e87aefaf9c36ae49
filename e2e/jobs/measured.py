"""Runs one task, which holds 150 MiB in Python for long enough to be sampled."""

import time

from pyspark import SparkContext


def hold(mib: int) -> int:
    held = b"x" * (mib << 20)
    time.sleep(7)
    return len(held) >> 20


print("RESULT", SparkContext().parallelize([150], 1).map(hold).sum())
