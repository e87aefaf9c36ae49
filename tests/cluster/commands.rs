//! `bobbin top`, `list`, `kill`, `move`, `priority` and `logs`, without the webhook.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::harness::{
    Cluster, Kind, assert_says, driver, executor, executors, node, nodes, partition, pod, pods,
    queue,
};
use crate::spark::{slotted, two_queues};

const CHARGED_QUEUE: &str = "bobbin.dev/charged-queue";

impl Cluster {
    /// What `bobbin LINE` prints for a user, once it has ended with this code.
    pub async fn types(&self, user: &str, line: &str, code: i32) -> String {
        let mut words: Vec<&str> = line.split_whitespace().collect();
        if !words.contains(&"-A") {
            words.extend(["--namespace", "jobs"]);
        }
        let operator = self.operator_url();
        // The others must do without it.
        if ["top", "list"].contains(&words[0]) {
            words.extend(["--operator", &operator]);
        }
        let mut process = self.bobbin(user, &words);
        let probe = async || process.exit_status().ok_or(process.log());
        let status = self.eventually("the command to exit", probe).await;
        assert_eq!(status.code(), Some(code), "{line}: {}", process.log());
        process.log()
    }

    pub async fn admin_types(&self, line: &str) -> String {
        self.types("admin", line, 0).await
    }

    /// Waits until `bobbin LINE` prints a row that starts with these cells.
    pub async fn prints_row(&self, line: &str, cells: &str) {
        self.eventually(&format!("{line} to print {cells}"), async || {
            let text = self.admin_types(line).await;
            let squeezed = |row: &str| row.split_whitespace().collect::<Vec<_>>().join(" ");
            let found = text.lines().any(|row| squeezed(row).starts_with(cells));
            found.then_some(()).ok_or(text)
        })
        .await;
    }

    pub async fn listed(&self, flags: &str) -> Vec<Value> {
        let text = self.admin_types(&format!("list -o json {flags}")).await;
        let page: Value = serde_json::from_str(&text).unwrap();
        page["items"].as_array().unwrap().clone()
    }

    /// Waits until queues `a` and `b` use so many GiB.
    pub async fn a_and_b_use(&self, a: u64, b: u64) {
        self.queue_memory("root.a", "default/used", a << 10).await;
        self.queue_memory("root.b", "default/used", b << 10).await;
    }
}

pub async fn trusting(settings: &str, memory: &str) -> Cluster {
    let cluster = two_queues(settings).await;
    cluster.create(node("n1", memory, "16")).await;
    cluster.start_operator(&[]).await;
    cluster
}

