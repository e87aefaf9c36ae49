//! What a tool that applies manifests over and over, in an order of its own, relies on.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Cluster, Kind, Object, Tenants, nodes, partition, pod, queue};
use crate::spark::{cluster_with, slotted};
use crate::tenancy::job;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Parents first. The shares below `root.etl` are over 100%, so that there is a warning to compare.
fn tree() -> Vec<Object> {
    let etl = "{capacity: 70%, defaultPartition: spot, defaultDriverPartition: firm,
                partitions: {firm: {capacity: 100%}, spot: {capacity: 100%}}}";
    vec![
        partition("firm"),
        partition("spot").spec("exclusive: false"),
        queue("root", "cluster: {minimumAllocation: {memory: 2Gi}}"),
        queue("root.etl", etl),
        queue(
            "root.etl.daily",
            "{capacity: 80%, aliases: [Daily], partitions: {'*': {capacity: 1w}}}",
        ),
        queue("root.etl.hourly", "capacity: 40%"),
        queue("root.default", "capacity: 30%"),
    ]
}

fn is_current(object: &Object) -> bool {
    object.condition("Ready")["observedGeneration"] == object.0["metadata"]["generation"]
}

/// Every status, less its times.
async fn statuses(cluster: &Cluster) -> BTreeMap<String, Value> {
    let mut all = BTreeMap::new();
    for kind in [Kind::QUEUE, Kind::PARTITION] {
        for mut object in cluster.list(kind, "").await {
            let mut status = object.0["status"].take();
            for condition in status["conditions"].as_array_mut().into_iter().flatten() {
                condition["lastTransitionTime"].take();
            }
            all.insert(object.name().to_owned(), status);
        }
    }
    all
}

/// The node, queue and charge of a driver, of another pod, and of one that names no queue.
async fn destinations(cluster: &Cluster) -> Vec<String> {
    let small = |name| pod(name, "1Gi", "1");
    let driver = small("a").queue("Daily").label("spark-role", "driver");
    let mut found = Vec::new();
    for probe in [driver, small("b").queue("daily"), small("c")] {
        let created = cluster.create(probe).await;
        let pod = cluster.bound(created.name()).await;
        let (node, queue) = (pod.node().unwrap(), pod.account()[1]);
        found.push(format!("{node} {queue} {}", pod.charge("memory")));
        cluster.remove(pod.name()).await;
    }
    found
}

#[tokio::test]
async fn a_tree_ends_the_same_in_any_order() {
    let (cluster, tree) = (Cluster::start().await, tree());
    for pool in ["firm", "spot", "other"] {
        cluster.create_all(nodes(pool, 1, "16Gi", "8")).await;
    }
    // The measure is what an operator makes of the whole tree at once.
    cluster.create_all(tree.clone()).await;
    let cluster = Tenants::on(cluster).await;
    for object in &tree {
        (cluster.until(object.kind(), object.name(), "to be read", is_current)).await;
    }
    let expected = statuses(&cluster).await;
    assert!(json!(expected).to_string().contains("Warning"));
    let places = destinations(&cluster).await;
    let [driver, other] = ["firm", "spot"].map(|pool| format!("{pool}-0 root.etl.daily 2048Mi"));
    assert_eq!(places, [&driver, &other, "other-0 root.default 2048Mi"]);

    for order in [[6, 5, 4, 3, 2, 1, 0], [4, 1, 2, 3, 0, 5, 6]] {
        for object in &tree {
            cluster.delete(object.kind(), object.name()).await;
        }
        for object in &tree {
            cluster.gone(object.kind(), object.name()).await;
        }
        for object in order.map(|i| &tree[i]) {
            cluster.apply(&object.0.to_string()).await;
            (cluster.until(object.kind(), object.name(), "to be read", is_current)).await;
        }
        let now = async || statuses(&cluster).await;
        (cluster.eventually_eq("the statuses", expected.clone(), now)).await;
        assert_eq!(destinations(&cluster).await, places, "{order:?}");
    }
}

