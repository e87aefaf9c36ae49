//! A SparkApplication from submission to deletion. No garbage collector runs unless a test says so.

use serde_json::{Value, json};

use crate::harness::{Kind, Object, assert_says, pod};
use crate::spark::{CONFIG_MAP, application, cluster_with};

fn exited(code: i32, log: &str) -> Value {
    json!({"name": "spark-kubernetes-driver", "state": {"terminated": {"exitCode": code, "message": log}}})
}

#[tokio::test]
async fn a_job_is_submitted_runs_and_completes() {
    let cluster = cluster_with("{}").await;
    cluster
        .create(application("job", "labels: {team: etl}"))
        .await;
    let driver = cluster.bound("job-driver").await;
    assert_eq!(driver.text("/metadata/labels/team"), "etl");
    assert_eq!(
        driver.text("/spec/containers/0/name"),
        "spark-kubernetes-driver"
    );
    let app = cluster.in_state("job", "SUBMITTED").await;
    assert_eq!(app.text("/status/driverInfo/podName"), "job-driver");
    assert_eq!(
        [app.text("/status/queue"), app.text("/status/user")],
        ["root.default", "jobs"]
    );

    cluster.set_phase("job-driver", "Running").await;
    cluster.scale(&driver, 1..=3).await;
    cluster.bound_count("", 4).await;
    cluster.set_phase("job-exec-1", "Running").await;
    let counted =
        |app: &Object| app.0["status"]["executors"] == json!({"running": 1, "pending": 2});
    let app = cluster
        .until(Kind::APPLICATION, "job", "to count its executors", counted)
        .await;
    assert_eq!(app.condition("Waiting")["status"], "False");
    assert_eq!(app.text("/status/reason"), "");

    cluster.set_phase("job-driver", "Succeeded").await;
    let app = cluster.in_state("job", "COMPLETED").await;
    assert_ne!(app.text("/status/terminationTime"), "");
    cluster.pods_left(&["job-driver"]).await;
    cluster.queue_memory("root", "default/used", 0).await;
}

#[tokio::test]
async fn a_failed_job_gives_its_cause() {
    let cluster = cluster_with("{}").await;
    cluster.launch(application("job", "{}")).await;
    let log = "Traceback (most recent call last):\n  File \"job.py\"\nValueError: no input\n26/01/05 INFO stopped\n";
    let status = json!({"phase": "Failed", "containerStatuses": [exited(1, log)]});
    cluster.patch_status(Kind::POD, "job-driver", status).await;
    assert_eq!(
        cluster.failed("job", "DriverFailed").await,
        "Cause: ValueError: no input\nThe driver exited with code 1."
    );
    cluster.event("job", "exited with code 1").await;
}

#[tokio::test]
async fn a_sidecar_neither_decides_the_result_nor_keeps_the_pod() {
    let cluster = cluster_with("{}").await;
    cluster
        .launch(application(
            "job",
            "driver: {sidecars: [{name: log, image: none}]}",
        ))
        .await;
    let sidecar = json!({"name": "log", "state": {"running": {}}});
    let status = json!({"containerStatuses": [sidecar, exited(0, "")]});
    cluster.patch_status(Kind::POD, "job-driver", status).await;
    cluster.in_state("job", "COMPLETED").await;
    let told = |pod: &Object| pod.0["spec"]["activeDeadlineSeconds"] == 1;
    cluster
        .until(Kind::POD, "job-driver", "to be told to stop", told)
        .await;
}

#[tokio::test]
async fn a_driver_that_cannot_start_says_why() {
    let cluster = cluster_with("{}").await;
    cluster
        .create(application("job", "driver: {serviceAccount: etl}"))
        .await;
    assert_says(
        &cluster.held("job", "ServiceAccountNotFound").await,
        &["etl", "serviceAccount"],
    );
    cluster
        .create(Object::new(Kind::SERVICE_ACCOUNT, "etl"))
        .await;
    cluster.bound("job-driver").await;

    let waiting = json!({"waiting": {"reason": "ImagePullBackOff", "message": "not found"}});
    let container = json!({"name": "spark-kubernetes-driver", "image": "none", "state": waiting});
    cluster
        .patch_status(
            Kind::POD,
            "job-driver",
            json!({"containerStatuses": [container]}),
        )
        .await;
    assert_says(
        &cluster.held("job", "ImagePullFailed").await,
        &["image none", "not found"],
    );
}

#[tokio::test]
async fn someone_elses_pod_of_the_drivers_name_is_left_alone() {
    let cluster = cluster_with("{}").await;
    let other = cluster.create(pod("job-driver", "1Gi", "1")).await;
    cluster.create(application("job", "{}")).await;
    cluster.held("job", "DriverPodExists").await;
    let still = cluster.get(Kind::POD, "job-driver").await;
    assert_eq!(still.text("/metadata/uid"), other.text("/metadata/uid"));
    cluster.remove("job-driver").await;
    cluster.held("job", "DriverStarting").await;
}

#[tokio::test]
async fn executors_do_not_outlive_a_deleted_driver() {
    let cluster = cluster_with("{}").await;
    let driver = cluster.launch(application("job", "{}")).await;
    cluster.scale(&driver, 1..=50).await;
    cluster.bound_count("", 51).await;
    cluster.delete(Kind::POD, "job-driver").await;
    cluster.failed("job", "DriverDeleted").await;
    cluster.pods_left(&[]).await;
    cluster.queue_memory("root", "default/used", 0).await;
}

