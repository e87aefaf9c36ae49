//! The queue tree: finding a queue, its status, and changes to it.

use crate::harness::{Cluster, Kind, Object, assert_says, node, pod, pods, queue};

async fn one_node() -> Cluster {
    let cluster = Cluster::start().await;
    cluster.create(node("n1", "100Gi", "100")).await;
    cluster.start_operator(&[]).await;
    cluster
}

async fn charged_queue(cluster: &Cluster, pod: &str) -> String {
    let pod = cluster.bound(pod).await;
    pod.annotation("bobbin.dev/charged-queue").to_owned()
}

async fn ready(cluster: &Cluster, queue: &str, status: &str) -> Object {
    let test = |queue: &Object| queue.condition("Ready")["status"] == status;
    cluster
        .until(Kind::QUEUE, queue, &format!("to be Ready={status}"), test)
        .await
}

/// Waits until some condition of the queue says `text`, or until none does.
async fn reports(cluster: &Cluster, queue: &str, words: &str, expected: bool) {
    let what = format!("to report {words:?}: {expected}");
    let says = |condition: &serde_json::Value| condition["message"].to_string().contains(words);
    let test = |queue: &Object| queue.conditions().iter().any(says) == expected;
    cluster.until(Kind::QUEUE, queue, &what, test).await;
}

#[tokio::test]
async fn a_fresh_install_has_a_default_queue_that_drains_once_others_are_declared() {
    let cluster = one_node().await;
    cluster.create(queue("root", "{}")).await;
    cluster.create(pod("early", "100Gi", "1")).await;
    assert_eq!(charged_queue(&cluster, "early").await, "root.default");

    cluster.create(queue("root.etl", "capacity: 100%")).await;
    cluster
        .queue_memory("root.etl", "default/guaranteed", 102_400)
        .await;
    cluster.create(pod("late", "1Gi", "1")).await;
    cluster
        .create(pod("declared", "1Gi", "1").queue("etl"))
        .await;
    cluster.waiting("declared", "Unschedulable").await;
    cluster.queue_memory("root", "default/used", 102_400).await;

    cluster.set_phase("early", "Succeeded").await;
    cluster.bound("declared").await;
    let message = cluster.waiting("late", "UnknownQueue").await;
    assert_says(&message, &["default", "bobbin.dev/queue"]);
    cluster.queue_memory("root", "default/used", 1024).await;
}

#[tokio::test]
async fn a_short_name_means_the_one_leaf_of_that_name() {
    let cluster = one_node().await;
    let tree = ["root.a", "root.a.a1", "root.b", "root.b.a"];
    cluster
        .create_all(tree.map(|path| queue(path, "capacity: 1w")))
        .await;
    for path in tree {
        ready(&cluster, path, "True").await;
    }
    cluster.create(pod("first", "1Gi", "1").queue("a")).await;
    assert_eq!(charged_queue(&cluster, "first").await, "root.b.a");

    cluster.create(queue("root.a.a", "capacity: 1w")).await;
    ready(&cluster, "root.a.a", "True").await;
    cluster.create(pod("second", "1Gi", "1").queue("a")).await;
    let explained = |pod: &Object| pod.waiting_reason().is_some();
    let second = cluster
        .until(Kind::POD, "second", "to say why it waits", explained)
        .await;
    assert_says(
        second.condition_message("PodScheduled"),
        &["root.a.a", "root.b.a"],
    );

    let exact = "metadata: {labels: {bobbin.dev/queue: root.a.a}}";
    cluster.patch(Kind::POD, "second", exact).await;
    assert_eq!(charged_queue(&cluster, "second").await, "root.a.a");
}

#[tokio::test]
async fn a_pod_waits_for_its_queue_and_finds_it_by_an_alias() {
    let cluster = one_node().await;
    cluster
        .create(pod("p", "1Gi", "1").annotate("bobbin.dev/queue", "A_Team"))
        .await;
    assert_says(&cluster.waiting("p", "UnknownQueue").await, &["A_Team"]);
    cluster
        .create(queue("root.a-team", "{capacity: 100%, aliases: [A_Team]}"))
        .await;
    assert_eq!(charged_queue(&cluster, "p").await, "root.a-team");
}

#[tokio::test]
async fn an_absolute_capacity_of_zero_is_valid_and_may_borrow() {
    let cluster = one_node().await;
    cluster
        .create(queue("root.p", "capacity: memory=40Gi,cpu=40"))
        .await;
    cluster
        .create(queue("root.p.all", "capacity: memory=40Gi,cpu=40"))
        .await;
    cluster
        .create(queue("root.p.none", "capacity: memory=0,cpu=0"))
        .await;
    cluster
        .queue_memory("root.p.all", "default/guaranteed", 40 * 1024)
        .await;
    ready(&cluster, "root.p.none", "True").await;

    cluster
        .create_all(pods("job", 10, "8Gi", "1").map(|pod| pod.queue("none")))
        .await;
    cluster.bound_count("", 10).await;
    cluster
        .queue_memory("root.p.none", "default/used", 80 * 1024)
        .await;
    cluster
        .queue_memory("root.p.none", "default/guaranteed", 0)
        .await;
}

