"""Runs a query that is slow enough to be measured, holds its UI open, and then fails."""

import time

from gates import wait_at
from pyspark.sql import SparkSession

spark = SparkSession.builder.config("spark.sql.shuffle.partitions", 1).getOrCreate()
spark.sparkContext.setJobDescription("the daily totals")
spark.range(1000, numPartitions=1).selectExpr("id % 7 as day").groupBy("day").count().collect()
spark.sparkContext.setJobDescription("a pause")
spark.sparkContext.parallelize([3], 1).foreach(time.sleep)
wait_at("shown")
raise LookupError("there is no ledger")
