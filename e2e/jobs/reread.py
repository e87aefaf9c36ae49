"""Shuffles, waits, and reads the same shuffle again, counting how often a map task runs."""

from collections.abc import Iterable
from operator import add

from gates import wait_at
from pyspark import SparkContext

sc = SparkContext()
map_runs = sc.accumulator(0)


def pairs(numbers: Iterable[int]) -> Iterable[tuple[int, int]]:
    map_runs.add(1)
    return ((n % 1000, n) for n in numbers)


sums = sc.range(1_000_000, numSlices=8).mapPartitions(pairs).reduceByKey(add, 2)
first = sums.values().sum()
wait_at("shuffled")
print(f"RESULT first={first} second={sums.values().sum()} map_runs={map_runs.value}")
