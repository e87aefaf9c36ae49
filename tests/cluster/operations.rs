//! The operator as a process: probes, metrics, logs, and input that must not stop it.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::harness::{Cluster, Kind, Object, driver, node, partition, pod, queue};

#[tokio::test]
async fn it_is_healthy_at_once_but_binds_and_is_ready_only_when_every_watch_has_synced() {
    let cluster = Cluster::start().await;
    cluster
        .create_all([node("n1", "4Gi", "4"), pod("p", "1Gi", "1")])
        .await;
    // All but Bobbin's own resources.
    cluster
        .grant("guest", "{apiGroups: [''], resources: ['*'], verbs: ['*']}")
        .await;
    cluster.spawn_operator("guest", &[]);
    cluster
        .eventually("/healthz", async || cluster.operator_get("/healthz").await)
        .await;
    cluster
        .eventually("the refusal to be logged", async || {
            let log = cluster.with_operator(|operator| operator.log());
            log.contains("forbidden").then_some(()).ok_or(log)
        })
        .await;
    assert!(cluster.operator_get("/readyz").await.is_err());
    assert_eq!(cluster.get(Kind::POD, "p").await.node(), None);

    cluster
        .grant(
            "guest",
            "{apiGroups: ['*'], resources: ['*'], verbs: ['*']}",
        )
        .await;
    cluster
        .eventually("/readyz", async || cluster.operator_get("/readyz").await)
        .await;
    cluster.bound("p").await;
}

#[tokio::test]
async fn a_refused_watch_is_retried_ever_more_slowly() {
    let cluster = Cluster::start().await;
    let start = Instant::now();
    cluster.spawn_operator("guest", &[]);
    let failures = async || {
        let log = cluster.with_operator(|operator| operator.log());
        log.lines()
            .filter(|line| line.contains("/api/v1/nodes"))
            .count()
            >= 4
    };
    cluster.eventually_eq("four failures", true, failures).await;
    // The pauses are at least 0.8, 1.6 and 3.2 s. A slow machine only lengthens them.
    assert!(start.elapsed() >= Duration::from_millis(5600));
}

