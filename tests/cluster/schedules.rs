//! ScheduledSparkApplications and SparkConnects, as far as they take no Spark.

use itertools::Itertools;
use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use crate::gitops::assert_health;
use crate::harness::{Cluster, Kind, Object, Tenants, assert_says, node, queue};
use crate::spark::{SERVICE, cluster_with};

pub const SCHEDULE: Kind = Kind("bobbin.dev/v1alpha1", "ScheduledSparkApplication");
const SERVER: Kind = Kind("bobbin.dev/v1alpha1", "SparkConnect");

pub fn schedule(name: &str, spec: &str) -> Object {
    Object::new(SCHEDULE, name)
        .spec("template: {type: Scala, image: none, mainApplicationFile: 'local:///job.jar'}")
        .spec(spec)
}

impl Cluster {
    /// The times at which a schedule's present runs were due, in order.
    pub async fn runs(&self, schedule: &str) -> Vec<i64> {
        let all = self.list(Kind::APPLICATION, "").await;
        let due = |job: &Object| {
            job.name()
                .strip_prefix(&format!("{schedule}-"))?
                .parse()
                .ok()
        };
        all.iter().filter_map(due).sorted().collect()
    }

    /// Waits until they pass `test`.
    async fn runs_that(&self, schedule: &str, test: impl Fn(&[i64]) -> bool) -> Vec<i64> {
        self.eventually("its runs", async || match self.runs(schedule).await {
            runs if test(&runs) => Ok(runs),
            runs => Err(format!("{runs:?}")),
        })
        .await
    }

    async fn end_run(&self, name: &str, phase: &str) {
        let driver = self.bound(&format!("{name}-driver")).await;
        self.set_phase(&driver.key(), phase).await;
    }

    async fn set_next_run(&self, schedule: &str, second: i64) {
        let time = Timestamp::from_second(second).unwrap();
        self.patch_status(SCHEDULE, schedule, json!({"nextRun": time}))
            .await;
    }
}

#[tokio::test]
async fn no_run_is_missed_or_doubled_when_the_operator_is_killed() {
    let cluster = cluster_with("{}").await;
    cluster
        .create(schedule(
            "often",
            "{schedule: '@every 2s', template: {suspend: true}}",
        ))
        .await;
    for count in [2, 4, 6] {
        let last = *cluster
            .runs_that("often", |runs| runs.len() >= count)
            .await
            .last()
            .unwrap();
        cluster.kill_operator();
        // As if it had been killed between creating the run and writing that down.
        cluster.set_next_run("often", last).await;
        let is_overdue = async || Timestamp::now().as_second() > last + 4;
        cluster
            .eventually_eq("two runs to be overdue", true, is_overdue)
            .await;
        cluster.start_operator(&[]).await;
    }
    let now = Timestamp::now().as_second();
    let runs = cluster
        .runs_that("often", |runs| runs.last() > Some(&now))
        .await;
    assert!(
        runs.windows(2).all(|pair| pair[1] - pair[0] == 2),
        "{runs:?}"
    );
}

#[tokio::test]
async fn one_run_stands_for_a_long_outage_and_none_for_a_suspension() {
    let cluster = cluster_with("{}").await;
    cluster
        .create(schedule(
            "rare",
            "{schedule: '@every 4h', template: {suspend: true}}",
        ))
        .await;
    cluster
        .field(SCHEDULE, "rare", "/status/scheduleState", "Scheduled")
        .await;
    let long_ago = Timestamp::now().as_second() - 100_000;
    cluster.set_next_run("rare", long_ago).await;
    let ran = cluster
        .field(
            SCHEDULE,
            "rare",
            "/status/lastRunName",
            &format!("rare-{long_ago}"),
        )
        .await;
    assert!(ran.text("/status/nextRun").parse::<Timestamp>().unwrap() > Timestamp::now());
    assert_health(&schedule("new", "{}"), "Progressing", "Bobbin");
    assert_health(&ran, "Healthy", "");

    cluster
        .patch(SCHEDULE, "rare", "spec: {suspend: true}")
        .await;
    let suspended = cluster.field(SCHEDULE, "rare", "/status/nextRun", "").await;
    assert_health(&suspended, "Suspended", "");
    cluster.set_next_run("rare", long_ago + 1).await;
    cluster.field(SCHEDULE, "rare", "/status/nextRun", "").await;
    cluster
        .patch(SCHEDULE, "rare", "spec: {suspend: false, timeZone: Mars}")
        .await;
    let invalid = cluster
        .field(
            SCHEDULE,
            "rare",
            "/status/scheduleState",
            "FailedValidation",
        )
        .await;
    assert_says(
        invalid.text("/status/reason"),
        &["spec.timeZone", "\"Mars\""],
    );
    assert_health(&invalid, "Degraded", "Mars");
    assert_eq!(cluster.runs("rare").await, [long_ago]);
}

