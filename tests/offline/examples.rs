//! The shipped scenarios give the numbers that their comments promise.

use serde_json::{Value, json};

use crate::{Folder, assert_has, named, queue, scenario, simulate, used_at};

const SLOT: u64 = 2048;

fn example(name: &str) -> Value {
    Folder::with::<&str>(&[])
        .run(&format!("simulate EXAMPLES/{name}.yaml -o json"))
        .json(0)
}

/// The example, with some of its resources replaced.
fn changed(name: &str, change: &str) -> Value {
    Folder::with(&[("change.yaml", change)])
        .run(&format!(
            "simulate EXAMPLES/{name}.yaml change.yaml -o json"
        ))
        .json(0)
}

#[test]
fn idle_executors_go_and_the_next_job_gets_their_slots() {
    let report = example("idle-executors-are-released");
    // The short tasks end at 600 s, and Spark's idle timeout is 60 s.
    assert_eq!(used_at(&report, "root.bt.a", "default", 659), 200 * SLOT);
    assert_eq!(used_at(&report, "root.bt.a", "default", 660), 2 * SLOT);
    assert_has(
        named(&report["applications"], "report"),
        &json!({"outcome": "Completed", "waitSeconds": 0, "peakExecutors": 197, "endSeconds": 720 + 3 * 180}),
    );
    assert_has(
        &report["total"],
        &json!({"completed": 2, "preemptedPods": 0}),
    );
}

#[test]
fn fixed_executors_are_preempted_to_the_guarantee_and_the_job_finishes() {
    let report = example("fixed-executors-are-preempted");
    let held = |second| {
        ["root.bt.a", "root.bt.b"].map(|queue| used_at(&report, queue, "default", second) / SLOT)
    };
    // The grace is 15 s. The driver and one executor come first, and each eviction takes 5 s.
    assert_eq!(held(319), [200, 0]);
    assert_eq!(held(320), [198, 2]);
    assert_eq!(held(325), [100, 100]);
    assert!((0..1600).all(|second| held(second)[0] >= 100));
    assert_eq!(held(900), [200, 0], "the executors are replaced");
    assert_has(
        named(&report["queues"], "root.bt.a"),
        &json!({"completed": 1, "preemptedPods": 100, "redoneTaskSeconds": 2 * 75 + 98 * 80}),
    );
    assert_has(
        named(&report["users"], "ben"),
        &json!({"completed": 1, "maxWaitSeconds": 20, "startWaitSeconds": {"Unschedulable": 15, "Preempting": 5}}),
    );
}

#[test]
fn the_next_job_starts_at_once_though_the_last_left_requests_pending() {
    let report = example("next-job-starts-at-once");
    for (job, start) in report["applications"]
        .as_array()
        .unwrap()
        .iter()
        .zip([0, 300, 600])
    {
        assert_has(
            job,
            &json!({"outcome": "Completed", "startSeconds": start, "peakExecutors": 659}),
        );
        let last = job["waits"].as_array().unwrap().last().unwrap();
        assert_has(
            last,
            &json!({"started": true, "reason": "Unschedulable", "toSeconds": start + 300}),
        );
    }
    assert_has(
        &report["total"],
        &json!({"completed": 3, "startWaitSeconds": {"MaxParallelApps": 290 + 580}}),
    );
}

#[test]
fn rounding_gives_request_charge_slack_and_the_heap_that_saves_a_slot() {
    let report = example("rounding-slack");
    assert_has(
        &named(&report["applications"], "heap-4g")["executor"],
        &json!({"requestMiB": 4505, "chargedMiB": 8192, "slackMiB": 3687, "slotSavingHeapMiB": 3712}),
    );
    assert_has(
        named(&report["users"], "ben"),
        &json!({"peakPods": 101, "peakMiB": 827_392, "slackMiBSeconds": 101.0 * 308.0 * 600.0, "usedMiBSeconds": 827_392.0 * 600.0}),
    );
}

