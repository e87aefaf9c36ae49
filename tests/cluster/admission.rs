//! The webhook itself: what it refuses, its certificate, and what its absence blocks.

use std::collections::BTreeSet;

use futures::future::join_all;
use k8s_openapi::ByteString;
use serde_json::{Value, json};

use crate::access::WEB;
use crate::harness::{
    Cluster, Kind, Object, Tenants, assert_says, driver, executor, node, partition, pod, queue,
};
use crate::spark::{slotted, two_queues};
use crate::tenancy::{job, shared};

const API_SERVICE: &str = "apiservices/v1.operator.bobbin.dev";
const SECRET: Kind = Kind("v1", "Secret");

impl Tenants {
    /// The certificates that the API server trusts the operator with, in PEM.
    pub async fn bundle(&self) -> String {
        let path = format!("/apis/apiregistration.k8s.io/v1/{API_SERVICE}");
        let mut found: Value = serde_json::from_str(&self.admin.get(&path).await.unwrap()).unwrap();
        let bundle: Option<ByteString> =
            serde_json::from_value(found["spec"]["caBundle"].take()).unwrap();
        String::from_utf8(bundle.unwrap_or_default().0).unwrap()
    }

    async fn trusted(&self) -> BTreeSet<String> {
        let bundle = self.bundle().await;
        bundle.split("-----BEGIN").skip(1).map(Into::into).collect()
    }

    async fn takes_jobs(&self) {
        let probe = async || self.admin.rehearse(&slotted("probe", "{}")).await;
        self.eventually("a job to be taken", probe).await;
    }
}

#[tokio::test]
async fn what_could_never_run_is_refused_at_once_and_what_waits_for_nodes_is_not() {
    let cluster = two_queues("{maximumAllocation: {memory: 1Gi, cpu: 4}}").await;
    let stopped = queue("root.stopped", "{capacity: 0%, state: Stopped}");
    let closed = queue("root.closed", "{capacity: 0%, submitters: {groups: [etl]}}");
    let far = queue("root.far", "{capacity: 0%, partitions: {empty: {}}}");
    let n = node("n1", "64Gi", "16");
    cluster
        .create_all([stopped, closed, far, partition("empty"), n])
        .await;
    let cluster = Tenants::on(cluster).await;
    let ana = cluster.tenant("ana", &[]).await;

    let app = |spec| slotted("j", "queue: a").spec(spec);
    let small = |queue| pod("p", "1Gi", "1").queue(queue);
    let cases: [(Object, &[&str]); 15] = [
        (
            app("executor: {memory: 2g}"),
            &[
                "2048 MiB heap + 384 MiB overhead = 2432 MiB",
                "1024 MiB",
                "spec.cluster.maximumAllocation.memory of Queue root",
            ],
        ),
        (app("executor: {cores: 5}"), &["5 cores", "4 cores"]),
        (
            app("dynamicAllocation: {initialExecutors: 9, minExecutors: 2, maxExecutors: 5}"),
            &["initialExecutors is 9", "InvalidSpec"],
        ),
        (app("queue: nowhere"), &["nowhere", "UnknownQueue"]),
        (app("queue: stopped"), &["takes no new applications"]),
        (app("queue: closed"), &["User ana", "root.closed"]),
        (
            app("volumes: [{name: a, emptyDir: {medium: 1}}]"),
            &["spec.volumes[0].emptyDir"],
        ),
        // The schema has the first word.
        (app("mode: in-cluster-client"), &["use bobbin conf"]),
        (small("nowhere"), &["UnknownQueue"]),
        (small("stopped"), &["QueueStopped"]),
        (small("closed"), &["AccessDenied"]),
        (
            small("closed").label("bobbin.dev/groups", "etl"),
            &["AccessDenied"],
        ),
        (
            pod("p", "2Gi", "1").queue("a"),
            &["ExceedsMaximumAllocation"],
        ),
        (job("j", &small("closed")), &["AccessDenied"]),
        (
            job("j", &small("a").spec("nodeName: n1")),
            &["get round its queue"],
        ),
    ];
    join_all(cases.iter().map(async |(object, parts)| {
        assert_says(&ana.create(object).await.unwrap_err(), parts);
    }))
    .await;

    let rounds_up = "spec: {cluster: {minimumAllocation: {memory: 4Gi}, maximumAllocation: null}}";
    cluster.patch(Kind::QUEUE, "root", rounds_up).await;
    ana.create(&app("executor: {memory: 2g}")).await.unwrap();
    let runs = cluster.in_state("j", "SUBMITTED").await;
    assert_eq!(runs.0["status"]["executor"]["chargedMiB"], 4096);

    let waits = slotted("waits", "{queue: far, partition: empty}");
    ana.create(&waits).await.unwrap();
    cluster.held("waits", "EmptyPartition").await;
    let member = cluster.tenant("bo", &["etl"]).await;
    member.rehearse(&small("closed")).await.unwrap();

    // A job that is ahead of its queue, as the watch may see one `kubectl apply`.
    let (early, late) = (slotted("early", "queue: late"), queue("root.late", "{}"));
    let (early, _) = tokio::join!(ana.create(&early), cluster.create(late));
    early.unwrap();

    let deep = queue(&format!("root{}", ".a".repeat(32)), "{}");
    let refusal = cluster.admin.create(&deep).await.unwrap_err();
    assert_says(&refusal, &["33 levels"]);
    let mut limited = small("a");
    limited.0["spec"]["containers"][0]["resources"] = json!({"limits": {"memory": "1Ti"}});
    let refusal = ana.create(&job("limited", &limited)).await.unwrap_err();
    assert_says(&refusal, &["ExceedsMaximumAllocation"]);

    let upside_down =
        "cluster: {minimumAllocation: {memory: 2Gi}, maximumAllocation: {memory: 1Gi}}";
    let (root, patch) = (queue("root", "{}"), format!("spec: {{{upside_down}}}"));
    let refusal = cluster.admin.patch(&root, &patch).await.unwrap_err();
    assert_says(&refusal, &["queues.bobbin.dev", "spec.cluster."]);
}

