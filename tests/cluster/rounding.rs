//! What a request is charged, and which requests are too large.

use crate::harness::{Cluster, assert_says, driver, executors, mebibytes, node, pod, pods};
use crate::spark::cluster_with;

async fn charged(cluster: &Cluster, pod: &str) -> u64 {
    mebibytes(cluster.bound(pod).await.charge("memory"))
}

#[tokio::test]
async fn overhead_tips_a_request_into_the_next_step() {
    let cluster = cluster_with("{minimumAllocation: {memory: 4096Mi}}").await;
    // 4 GiB of heap and a tenth more.
    cluster.create(pod("tipped", "4505Mi", "1")).await;
    assert_eq!(charged(&cluster, "tipped").await, 8192);
    cluster.queue_memory("root", "default/used", 8192).await;
    cluster.remove("tipped").await;

    // 7 GiB of heap each.
    let driver = cluster.create(driver("job", "7884Mi", "1")).await;
    cluster
        .create_all(executors(&driver, 100, "7884Mi", "1"))
        .await;
    cluster.bound_count("", 101).await;
    cluster.queue_memory("root", "default/used", 827_392).await;
}

#[tokio::test]
async fn a_whole_number_of_steps_is_charged_as_it_is() {
    let cluster = cluster_with("{minimumAllocation: {memory: 1024Mi}}").await;
    cluster.create(pod("exact", "5Gi", "250m")).await;
    assert_eq!(charged(&cluster, "exact").await, 5120);
    assert_eq!(cluster.bound("exact").await.charge("cpu"), "250m");
    cluster.queue_memory("root", "default/used", 5120).await;
}

#[tokio::test]
async fn a_step_need_not_be_a_power_of_two() {
    let cluster = cluster_with("{minimumAllocation: {memory: 6656Mi}}").await;
    let (one_slot, two_slots) = ("1408Mi", "7884Mi");
    let driver = cluster.create(driver("job", one_slot, "1")).await;
    cluster
        .create_all(executors(&driver, 4, two_slots, "1"))
        .await;
    cluster.bound_count("", 5).await;
    cluster.queue_memory("root", "default/used", 59_904).await;

    cluster.remove_all(&cluster.bound_pods("").await).await;
    cluster.create_all(pods("small", 4, one_slot, "1")).await;
    cluster.bound_count("", 4).await;
    cluster.queue_memory("root", "default/used", 26_624).await;

    cluster.remove("small-0").await;
    cluster.remove("small-1").await;
    cluster.queue_memory("root", "default/used", 13_312).await;
    cluster.create(pod("large", two_slots, "1")).await;
    cluster.bound_count("", 3).await;
    cluster.queue_memory("root", "default/used", 26_624).await;
}

#[tokio::test]
async fn a_node_is_fitted_on_the_request_and_not_on_the_charge() {
    let cluster = cluster_with("{minimumAllocation: {memory: 4Gi}}").await;
    cluster.create(node("small", "5Gi", "1")).await;
    let there = "nodeSelector: {kubernetes.io/hostname: small}";
    cluster.create(pod("p", "4505Mi", "1").spec(there)).await;
    assert_eq!(charged(&cluster, "p").await, 8192);
}

#[tokio::test]
async fn a_request_below_the_minimum_runs_and_is_charged_the_minimum() {
    let cluster = cluster_with("{minimumAllocation: {memory: 4Gi}}").await;
    cluster.create(pod("executor", "2432Mi", "1")).await;
    assert_eq!(charged(&cluster, "executor").await, 4096);
    cluster.queue_memory("root", "default/used", 4096).await;
}

#[tokio::test]
async fn a_request_above_the_maximum_is_told_the_limit_and_where_it_is_set() {
    let cluster = cluster_with("{maximumAllocation: {memory: 1Gi, cpu: 4}}").await;
    cluster.create(pod("memory", "2432Mi", "1")).await;
    cluster.create(pod("cores", "1Gi", "5")).await;
    cluster.create(pod("at-the-limit", "1Gi", "4")).await;

    let message = cluster.waiting("memory", "ExceedsMaximumAllocation").await;
    assert_says(&message, &["2432", "1024", "maximumAllocation", "root"]);
    let message = cluster.waiting("cores", "ExceedsMaximumAllocation").await;
    assert_says(&message, &["5", "4", "maximumAllocation", "root"]);
    cluster.bound("at-the-limit").await;
}

#[tokio::test]
async fn a_job_too_large_for_any_node_does_not_block_a_small_one() {
    let cluster = cluster_with("{}").await;
    cluster.create(driver("large", "100Gi", "1")).await;
    let message = cluster
        .waiting("large-driver", "ExceedsMaximumAllocation")
        .await;
    assert_says(&message, &["102400", "65536", "node"]);
    cluster.create(driver("small", "512Mi", "1")).await;
    cluster.bound("small-driver").await;

    cluster.create(node("huge", "128Gi", "16")).await;
    assert_eq!(cluster.bound("large-driver").await.node(), Some("huge"));
}
