package dev.bobbin.agent;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Collections;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.TimeoutException;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.PluginContext;
import org.apache.spark.api.plugin.SparkPlugin;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerApplicationStart;
import org.apache.spark.scheduler.cluster.k8s.ExecutorPodsSnapshot;

/** Runs when the job creates its SparkContext, which is when its settings are final. */
public final class Plugin implements SparkPlugin, DriverPlugin {
  private static final String PLUGINS = "spark.plugins.defaultList";

  private SparkContext context;
  private Allocation allocation;
  private Events events;

  @Override
  public DriverPlugin driverPlugin() {
    return this;
  }

  @Override
  public ExecutorPlugin executorPlugin() {
    return null;
  }

  @Override
  public Map<String, String> init(SparkContext context, PluginContext unused) {
    this.context = context;
    SparkConf conf = context.conf();
    // Executors take their settings from these, and don't have this class.
    conf.set(PLUGINS, conf.get(PLUGINS, "").replaceAll(",?" + getClass().getName(), ""));
    if (Plan.has("idleTimeoutSeconds")) {
      Connect.guard(context, Plan.number("idleTimeoutSeconds"));
    }
    if (Plan.has("eventsUrl")) {
      events = new Events(context);
    }
    if (context.isLocal() || conf.get("spark.kubernetes.driver.master", "").startsWith("local")) {
      return Collections.emptyMap();
    }
    Sizes.follow(conf);
    allocation = new Allocation(context);
    Usage.start(context);
    if (!Plan.flag("allowLocalOutput")) {
      try {
        OwnDisk.guard(context.hadoopConfiguration());
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
    }
    Recomputation.guard(context);
    context.addSparkListener(new SparkListener() {
      @Override
      public void onApplicationStart(SparkListenerApplicationStart event) {
        // Spark now judges executors by their pod's phase alone. An injected sidecar keeps a preempted
        // pod Running, and Spark would take its own container's exit for a crash.
        ExecutorPodsSnapshot.setSparkContainerName("");
      }
    });
    return Collections.emptyMap();
  }

  /** Spark calls this once its own dynamic allocation has started. */
  @Override
  public void registerMetrics(String id, PluginContext unused) {
    if (allocation != null) {
      allocation.admitBarrierStages();
    }
  }

  @Override
  public void shutdown() {
    try {
      // Spark 4 shuts plugins down before it has delivered the last events.
      context.listenerBus().waitUntilEmpty(5000);
    } catch (TimeoutException behind) {
      Agent.say("Spark's listeners are behind, so its last events are not counted");
    }
    if (allocation != null) {
      allocation.stop();
      Usage.stop(context.conf());
    }
    if (events != null) {
      events.stop();
    }
  }

  static boolean isSetInCode(SparkConf conf, String key) {
    return !Objects.equals(conf.get(key, null), Plan.submitted(key));
  }
}