#[tokio::test]
async fn what_ran_before_the_webhook_runs_on_and_so_does_what_a_stopped_queue_let_in() {
    let cluster = two_queues("{}").await;
    cluster.create(node("n1", "64Gi", "64")).await;
    cluster.start_operator(&[]).await;
    let old = slotted("old", "{queue: a, user: nightly}");
    let driver = cluster.launch(old.clone()).await;
    let cluster = Tenants::on(cluster).await;
    let ana = cluster.tenant("ana", &[]).await;
    let forged = "{spec: {user: 'nightly '}, metadata: {annotations: {bobbin.dev/groups: admins}}}";
    assert_eq!(ana.patch(&old, forged).await.unwrap().stamp(), ["", ""]);
    let session = |name| {
        let pod = pod(name, "1Gi", "1").queue("a").user("jobs");
        (pod.label("spark-role", "executor")).label("spark-app-selector", "session")
    };
    ana.create(&session("s-1")).await.unwrap();
    let charged = cluster.bound("s-1").await;
    assert_eq!(charged.annotation("bobbin.dev/charged-user"), "ana");

    cluster
        .patch(Kind::QUEUE, "root.a", "spec: {state: Stopped}")
        .await;
    cluster
        .field(Kind::QUEUE, "root.a", "/status/state", "Draining")
        .await;
    let spark = cluster.inside(&driver).await;
    spark
        .create(&executor(&driver, 1, "1Gi", "1"))
        .await
        .unwrap();
    ana.create(&session("s-2")).await.unwrap();
    cluster.bound("s-2").await;
    cluster.bound_count("spark-role=executor", 3).await;

    let edited = ana.patch(&old, "spec: {timeToLiveSeconds: 60}").await;
    assert_eq!(edited.unwrap().text("/spec/user"), "nightly");
    let seen = |app: &Object| app.0["status"]["observedGeneration"] == 2;
    let old = (cluster.until(Kind::APPLICATION, "old", "to be seen", seen)).await;
    assert_eq!(old.text("/status/applicationState/state"), "RUNNING");
}

