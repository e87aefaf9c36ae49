//! Credentials reach a job's pods through Secrets, and are in nothing that a viewer can read.

use serde_json::{Value, json};

use crate::harness::{Cluster, Kind, Object, assert_says, nodes, queue};
use crate::spark::{application, cluster_with};

/// Every credential in these tests has this in it.
pub const HUSH: &str = "hunter2";

impl Cluster {
    /// Fails if a credential is in any object of these kinds, or in the operator's log.
    pub fn assert_no_credential_in(&self, kinds: &str) {
        let objects = self.kubectl(&["get", kinds, "--output=yaml"]);
        let log = self.with_operator(|operator| operator.log());
        let lines = objects.lines().chain(log.lines());
        let leaks: Vec<&str> = lines.filter(|line| line.contains(HUSH)).collect();
        assert!(leaks.is_empty(), "{leaks:#?}");
    }

    /// The values that the kubelet would take from Secrets for a pod's containers, sorted.
    pub fn secret_values(&self, pod: &Value) -> Vec<String> {
        let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
        let containers = ["initContainers", "containers"].map(|list| items(&pod["spec"][list]));
        let variables = containers.iter().flatten().flat_map(|c| items(&c["env"]));
        let read = |variable: Value| {
            let source = &variable["valueFrom"]["secretKeyRef"];
            let (name, key) = (source["name"].as_str()?, &source["key"]);
            let output = format!("--output=go-template={{{{index .data {key} | base64decode}}}}");
            Some(self.kubectl(&["get", "secret", name, &output]))
        };
        let mut values: Vec<String> = variables.filter_map(read).collect();
        values.sort();
        values
    }

    pub async fn executor_template(&self, driver: &Object) -> Value {
        let files = self.files_of(driver).await;
        serde_json::from_str(files["executor.json"].as_str().unwrap()).unwrap()
    }
}

#[tokio::test]
async fn a_jobs_and_its_queues_credentials_go_to_a_secret_that_the_driver_pod_owns() {
    let cluster = cluster_with("{}").await;
    let defaults = "{capacity: 100%, sparkDefaults: {spark.lake.token: hunter2-queue}}";
    cluster.create(queue("root.a", defaults)).await;
    let spec = "{queue: a, sparkConf: {spark.db.password: hunter2-conf},
        hadoopConf: {fs.s3a.secret.key: hunter2-hadoop}, arguments: [--password, hunter2-argument],
        executor: {javaOptions: -Da=b -Dpassword=hunter2-option, envVars: {TOKEN: hunter2-variable}}}";
    let driver = cluster.launch(application("job", spec)).await;
    cluster.scale(&driver, [1]).await;
    let executor = cluster.bound("job-exec-1").await;

    cluster.assert_no_credential_in("configmaps,pods,events");
    assert_eq!(
        cluster.secret_values(&driver.0),
        ["argument", "conf", "hadoop", "queue"].map(|source| format!("{HUSH}-{source}"))
    );
    assert_eq!(
        cluster.secret_values(&executor.0),
        ["-Dpassword=hunter2-option", "hunter2-variable"]
    );
    let owners = "--output=jsonpath={.items[*].metadata.ownerReferences[*].uid}";
    assert_eq!(
        cluster.kubectl(&["get", "secrets", owners]),
        driver.text("/metadata/uid")
    );
}

#[tokio::test]
async fn a_failure_is_redacted_in_the_status_and_its_event_has_no_log_text() {
    let cluster = cluster_with("{}").await;
    let driver = cluster.launch(application("job", "{}")).await;
    // Any other policy has the kubelet copy the log to the pod's status.
    assert_eq!(
        driver.text("/spec/containers/0/terminationMessagePolicy"),
        "File"
    );
    let template = cluster.executor_template(&driver).await.to_string();
    assert!(!template.contains("FallbackToLogsOnError"), "{template}");
    let log = "Exception in thread \"main\" a.Denied: password=hunter2 for row 17\n";
    let state = json!({"terminated": {"exitCode": 1, "message": log}});
    let spark = json!({"name": "spark-kubernetes-driver", "state": state});
    let status = json!({"phase": "Failed", "containerStatuses": [spark]});
    cluster.patch_status(Kind::POD, "job-driver", status).await;
    assert_eq!(
        cluster.failed("job", "DriverFailed").await,
        "Cause: a.Denied: password=(redacted) for row 17\nThe driver exited with code 1."
    );
    let event = cluster.event("job", "exited").await;
    assert_eq!(event.text("/message"), "The driver exited with code 1.");

    // An earlier version stored these as they came.
    let old = json!({
        "applicationState": {"errorMessage": "The driver exited with code 1: token=hunter2"},
        "historyServerURL": "https://ana:hunter2@history.test/history/a",
    });
    cluster.patch_status(Kind::APPLICATION, "job", old).await;
    let (link, url) = ("/status/historyServerURL", "https://history.test/history/a");
    cluster.field(Kind::APPLICATION, "job", link, url).await;
    cluster.assert_no_credential_in("sparkapplications,events");
}

#[tokio::test]
async fn a_refused_credential_is_not_repeated() {
    let cluster = cluster_with("{}").await;
    let cases = [
        (
            "size",
            "sparkConf: {spark.executor.memory: password=hunter2}",
            "spark.executor.memory",
        ),
        (
            "list",
            "driver: {env: [{name: PASSWORD, value: hunter2, valueFrom: hunter2}]}",
            "env[0]",
        ),
    ];
    let jobs = cases.map(|(name, spec, _)| application(name, spec));
    cluster.create_all(jobs).await;
    for (name, _, field) in cases {
        let message = cluster.failed(name, "InvalidSpec").await;
        assert!(
            message.contains(field) && !message.contains(HUSH),
            "{message}"
        );
        cluster.event(name, "refused").await;
    }
    cluster.assert_no_credential_in("events");
}

#[tokio::test]
async fn the_history_link_has_no_user_information() {
    let cluster = Cluster::start().await;
    cluster.create_all(nodes("n", 16, "64Gi", "16")).await;
    let site = "--history-server=https://ana:hunter2@site.test";
    cluster.start_operator(&[site]).await;
    let own = "sparkConf: {spark.yarn.historyServer.address: 'ana:hunter2@own.test:18080'}";
    for (name, spec, start) in [
        ("site", "{}", "https://site.test/history/"),
        ("own", own, "http://own.test:18080/history/"),
    ] {
        cluster.create(application(name, spec)).await;
        cluster.bound(&format!("{name}-driver")).await;
        let job = cluster.get(Kind::APPLICATION, name).await;
        assert_says(job.text("/status/historyServerURL"), &[start]);
    }
    cluster.assert_no_credential_in("configmaps,pods,events");
}
