"""Stock pyspark as a Spark Connect client: notebook.py URL sum|start-stream|stop-stream."""

import sys

from pyspark.sql import SparkSession

url, step = sys.argv[1:]
spark = SparkSession.builder.remote(url).getOrCreate()
if step == "sum":
    print(spark.range(1000).repartition(2).selectExpr("sum(id)").first()[0])
elif step == "start-stream":
    spark.readStream.format("rate").load().writeStream.format("noop").trigger(processingTime="1 day").start()
else:
    [stream] = spark.streams.active
    stream.stop()
