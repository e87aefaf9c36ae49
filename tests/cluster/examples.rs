//! Every file under `examples/`, given to whatever takes it.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::harness::{Cluster, Kind, NAMESPACE, Object, node, queue};
use crate::spark::CONFIG_MAP;

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples");
/// The two files are one tree, and the jobs that name a queue in it need it.
const DEMO: [&str; 2] = ["partitions.yaml", "queues.yaml"];
const BOBBIN: &str = env!("CARGO_BIN_EXE_bobbin");

#[derive(Clone, Copy, PartialEq)]
enum Sort {
    Tree,
    Job,
    Scenario,
    YarnSite,
    Values,
    ArgoSettings,
    /// `e2e/test_livy.py` runs it.
    LivyLauncher,
}

fn sort(file: &str) -> Sort {
    match (file, file.rsplit('.').next()) {
        ("values.yaml", _) => return Sort::Values,
        ("argocd/health.yaml", _) => return Sort::ArgoSettings,
        ("livy/bin/spark-submit", _) => return Sort::LivyLauncher,
        (_, Some("properties")) => return Sort::YarnSite,
        (_, Some("yaml")) => {}
        _ => panic!("examples/{file} is of no known sort; add a test for it here"),
    }
    let objects = read(file);
    let mut kinds: Vec<&str> = objects.iter().map(|object| object.kind().1).collect();
    kinds.sort_unstable();
    kinds.dedup();
    match kinds[..] {
        ["Queue" | "NodePartition"] | ["NodePartition", "Queue"] => Sort::Tree,
        ["SparkApplication"] | ["ConfigMap", "SparkApplication"] => Sort::Job,
        [.., "Scenario"] => Sort::Scenario,
        _ => panic!("examples/{file} is of no known sort, with {kinds:?}; add a test for it here"),
    }
}

/// Fails if any file at all is of no known sort.
fn files(wanted: Sort) -> Vec<String> {
    let entries = WalkDir::new(EXAMPLES).sort_by_file_name().into_iter();
    let paths = entries.map(|entry| entry.unwrap().into_path());
    let name = |path: &Path| path.strip_prefix(EXAMPLES).unwrap().display().to_string();
    let mut files: Vec<_> = paths.filter(|p| p.is_file()).map(|p| name(&p)).collect();
    files.retain(|file| sort(file) == wanted);
    assert!(!files.is_empty());
    files
}

fn parse(yaml: &str) -> Vec<Object> {
    let documents: Vec<Value> = serde_saphyr::from_str_multiple(yaml).unwrap();
    documents.into_iter().map(Object).collect()
}

fn read(file: &str) -> Vec<Object> {
    parse(&fs::read_to_string(Path::new(EXAMPLES).join(file)).unwrap())
}

fn output(program: &str, line: &str) -> String {
    let mut command = Command::new(program);
    let output = command.args(line.split(' ')).current_dir(EXAMPLES).output();
    let output = output.expect("a program");
    assert!(output.status.success(), "{line}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Applies a tree to a cluster with a node in each partition, and finds all of it in order.
async fn plant(file: &str, tree: &[Object]) -> Cluster {
    let cluster = Cluster::start().await;
    let room = json!({"status": {"allocatable": {"nvidia.com/gpu": "4"}}});
    cluster.create(node("plain", "64Gi", "16")).await;
    for object in tree {
        let applied = cluster.try_apply(&object.0.to_string()).await;
        assert_eq!(applied, Ok(()), "{file}");
        if let Some(labels) = object.0.pointer("/spec/nodeSelector/matchLabels") {
            let node = node(object.name(), "64Gi", "16").merge(room.clone());
            let labels = json!({"metadata": {"labels": labels}});
            cluster.create(node.merge(labels)).await;
        }
    }
    // The chart gives the image for jobs that name none.
    cluster.start_operator(&["--spark-image=none"]).await;
    for object in tree {
        let judged = |stored: &Object| !stored.condition("Ready").is_null();
        let stored = (cluster.until(object.kind(), object.name(), "to be judged", judged)).await;
        let sound = stored.condition("Ready")["status"] == "True";
        assert!(
            sound && stored.condition("Warning").is_null(),
            "{file}: {stored:?}"
        );
    }
    cluster
}

#[tokio::test]
async fn each_tree_is_ready_with_no_warning() {
    plant("the demo", &DEMO.map(read).concat()).await;
    for file in files(Sort::Tree) {
        if !DEMO.contains(&file.as_str()) {
            plant(&file, &read(&file)).await;
        }
    }
    for file in files(Sort::YarnSite) {
        plant(&file, &parse(&output(BOBBIN, &format!("import {file}")))).await;
    }
}

#[tokio::test]
async fn each_job_gets_a_node_for_its_driver_and_an_executor() {
    for file in files(Sort::Job) {
        let objects = read(&file);
        let job = objects.last().unwrap();
        let tree = match ["/spec/queue", "/spec/batchSchedulerOptions/queue"].map(|at| job.text(at))
        {
            ["", ""] => Vec::new(),
            ["", leaf] => vec![queue(&format!("root.{leaf}"), "capacity: 100%")],
            _ => DEMO.map(read).concat(),
        };
        let cluster = plant(&file, &tree).await;
        for object in &objects {
            let object = object.clone().namespace(NAMESPACE);
            cluster.apply(&object.0.to_string()).await;
        }
        let driver = cluster.bound(&format!("{}-driver", job.name())).await;
        cluster.set_phase(driver.name(), "Running").await;
        cluster.in_state(job.name(), "RUNNING").await;
        cluster.scale(&driver, [1]).await;
        cluster.bound(&format!("{}-exec-1", job.name())).await;
    }
}

/// `tests/offline/examples.rs` checks their numbers.
#[test]
fn each_scenario_runs_jobs_to_their_end() {
    for file in files(Sort::Scenario) {
        let tree = Path::new(&file).with_file_name("current");
        let mut line = format!("simulate -o json {file}");
        if Path::new(EXAMPLES).join(&tree).exists() {
            line = format!("{line} {}", tree.display());
        }
        let report: Value = serde_json::from_str(&output(BOBBIN, &line)).unwrap();
        assert!(report["total"]["completed"].as_u64() > Some(0), "{file}");
    }
}

#[test]
fn the_values_enable_the_namespace_of_each_job() {
    for file in files(Sort::Values) {
        let line = format!("template bobbin ../charts/bobbin --namespace=bobbin --values={file}");
        let mut accounts = parse(&output("helm", &line));
        accounts.retain(|object| object.kind().1 == Kind::SERVICE_ACCOUNT.1);
        for job in files(Sort::Job).iter().flat_map(|file| read(file)) {
            let key = format!("{}/spark", job.namespace_name());
            assert!(accounts.iter().any(|account| account.key() == key), "{key}");
        }
    }
}

/// `gitops.rs` runs the scripts.
#[tokio::test]
async fn kubectl_patches_argo_cds_settings_in() {
    let cluster = Cluster::start().await;
    cluster.create(Object::new(CONFIG_MAP, "argocd-cm")).await;
    for file in files(Sort::ArgoSettings) {
        let patch = format!("--patch-file={EXAMPLES}/{file}");
        cluster.kubectl(&["patch", "configmap", "argocd-cm", &patch]);
        let stored = cluster.get(CONFIG_MAP, "argocd-cm").await;
        assert_eq!(stored.0["data"], read(&file)[0].0["data"]);
    }
}