/// Whether all that a manifest states is so in the stored object, which is what Argo CD asks.
fn holds(stated: &Value, live: &Value) -> bool {
    match (stated, live) {
        (Value::Object(stated), _) => stated.iter().all(|(key, value)| holds(value, &live[key])),
        (Value::Array(stated), Value::Array(live)) => {
            stated.len() == live.len() && stated.iter().zip(live).all(|(a, b)| holds(a, b))
        }
        _ => stated == live,
    }
}

#[tokio::test]
async fn what_a_manifest_states_stays_so_and_applying_it_again_changes_nothing() {
    let cluster = Cluster::start().await;
    for pool in ["firm", "spot"] {
        cluster.create_all(nodes(pool, 1, "16Gi", "8")).await;
    }
    let cluster = Tenants::on(cluster).await;
    let named = slotted("named", "{queue: daily, user: ana, suspend: true}");
    let mut manifests = tree();
    manifests.extend([
        slotted("plain", "queue: daily"),
        named.annotate("bobbin.dev/groups", "etl,system:authenticated"),
        job("batch", &pod("p", "1Gi", "1").queue("daily").user("ana")),
    ]);
    let list = json!({"apiVersion": "v1", "kind": "List", "items": manifests.iter().map(|m| &m.0).collect::<Vec<_>>()});
    let file = format!(
        "{}/gitops-{}.json",
        env!("CARGO_TARGET_TMPDIR"),
        std::process::id()
    );
    std::fs::write(&file, list.to_string()).unwrap();
    let stored = async || {
        let mut all = Vec::new();
        for manifest in &manifests {
            let live = cluster.get(manifest.kind(), manifest.name()).await;
            assert!(holds(&manifest.0, &live.0), "{manifest:?} became {live:?}");
            assert_eq!(live.0["metadata"]["generation"], 1, "{live:?}");
            let stamp = live.stamp().map(str::to_owned);
            all.push(json!([
                live.0["spec"],
                live.0["metadata"]["finalizers"],
                stamp
            ]));
        }
        all
    };

    cluster.kubectl(&["apply", "--filename", &file]);
    let driver = cluster.bound("plain-driver").await;
    for name in ["root.etl", "root.etl.daily"] {
        (cluster.field(
            Kind::QUEUE,
            name,
            "/metadata/finalizers/0",
            "bobbin.dev/drain",
        ))
        .await;
    }
    let first = stored().await;
    let said = cluster.kubectl(&["apply", "--filename", &file]);
    assert!(
        said.lines().all(|line| line.ends_with(" unchanged")),
        "{said}"
    );
    // With no --force-conflicts, this fails if the operator owns a field that is stated.
    for _ in 0..2 {
        cluster.kubectl(&["apply", "--server-side", "--filename", &file]);
        assert_eq!(stored().await, first);
    }
    let same = cluster.get(Kind::POD, driver.name()).await;
    assert_eq!(same.text("/metadata/uid"), driver.text("/metadata/uid"));
    std::fs::remove_file(file).unwrap();
}

fn output(command: &mut Command) -> String {
    let output = command.current_dir(ROOT).output().expect("a program");
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).expect("text")
}

#[test]
fn the_chart_renders_the_same_each_time_and_states_nothing_that_the_operator_writes() {
    let render = |flag: &str| {
        let line = "template bobbin charts/bobbin --namespace=bobbin --values=examples/values.yaml";
        output(Command::new("helm").args(line.split_whitespace()).arg(flag))
    };
    let text = render("--is-upgrade=false");
    assert_eq!(render("--is-upgrade=true"), text);
    // With one hook of its own, Argo CD would ignore Helm's.
    assert!(!text.contains("argocd.argoproj.io/hook"));
    let objects: Vec<Value> = serde_saphyr::from_str_multiple(&text).unwrap();
    let of = |kind: &'static str| objects.iter().filter(move |object| object["kind"] == kind);
    assert_eq!(of("Lease").count(), 0);
    let secrets: Vec<_> = of("Secret")
        .map(|s| [&s["data"], &s["stringData"]])
        .collect();
    assert_eq!(secrets, [[&Value::Null; 2]]);
    assert_eq!(of("APIService").count(), 1);
    assert!(of("APIService").all(|service| service["spec"]["caBundle"].is_null()));
}