#[tokio::test]
async fn forbid_skips_replace_deletes_and_only_the_last_ended_runs_stay() {
    let cluster = cluster_with("{}").await;
    let each = |name, policy| {
        schedule(
            name,
            &format!("{{schedule: '@every 2s', concurrencyPolicy: {policy}}}"),
        )
    };
    cluster
        .create(each("forbid", "Forbid").spec("successfulRunHistoryLimit: 2"))
        .await;
    let skips = |one: &Object| one.text("/status/reason").contains("was skipped");
    cluster
        .until(SCHEDULE, "forbid", "to skip a run", skips)
        .await;
    let mut all = cluster.runs("forbid").await;
    assert_eq!(all.len(), 1);
    for phase in ["Succeeded", "Failed", "Succeeded", "Failed", "Succeeded"] {
        let last = *all.last().unwrap();
        cluster.end_run(&format!("forbid-{last}"), phase).await;
        all.push(
            *cluster
                .runs_that("forbid", |runs| runs.last() > Some(&last))
                .await
                .last()
                .unwrap(),
        );
    }
    cluster.runs_that("forbid", |runs| runs == &all[2..]).await;
    let past = async || {
        let status = &cluster.get(SCHEDULE, "forbid").await.0["status"];
        json!([
            status["pastSuccessfulRunNames"],
            status["pastFailedRunNames"]
        ])
    };
    let name = |at: usize| format!("forbid-{}", all[at]);
    let expected = json!([[name(4), name(2)], [name(3)]]);
    cluster.eventually_eq("past runs", expected, past).await;

    cluster.create(each("replace", "Replace")).await;
    let first = cluster.runs_that("replace", |runs| !runs.is_empty()).await[0];
    cluster
        .runs_that("replace", |runs| runs.len() == 1 && runs[0] > first)
        .await;
}

#[tokio::test]
async fn runs_do_not_share_a_drivers_name() {
    let cluster = cluster_with("{}").await;
    let spec = "{schedule: '@every 2s', template: {driver: {podName: own}}}";
    cluster.create(schedule("named", spec)).await;
    for due in &cluster.runs_that("named", |runs| runs.len() >= 2).await[..2] {
        let driver = cluster.bound(&format!("own-{due}")).await;
        cluster.set_phase(&driver.key(), "Succeeded").await;
    }
}

