//! What becomes of a SparkApplication whose pods are preempted, or crash.

use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::api::EvictParams;
use serde_json::{Value, json};

use crate::harness::{Kind, Object, assert_says, nodes, pods};
use crate::spark::{application, cluster_with, slotted, two_queues};

#[tokio::test]
async fn a_preempted_job_shrinks_keeps_its_driver_and_finishes() {
    let cluster = two_queues("{}").await;
    cluster.create_all(nodes("n", 8, "1Gi", "4")).await;
    cluster.start_operator(&[]).await;
    let fixed = "{queue: a, dynamicAllocation: {enabled: false}, executor: {instances: 7}}";
    let big = cluster.launch(slotted("big", fixed)).await;
    cluster.scale(&big, 1..=7).await;
    cluster.bound_count("", 8).await;

    cluster.create(slotted("late", "queue: b")).await;
    // One slot for the driver, and one for its executor.
    let evicted = async || cluster.terminating().await.len();
    cluster.eventually_eq("the evictions", 2, evicted).await;
    cluster.finish_deletions().await;
    let late = cluster.bound("late-driver").await;
    cluster.scale(&big, 8..=9).await;
    cluster.scale(&late, 1..=7).await;
    let bound = async || {
        cluster.finish_deletions().await;
        cluster
            .bound_pods("bobbin.dev/spark-application=late")
            .await
            .len()
    };
    cluster.eventually_eq("the late job's pods", 4, bound).await;
    cluster.queue_memory("root.a", "default/used", 4096).await;
    cluster.catch_up().await;
    assert!(cluster.terminating().await.is_empty());

    let all_four = |app: &Object| app.text("/status/executorLosses/3/reason") == "Preempted";
    let app = cluster
        .until(Kind::APPLICATION, "big", "to list its losses", all_four)
        .await;
    assert_says(
        app.text("/status/executorLosses/0/message"),
        &["root.b is below its guarantee"],
    );
    let counted = |app: &Object| app.0["status"]["preempted"]["executors"] == 4;
    let mut status = (cluster.until(Kind::APPLICATION, "big", "to count them", counted))
        .await
        .0["status"]
        .take();
    // The list holds one more at most, and nothing else grows with the number of executors.
    let losses = status["executorLosses"].as_array_mut().unwrap();
    losses.push(losses[0].clone());
    assert!(status.to_string().len() < 4096, "{status}");
    cluster.in_state("big", "RUNNING").await;
    cluster.set_phase("big-driver", "Succeeded").await;
    cluster.in_state("big", "COMPLETED").await;
}

#[tokio::test]
async fn a_preempted_driver_fails_its_job_with_the_cause() {
    let cluster = two_queues("{preemption: {preemptDrivers: true}}").await;
    cluster.create_all(nodes("n", 2, "1Gi", "4")).await;
    cluster.start_operator(&[]).await;
    let driver = cluster.launch(slotted("job", "queue: a")).await;
    cluster.scale(&driver, [1]).await;
    cluster.bound("job-exec-1").await;

    for (name, share) in [("root.a", "0%"), ("root.b", "100%")] {
        let patch = format!("spec: {{capacity: {share}}}");
        cluster.patch(Kind::QUEUE, name, &patch).await;
    }
    cluster
        .create_all(pods("p", 2, "1Gi", "1").map(|pod| pod.queue("b")))
        .await;
    cluster.pods_left(&["p-0", "p-1"]).await;
    assert_says(
        &cluster.failed("job", "Preempted").await,
        &["driver was evicted", "root.b is below its guarantee"],
    );
}

fn exited(role: &str, code: i32, log: &str) -> Value {
    let spark = json!({
        "name": format!("spark-kubernetes-{role}"),
        "state": {"terminated": {"exitCode": code, "message": log}},
    });
    json!({"containerStatuses": [{"name": "log", "state": {"running": {}}}, spark]})
}

