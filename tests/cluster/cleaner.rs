//! The shuffle cleaner, with only the rights that the chart gives it.

use std::fs;

use tempfile::TempDir;

use crate::harness::{Cluster, Kind, Object, Process, assert_says, driver, executor, pod};

const RIGHTS: &str = "{apiGroups: [''], resources: [pods], verbs: [list, watch]}";

/// One node's shuffle root.
struct Root(TempDir);

impl Root {
    fn with(ids: &[&str]) -> Self {
        let root = Self(TempDir::new().unwrap());
        for id in ids {
            root.add(id);
        }
        root
    }

    /// Appears whole, so that the cleaner can't remove it half made.
    fn add(&self, id: &str) {
        let draft = self.0.path().join(".draft");
        fs::create_dir_all(draft.join("blockmgr-1/0c")).unwrap();
        fs::write(draft.join("blockmgr-1/0c/shuffle_0_0_0.data"), "rows").unwrap();
        fs::rename(draft, self.0.path().join(id)).unwrap();
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.0).unwrap();
        let name = |entry: fs::DirEntry| entry.file_name().into_string().unwrap();
        let mut names: Vec<String> = entries.map(Result::unwrap).map(name).collect();
        names.sort();
        names
    }

    fn clean(&self, cluster: &Cluster, flags: &[&str]) -> Process {
        let root = self.0.path().to_str().unwrap();
        let always = ["shuffle-cleaner", "--root", root, "--interval", "50ms"];
        cluster.bobbin("guest", &[&always, flags].concat())
    }

    /// Waits until just these are left, and then through two whole sweeps that leave them.
    async fn settles_on(&self, cluster: &Cluster, names: &[&str]) {
        for _ in 0..3 {
            self.add("bobbin-zz-ended");
            cluster
                .eventually_eq("the root's entries", names, async || self.names())
                .await;
        }
    }
}

fn running(pod: Object) -> Object {
    pod.spec("nodeName: elsewhere")
}

#[tokio::test]
async fn files_go_when_their_application_ends_and_not_before() {
    let cluster = Cluster::start().await;
    cluster.grant("guest", RIGHTS).await;
    cluster.add_namespace("other", &[]).await;
    let start = async |id| cluster.create(running(driver(id, "1Gi", "1"))).await;
    start("bobbin-ended").await;
    cluster.set_phase("bobbin-ended-driver", "Failed").await;
    cluster
        .create(running(driver("bobbin-idle", "1Gi", "1")).namespace("other"))
        .await;
    let busy = start("bobbin-busy").await;
    cluster
        .create(running(executor(&busy, 1, "1Gi", "1")))
        .await;

    let root = Root::with(&[
        ".db",
        "bobbin-busy",
        "bobbin-ended",
        "bobbin-gone",
        "bobbin-idle",
    ]);
    let _cleaner = root.clean(&cluster, &[]);
    root.settles_on(&cluster, &[".db", "bobbin-busy", "bobbin-idle"])
        .await;

    // A new application; an executor that outlives its driver; a driver that is still stopping.
    start("bobbin-new").await;
    root.add("bobbin-new");
    cluster.set_phase("bobbin-busy-driver", "Succeeded").await;
    cluster.delete(Kind::POD, "other/bobbin-idle-driver").await;
    root.settles_on(
        &cluster,
        &[".db", "bobbin-busy", "bobbin-idle", "bobbin-new"],
    )
    .await;

    cluster.set_phase("bobbin-busy-exec-1", "Failed").await;
    cluster.finish_deletions().await;
    root.settles_on(&cluster, &[".db", "bobbin-new"]).await;

    // A retry's driver has the same name and a new id.
    cluster.remove("bobbin-new-driver").await;
    let retry = driver("bobbin-new", "1Gi", "1").label("spark-app-selector", "bobbin-retry");
    cluster.create(retry).await;
    root.add("bobbin-retry");
    root.settles_on(&cluster, &[".db", "bobbin-retry"]).await;
}

#[tokio::test]
async fn files_with_no_driver_pod_outlast_their_executors() {
    let cluster = Cluster::start().await;
    cluster.grant("guest", RIGHTS).await;
    cluster.create(driver("spark-submitted", "1Gi", "1")).await;
    for id in ["spark-busy", "spark-idle"] {
        let executor = pod(id, "1Gi", "1").label("spark-role", "executor");
        cluster
            .create(executor.label("spark-app-selector", id))
            .await;
    }
    let all = ["spark-busy", "spark-idle", "spark-submitted"];
    let root = Root::with(&all);
    let cleaner = root.clean(&cluster, &[]);
    root.settles_on(&cluster, &all).await;

    cluster.remove("spark-idle").await;
    cluster.remove("spark-submitted-driver").await;
    root.settles_on(&cluster, &["spark-busy", "spark-idle"])
        .await;

    drop(cleaner);
    let _cleaner = root.clean(&cluster, &["--keep-unclaimed", "100ms"]);
    root.settles_on(&cluster, &["spark-busy"]).await;
}

#[tokio::test]
async fn nothing_goes_while_the_api_server_gives_no_answer() {
    let cluster = Cluster::start().await;
    let root = Root::with(&["bobbin-gone", "spark-gone"]);
    let cleaner = root.clean(&cluster, &["--keep-unclaimed", "1ms"]);
    cluster
        .eventually("three failed sweeps", async || {
            let log = cleaner.log();
            (log.matches("files are kept").count() >= 3)
                .then_some(())
                .ok_or(log)
        })
        .await;
    assert_eq!(root.names(), ["bobbin-gone", "spark-gone"]);

    cluster.grant("guest", RIGHTS).await;
    root.settles_on(&cluster, &[]).await;
}

#[tokio::test]
async fn a_root_that_is_not_there_is_an_error_that_names_the_flag() {
    let cluster = Cluster::start().await;
    let mut cleaner = cluster.bobbin("guest", &["shuffle-cleaner", "--root", "no-such-directory"]);
    let exit = async || cleaner.exit_status().ok_or("it running".to_owned());
    assert!(
        !cluster
            .eventually("the cleaner to exit", exit)
            .await
            .success()
    );
    assert_says(&cleaner.log(), &["--root no-such-directory"]);
}
