package dev.bobbin.agent;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.StandardOpenOption;
import java.util.HashMap;
import java.util.Map;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.executor.ExecutorMetrics;
import org.apache.spark.executor.TaskMetrics;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerExecutorAdded;
import org.apache.spark.scheduler.SparkListenerExecutorMetricsUpdate;
import org.apache.spark.scheduler.SparkListenerExecutorRemoved;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.scheduler.SparkListenerTaskStart;

/** Measures the job's peaks, for {@code spark/usage.rs}, which says what each figure means. */
final class Usage extends SparkListener {
  private static final long MIB = 1 << 20;
  /** What Spark sets aside of every heap. */
  private static final long RESERVED = 300 * MIB;
  private static final Path TERMINATION_MESSAGE = Paths.get("/dev/termination-log");
  /** These go on from one context to the next. */
  private static final Usage ALL = new Usage();

  private static final class Peaks {
    long resident;
    long heap;
    long unified;

    void add(ExecutorMetrics metrics) {
      if (metrics == null) {
        return;
      }
      long tree = metrics.getMetricValue("ProcessTreeJVMRSSMemory")
          + metrics.getMetricValue("ProcessTreePythonRSSMemory")
          + metrics.getMetricValue("ProcessTreeOtherRSSMemory");
      long used = metrics.getMetricValue("JVMHeapMemory");
      resident = Math.max(resident, tree > 0 ? tree : used + metrics.getMetricValue("JVMOffHeapMemory"));
      heap = Math.max(heap, used);
      unified = Math.max(unified, metrics.getMetricValue("OnHeapUnifiedMemory"));
    }
  }

  private final Peaks driver = new Peaks();
  private final Peaks executors = new Peaks();
  /** By executor: when it was added, and how many tasks it runs. */
  private final Map<String, Long> added = new HashMap<>();
  private final Map<String, Integer> tasks = new HashMap<>();
  private int mostExecutors;
  private int mostTasks;
  private long largestTask;
  private long lifeMillis;
  private long cpuNanos;
  private boolean isPressed;
  private Thread sampler;

  static void start(SparkContext context) {
    // By default an executor is sampled only with each heartbeat. Spark 3 starts processes for each sample.
    context.conf().setIfMissing("spark.executor.processTreeMetrics.enabled", "true")
        .setIfMissing("spark.executor.metrics.pollingInterval", context.version().startsWith("3.") ? "5s" : "1s");
    context.addSparkListener(ALL);
    ALL.sampler = Agent.inBackground("bobbin-usage", () -> {
      while (true) {
        ALL.sampleDriver();
        Thread.sleep(1000);
      }
    });
  }

  static void stop(SparkConf conf) {
    ALL.sampler.interrupt();
    try {
      byte[] line = ("\nbobbin-usage " + ALL.report(conf) + "\n").getBytes(StandardCharsets.UTF_8);
      if (Files.isWritable(TERMINATION_MESSAGE)) {
        Files.write(TERMINATION_MESSAGE, line, StandardOpenOption.APPEND);
      }
    } catch (IOException | RuntimeException error) {
      Agent.say("can't report what the job used: " + error);
    }
  }

  private synchronized void sampleDriver() {
    driver.heap = Math.max(driver.heap, ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed());
  }

  @Override
  public synchronized void onExecutorAdded(SparkListenerExecutorAdded event) {
    added.put(event.executorId(), event.time());
    mostExecutors = Math.max(mostExecutors, added.size());
  }

  @Override
  public synchronized void onExecutorRemoved(SparkListenerExecutorRemoved event) {
    Long since = added.remove(event.executorId());
    lifeMillis += since == null ? 0 : event.time() - since;
    tasks.remove(event.executorId());
    isPressed |= String.valueOf(event.reason()).contains("OOM");
  }

  @Override
  public synchronized void onTaskStart(SparkListenerTaskStart event) {
    mostTasks = Math.max(mostTasks, tasks.merge(event.taskInfo().executorId(), 1, Integer::sum));
  }

  @Override
  public synchronized void onTaskEnd(SparkListenerTaskEnd event) {
    tasks.computeIfPresent(event.taskInfo().executorId(), (id, count) -> count > 1 ? count - 1 : null);
    executors.add(event.taskExecutorMetrics());
    TaskMetrics metrics = event.taskMetrics();
    if (metrics != null) {
      cpuNanos += metrics.executorCpuTime() + metrics.executorDeserializeCpuTime();
      largestTask = Math.max(largestTask, metrics.peakExecutionMemory());
      isPressed |= metrics.diskBytesSpilled() > 0;
    }
  }

  @Override
  public synchronized void onExecutorMetricsUpdate(SparkListenerExecutorMetricsUpdate event) {
    for (ExecutorMetrics metrics : Scala.items(event.executorUpdates(), "values", ExecutorMetrics.class)) {
      (event.execId().equals("driver") ? driver : executors).add(metrics);
    }
  }

  private synchronized ObjectNode report(SparkConf conf) throws IOException {
    sampleDriver();
    for (long since : added.values()) {
      lifeMillis += System.currentTimeMillis() - since;
    }
    added.clear();
    ObjectNode report = JsonNodeFactory.instance.objectNode();
    long ticks = readProcesses();
    describe(report.putObject("driver"), driver, "driver", conf)
        .put("pods", 1)
        .put("millicores", ticks * 10 * 1000 / Math.max(ManagementFactory.getRuntimeMXBean().getUptime(), 1));
    // Tasks may all have ended between two samples.
    if (executors.heap > 0) {
      executors.unified = Math.max(executors.unified, largestTask * mostTasks);
      int busy = mostTasks * conf.getInt("spark.task.cpus", 1);
      describe(report.putObject("executor"), executors, "executor", conf)
          .put("pods", Math.min(mostExecutors, 65535))
          .put("pressed", isPressed)
          .put("busyCores", Math.min(busy, conf.getInt("spark.executor.cores", 1)))
          .put("millicores", cpuNanos / 1000 / Math.max(lifeMillis, 1));
    }
    return report;
  }

  private static ObjectNode describe(ObjectNode node, Peaks peaks, String role, SparkConf conf) {
    double share = conf.getDouble("spark.memory.fraction", 0.6);
    return node.put("resident", peaks.resident / MIB)
        .put("heap", peaks.heap / MIB)
        .put("unified", ((long) (peaks.unified / share) + RESERVED) / MIB)
        .put("heapSize", conf.getSizeAsMb("spark." + role + ".memory", "1g"))
        .put("cores", conf.getInt("spark." + role + ".cores", 1));
  }

  /** Adds up the peaks of the container's processes, Python's included, and gives their CPU time in 10 ms ticks. */
  private long readProcesses() throws IOException {
    long resident = 0;
    long ticks = 0;
    try (DirectoryStream<Path> processes = Files.newDirectoryStream(Paths.get("/proc"), "[0-9]*")) {
      for (Path process : processes) {
        try {
          for (String line : Files.readAllLines(process.resolve("status"), StandardCharsets.ISO_8859_1)) {
            resident += line.startsWith("VmHWM:") ? Long.parseLong(line.replaceAll("\\D", "")) << 10 : 0;
          }
          String stat = new String(Files.readAllBytes(process.resolve("stat")), StandardCharsets.ISO_8859_1);
          String[] fields = stat.substring(stat.lastIndexOf(')') + 2).split(" ");
          ticks += Long.parseLong(fields[11]) + Long.parseLong(fields[12]);
        } catch (IOException ended) {
          continue;
        }
      }
    }
    driver.resident = Math.max(driver.resident, resident);
    return ticks;
  }
}
