package dev.bobbin.agent;

import java.lang.reflect.Method;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.spark.SparkContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerEvent;

/** Ends a Spark Connect server that has run nothing for its idle timeout. */
final class Connect extends SparkListener {
  private static final String SERVICE = "org.apache.spark.sql.connect.service.SparkConnectService";

  private final AtomicInteger streams = new AtomicInteger();
  private volatile long lastUse = System.nanoTime();

  static void guard(SparkContext context, long timeoutSeconds) {
    if (context.version().startsWith("3.")) {
      throw new IllegalStateException("A SparkConnect needs Spark 4, since earlier servers check no token.");
    }
    Method executions;
    try {
      executions = Class.forName(SERVICE).getMethod("listActiveExecutions");
    } catch (ReflectiveOperationException error) {
      throw new IllegalStateException("The image has no Spark Connect server that Bobbin knows.", error);
    }
    Connect idle = new Connect();
    context.addSparkListener(idle);
    Agent.inBackground("bobbin-idle", () -> {
      do {
        Thread.sleep(1000);
        if (idle.streams.get() > 0 || isBusy(executions)
            || context.statusTracker().getActiveJobIds().length > 0) {
          idle.lastUse = System.nanoTime();
        }
      } while ((System.nanoTime() - idle.lastUse) / 1_000_000_000 < timeoutSeconds);
      Agent.say("the server stops, as it has been idle for " + timeoutSeconds + " s (spec.idleTimeout)");
      System.exit(0);
    });
  }

  /** Whether a client waits for an answer. One that has gone leaves its queries listed for minutes. */
  private static boolean isBusy(Method executions) {
    try {
      scala.util.Either<?, ?> all = (scala.util.Either<?, ?>) executions.invoke(null);
      if (all.isLeft()) {
        return false;
      }
      for (Object one : Scala.items(all.toOption(), "get", Object.class)) {
        // A client's streaming listener waits for as long as its session lasts.
        if (((scala.Option<?>) call(one, "lastAttachedRpcTimeNs")).isEmpty()
            && !(Boolean) call(one, "request", "getPlan", "getCommand", "hasStreamingQueryListenerBusCommand")) {
          return true;
        }
      }
      return false;
    } catch (ReflectiveOperationException unknownVersion) {
      // The events below, and the running jobs, still tell.
      return false;
    }
  }

  private static Object call(Object owner, String... methods) throws ReflectiveOperationException {
    Object result = owner;
    for (String method : methods) {
      result = result.getClass().getMethod(method).invoke(result);
    }
    return result;
  }

  /** Each query has such events, however short it is. */
  @Override
  public void onOtherEvent(SparkListenerEvent event) {
    String name = event.getClass().getName();
    if (name.contains("ConnectOperation")) {
      lastUse = System.nanoTime();
    } else if (name.endsWith("QueryStartedEvent")) {
      streams.incrementAndGet();
    } else if (name.endsWith("QueryTerminatedEvent")) {
      streams.decrementAndGet();
    }
  }
}