#[tokio::test]
async fn a_schedule_and_a_server_run_as_their_author_and_as_nobody_else() {
    let tenants = Tenants::on(Cluster::start().await).await;
    let closed = queue(
        "root.a",
        "{capacity: 100%, maximumDriverShare: 100%, submitters: {groups: [etl]}}",
    );
    tenants.create_all([closed, node("n1", "64Gi", "16")]).await;
    let (ana, bo) = (
        tenants.tenant("ana", &["etl"]).await,
        tenants.tenant("bo", &[]).await,
    );
    let timed = schedule(
        "timed",
        "{schedule: '@every 1s', concurrencyPolicy: Forbid, template: {queue: a}}",
    );
    let server = Object::new(SERVER, "server").spec("{queue: a, image: none}");
    let bad_time = ana
        .create(&timed.clone().spec("schedule: '61 * * * *'"))
        .await;
    assert_says(&bad_time.unwrap_err(), &["spec.schedule", "61 * * * *"]);
    for (owner, at) in [(timed, "{template: {FIELD}}"), (server, "{FIELD}")] {
        let with = |field| at.replace("FIELD", field);
        assert_says(
            &bo.create(&owner).await.unwrap_err(),
            &["may not submit to queue root.a"],
        );
        let forged = owner.clone().annotate("bobbin.dev/groups", "etl");
        assert_says(
            &bo.create(&forged).await.unwrap_err(),
            &["may not submit to queue root.a"],
        );
        assert_says(
            &bo.create(&forged.spec(&with("user: ana")))
                .await
                .unwrap_err(),
            &["may not submit as ana"],
        );
        ana.create(&owner).await.unwrap();
        let edit = format!("spec: {}", with("image: mine"));
        assert_says(
            &bo.patch(&owner, &edit).await.unwrap_err(),
            &["may not submit as ana"],
        );
        let give = "metadata: {annotations: {bobbin.dev/user: bo}}";
        assert_says(
            &bo.patch(&owner, give).await.unwrap_err(),
            &["belongs to ana"],
        );
    }
    let sooner = bo
        .patch(&schedule("timed", "{}"), "spec: {schedule: '@hourly'}")
        .await;
    assert_says(&sooner.unwrap_err(), &["may not submit as ana"]);
    let (left_etl, timed) = (tenants.tenant("ana", &[]).await, schedule("timed", "{}"));
    let retimed = left_etl.patch(&timed, "spec: {timeZone: Asia/Tokyo}").await;
    assert_says(&retimed.unwrap_err(), &["may not submit to queue root.a"]);
    let no_submission = "spec: {failedRunHistoryLimit: 3}";
    left_etl.patch(&timed, no_submission).await.unwrap();
    let run = tenants.runs_that("timed", |runs| !runs.is_empty()).await[0];
    for job in [format!("timed-{run}"), "server".to_owned()] {
        let driver = tenants.bound(&format!("{job}-driver")).await;
        assert_eq!(
            driver.text("/metadata/annotations/bobbin.dev~1charged-user"),
            "ana"
        );
    }
}

#[tokio::test]
async fn a_server_is_ready_with_its_pod_restarts_on_an_edit_and_leaves_anothers_job_alone() {
    let cluster = cluster_with("{}").await;
    let state = async |name, state| cluster.field(SERVER, name, "/status/state", state).await;
    cluster
        .create(
            Object::new(SERVER, "s")
                .spec("{image: none, idleTimeout: 1h30m, server: {memory: 3g}}"),
        )
        .await;
    let first = cluster.bound("s-driver").await;
    let secret = state("s", "Provisioning")
        .await
        .text("/status/tokenSecretName")
        .to_owned();
    assert_eq!(
        cluster
            .get(Kind("v1", "Secret"), &secret)
            .await
            .text("/data/token")
            .len(),
        88
    );
    assert!(
        first.0["spec"]["containers"][0]["env"]
            .to_string()
            .contains(&secret)
    );
    let files = cluster.files_of(&first).await.to_string();
    assert_says(
        &files,
        &[
            "idleTimeoutSeconds=5400",
            "spark.driver.memory=3072m",
            "spark.dynamicAllocation.enabled=true",
        ],
    );
    assert!(!files.contains("maxExecutors"));
    cluster.set_phase("s-driver", "Running").await;
    let ready = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    cluster.patch_status(Kind::POD, "s-driver", ready).await;
    let ready = state("s", "Ready").await;
    (cluster.get(SERVICE, ready.text("/status/server/serviceName"))).await;
    assert_health(&ready, "Healthy", "");
    assert_health(
        &ready.with("metadata: {generation: 2}"),
        "Progressing",
        "Bobbin",
    );

    cluster
        .patch(SERVER, "s", "spec: {server: {memory: 2g}}")
        .await;
    cluster.successor(&first).await;
    cluster.set_phase("s-driver", "Succeeded").await;
    assert_health(&state("s", "Stopped").await, "Healthy", "");

    let theirs = cluster
        .launch(crate::spark::application("taken", "{}"))
        .await;
    cluster
        .create(Object::new(SERVER, "taken").spec("image: none"))
        .await;
    let held = cluster
        .field(SERVER, "taken", "/status/reason", "Forbidden")
        .await;
    assert_says(
        held.text("/status/message"),
        &["Another SparkApplication is named taken"],
    );
    assert_health(&held, "Progressing", "named taken");
    assert_eq!(
        cluster
            .get(Kind::POD, "taken-driver")
            .await
            .text("/metadata/uid"),
        theirs.text("/metadata/uid")
    );
    assert!(cluster.find(SERVICE, "taken-server").await.is_none());
}
