//! An operator whose wall clock is moved.
#![cfg(target_os = "linux")]

use std::process::Command;

use k8s_openapi::jiff::Timestamp;
use tempfile::TempDir;

use crate::harness::{Cluster, Process, node, pod};
use crate::schedules::{SCHEDULE, schedule};
use crate::spark::slotted;

/// The wall clock of the operators that it starts.
struct Clock(TempDir);

impl Clock {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cluster/stepped_clock.c");
        let mut compiler = Command::new("cc");
        compiler.args(["-shared", "-fPIC", source, "-o", "clock.so"]);
        assert!(compiler.current_dir(&folder).status().unwrap().success());
        Self(folder)
    }

    fn operator(&self, cluster: &Cluster) -> Process {
        let mut operator = Command::new(env!("CARGO_BIN_EXE_bobbin"));
        operator.args(["operator", "--listen=127.0.0.1:0"]);
        operator.env("KUBECONFIG", "operator.kubeconfig");
        operator.env("LD_PRELOAD", self.0.path().join("clock.so"));
        operator.env("STEP", self.0.path().join("step"));
        cluster.spawn(operator)
    }

    /// Puts it this far ahead of the machine's.
    fn step(&self, seconds: i64) {
        let [new, step] = ["new", "step"].map(|name| self.0.path().join(name));
        std::fs::write(&new, seconds.to_string()).unwrap();
        std::fs::rename(new, step).unwrap();
    }

    fn set(&self, time: &str) {
        self.step(second(time) - Timestamp::now().as_second());
    }
}

fn second(time: &str) -> i64 {
    time.parse::<Timestamp>().unwrap().as_second()
}

#[tokio::test]
async fn a_nightly_run_is_neither_missed_nor_doubled_when_the_clocks_change() {
    // Berlin has no 02:30 on 29 March 2037, and two on 25 October. These times are in UTC.
    let due = [
        "2037-03-29T01:00:00Z",
        "2037-03-30T00:30:00Z",
        "2037-10-25T00:30:00Z",
        "2037-10-26T01:30:00Z",
    ];
    let (cluster, clock) = (Cluster::start().await, Clock::new());
    let comes_next = async |time| {
        cluster
            .field(SCHEDULE, "nightly", "/status/nextRun", time)
            .await
    };
    clock.set("2037-03-28T12:00:00Z");
    let operator = clock.operator(&cluster);
    let spec = "{schedule: '30 2 * * *', timeZone: Europe/Berlin, template: {suspend: true}}";
    cluster.create(schedule("nightly", spec)).await;
    comes_next(due[0]).await;
    clock.set(due[0]);
    comes_next(due[1]).await;
    // One run stands for all of the summer's.
    clock.set(due[2]);
    comes_next(due[3]).await;

    // Another operator takes over at the second 02:30.
    drop(operator);
    clock.set("2037-10-25T01:30:00Z");
    let _successor = clock.operator(&cluster);
    cluster.create(schedule("witness", spec)).await;
    cluster
        .field(SCHEDULE, "witness", "/status/nextRun", due[3])
        .await;
    clock.set(due[3]);
    comes_next("2037-10-27T01:30:00Z").await;
    assert_eq!(cluster.runs("nightly").await, due.map(second));
}

#[tokio::test]
async fn lifetimes_and_pending_timeouts_end_though_the_wall_clock_is_set_back() {
    let (cluster, clock) = (Cluster::start().await, Clock::new());
    let _operator = clock.operator(&cluster);
    cluster.create(node("n", "4Gi", "4")).await;
    cluster.catch_up().await;

    // Both must be bound within this time, also on a busy machine.
    let job = slotted("job", "pendingTimeoutSeconds: 10");
    let short = pod("short", "1Gi", "1").annotate("bobbin.dev/lifetime", "10s");
    cluster.create_all([job, short]).await;
    cluster.bound("short").await;
    cluster.bound("job-driver").await;
    clock.step(-3600);
    cluster.event("short", "lifetime of 10 s").await;
    cluster.failed("job", "PendingTimeout").await;
}
