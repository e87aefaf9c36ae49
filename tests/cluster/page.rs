//! The web page in headless Chromium. These build the scenes, and `e2e/clients/page.py` looks at them.

use std::process::Command;

use serde_json::json;

use crate::harness::{
    Cluster, Kind, Object, Process, driver, executors, impatient_root, node, nodes, partition, pod,
    queue,
};
use crate::spark::application;

const HOSTILE: &str = "<img src=x onerror=alert(1)>";

fn browser(cluster: &Cluster, scene: &str, url: &str) -> Process {
    let mut command = Command::new("python");
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/e2e/clients/page.py"));
    command.args([scene, url]);
    cluster.spawn(command)
}

async fn browse(cluster: &Cluster, scene: &str) {
    finish(cluster, browser(cluster, scene, &cluster.operator_url())).await;
}

async fn finish(cluster: &Cluster, mut script: Process) {
    // It prints each step, and so the wait lasts for as long as it gets on.
    let exit = async || script.exit_status().ok_or_else(|| script.log());
    let status = cluster.eventually("the browser to finish", exit).await;
    assert!(status.success(), "{}", script.log());
}

/// Waits until one of the operator's answers has this text.
async fn served(cluster: &Cluster, path: &str, text: &str) {
    let probe = async || {
        let body = cluster.operator_get(path).await?;
        body.contains(text).then_some(()).ok_or(body)
    };
    cluster.eventually(text, probe).await;
}

/// A Spark job of this many pods, each of which is charged 16 GiB and two cores.
async fn job(cluster: &Cluster, name: &str, pods: usize, place: impl Fn(Object) -> Object) {
    let driver = cluster.create(place(driver(name, "15872Mi", "2"))).await;
    let executors = executors(&driver, pods - 1, "15872Mi", "2");
    cluster.create_all(executors).await;
}

/// A tebibyte in `default`, and 256 GiB in `spot`.
async fn site() -> Cluster {
    let cluster = Cluster::start_alone().await;
    let spare = node("spare", "64Gi", "16").label("pool", "spot");
    let others = [
        spare.spec("unschedulable: true"),
        partition("spot"),
        impatient_root(""),
    ];
    let spot = |share| format!("partitions: {{spot: {{capacity: {share}%}}}}");
    let queues = [
        queue("root.analytics", "{capacity: 25%, maximumCapacity: 50%}"),
        queue(
            "root.analytics.adhoc",
            "{capacity: 50%, maximumCapacity: 50%}",
        ),
        queue("root.analytics.reports", "capacity: 50%"),
        queue("root.etl", "capacity: 50%").spec(&spot(50)),
        queue("root.etl.hourly", "capacity: 50%").spec(&spot(100)),
        queue("root.etl.nightly", "{capacity: 50%, userLimitFactor: 1.1}"),
        queue("root.ml", "{capacity: 25%, maximumCapacity: 75%}").spec(&spot(50)),
        queue("root.ml.features", "capacity: 75%"),
        queue("root.ml.training", "capacity: 25%").spec(&spot(100)),
    ];
    let machines = nodes("batch", 8, "128Gi", "32").chain(nodes("spot", 4, "64Gi", "16"));
    cluster
        .create_all(machines.chain(others).chain(queues))
        .await;
    cluster
        .start_operator(&["--history-server=https://history.test"])
        .await;
    cluster
}

