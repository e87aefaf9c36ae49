//! Partitions: where jobs land, what counts as capacity, and changes to both.

use serde_json::json;

use crate::harness::{
    Cluster, Kind, Object, assert_says, driver, executor, executors, node, nodes, partition, pod,
    queue,
};

/// 512 MiB of heap and Spark's least overhead.
const SMALL: &str = "896Mi";

/// Every node is in a named partition, and both queues reach only `spark`.
async fn all_nodes_labelled() -> Cluster {
    let cluster = Cluster::start().await;
    cluster.create_all(nodes("hadoop", 2, "4096Mi", "3")).await;
    cluster.create_all(nodes("spark", 2, "4096Mi", "3")).await;
    cluster.create(partition("hadoop")).await;
    cluster
        .create(partition("spark").spec("exclusive: false"))
        .await;
    for (name, share) in [("root.dat", 80), ("root.tab", 20)] {
        let spark = format!("partitions: {{spark: {{capacity: {share}%, maximumCapacity: 100%}}}}");
        cluster
            .create(queue(name, &format!("capacity: {share}%")).spec(&spark))
            .await;
    }
    cluster
}

fn assert_on_spark(pod: &Object) {
    assert!(pod.node().unwrap().starts_with("spark-"), "{pod:?}");
    assert_eq!(pod.annotation("bobbin.dev/charged-partition"), "spark");
}

#[tokio::test]
async fn a_job_that_names_no_partition_goes_where_its_queue_has_a_guarantee() {
    let cluster = all_nodes_labelled().await;
    cluster.start_operator(&[]).await;
    let driver = cluster.create(driver("job", SMALL, "1").queue("tab")).await;
    cluster.create_all(executors(&driver, 3, SMALL, "1")).await;

    cluster.bound_count("", 4).await;
    cluster
        .list(Kind::POD, "")
        .await
        .iter()
        .for_each(assert_on_spark);
    cluster.queue_memory("root.tab", "spark/used", 4096).await;
    let event = cluster.event("job-driver", "no nodes").await;
    assert_says(event.text("/message"), &["default", "spark", "root.tab"]);
}

#[tokio::test]
async fn redirected_jobs_keep_to_their_queues_shares() {
    let cluster = all_nodes_labelled().await;
    for name in ["tab", "dat"] {
        let driver = cluster
            .create(driver(name, SMALL, "100m").queue(name))
            .await;
        cluster
            .create_all(executors(&driver, 10, SMALL, "100m"))
            .await;
    }
    cluster.start_operator(&[]).await;

    // 80% and 20% of eight slots, as nearly as whole slots allow.
    cluster
        .queue_memory("root.dat", "spark/guaranteed", 6553)
        .await;
    cluster
        .queue_memory("root.tab", "spark/guaranteed", 1638)
        .await;
    cluster.bound_count("bobbin.dev/queue=dat", 6).await;
    cluster.bound_count("bobbin.dev/queue=tab", 2).await;
    cluster.catch_up().await;
    let bound = cluster.bound_pods("").await;
    assert_eq!(bound.len(), 8, "the idle exclusive nodes stay idle");
    for name in bound {
        assert_on_spark(&cluster.get(Kind::POD, &name).await);
    }
}

#[tokio::test]
async fn a_redirected_job_meets_its_user_limit_there() {
    let cluster = all_nodes_labelled().await;
    cluster
        .create(queue("root", "cluster: {resourceCalculator: Memory}"))
        .await;
    let site = "spec: {userLimitFactor: 1, minimumUserLimitPercent: 100, maximumDriverShare: 80%}";
    cluster.patch(Kind::QUEUE, "root.tab", site).await;
    cluster.start_operator(&[]).await;

    let driver = cluster
        .create(driver("job", SMALL, "1").queue("tab").user("tab"))
        .await;
    cluster.create_all(executors(&driver, 2, SMALL, "1")).await;
    cluster.bound_count("", 3).await;
    cluster.create(executor(&driver, 3, SMALL, "1")).await;
    let message = cluster.waiting("job-exec-3", "UserLimit").await;
    assert_says(&message, &["2048", "3072", "userLimitFactor"]);
}

#[tokio::test]
async fn a_job_with_guarantees_on_two_partitions_is_told_what_to_set() {
    let cluster = all_nodes_labelled().await;
    let both = "spec: {partitions: {hadoop: {capacity: 100%}}}";
    cluster.patch(Kind::QUEUE, "root.tab", both).await;
    cluster.start_operator(&[]).await;
    cluster.create(driver("job", SMALL, "1").queue("tab")).await;
    let message = cluster.waiting("job-driver", "EmptyPartition").await;
    assert_says(&message, &["hadoop", "spark", "defaultPartition"]);

    cluster
        .patch(Kind::QUEUE, "root.tab", "spec: {defaultPartition: spark}")
        .await;
    assert_on_spark(&cluster.bound("job-driver").await);
}

#[tokio::test]
async fn a_queue_reaches_a_partition_only_through_an_entry_for_it() {
    let cluster = all_nodes_labelled().await;
    cluster.start_operator(&[]).await;
    cluster
        .create(pod("p", SMALL, "1").queue("tab").partition("hadoop"))
        .await;
    let message = cluster.waiting("p", "PartitionNotAccessible").await;
    assert_says(&message, &["root.tab", "hadoop", "partitions"]);

    cluster
        .patch(Kind::QUEUE, "root.tab", "spec: {partitions: {hadoop: {}}}")
        .await;
    assert!(
        cluster
            .bound("p")
            .await
            .node()
            .unwrap()
            .starts_with("hadoop-")
    );
}