#[tokio::test]
async fn top_and_list_show_what_runs_and_what_waits() {
    let cluster = trusting("{}", "8Gi").await;
    let cap = "spec: {maximumCapacity: 50%}";
    cluster.patch(Kind::QUEUE, "root.a", cap).await;
    cluster
        .queue_memory("root.a", "default/maximum", 4096)
        .await;
    cluster.add_namespace("other", &[]).await;
    let running = cluster.launch(slotted("j", "{queue: a, user: ana}")).await;
    cluster.scale(&running, 1..=5).await;
    let lone = driver("lone", "2Gi", "1").queue("b").user("bo");
    cluster.create(lone.namespace("other")).await;
    cluster.create(slotted("lost", "queue: nowhere")).await;
    cluster.failed("lost", "UnknownQueue").await;

    cluster
        .prints_row("top", "a 4Gi/8 4Gi/4 100% 4Gi/8 2Gi/2 1 0 Running")
        .await;
    cluster.prints_row("top", "root 8Gi/16 6Gi/5 75%").await;
    cluster
        .prints_row("top b -p default", "bo root.b 2Gi/1")
        .await;
    assert!(!cluster.admin_types("top b").await.contains("root.a"));
    let report = cluster.admin_types("top root.a -o json").await;
    let report: Value = serde_json::from_str(&report).unwrap();
    let used = &report["queues"][0]["partitions"]["default"]["used"];
    assert_eq!(*used, json!({"memory": 4_u64 << 30, "cpu": 4000}));
    assert_eq!(report["users"][0]["name"], "ana");
    assert_says(
        &cluster.types("admin", "top c", 2).await,
        &["no queue \"c\""],
    );
    assert_says(
        &cluster.types("admin", "top -p x", 2).await,
        &["there are default"],
    );

    cluster
        .prints_row("list", "j ana root.a RUNNING 0 4/6 4Gi/4")
        .await;
    cluster
        .prints_row("list -A", "other lone-driver bo root.b")
        .await;
    for (flags, names) in [
        ("", vec!["j"]),
        ("--all", vec!["j", "lost"]),
        ("--state failed", vec!["lost"]),
        ("-A --state waiting", vec!["j"]),
        ("-A --queue b", vec!["lone-driver"]),
        ("-A --user ana", vec!["j"]),
    ] {
        let listed = async || {
            let all = cluster.listed(flags).await;
            let mut names: Vec<_> = all.iter().map(|app| app["name"].to_string()).collect();
            names.sort();
            names.join(" ").replace('"', "")
        };
        cluster.eventually_eq(flags, names.join(" "), listed).await;
    }

    let url = cluster.operator_url();
    let watch = cluster.bobbin("admin", &["top", "b", "--watch", "--operator", &url]);
    let shows = async |text: &str| {
        let probe = async || watch.log().contains(text).then_some(()).ok_or(watch.log());
        cluster.eventually(text, probe).await;
    };
    shows("2Gi/1").await;
    cluster.create(pod("more", "1Gi", "1").queue("b")).await;
    shows("3Gi/2").await;
}

#[tokio::test]
async fn a_listed_job_has_its_own_name_its_queues_path_and_its_request_before_rounding() {
    let cluster = trusting("{}", "16Gi").await;
    let heavy = "{queue: a, driver: {memory: 4g}, executor: {memory: 600m}}";
    let running = cluster.launch(slotted("j", heavy)).await;
    cluster.scale(&running, 1..=2).await;
    cluster.create(queue("root.b.x", "{}")).await;
    let namesake = pods("j", 1, "1Gi", "1").map(|pod| pod.queue("x"));
    cluster.create_all(namesake).await;
    cluster
        .prints_row("list --queue b", "j-0 jobs root.b.x")
        .await;
    cluster
        .prints_row("list", "j jobs root.a RUNNING 0 3/3")
        .await;
    let job = &cluster.listed("--queue a").await[0];
    let mib = |amounts: &Value| amounts["memory"].as_i64().unwrap() >> 20;
    assert_eq!(mib(&job["requested"]), 4505 + 2 * 984);
    assert_eq!(mib(&job["charged"]), 5120 + 2 * 1024);

    cluster.edit("j", "queue: x, suspend: true").await;
    cluster.pods_left(&["j-0"]).await;
    let suspended = "j jobs root.b.x SUSPENDED -";
    cluster.prints_row("list --queue root.b", suspended).await;

    let gated = pod("gated", "1Gi", "1").spec("schedulingGates: [{name: later}]");
    cluster.create(gated.queue("x")).await;
    cluster.admin_types("move gated a").await;
    cluster.prints_row("list", "gated jobs root.a").await;
}