#[test]
fn other_minimum_allocations_round_as_yarn_does() {
    let plain = simulate(&scenario(
        1,
        &["name: a, pods: {requests: {memory: 5Gi}}, duration: 1m"],
    ));
    assert_eq!(plain["total"]["peakMiB"], 5120);

    let job = "name: a, spark: {driver: {memory: 4g}, executor: {memory: 8g, instances: 4}}, duration: 1m";
    let root = queue("root", "cluster: {minimumAllocation: {memory: 6656Mi}}");
    let slots = simulate(&(scenario(2, &[job]).replace("8Gi", "64Gi") + &root));
    assert_has(&slots["total"], &json!({"peakPods": 5, "peakMiB": 59_904}));
}

#[test]
fn conflicting_limits_are_refused_with_the_sum_and_the_setting() {
    let report = example("conflicting-limits-are-refused");
    for (name, message) in [
        (
            "above-the-maximum",
            "2048 MiB heap + 384 MiB overhead = 2432 MiB",
        ),
        (
            "above-the-maximum",
            "1024 MiB, set in spec.maximumAllocation.memory of Queue root.small",
        ),
        (
            "too-many-cores",
            "4 cores, set in spec.cluster.maximumAllocation.cpu of Queue root",
        ),
        ("initial-out-of-range", "initialExecutors is 10"),
    ] {
        assert_has(
            named(&report["applications"], name),
            &json!({"outcome": "Refused", "peakPods": 0, "message": message}),
        );
    }
    assert_has(
        named(&report["applications"], "below-the-minimum"),
        &json!({"outcome": "Completed", "executor": {"chargedMiB": 4096, "slackMiB": 1664}}),
    );
}

#[test]
fn a_job_finds_its_partition_when_the_default_one_is_empty() {
    let report = example("empty-default-partition");
    let job = &report["applications"][0];
    assert_has(
        job,
        &json!({"outcome": "Completed", "peakExecutors": 2, "redirect": "so it runs on spark"}),
    );
    assert_has(
        &job["waits"][0],
        &json!({"reason": "UserLimit", "started": true}),
    );
    assert_eq!(used_at(&report, "root.tab", "spark", 0), 3072);
    assert_eq!(
        named(&report["queues"], "root")["partitions"]["hadoop"]["timeline"],
        json!([])
    );
}

#[test]
fn the_split_holds_on_that_partition_when_both_queues_compete() {
    let job = |name: &str| {
        format!(
            "{{name: {name}, queue: {name}, duration: 5m, spark: {{driver: {{memory: 512m}}, executor: {{memory: 512m, instances: 50}}}}}}"
        )
    };
    let nodes = "nodes: [{count: 5, labels: {pool: spark}, allocatable: {memory: 4Gi, cpu: 4}}]";
    let spec = format!("{nodes}, applications: [{}, {}]", job("tab"), job("dat"));
    let report = changed(
        "empty-default-partition",
        &crate::resource("Scenario", "empty-default-partition", &spec),
    );
    assert_eq!(
        ["root.dat", "root.tab"].map(|queue| used_at(&report, queue, "spark", 200)),
        [16 * 1024, 4 * 1024]
    );
}

#[test]
fn with_two_guarantees_the_job_says_at_once_what_to_set() {
    let both = queue(
        "root.tab",
        "capacity: 20%, partitions: {spark: {capacity: 20%}, hadoop: {capacity: 100%}}",
    );
    let report = changed("empty-default-partition", &both);
    assert_has(&report, &json!({"ending": "Stalled", "endSeconds": 0}));
    assert_has(
        &report["applications"][0],
        &json!({"outcome": "NeverStarted", "reason": "EmptyPartition", "message": "defaultPartition"}),
    );
}

#[test]
fn one_workload_runs_against_two_trees() {
    let folder = Folder::with::<&str>(&[]);
    let [current, proposed] = ["current", "proposed"].map(|tree| {
        let command = format!(
            "simulate EXAMPLES/queue-change/workload.yaml EXAMPLES/queue-change/{tree} -o json"
        );
        let run = folder.run(&command);
        assert_eq!(
            run.stdout,
            folder.run(&command).stdout,
            "a second run differs"
        );
        let report = run.json(0);
        assert_eq!(report["total"]["completed"], 10);
        named(&report["queues"], "root.analytics")["maxWaitSeconds"]
            .as_u64()
            .unwrap()
    });
    assert_eq!(proposed, 20);
    assert!(current > 120, "{current}");
}
