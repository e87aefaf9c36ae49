"""Stock pyspark as a Spark Connect client: notebook.py URL."""

import sys

from pyspark.sql import SparkSession

spark = SparkSession.builder.remote(sys.argv[1]).getOrCreate()
print(spark.range(1000).repartition(2).selectExpr("sum(id)").first()[0])