#[tokio::test]
async fn a_restarted_operator_lists_all_the_jobs_or_refuses() {
    let cluster = trusting("{}", "1Gi").await;
    let jobs = (0..200).map(|i| slotted(&format!("j{i}"), "{queue: a, suspend: true}"));
    cluster.create_all(jobs).await;
    cluster.spawn_operator("operator", &[]);
    // With no pause, so as to catch it between the scheduler's start and the controller's.
    let mut answer = Err(String::new());
    let until = Instant::now() + Duration::from_mins(2);
    while answer.is_err() && Instant::now() < until {
        answer = cluster.operator_get("/api/v1/applications?limit=0").await;
    }
    assert_says(&answer.unwrap(), &[r#""total":200"#]);
}

#[tokio::test]
async fn a_job_moves_with_its_charge_and_stays_moved_until_it_is_edited() {
    let rules = "{queueMappings: [{user: '*', queue: root.a}], queueMappingsOverride: true}";
    let cluster = trusting(rules, "16Gi").await;
    let retried =
        "restartPolicy: {type: OnFailure, onFailureRetries: 1, onFailureRetryInterval: 1}";
    let first = cluster.launch(slotted("j", retried)).await;
    cluster.scale(&first, 1..=2).await;
    cluster.a_and_b_use(3, 0).await;

    let said = cluster.admin_types("move j-driver b").await;
    assert_eq!(said, "jobs/j is moved to queue root.b\n");
    cluster.admin_types("priority jobs/j -3").await;
    cluster.a_and_b_use(0, 3).await;
    (cluster.field(Kind::APPLICATION, "j", "/status/queue", "root.b")).await;
    cluster.prints_row("list", "j jobs root.b RUNNING -3").await;

    cluster.kill_operator();
    cluster.scale(&first, [3]).await;
    cluster.start_operator(&[]).await;
    assert_eq!(
        cluster.bound("j-exec-3").await.annotation(CHARGED_QUEUE),
        "root.b"
    );
    cluster.a_and_b_use(0, 4).await;

    cluster
        .patch(Kind::QUEUE, "root.a", "spec: {state: Stopped}")
        .await;
    cluster.set_phase("j-driver", "Failed").await;
    let second = cluster.successor(&first).await;
    assert_eq!(second.annotation(CHARGED_QUEUE), "root.b");
    cluster
        .prints_row("list", "j jobs root.b SUBMITTED -3")
        .await;

    cluster
        .patch(Kind::QUEUE, "root.a", "spec: {state: Running}")
        .await;
    cluster.edit("j", "arguments: [again]").await;
    assert_eq!(
        cluster.successor(&second).await.annotation(CHARGED_QUEUE),
        "root.a"
    );
}

#[tokio::test]
async fn plain_pods_move_unless_the_queue_could_not_have_them() {
    let cluster = trusting("{}", "16Gi").await;
    cluster.create(partition("gpu")).await;
    cluster.create_all(nodes("gpu", 1, "4Gi", "4")).await;
    let gpu = "spec: {partitions: {gpu: {capacity: 100%}}}";
    cluster.patch(Kind::QUEUE, "root.a", gpu).await;
    let closed = [
        queue("root.shut", "{capacity: 0%, state: Stopped}"),
        queue("root.own", "{capacity: 0%, submitters: {users: [ana]}}"),
    ];
    cluster.create_all(closed).await;
    let spark = cluster.create(driver("s", "1Gi", "1").queue("a")).await;
    cluster
        .create(executor(&spark, 1, "1Gi", "1").partition("gpu"))
        .await;
    cluster
        .create_all(pods("batch", 2, "1Gi", "1").map(|p| p.queue("a")))
        .await;
    cluster
        .create(pod("astray", "1Gi", "1").queue("typo"))
        .await;
    cluster.bound_count("", 4).await;
    for (line, why) in [
        ("move s nowhere", "UnknownQueue"),
        ("move s shut", "QueueStopped"),
        ("move s own", "AccessDenied"),
        ("move s b", "root.b may not use partition gpu"),
        ("move s-exec-1 b", "name its driver, s-driver"),
        (
            "move nobody b",
            "namespace jobs has no application \"nobody\"",
        ),
        ("move ../x b", "write NAME or NAMESPACE/NAME"),
    ] {
        assert_says(&cluster.types("admin", line, 1).await, &[why]);
    }
    cluster.admin_types("move batch b").await;
    cluster.admin_types("move astray b").await;
    cluster.a_and_b_use(1, 3).await;

    cluster.kill_operator();
    let later = pod("batch-2", "1Gi", "1").label("bobbin.dev/app", "batch");
    cluster.create(later.queue("a")).await;
    cluster.start_operator(&[]).await;
    cluster.a_and_b_use(1, 4).await;
}

#[tokio::test]
async fn a_higher_priority_goes_first_up_to_the_cap() {
    let cluster = trusting("{maxApplicationPriority: 5}", "1Gi").await;
    for name in ["first", "second", "third"] {
        cluster.create(pod(name, "1Gi", "1").queue("a")).await;
    }
    cluster.bound("first").await;
    let said = cluster.admin_types("priority third 9 -o json").await;
    let said: Value = serde_json::from_str(&said).unwrap();
    assert_eq!(said["items"][0]["priority"], 5);
    cluster.remove("first").await;
    cluster.bound("third").await;
    assert_eq!(cluster.get(Kind::POD, "second").await.node(), None);
}

#[tokio::test]
async fn a_killed_job_fails_for_good_and_other_pods_are_evicted() {
    let cluster = trusting("{}", "16Gi").await;
    let always = "{queue: a, restartPolicy: {type: Always}}";
    let first = cluster.launch(slotted("j", always)).await;
    cluster.scale(&first, [1]).await;
    cluster
        .create(slotted("idle", "{queue: a, suspend: true}"))
        .await;
    let spark = cluster.create(driver("s", "1Gi", "1").queue("b")).await;
    cluster.create_all(executors(&spark, 2, "1Gi", "1")).await;
    let gated = pod("gated", "1Gi", "1").spec("schedulingGates: [{name: later}]");
    cluster
        .create_all([gated, pod("spared", "1Gi", "1")].map(|p| p.queue("b")))
        .await;
    cluster
        .create_all(pods("batch", 2, "1Gi", "1").map(|p| p.queue("b")))
        .await;
    let session = pod("session", "1Gi", "1").label("spark-role", "executor");
    cluster.create(session.queue("b")).await;
    cluster.a_and_b_use(2, 7).await;
    let said = cluster.admin_types("kill session").await;
    assert_says(&said, &["may replace its executors"]);

    let id = first.text("/metadata/labels/spark-app-selector");
    let said = cluster
        .types("admin", &format!("kill {id} typo idle s gated batch"), 1)
        .await;
    assert_says(
        &said,
        &["jobs/j is being killed", "no application \"typo\""],
    );
    for job in ["j", "idle"] {
        assert_says(&cluster.failed(job, "Killed").await, &["killed by admin"]);
    }
    cluster.event("s-driver", "killed by admin").await;
    cluster.pods_left(&["spared"]).await;
    cluster.a_and_b_use(0, 1).await;
    assert_says(&cluster.admin_types("kill j").await, &["has already ended"]);
    assert_says(
        &cluster.types("admin", "move j b", 1).await,
        &["it has ended"],
    );
    assert_says(
        &cluster.types("admin", "logs j", 2).await,
        &["its pods have gone"],
    );

    cluster.edit("j", "arguments: [again]").await;
    cluster.successor(&first).await;
}

#[tokio::test]
async fn logs_says_why_there_are_none() {
    let cluster = trusting("{}", "2Gi").await;
    let running = cluster.launch(slotted("j", "queue: a")).await;
    cluster.scale(&running, [2]).await;
    cluster.bound("j-exec-2").await;
    cluster.scale(&running, [3]).await;
    cluster
        .create(slotted("idle", "{queue: a, suspend: true}"))
        .await;
    let batch = pods("batch", 2, "1Gi", "1");
    cluster.create_all(batch.map(|pod| pod.queue("a"))).await;
    cluster.in_state("idle", "SUSPENDED").await;
    cluster.waiting("j-exec-3", "Unschedulable").await;
    for (line, why) in [
        ("logs idle", "it has not started: it is SUSPENDED"),
        ("logs j -e 3", "j-exec-3 has not started (Unschedulable)"),
        ("logs j -e 1", "Those with logs: driver, 2, 3"),
        ("logs batch", "none of its pods has started"),
        ("logs batch -f", "such as batch-0"),
        ("logs deleted", "only the logs of pods that still exist"),
    ] {
        assert_says(&cluster.types("admin", line, 2).await, &[why]);
    }
    assert_says(&cluster.types("guest", "logs j", 2).await, &["forbidden"]);
}