#[tokio::test]
async fn its_being_down_blocks_only_new_work_of_ours() {
    let cluster = shared().await;
    let ana = cluster.tenant("ana", &[]).await;
    let held = "metadata: {finalizers: [bobbin.test/held]}";
    let ours = driver("ours", "1Gi", "1").queue("a");
    let made = [
        ours.clone(),
        slotted("app", "{queue: a, suspend: true}"),
        job("batch", &ours),
    ];
    for object in &made {
        ana.create(&object.clone().with(held)).await.unwrap();
    }
    let gated = pod("gated", "1Gi", "1").spec("schedulingGates: [{name: bobbin.test/gate}]");
    ana.create(&gated.clone().queue("a")).await.unwrap();
    cluster.bound("ours-driver").await;
    cluster.kill_operator();

    for object in &made {
        let again = object.clone().with("metadata: {name: again}");
        assert_says(&ana.create(&again).await.unwrap_err(), &["failed calling"]);
    }
    let other = pod("other", "1Gi", "1").spec("schedulerName: default-scheduler");
    ana.create(&other).await.unwrap();
    ana.create(&job("other", &other)).await.unwrap();
    let operators = other.namespace("default");
    let account = Object::new(Kind::SERVICE_ACCOUNT, "default").namespace("default");
    cluster.create_all([account, queue("root.c", "{}")]).await;
    cluster.admin.create(&operators).await.unwrap();

    ana.patch(&gated, "spec: {schedulingGates: null}")
        .await
        .unwrap();
    let binding = Object::new(Kind("v1", "Binding"), "gated").with("target: {name: n1}");
    let path = "/api/v1/namespaces/jobs/pods/gated/binding";
    let request = http::Request::post(path).header("content-type", "application/json");
    let request = request.body(binding.0.to_string().into_bytes()).unwrap();
    cluster.client.request_text(request).await.unwrap();
    cluster.set_ready("ours-driver", true).await;
    cluster
        .patch_status(Kind::APPLICATION, "app", json!({"reason": "Written"}))
        .await;
    ana.patch(&made[2], "spec: {parallelism: 3}").await.unwrap();
    for object in &made {
        ana.patch(object, "metadata: {labels: {team: a}}")
            .await
            .unwrap();
        let now = json!({"gracePeriodSeconds": 0, "propagationPolicy": "Background"});
        cluster.delete_with(object.kind(), object.name(), now).await;
        ana.patch(object, "metadata: {finalizers: null}")
            .await
            .unwrap();
        cluster.gone(object.kind(), object.name()).await;
    }
}

async fn one_node() -> Cluster {
    let cluster = Cluster::start().await;
    cluster.create(node("n1", "64Gi", "16")).await;
    cluster
}

#[tokio::test]
async fn two_replicas_change_certificates_and_refuse_nothing_meanwhile() {
    let flags = [
        "--tls-certificate-lifetime=14s",
        "--lease=bobbin",
        "--lease-namespace=default",
    ];
    // Each step of a rotation has 3.5 s.
    let cluster = Tenants::install(Cluster::start_alone().await, &[]).await;
    cluster.create(node("n1", "64Gi", "16")).await;
    cluster.serve(&flags).await;
    // The API server asks the standby, which asks the leader.
    let (mut second, port) = cluster.spawn_another(&flags);
    let ready = async || {
        Some(second.log())
            .filter(|log| log.contains("serving TLS"))
            .ok_or(second.log())
    };
    cluster.eventually("the standby to listen", ready).await;
    cluster.route_to(port).await;
    let queues = format!("{WEB}/api/v1/cluster");
    cluster
        .eventually("an answer", async || cluster.admin.get(&queues).await)
        .await;
    let first = cluster.trusted().await;
    let job = slotted("probe", "{}");
    let mut most = 0;
    // The API server connects anew whenever the bundle changes, so it meets each certificate.
    let rotated = async || {
        let trusted = cluster.trusted().await;
        most = trusted.len().max(most);
        cluster.admin.rehearse(&job).await.unwrap();
        cluster.admin.get(&queues).await.unwrap();
        (trusted.is_disjoint(&first).then_some(())).ok_or(format!("{trusted:?}"))
    };
    cluster.eventually("the first to expire", rotated).await;
    for _ in 0..20 {
        cluster.admin.rehearse(&job).await.unwrap();
    }
    assert_eq!(most, 2);
    second.assert_running();
}

#[tokio::test]
async fn the_certificate_outlives_an_upgrade_and_is_put_back_if_it_is_lost() {
    let cluster = Tenants::on(one_node().await).await;
    let first = cluster.trusted().await;
    assert_eq!(first.len(), 1);
    cluster.kill_operator();
    cluster.apply_chart().await;
    assert_eq!(cluster.trusted().await, first);
    cluster.serve(&[]).await;
    assert_eq!(cluster.trusted().await, first);

    let wipe = r#"--patch=[{"op":"remove","path":"/spec/caBundle"}]"#;
    cluster.kubectl(&["patch", API_SERVICE, "--type=json", wipe]);
    let trusted = async || cluster.trusted().await;
    (cluster.eventually_eq("the bundle", first.clone(), trusted)).await;
    cluster.takes_jobs().await;

    cluster.delete(SECRET, "default/bobbin-tls").await;
    let replaced = async || cluster.trusted().await.is_disjoint(&first);
    (cluster.eventually_eq("the old one's being gone", true, replaced)).await;
    cluster.takes_jobs().await;
}