fn lua(value: &Value) -> String {
    let items: Vec<String> = match value {
        Value::Null => return "nil".to_owned(),
        Value::Array(items) => items.iter().map(lua).collect(),
        Value::Object(map) => (map.iter().map(|(k, v)| format!("[{k:?}]={}", lua(v)))).collect(),
        other => return other.to_string(),
    };
    format!("{{{}}}", items.join(","))
}

/// What the example's script says of an object, with no more of Lua's library than `ipairs`.
fn health(object: &Object) -> String {
    let file = include_str!("../../examples/argocd/health.yaml");
    let scripts = Object(serde_saphyr::from_str(file).unwrap());
    let key = format!(
        "/data/resource.customizations.health.bobbin.dev_{}",
        object.kind().1
    );
    let program = format!(
        "local check = setfenv(function() {} end, {{obj = {}, ipairs = ipairs}})
         io.write(check().status, ': ', check().message or '')",
        scripts.text(&key),
        lua(&object.0)
    );
    output(Command::new("lua").args(["-e", &program]))
}

#[track_caller]
pub fn assert_health(object: &Object, status: &str, words: &str) {
    let said = health(object);
    assert!(said.starts_with(status) && said.contains(words), "{said}");
}

#[tokio::test]
async fn argo_cds_health_checks_read_real_statuses() {
    let cluster = cluster_with("{}").await;
    let invalid = queue("root.bad", "capacity: plenty");
    cluster.store_unchecked(invalid.clone()).await;
    let cases = [
        (queue("root.etl", "capacity: 100%"), "Healthy", ""),
        (queue("root.no.parent", "{}"), "Progressing", "root.no"),
        (partition("empty"), "Healthy", "node"),
    ];
    for (object, ..) in &cases {
        assert_health(
            &cluster.create(object.clone()).await,
            "Progressing",
            "Bobbin",
        );
    }
    for (object, status, words) in cases.into_iter().chain([(invalid, "Degraded", "plenty")]) {
        let read = (cluster.until(object.kind(), object.name(), "to be read", is_current)).await;
        assert_health(&read, status, words);
        assert_health(
            &read.with("metadata: {generation: 2}"),
            "Progressing",
            "Bobbin",
        );
    }

    let new = cluster.create(slotted("job", "queue: etl")).await;
    assert_health(&new, "Progressing", "Bobbin");
    cluster.held("job", "DriverStarting").await;
    let starting = cluster.get(Kind::APPLICATION, "job").await;
    assert_health(
        &starting,
        "Progressing",
        starting.condition_message("Waiting"),
    );
    cluster.set_phase("job-driver", "Running").await;
    let running = cluster.in_state("job", "RUNNING").await;
    assert_health(&running, "Healthy", "");
    assert_health(
        &running.annotate("argocd.argoproj.io/hook", "Sync"),
        "Progressing",
        "",
    );
    cluster.set_phase("job-driver", "Succeeded").await;
    cluster.in_state("job", "COMPLETED").await;
    // An edit that does not run it again must not leave it Progressing.
    cluster.edit("job", "timeToLiveSeconds: 3600").await;
    let is_read = |job: &Object| job.0["status"]["observedGeneration"] == 2;
    let ended = (cluster.until(Kind::APPLICATION, "job", "to be read", is_read)).await;
    assert_health(&ended, "Healthy", "");

    for (name, spec, state, status, words) in [
        (
            "paused",
            "{queue: etl, suspend: true}",
            "SUSPENDED",
            "Suspended",
            "",
        ),
        ("lost", "queue: nowhere", "FAILED", "Degraded", "nowhere"),
    ] {
        cluster.create(slotted(name, spec)).await;
        assert_health(&cluster.in_state(name, state).await, status, words);
    }
}