#[tokio::test]
async fn executors_borrow_a_shared_partition_but_not_an_exclusive_one() {
    let cluster = Cluster::start().await;
    cluster
        .create_all([node("plain", "1Gi", "1"), partition("extra")])
        .await;
    cluster.create_all(nodes("extra", 1, "4Gi", "4")).await;
    cluster.start_operator(&[]).await;
    let driver = cluster.create(driver("job", "1Gi", "1")).await;
    assert_eq!(cluster.bound("job-driver").await.node(), Some("plain"));
    cluster.create(executor(&driver, 1, "1Gi", "1")).await;
    cluster.waiting("job-exec-1", "Unschedulable").await;

    cluster
        .patch(Kind::PARTITION, "extra", "spec: {exclusive: false}")
        .await;
    let borrower = cluster.bound("job-exec-1").await;
    assert_eq!(borrower.node(), Some("extra-0"));
    assert_eq!(borrower.annotation("bobbin.dev/charged-as"), "borrower");
    cluster.partition_memory("extra", "used", 1024).await;
}

#[tokio::test]
async fn capacity_counts_only_nodes_that_the_partitions_work_can_use() {
    let cluster = Cluster::start().await;
    let taint = "taints: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]";
    let not_ready = "status: {conditions: [{status: 'False'}]}";
    cluster
        .create_all([
            node("worker", "8Gi", "8"),
            node("control-plane", "16Gi", "8").spec(taint),
            node("cordoned", "32Gi", "8").spec("unschedulable: true"),
            node("not-ready", "64Gi", "8").with(not_ready),
            Object::new(Kind::PARTITION, "default").spec("{}"),
            queue("root.half", "capacity: 50%"),
        ])
        .await;
    cluster.start_operator(&[]).await;
    let default = cluster.partition_memory("default", "total", 8192).await;
    assert_eq!(default.0["status"]["nodes"], 1);
    cluster
        .queue_memory("root.half", "default/guaranteed", 4096)
        .await;

    let tolerated =
        "spec: {tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]}";
    cluster.patch(Kind::PARTITION, "default", tolerated).await;
    cluster
        .partition_memory("default", "total", 24 * 1024)
        .await;
    cluster
        .patch(Kind::NODE, "cordoned", "spec: {unschedulable: false}")
        .await;
    cluster
        .partition_memory("default", "total", 56 * 1024)
        .await;
    let ready = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    cluster.patch_status(Kind::NODE, "not-ready", ready).await;
    cluster
        .partition_memory("default", "total", 120 * 1024)
        .await;
    cluster.delete(Kind::NODE, "worker").await;
    cluster
        .queue_memory("root.half", "default/guaranteed", 56 * 1024)
        .await;
}

#[tokio::test]
async fn a_partition_follows_its_selector_and_its_nodes_labels() {
    let cluster = Cluster::start().await;
    cluster.create_all(nodes("spare", 2, "4Gi", "4")).await;
    cluster.start_operator(&[]).await;
    cluster.create(partition("gpu")).await;
    cluster
        .create(pod("first", "3Gi", "1").partition("gpu"))
        .await;
    cluster.waiting("first", "EmptyPartition").await;

    cluster
        .patch(Kind::NODE, "spare-0", "metadata: {labels: {pool: gpu}}")
        .await;
    assert_eq!(cluster.bound("first").await.node(), Some("spare-0"));
    cluster
        .create(pod("second", "2Gi", "1").partition("gpu"))
        .await;
    cluster.waiting("second", "Unschedulable").await;
    cluster.partition_memory("gpu", "used", 3072).await;
    let gpu = cluster.partition_memory("gpu", "pending", 2048).await;
    assert_eq!(gpu.0["status"]["nodes"], 1);
    assert_eq!(gpu.text("/status/total/cpu"), "4");

    let wider = "spec: {nodeSelector: {matchLabels: null, matchExpressions: [{key: pool, operator: Exists}]}}";
    cluster.patch(Kind::PARTITION, "gpu", wider).await;
    assert_eq!(cluster.bound("second").await.node(), Some("spare-1"));

    cluster
        .create(pod("plain", "1Gi", "1").queue("later"))
        .await;
    cluster.create(queue("root.later", "capacity: 100%")).await;
    cluster.waiting("plain", "EmptyPartition").await;
    cluster.delete(Kind::PARTITION, "gpu").await;
    cluster.bound("plain").await;
}

#[tokio::test]
async fn spread_uses_every_node_and_pack_fills_one() {
    for (placement, nodes_used) in [("Spread", 4), ("Pack", 1)] {
        let cluster = Cluster::start().await;
        cluster.create_all(nodes("p", 4, "4Gi", "4")).await;
        cluster
            .create(partition("p").spec(&format!("placement: {placement}")))
            .await;
        cluster.start_operator(&[]).await;
        let mut used = std::collections::BTreeSet::new();
        for name in ["a", "b", "c", "d"] {
            cluster.create(pod(name, "1Gi", "1").partition("p")).await;
            used.insert(cluster.bound(name).await.text("/spec/nodeName").to_owned());
        }
        assert_eq!(used.len(), nodes_used, "{placement}");
    }
}