#[tokio::test]
async fn a_parent_that_nobody_declared_is_reported_on_its_children() {
    let cluster = one_node().await;
    cluster
        .create(queue("root.missing.child", "capacity: 100%"))
        .await;
    let child = ready(&cluster, "root.missing.child", "False").await;
    assert_says(child.condition_message("Ready"), &["root.missing"]);

    cluster
        .create(pod("p", "1Gi", "1").queue("root.missing.child"))
        .await;
    cluster
        .create(queue("root.missing", "capacity: 100%"))
        .await;
    ready(&cluster, "root.missing.child", "True").await;
    cluster.bound("p").await;
}

#[tokio::test]
async fn shares_over_100_percent_are_scaled_down_and_under_are_left() {
    let cluster = one_node().await;
    cluster.create(queue("root.a", "capacity: 75%")).await;
    cluster.create(queue("root.b", "capacity: 50%")).await;
    cluster
        .queue_memory("root.a", "default/guaranteed", 60 * 1024)
        .await;
    reports(&cluster, "root.a", "125%", true).await;

    cluster
        .patch(Kind::QUEUE, "root.b", "spec: {capacity: 5%}")
        .await;
    cluster
        .queue_memory("root.a", "default/guaranteed", 75 * 1024)
        .await;
    reports(&cluster, "root.a", "80%", true).await;

    cluster
        .patch(Kind::QUEUE, "root.b", "spec: {capacity: 25%}")
        .await;
    reports(&cluster, "root.a", "80%", false).await;
    ready(&cluster, "root.a", "True").await;
}

#[tokio::test]
async fn status_and_limits_follow_edits_to_a_queue() {
    let cluster = one_node().await;
    cluster
        .create(queue("root.q", "{capacity: 5%, maximumCapacity: 10%}"))
        .await;
    cluster
        .create_all(pods("job", 8, "2Gi", "500m").map(|pod| pod.queue("q")))
        .await;
    cluster
        .queue_memory("root.q", "default/used", 10 * 1024)
        .await;
    let status = cluster
        .queue_memory("root.q", "default/pending", 6 * 1024)
        .await;
    for (figure, expected) in [
        ("guaranteed/memory", "5120Mi"),
        ("guaranteed/cpu", "5"),
        ("maximum/memory", "10240Mi"),
        ("maximum/cpu", "10"),
        ("used/cpu", "2500m"),
        ("pending/cpu", "1500m"),
    ] {
        let pointer = format!("/status/partitions/default/{figure}");
        assert_eq!(status.text(&pointer), expected, "{figure}");
    }

    cluster
        .patch(Kind::QUEUE, "root.q", "spec: {maximumCapacity: 16%}")
        .await;
    cluster.bound_count("", 8).await;
    cluster.queue_memory("root.q", "default/pending", 0).await;

    // A lower maximum takes nothing back, and gives nothing more.
    cluster
        .patch(Kind::QUEUE, "root.q", "spec: {maximumCapacity: 6%}")
        .await;
    cluster
        .queue_memory("root.q", "default/maximum", 6 * 1024)
        .await;
    cluster.create(pod("more", "1Gi", "1").queue("q")).await;
    cluster.waiting("more", "QueueMaximum").await;
    cluster
        .queue_memory("root.q", "default/used", 16 * 1024)
        .await;
}

#[tokio::test]
async fn the_pods_of_a_queue_that_is_deleted_by_force_stay_charged_and_return_with_it() {
    let cluster = one_node().await;
    let tree = [
        queue("root", "{}"),
        queue("root.a", "capacity: 50%"),
        queue("root.b", "capacity: 50%"),
    ];
    cluster.create_all(tree.clone()).await;
    cluster.create(pod("running", "4Gi", "1").queue("a")).await;
    cluster.bound("running").await;

    cluster
        .field(
            Kind::QUEUE,
            "root.a",
            "/metadata/finalizers/0",
            "bobbin.dev/drain",
        )
        .await;
    cluster.delete(Kind::QUEUE, "root.a").await;
    cluster
        .patch(Kind::QUEUE, "root.a", "metadata: {finalizers: null}")
        .await;
    reports(&cluster, "root.b", "50%", true).await;
    cluster.create(pod("new", "1Gi", "1").queue("a")).await;
    cluster.waiting("new", "UnknownQueue").await;
    cluster.queue_memory("root", "default/used", 4096).await;

    cluster.create(tree[1].clone()).await;
    cluster.queue_memory("root.a", "default/used", 5120).await;
}
