//! Who gets the room that is free.

use crate::harness::{Cluster, impatient_root, node, pods, queue};
use crate::preemption::{HALF, filled, slots};

#[tokio::test]
async fn without_preemption_freed_slots_go_to_the_queue_below_its_guarantee() {
    let cluster = filled(impatient_root("enabled: false"), HALF, HALF).await;
    cluster.create_all(slots("older", 8, "a")).await;
    cluster.create_all(slots("newer", 8, "b")).await;
    cluster.evicted(0).await;

    let held = cluster.bound_pods("").await;
    cluster.remove_all(&held[..4]).await;
    cluster.bound_count("bobbin.dev/app=newer", 4).await;
}

#[tokio::test]
async fn a_backlog_is_split_by_weight() {
    let cluster = Cluster::start().await;
    cluster.create(node("n1", "20Gi", "20")).await;
    for (name, weight) in [("a", "3w"), ("b", "1w")] {
        cluster
            .create(queue(
                &format!("root.{name}"),
                &format!("capacity: {weight}"),
            ))
            .await;
        cluster
            .create_all(pods(name, 20, "1Gi", "1").map(|pod| pod.queue(name)))
            .await;
    }
    cluster.start_operator(&[]).await;
    cluster.bound_count("", 20).await;
    assert_eq!(cluster.bound_pods("bobbin.dev/queue=a").await.len(), 15);
}

#[tokio::test]
async fn fifo_serves_the_older_application_and_fair_serves_both() {
    for (policy, share_of_older) in [("Fifo", 8), ("Fair", 4)] {
        let cluster = Cluster::start().await;
        let spec = format!("{{capacity: 100%, orderingPolicy: {policy}}}");
        cluster
            .create_all([node("n1", "8Gi", "8"), queue("root.q", &spec)])
            .await;
        for app in ["first", "second"] {
            cluster
                .create_all(pods(app, 8, "1Gi", "1").map(|pod| pod.queue("q")))
                .await;
        }
        cluster.start_operator(&[]).await;
        cluster.bound_count("", 8).await;
        let older = cluster.bound_pods("bobbin.dev/app=first").await;
        assert_eq!(older.len(), share_of_older, "{policy}");
    }
}