#[tokio::test]
async fn only_an_executor_that_crashed_beside_a_sidecar_is_made_to_fail() {
    let cluster = cluster_with("{}").await;
    let job = application("job", "executor: {sidecars: [{name: log, image: none}]}");
    let driver = cluster.launch(job).await;
    cluster.scale(&driver, 1..=3).await;
    cluster.bound_count("", 4).await;
    let is_stopped = |pod: &Object| pod.0["spec"]["activeDeadlineSeconds"] == 1;

    let crash = "Exception in thread \"main\" java.io.IOException: no disk";
    cluster.delete(Kind::POD, "job-exec-3").await;
    for (pod, code, log) in [
        ("job-exec-1", 1, crash),
        ("job-exec-3", 143, ""),
        ("job-exec-2", 0, ""),
    ] {
        cluster
            .patch_status(Kind::POD, pod, exited("executor", code, log))
            .await;
    }
    let terminating = async || cluster.terminating().await;
    cluster
        .eventually_eq(
            "the deleted pods",
            ["job-exec-2", "job-exec-3"],
            terminating,
        )
        .await;
    cluster
        .until(Kind::POD, "job-exec-1", "to be stopped", is_stopped)
        .await;
    for pod in ["job-exec-2", "job-exec-3"] {
        assert!(!is_stopped(&cluster.get(Kind::POD, pod).await));
    }

    let stopped = json!({"phase": "Failed", "reason": "DeadlineExceeded"});
    cluster.patch_status(Kind::POD, "job-exec-1", stopped).await;
    cluster.remove("job-exec-1").await;
    cluster
        .patch_status(Kind::POD, "job-driver", exited("driver", 11, ""))
        .await;
    assert_says(
        &cluster.failed("job", "ExecutorsFailed").await,
        &[
            "spark.executor.maxNumFailures",
            "job-exec-1",
            "Cause: java.io.IOException: no disk\n",
            "exited with code 1",
        ],
    );
}

#[tokio::test]
async fn the_last_losses_are_listed_with_their_causes_and_releases_are_not() {
    let cluster = cluster_with("{}").await;
    let driver = cluster.launch(application("job", "{}")).await;
    cluster.scale(&driver, 1..=5).await;
    cluster.bound_count("", 6).await;
    let killed = |code: i32, reason: &str| {
        let state = json!({"terminated": {"exitCode": code, "reason": reason}});
        let spark = json!({"name": "spark-kubernetes-executor", "state": state});
        json!({"phase": "Failed", "containerStatuses": [spark]})
    };
    let gone = json!({"conditions": [
        {"type": "DisruptionTarget", "status": "True", "reason": "DeletionByTaintManager"},
    ]});
    cluster.delete(Kind::POD, "job-exec-1").await;
    for (pod, status) in [
        ("job-exec-1", killed(143, "Error")),
        ("job-exec-2", killed(137, "OOMKilled")),
        ("job-exec-3", killed(1, "Error")),
        ("job-exec-4", gone),
    ] {
        cluster.patch_status(Kind::POD, pod, status).await;
        // As Spark does, and sooner than the controller writes.
        cluster.remove(pod).await;
    }
    let pods = Api::<Pod>::namespaced(cluster.client.clone(), "jobs");
    pods.evict("job-exec-5", &EvictParams::default())
        .await
        .unwrap();

    let losses = async || {
        let app = cluster.get(Kind::APPLICATION, "job").await;
        let losses = app.0["status"]["executorLosses"]
            .as_array()
            .into_iter()
            .flatten();
        let mut all: Vec<_> = losses
            .map(|l| format!("{} {}", l["podName"], l["reason"]).replace('"', ""))
            .collect();
        all.sort();
        all
    };
    let expected = [
        "job-exec-2 OutOfMemory",
        "job-exec-3 Crashed",
        "job-exec-4 NodeLost",
        "job-exec-5 Evicted",
    ];
    cluster.eventually_eq("the losses", expected, losses).await;

    let before = cluster.get(Kind::APPLICATION, "job").await;
    cluster.start_operator(&[]).await;
    cluster.barrier().await;
    assert_eq!(cluster.get(Kind::APPLICATION, "job").await, before);
}