#[tokio::test]
async fn nothing_survives_a_job_deleted_just_after_its_creation() {
    let cluster = cluster_with("{}").await;
    for i in 0..30 {
        let name = format!("job-{i}");
        cluster.create(application(&name, "{}")).await;
        // A few more round trips each time, so that deletions meet every stage of submission.
        for _ in 0..i {
            cluster.get(Kind::APPLICATION, &name).await;
        }
        cluster.delete(Kind::APPLICATION, &name).await;
    }
    cluster.barrier().await;
    cluster.pods_left(&[]).await;
    let config_maps = async || {
        cluster
            .list(CONFIG_MAP, "bobbin.dev/spark-application")
            .await
            .len()
    };
    cluster
        .eventually_eq("the number of ConfigMaps", 0, config_maps)
        .await;
    cluster.queue_memory("root", "default/used", 0).await;
}

#[tokio::test]
async fn a_job_can_be_deleted_while_the_operator_is_down() {
    let cluster = cluster_with("{}").await;
    let driver = cluster.launch(application("job", "{}")).await;
    cluster.scale(&driver, 1..=3).await;
    cluster.kill_operator();
    cluster.start_controllers();
    cluster.delete(Kind::APPLICATION, "job").await;
    cluster.gone(Kind::APPLICATION, "job").await;
    cluster.pods_left(&[]).await;
}

#[tokio::test]
async fn a_new_job_of_the_same_name_gets_none_of_the_old_ones_pods() {
    let cluster = cluster_with("{}").await;
    let old = cluster.launch(application("job", "{}")).await;
    cluster.scale(&old, 1..=2).await;
    cluster.delete(Kind::APPLICATION, "job").await;
    cluster.create(application("job", "{}")).await;
    cluster.held("job", "DriverPodExists").await;
    cluster.pods_left(&["job-driver"]).await;
    cluster.held("job", "DriverStarting").await;
    let id = "/metadata/labels/spark-app-selector";
    assert_ne!(cluster.bound("job-driver").await.text(id), old.text(id));
}

#[tokio::test]
async fn a_restart_runs_nothing_twice_and_rewrites_nothing() {
    let cluster = cluster_with("{}").await;
    for name in ["done", "lost", "running"] {
        cluster.launch(application(name, "{}")).await;
    }
    cluster.set_phase("done-driver", "Succeeded").await;
    let done = cluster.in_state("done", "COMPLETED").await;
    let running = cluster.get(Kind::APPLICATION, "running").await;
    cluster.kill_operator();
    cluster
        .remove_all(&["done-driver".into(), "lost-driver".into()])
        .await;

    cluster.start_operator(&[]).await;
    cluster.failed("lost", "DriverDeleted").await;
    cluster.barrier().await;
    assert_eq!(cluster.list(Kind::POD, "").await.len(), 1);
    assert_eq!(cluster.get(Kind::APPLICATION, "done").await, done);
    assert_eq!(cluster.get(Kind::APPLICATION, "running").await, running);
}

#[tokio::test]
async fn a_submission_cut_short_is_finished_after_a_restart() {
    let cluster = cluster_with("{}").await;
    cluster.kill_operator();
    // What a crash leaves before the status names the driver, and what it leaves just after.
    let mut uids = Vec::new();
    for name in ["unnamed", "named"] {
        let app = cluster.create(application(name, "{}")).await;
        let id = format!("bobbin-{}", app.text("/metadata/uid").replace('-', ""));
        cluster
            .create(Object::new(CONFIG_MAP, &format!("{id}-conf")))
            .await;
        let driver = pod(&format!("{name}-driver"), "1Gi", "1")
            .label("bobbin.dev/spark-application", name)
            .label("spark-app-selector", &id)
            .label("spark-role", "driver")
            .spec("schedulingGates: [{name: bobbin.dev/submission}]");
        uids.push(
            cluster
                .create(driver)
                .await
                .text("/metadata/uid")
                .to_owned(),
        );
    }
    let status = json!({"driverInfo": {"podName": "named-driver", "podUID": uids[1]}});
    cluster
        .patch_status(Kind::APPLICATION, "named", status)
        .await;

    cluster.start_operator(&[]).await;
    let replaced = cluster.bound("unnamed-driver").await;
    assert_ne!(replaced.text("/metadata/uid"), uids[0]);
    assert!(cluster.files_of(&replaced).await["spark.properties"].is_string());
    assert_eq!(
        cluster.bound("named-driver").await.text("/metadata/uid"),
        uids[1]
    );
}

#[tokio::test]
async fn pods_of_a_job_deleted_during_an_outage_go_when_the_operator_returns() {
    let cluster = cluster_with("{}").await;
    let driver = cluster.launch(application("job", "{}")).await;
    cluster.scale(&driver, 1..=3).await;
    cluster.kill_operator();
    cluster.delete(Kind::APPLICATION, "job").await;
    cluster.start_operator(&[]).await;
    cluster.pods_left(&[]).await;
}

#[tokio::test]
async fn a_job_can_keep_its_ended_executors_but_not_its_waiting_ones() {
    let cluster = cluster_with("{}").await;
    let driver = cluster
        .launch(application("job", "executor: {deleteOnTermination: false}"))
        .await;
    cluster.scale(&driver, 1..=2).await;
    cluster.bound_count("", 3).await;
    cluster.set_phase("job-exec-1", "Running").await;
    cluster.set_phase("job-driver", "Succeeded").await;
    cluster.pods_left(&["job-driver", "job-exec-1"]).await;
    cluster.set_phase("job-exec-1", "Succeeded").await;
    cluster.barrier().await;
    cluster.pods_left(&["job-driver", "job-exec-1"]).await;
}