#[tokio::test]
async fn a_busy_cluster_is_shown_live_by_keyboard_in_the_dark_and_on_a_narrow_screen() {
    let cluster = site().await;
    for (name, pods, leaf, user, partition) in [
        ("churn-study", 16, "adhoc", "ana", "default"),
        ("ledger-rollup", 27, "nightly", "airflow", "default"),
        ("clickstream", 10, "hourly", "airflow", "default"),
        ("embeddings", 7, "features", "chen", "default"),
        ("ranker", 16, "training", "chen", "spot"),
    ] {
        job(&cluster, name, pods, |pod| {
            pod.queue(leaf).user(user).partition(partition)
        })
        .await;
    }
    cluster
        .bound_count("spark-app-selector=churn-study", 16)
        .await;
    cluster.bound_count("spark-app-selector=ranker", 16).await;
    let claimant = |name| pod(name, "16Gi", "2").queue("hourly").partition("spot");
    let claimants = ["backfill-0", "backfill-1"].map(claimant);
    cluster
        .create_all(claimants.map(|pod| pod.label("bobbin.dev/app", "backfill")))
        .await;
    cluster.evicted(2).await;
    cluster.finish_deletions().await;

    let revenue = application(
        "revenue",
        "{queue: reports, user: dara, driver: {memory: 12g}}",
    );
    cluster.launch(revenue).await;
    let funnel = application("funnel", "{queue: adhoc, user: bo, driver: {memory: 7g}}");
    cluster
        .create_all([funnel, application("misfiled", "queue: finance")])
        .await;
    cluster.held("funnel", "QueueMaximum").await;
    cluster.failed("misfiled", "UnknownQueue").await;
    let loss = json!({
        "podName": "misfiled-exec-1", "node": "batch-0", "time": "2027-01-01T00:00:00Z",
        "reason": "Preempted", "claimantQueue": "root.etl.hourly", "message": HOSTILE,
    });
    let status = json!({
        "historyServerURL": "javascript:alert(1)",
        "executorLosses": [loss], "preempted": {"executors": 1, "lostTaskSeconds": 40},
    });
    cluster
        .patch_status(Kind::APPLICATION, "misfiled", status)
        .await;
    let odd_user = pod("odd-user", "1Gi", "1").queue("features");
    let odd_queue = pod("odd-queue", "1Gi", "1").annotate("bobbin.dev/queue", HOSTILE);
    cluster
        .create_all([odd_user.annotate("bobbin.dev/user", HOSTILE), odd_queue])
        .await;
    served(&cluster, "/api/v1/applications", "javascript:").await;
    browse(&cluster, "busy").await;
}

#[tokio::test]
async fn an_empty_cluster_a_bad_link_and_a_lost_connection_are_each_put_in_words() {
    let cluster = Cluster::start().await;
    cluster.start_operator(&[]).await;
    served(&cluster, "/api/v1/cluster", "root.default").await;
    browse(&cluster, "empty").await;
}

#[tokio::test]
async fn a_thousand_queues_and_ten_thousand_applications_take_few_rows() {
    let cluster = Cluster::start_alone().await;
    let units = (0..40).map(|unit| format!("root.unit-{unit}"));
    let team = |i: usize| format!("root.unit-{}.team-{}", i % 40, i / 40);
    let queues = units.chain((0..960).map(team));
    let queues = queues.map(|path| queue(&path, "capacity: 1w"));
    let jobs = (0..10_000).map(|i| pod(&format!("job-{i}"), "1Gi", "1").queue(&team(i % 960)));
    let machines = nodes("n", 8, "128Gi", "128");
    cluster.create_all(machines.chain(queues).chain(jobs)).await;
    cluster.start_operator(&[]).await;
    served(&cluster, "/api/v1/applications?limit=0", r#""total":10000"#).await;
    browse(&cluster, "large").await;
}

#[tokio::test]
async fn an_operator_that_has_lost_the_api_server_says_so() {
    let cluster = Cluster::start().await;
    let mut server = cluster.spare_server().await;
    let replica = cluster.spawn_replica("120s", Some(&server)).await;
    cluster
        .eventually("an overview", async || replica.get("/api/v1/cluster").await)
        .await;
    let script = browser(&cluster, "cut-off", &replica.url);
    cluster
        .eventually_eq("whether the page is open", true, async || {
            script.log().contains("OPEN")
        })
        .await;
    server.kill();
    finish(&cluster, script).await;
}