#[tokio::test]
async fn a_refused_write_is_logged_once_and_made_when_it_is_allowed() {
    let cluster = Cluster::start().await;
    cluster
        .create_all([queue("root.a", "{}"), pod("p", "1Gi", "1").queue("none")])
        .await;
    let rights = |verbs| format!("{{apiGroups: ['*'], resources: ['*'], verbs: [{verbs}]}}");
    cluster.grant("guest", &rights("list, watch")).await;
    cluster.spawn_operator("guest", &[]);
    let retried = async || {
        let metrics = cluster.operator_get("/metrics").await?;
        let again = |line: &&str| line.contains(r#"outcome="refused""#) && !line.ends_with(" 1");
        (metrics.lines().filter(again).count() == 2)
            .then_some(())
            .ok_or(metrics)
    };
    cluster
        .eventually("the reason and the status to be refused again", retried)
        .await;
    let log = cluster.with_operator(|operator| operator.log());
    assert_eq!(log.matches("a write failed").count(), 2, "{log}");

    cluster.grant("guest", &rights("list, watch, patch")).await;
    cluster.waiting("p", "UnknownQueue").await;
    cluster
        .field(Kind::QUEUE, "root.a", "/status/state", "Running")
        .await;
}

#[tokio::test]
async fn metrics_count_binds_and_logs_are_json_on_request() {
    let cluster = Cluster::start().await;
    cluster.create(node("n1", "4Gi", "4")).await;
    cluster.start_operator(&["--log-format", "json"]).await;
    cluster
        .create_all(["a", "b", "c"].map(|name| pod(name, "1Gi", "1")))
        .await;
    let metrics = cluster
        .eventually("three binds in the metrics", async || {
            let metrics = cluster.operator_get("/metrics").await?;
            let counts = |line: &str| {
                line == r#"bobbin_scheduler_writes_total{kind="binding",outcome="ok"} 3"#
            };
            if metrics.lines().any(counts) {
                Ok(metrics)
            } else {
                Err(metrics)
            }
        })
        .await;
    for line in metrics.lines().filter(|line| !line.starts_with('#')) {
        assert!(line.starts_with("bobbin_"), "{line}");
    }

    cluster.with_operator(|operator| operator.signal("TERM"));
    let (status, log) = cluster.operator_exit().await;
    assert!(status.success(), "{status}");
    assert_ne!(log, "");
    for line in log.lines() {
        let entry: Value = serde_json::from_str(line).expect(line);
        assert!(entry["level"].is_string(), "{line}");
    }
}

#[tokio::test]
async fn a_malformed_resource_stops_no_other() {
    let cluster = Cluster::start().await;
    cluster
        .create_all([node("n1", "4Gi", "4"), queue("root.good", "capacity: 100%")])
        .await;
    let store_broken = async |suffix: &str| {
        for object in [
            queue(
                &format!("root.type{suffix}"),
                "{capacity: [1], maxParallelApps: many}",
            ),
            queue(&format!("root.value{suffix}"), "capacity: lots"),
            queue(&format!("rootless{suffix}"), "capacity: 1w"),
            Object::new(Kind::QUEUE, &format!("root.bare{suffix}")),
            partition(&format!("type{suffix}")).spec("exclusive: 7"),
            partition(&format!("value{suffix}"))
                .spec("nodeSelector: {matchExpressions: [{key: a, operator: Near}]}"),
        ] {
            cluster.store_unchecked(object).await;
        }
    };
    store_broken("-listed").await;
    cluster.start_operator(&[]).await;
    store_broken("-watched").await;

    cluster.create(queue("root.later", "capacity: 0%")).await;
    for name in ["good", "later"] {
        cluster.create(pod(name, "1Gi", "1").queue(name)).await;
        cluster.bound(name).await;
        cluster
            .queue_memory(&format!("root.{name}"), "default/used", 1024)
            .await;
    }
    let blamed = |queue: &Object| {
        let message = queue.condition_message("Ready");
        queue.condition("Ready")["status"] == "False" && message.contains("capacity")
    };
    for name in ["root.value-listed", "root.value-watched"] {
        cluster
            .until(Kind::QUEUE, name, "to name its bad field", blamed)
            .await;
    }
    // The API server takes no status for an object whose spec is mistyped, which leaves the log.
    let logged = async || {
        let log = cluster.with_operator(|operator| operator.log());
        let blames = |line: &str| line.contains("root.type-watched") && line.contains("capacity");
        log.lines()
            .any(blames)
            .then_some(())
            .ok_or_else(|| "no such line".to_owned())
    };
    cluster
        .eventually("the mistyped queue to be logged", logged)
        .await;
}

#[tokio::test]
async fn an_absurd_pod_or_node_stops_no_other() {
    let cluster = Cluster::start().await;
    cluster
        .create_all([node("n1", "16Gi", "16"), queue("root", "{}")])
        .await;
    cluster.start_operator(&[]).await;

    let exabyte = |i| json!({"name": format!("c{i}"), "image": "none", "resources": {"requests": {"memory": "1Ei"}}});
    let containers: Vec<Value> = (0..20).map(exabyte).collect();
    let held = [
        pod("memory", "7Ei", "1"),
        pod("cores", "1Gi", "9e18"),
        pod("exponent", "1e100", "1"),
        pod("sum", "1Gi", "1").merge(json!({"spec": {"containers": containers}})),
        driver("huge", "1Ei", "1"),
        pod("long-queue", "1Gi", "1").annotate("bobbin.dev/queue", &"é.".repeat(50_000)),
        pod("parent-queue", "1Gi", "1").queue("root"),
        pod("odd-partition", "1Gi", "1").annotate("bobbin.dev/partition", "\n\"/../"),
    ];
    cluster.create_all(held.clone()).await;
    for pod in &held {
        let explained = |pod: &Object| pod.waiting_reason().is_some();
        let pod = cluster
            .until(Kind::POD, pod.name(), "to say why it waits", explained)
            .await;
        assert!(
            pod.condition_message("PodScheduled").len() < 2000,
            "{}",
            pod.name()
        );
    }

    // These skip the scheduler, and land on nodes that it doesn't know or can't use.
    let placed = |name: &str, memory| pod(name, memory, "1").spec("nodeName: vast");
    cluster
        .create(node("vast", "7Ei", "9e18").spec("unschedulable: true"))
        .await;
    cluster.create(Object::new(Kind::NODE, "blank")).await;
    let foreign =
        (0..20).map(|i| placed(&format!("foreign-{i}"), "1Ei").spec("schedulerName: other"));
    cluster.create_all(foreign).await;
    cluster
        .create(pod("nowhere", "1Gi", "1").spec("nodeName: no-such-node"))
        .await;
    for (name, charge) in [("garbled", "memory=,=,cpu"), ("negative", "memory=-5Gi")] {
        let forged = placed(name, "1Gi").annotate("bobbin.dev/charge", charge);
        cluster
            .create(forged.annotate("bobbin.dev/charged-queue", "no.such.queue"))
            .await;
    }

    for round in ["before", "after"] {
        let bare = pod(&format!("{round}-bare"), "0", "0").annotate("bobbin.dev/user", "\"ü\"\n{}");
        for pod in [bare, pod(round, "1Gi", "1"), driver(round, "1Gi", "100m")] {
            cluster.create(pod.clone()).await;
            assert_eq!(cluster.bound(pod.name()).await.node(), Some("n1"));
            cluster.remove(pod.name()).await;
        }
        cluster.operator_get("/metrics").await.unwrap();
        cluster.start_operator(&[]).await;
    }
}

#[tokio::test]
async fn editing_a_running_pods_charge_moves_no_account() {
    let cluster = Cluster::start().await;
    cluster.create(node("n1", "16Gi", "16")).await;
    cluster
        .create_all(["root.a", "root.b"].map(|path| queue(path, "capacity: 50%")))
        .await;
    cluster.start_operator(&[]).await;
    cluster.create(pod("p", "1Gi", "1").queue("a")).await;
    cluster.bound("p").await;

    let edit = "metadata: {annotations: {bobbin.dev/charge: memory=1Ei, bobbin.dev/charged-queue: root.b}}";
    cluster.patch(Kind::POD, "p", edit).await;
    cluster
        .create(pod("neighbour", "1Gi", "1").queue("b"))
        .await;
    cluster.bound("neighbour").await;
    cluster.queue_memory("root.a", "default/used", 1024).await;
    cluster.queue_memory("root.b", "default/used", 1024).await;
}
