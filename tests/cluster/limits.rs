//! Limits on drivers, users and queues.

use crate::harness::{Cluster, Kind, assert_says, driver, node, pod, pods, queue};

#[tokio::test]
async fn a_driver_waits_until_the_drivers_share_has_room_for_it() {
    let cluster = Cluster::start().await;
    cluster.create(node("n1", "112640Mi", "100")).await;
    cluster
        .create(queue(
            "root",
            "cluster: {minimumAllocation: {memory: 512Mi}}",
        ))
        .await;
    cluster.start_operator(&[]).await;
    for (app, memory) in [("a", "8704Mi"), ("b", "1024Mi"), ("c", "512Mi")] {
        let driver = cluster.create(driver(app, memory, "1")).await;
        cluster.bound(driver.name()).await;
    }

    cluster.create(driver("late", "2560Mi", "1")).await;
    let message = cluster.waiting("late-driver", "DriverLimit").await;
    assert_says(&message, &["11264", "10240", "2560", "maximumDriverShare"]);

    cluster.set_phase("b-driver", "Succeeded").await;
    cluster.catch_up().await;
    cluster.waiting("late-driver", "DriverLimit").await;
    cluster.set_phase("c-driver", "Failed").await;
    cluster.bound("late-driver").await;
}

#[tokio::test]
async fn a_queues_only_driver_starts_even_above_the_drivers_share() {
    let cluster = Cluster::start().await;
    cluster.create(node("n1", "10Gi", "10")).await;
    cluster.start_operator(&[]).await;
    cluster.create(driver("first", "2048Mi", "1")).await;
    cluster.bound("first-driver").await;

    cluster.create(driver("second", "2048Mi", "1")).await;
    let message = cluster.waiting("second-driver", "DriverLimit").await;
    assert_says(&message, &["1024", "2048"]);
    cluster.set_phase("first-driver", "Succeeded").await;
    cluster.bound("second-driver").await;
}

#[tokio::test]
async fn a_user_stops_one_container_past_their_limit_and_another_goes_on() {
    let cluster = Cluster::start().await;
    cluster.create(node("n1", "20Gi", "20")).await;
    cluster
        .create(queue("root.q", "{capacity: 20%, userLimitFactor: 1}"))
        .await;
    cluster.start_operator(&[]).await;
    let of = |user| pods(user, 5, "1Gi", "1").map(move |pod| pod.queue("q").user(user));
    cluster.create_all(of("ana")).await;
    cluster.bound_count("", 5).await;

    cluster
        .create(pod("over", "1Gi", "1").queue("q").user("ana"))
        .await;
    let message = cluster.waiting("over", "UserLimit").await;
    assert_says(&message, &["ana", "4096", "5120", "userLimitFactor"]);
    cluster.create_all(of("bo")).await;
    cluster.bound_count("bobbin.dev/user=bo", 5).await;

    cluster
        .patch(Kind::QUEUE, "root.q", "spec: {userLimitFactor: 2}")
        .await;
    cluster.bound("over").await;
}

#[tokio::test]
async fn a_parents_maximum_holds_its_children_and_smaller_pods_pass() {
    let cluster = Cluster::start().await;
    cluster.create(node("n1", "20Gi", "20")).await;
    cluster
        .create(queue("root.p", "{capacity: 10%, maximumCapacity: 25%}"))
        .await;
    cluster
        .create_all(["root.p.a", "root.p.b"].map(|path| queue(path, "capacity: 50%")))
        .await;
    cluster.start_operator(&[]).await;
    cluster.create(pod("first", "4Gi", "1").queue("a")).await;
    cluster.bound("first").await;

    cluster.create(pod("over", "2Gi", "1").queue("b")).await;
    let message = cluster.waiting("over", "QueueMaximum").await;
    assert_says(&message, &["root.p", "5120", "4096", "maximumCapacity"]);
    cluster.create(pod("small", "1Gi", "1").queue("b")).await;
    cluster.bound("small").await;
}
