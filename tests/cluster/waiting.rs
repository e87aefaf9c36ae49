//! What a waiting pod says, and when that is rewritten.

use crate::harness::{Cluster, Kind, node, nodes, partition, pod, queue};

#[tokio::test]
async fn only_a_pod_that_needs_more_nodes_is_unschedulable() {
    let cluster = Cluster::start().await;
    cluster.create_all(nodes("n", 4, "4Gi", "4")).await;
    cluster
        .create(queue(
            "root.capped",
            "{capacity: 25%, maximumCapacity: 25%}",
        ))
        .await;
    cluster.create(queue("root.open", "capacity: 75%")).await;
    cluster.start_operator(&[]).await;
    cluster
        .create(pod("capped", "4Gi", "1").queue("capped"))
        .await;
    cluster.bound("capped").await;

    cluster
        .create(pod("held", "1Gi", "1").queue("capped"))
        .await;
    cluster.waiting("held", "QueueMaximum").await;

    for name in ["a", "b", "c"] {
        cluster.create(pod(name, "4Gi", "1").queue("open")).await;
        cluster.bound(name).await;
    }
    cluster
        .create(pod("allowed", "4Gi", "1").queue("open"))
        .await;
    cluster.waiting("allowed", "Unschedulable").await;
    cluster.remove("held").await;
    cluster.create(node("added", "4Gi", "4")).await;
    assert_eq!(cluster.bound("allowed").await.node(), Some("added"));
}

#[tokio::test]
async fn free_room_in_pieces_too_small_is_a_need_for_nodes() {
    let cluster = Cluster::start().await;
    cluster.create_all(nodes("p", 2, "4Gi", "4")).await;
    cluster.create(partition("p")).await;
    cluster.start_operator(&[]).await;
    for name in ["a", "b"] {
        cluster.create(pod(name, "3Gi", "1").partition("p")).await;
        cluster.bound(name).await;
    }
    cluster
        .create(pod("between", "2Gi", "1").partition("p"))
        .await;
    cluster.waiting("between", "Unschedulable").await;
}

#[tokio::test]
async fn a_reason_is_rewritten_only_when_it_changes() {
    let cluster = Cluster::start().await;
    cluster.create(node("n1", "20Gi", "20")).await;
    cluster.start_operator(&[]).await;
    cluster.create(pod("held", "11Gi", "1").queue("q")).await;
    cluster.waiting("held", "UnknownQueue").await;

    cluster.kill_operator();
    cluster
        .create(queue("root.q", "{capacity: 60%, maximumCapacity: 60%}"))
        .await;
    cluster
        .create(pod("running", "2Gi", "1").queue("q").spec("nodeName: n1"))
        .await;
    cluster.start_operator(&[]).await;
    cluster.waiting("held", "QueueMaximum").await;
    let explained = cluster.get(Kind::POD, "held").await;

    // The numbers behind the reason move, and the operator restarts, but the reason stays.
    for (name, used) in [("before", 3072), ("after", 4096)] {
        cluster.create(pod(name, "1Gi", "1").queue("q")).await;
        cluster.queue_memory("root.q", "default/used", used).await;
        cluster.catch_up().await;
        assert_eq!(cluster.get(Kind::POD, "held").await, explained, "{name}");
        cluster.start_operator(&[]).await;
    }

    cluster
        .patch(Kind::QUEUE, "root.q", "spec: {maximumCapacity: 100%}")
        .await;
    let bound = cluster.bound("held").await;
    assert_eq!(bound.condition("PodScheduled")["status"], "True");
}
