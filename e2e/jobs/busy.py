"""Shuffles, keeps the executors from id ARG up busy until told, and reads the same shuffle again."""

import os
import sys
from collections.abc import Iterable
from operator import add

import gates
from pyspark import SparkContext

first_busy = int(sys.argv[1])
sc = SparkContext()
sc.addPyFile(gates.__file__)
map_runs = sc.accumulator(0)


def pairs(numbers: Iterable[int]) -> Iterable[tuple[int, int]]:
    map_runs.add(1)
    return ((n % 1000, n) for n in numbers)


def occupy(_: int) -> None:
    if int(os.environ["SPARK_EXECUTOR_ID"]) >= first_busy:
        gates.wait_at("busy")


sums = sc.range(1_000_000, numSlices=8).mapPartitions(pairs).reduceByKey(add, 2)
first = sums.values().sum()
executors = int(sc.getConf().get("spark.executor.instances"))
sc.range(executors, numSlices=executors).foreach(occupy)
print(f"RESULT first={first} second={sums.values().sum()} map_runs={map_runs.value}")
