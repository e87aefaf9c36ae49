//! Who gets the room that is free.

use crate::harness::{Cluster, Kind, driver, executors, node, nodes, pods, queue};

#[tokio::test]
async fn a_second_job_gets_the_slots_that_the_first_gives_back() {
    const SLOT: u64 = 8192;
    let cluster = Cluster::start().await;
    cluster.create_all(nodes("n", 200, "8Gi", "1")).await;
    let half = "{capacity: 50%, maximumCapacity: 100%}";
    cluster.create(queue("root.bt", "capacity: 100%")).await;
    cluster
        .create_all([queue("root.bt.a", half), queue("root.bt.b", half)])
        .await;
    cluster.start_operator(&[]).await;
    let [of_first, of_second] = ["first", "second"].map(|app| format!("spark-app-selector={app}"));

    let first = cluster
        .create(driver("first", "8Gi", "1").queue("a").user("ana"))
        .await;
    cluster
        .create_all(executors(&first, 1000, "8Gi", "1"))
        .await;
    cluster.bound_count(&of_first, 200).await;
    let second = cluster
        .create(driver("second", "8Gi", "1").queue("b").user("bo"))
        .await;
    cluster.waiting("second-driver", "Unschedulable").await;

    // Freed slots go to the queue below its guarantee, though the older job still asks for more.
    let held = cluster
        .bound_pods(&format!("{of_first},spark-role=executor"))
        .await;
    cluster.remove(&held[0]).await;
    cluster.bound("second-driver").await;
    cluster
        .create_all(executors(&second, 1000, "8Gi", "1"))
        .await;
    cluster.remove_all(&held[1..100]).await;
    cluster.bound_count(&of_second, 100).await;
    assert_eq!(cluster.bound_pods(&of_first).await.len(), 100);

    // Down to its last task, the first job withdraws its requests and releases its idle executors.
    let asked = (1..=1000).map(|id| format!("first-exec-{id}"));
    let withdrawn: Vec<String> = asked.filter(|name| !held.contains(name)).collect();
    cluster.remove_all(&withdrawn).await;
    cluster.remove_all(&held[100..198]).await;
    cluster.bound_count(&of_second, 198).await;
    cluster
        .queue_memory("root.bt.a", "default/used", 2 * SLOT)
        .await;
    cluster
        .queue_memory("root.bt.b", "default/used", 198 * SLOT)
        .await;
    cluster
        .queue_memory("root.bt", "default/used", 200 * SLOT)
        .await;

    let placed = cluster.list(Kind::POD, "").await;
    let mut taken: Vec<&str> = placed.iter().filter_map(|pod| pod.node()).collect();
    taken.sort_unstable();
    taken.dedup();
    assert_eq!(taken.len(), 200, "each node holds one pod");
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
