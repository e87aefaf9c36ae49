package dev.bobbin.agent;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.apache.spark.SparkContext;
import org.apache.spark.SparkFirehoseListener;
import org.apache.spark.scheduler.EventLoggingListener$;
import org.apache.spark.scheduler.SparkListenerBlockUpdated;
import org.apache.spark.scheduler.SparkListenerEnvironmentUpdate;
import org.apache.spark.scheduler.SparkListenerEvent;
import org.apache.spark.scheduler.SparkListenerExecutorMetricsUpdate;
import org.apache.spark.scheduler.SparkListenerJobStart;
import org.apache.spark.scheduler.SparkListenerStageSubmitted;
import org.apache.spark.util.JsonProtocol;

/** Sends Spark's events to the gateway, for its History Server. No job waits or fails for that. */
final class Events extends SparkFirehoseListener {
  private static final int PART = 1 << 20;
  /** With a part that is nearly full, this is below what the gateway takes. */
  private static final int LARGEST_EVENT = 6 << 20;
  private static final int MOST_WAITING = 16;
  private static final int PAUSE_SECONDS = 15;
  private static final int LAST_WAIT_MILLIS = 10_000;
  private static final byte[] END = new byte[0];
  private static final ObjectMapper JSON = new ObjectMapper();
  /** The gateway keeps one part of each number, so a part may be sent twice. */
  private static int number;

  private final SparkContext context;
  private final ByteArrayOutputStream part = new ByteArrayOutputStream();
  private final BlockingQueue<byte[]> waiting = new LinkedBlockingQueue<>();
  private final Thread sender;
  private boolean hasDropped;

  Events(SparkContext context) {
    this.context = context;
    add(JSON.createObjectNode().put("Event", "SparkListenerLogStart").put("Spark Version", context.version()).toString());
    context.listenerBus().addToQueue(this, "bobbin-events");
    sender = Agent.inBackground("bobbin-events", this::sendAll);
  }

  @Override
  public void onEvent(SparkListenerEvent event) {
    if (!event.logEvent() || event instanceof SparkListenerBlockUpdated
        || event instanceof SparkListenerExecutorMetricsUpdate) {
      return;
    }
    SparkListenerEvent shown = event instanceof SparkListenerEnvironmentUpdate
        ? EventLoggingListener$.MODULE$.redactEvent(context.conf(), (SparkListenerEnvironmentUpdate) event)
        : event;
    String line = JsonProtocol.sparkEventToJsonString(shown);
    add(event instanceof SparkListenerJobStart || event instanceof SparkListenerStageSubmitted
        ? withoutSettings(line) : line);
  }

  /** A job's properties repeat its session's settings, credentials included. The UI reads only these. */
  private static String withoutSettings(String line) {
    try {
      JsonNode event = JSON.readTree(line);
      if (event.get("Properties") instanceof ObjectNode) {
        ((ObjectNode) event.get("Properties")).retain("spark.job.description", "spark.jobGroup.id",
            "spark.job.tags", "spark.scheduler.pool", "spark.sql.execution.id", "spark.sql.execution.root.id");
      }
      return event.toString();
    } catch (IOException error) {
      return "";
    }
  }

  private synchronized void add(String line) {
    byte[] bytes = (line + "\n").getBytes(StandardCharsets.UTF_8);
    if (bytes.length <= LARGEST_EVENT) {
      part.write(bytes, 0, bytes.length);
    }
    if (part.size() >= PART) {
      endPart();
    }
  }

  private synchronized void endPart() {
    if (part.size() > 0 && waiting.size() < MOST_WAITING) {
      waiting.add(part.toByteArray());
    } else if (part.size() > 0 && !hasDropped) {
      hasDropped = true;
      Agent.say("the gateway takes no events for now, so the History Server will lack some");
    }
    part.reset();
  }

  private void sendAll() throws InterruptedException {
    for (byte[] next; (next = waiting.poll(PAUSE_SECONDS, TimeUnit.SECONDS)) != END; ) {
      if (next == null) {
        endPart();
        continue;
      }
      while (!send(next)) {
        Thread.sleep(2000);
      }
      number++;
    }
  }

  private static boolean send(byte[] bytes) {
    try {
      URI address = URI.create(Plan.lines("eventsUrl")[0] + "/" + number);
      HttpURLConnection request = (HttpURLConnection) address.toURL().openConnection(Proxy.NO_PROXY);
      byte[] token = Files.readAllBytes(Paths.get(Plan.lines("eventsToken")[0]));
      request.setRequestProperty("Authorization", "Bearer " + new String(token, StandardCharsets.UTF_8).trim());
      request.setRequestMethod("PUT");
      request.setConnectTimeout(5000);
      request.setReadTimeout(60_000);
      request.setDoOutput(true);
      try (OutputStream body = request.getOutputStream()) {
        body.write(bytes);
      }
      return request.getResponseCode() == HttpURLConnection.HTTP_NO_CONTENT;
    } catch (IOException error) {
      return false;
    }
  }

  void stop() {
    endPart();
    waiting.add(END);
    try {
      sender.join(LAST_WAIT_MILLIS);
    } catch (InterruptedException stopped) {
      Thread.currentThread().interrupt();
    }
    if (sender.isAlive()) {
      sender.interrupt();
      Agent.say("the gateway has not taken the last events, so the History Server will lack them");
    }
  }
}
