//! `bobbin plan` with queues from files.

use serde_json::{Value, json};

use super::{Folder, Run, assert_has, queue, resource, simulate, used_at};

const JAR: &str = "type: Scala, mainApplicationFile: 'local:///a.jar'";

fn job(spec: &str) -> String {
    resource("SparkApplication", "nightly", &format!("{JAR}, {spec}"))
}

fn run(job: &str, queues: &str, flags: &str) -> Run {
    let folder = Folder::with(&[("job.yaml", job), ("queues.yaml", queues)]);
    folder.run(format!("plan -f job.yaml --queues queues.yaml {flags}").trim())
}

fn plan(spec: &str, queues: &str, flags: &str) -> Value {
    run(&job(spec), queues, &format!("-o json {flags}")).json(0)
}

fn two_queues(a: &str) -> String {
    queue("root.a", &format!("capacity: 25%, {a}")) + &queue("root.b", "capacity: 75%")
}

#[test]
fn rounding_is_shown_with_the_heap_that_saves_a_slot() {
    let root = queue("root", "cluster: {minimumAllocation: {memory: 4Gi}}");
    let spec = "executor: {memory: 4g, cores: 2}";
    assert_has(
        &plan(spec, &root, ""),
        &json!({
            "queue": "root.default",
            "driver": {"heapMiB": 1024, "overheadMiB": 384, "requestMiB": 1408, "chargedMiB": 4096},
            "executor": {"heapMiB": 4096, "overheadMiB": 409, "requestMiB": 4505, "chargedMiB": 8192,
                         "slackMiB": 3687, "slotSavingHeapMiB": 3712, "millicores": 2000},
        }),
    );
    let row = "executor  default    4096Mi  409Mi     4505Mi   8192Mi  3687Mi";
    run(&job(spec), &root, "").says(0, &[row, "A heap of 3712m would be charged 4096 MiB"]);
}

#[test]
fn a_size_means_the_same_however_it_is_written() {
    for memory in ["4g", "4G", "4Gi", "4096m"] {
        let text = job(&format!("executor: {{memory: {memory}}}"));
        let saved = format!("\u{feff}# nightly\r\n\r\n{}", text.replace('\n', "\r\n"));
        let report = run(&saved, "", "-o json").json(0);
        assert_eq!(report["executor"]["requestMiB"], 4505, "{memory}");
    }
}

/// Driver and executors are each charged 2 GiB, on 10 nodes of 8 GiB.
#[test]
fn the_count_is_what_the_scheduler_then_gives() {
    let cases = [
        ("", 39, "PartitionSize"),
        ("maximumCapacity: 50%", 19, "QueueMaximum"),
        // A user may end one container above the limit.
        ("userLimitFactor: 1", 10, "UserLimit"),
        (
            "userLimitFactor: 1.5, maximumCapacity: 90%",
            15,
            "UserLimit",
        ),
    ];
    for (limits, allowed, by) in cases {
        let queues = two_queues(limits);
        let spec = "queue: a, executor: {instances: 100}";
        assert_has(
            &plan(spec, &queues, "--size memory=80Gi,cpu=80")["executors"],
            &json!({"maximum": 100, "guaranteed": 9, "allowed": allowed, "limitedBy": by}),
        );
        let spark =
            format!("name: j, spark: {{{JAR}, {spec}}}, tasks: [{{count: 100, duration: 1m}}]");
        let report = simulate(&(queues + &super::scenario(10, &[&spark])));
        assert_eq!(
            used_at(&report, "root.a", "default", 30),
            (1 + allowed) * 2048,
            "{limits}"
        );
    }
}

#[test]
fn cores_count_under_the_dominant_calculator_only() {
    let spec = "queue: a, executor: {cores: 4}";
    for (calculator, allowed) in [("Dominant", 4), ("Memory", 19)] {
        let root = queue(
            "root",
            &format!("cluster: {{resourceCalculator: {calculator}}}"),
        );
        let queues = root + &two_queues("maximumCapacity: 50%");
        let report = plan(spec, &queues, "--size memory=80Gi,cpu=40");
        assert_eq!(report["executors"]["allowed"], allowed, "{calculator}");
    }
}

#[test]
fn a_parents_maximum_is_named_as_the_parents() {
    let queues = two_queues("maximumCapacity: 50%") + &queue("root.a.x", "capacity: 100%");
    let report = plan("queue: x", &queues, "--size memory=80Gi");
    let message = "may have 19, as set by the maximumCapacity of Queue root.a.";
    assert_has(&report["executors"], &json!({"message": message}));
}

#[test]
fn a_count_that_needs_the_partitions_size_is_not_made_up() {
    let relative = plan("queue: a", &two_queues("maximumCapacity: 50%"), "");
    let expected = json!({"allowed": null, "guaranteed": null, "message": "pass --size default:"});
    assert_has(&relative["executors"], &expected);
    let absolute = plan(
        "queue: a",
        &two_queues("maximumCapacity: 'memory=20Gi'"),
        "",
    );
    assert_eq!(absolute["executors"]["allowed"], 9);
}

#[test]
fn sizes_come_from_an_exports_status_or_from_scales_to() {
    let selector = "nodeSelector: {matchLabels: {pool: big}}";
    let queues = queue(
        "root.a",
        "capacity: 100%, partitions: {big: {capacity: 100%}}",
    );
    let exported =
        resource("NodePartition", "big", selector) + "status: {total: {memory: 20Gi, cpu: '20'}}\n";
    let elastic = resource(
        "NodePartition",
        "big",
        &format!("{selector}, scalesTo: {{total: {{memory: 20Gi}}}}"),
    );
    for partition in [exported, elastic] {
        // The driver is on the default partition, and takes none of it.
        let report = plan(
            "queue: a, executor: {partition: big}",
            &(partition + &queues),
            "",
        );
        assert_eq!(report["executors"]["allowed"], 10);
    }
}

#[test]
fn shared_partitions_are_counted_apart() {
    let shared = resource(
        "NodePartition",
        "spare",
        "nodeSelector: {matchLabels: {a: b}}, exclusive: false",
    );
    let report = plan("", &shared, "--size memory=8Gi --size spare:memory=6Gi");
    assert_has(&report["executors"], &json!({"allowed": 3, "borrowed": 3}));
}

#[test]
fn a_job_that_could_never_start_is_told() {
    let spec = "queue: a, dynamicAllocation: {minExecutors: 30}";
    let queues = two_queues("maximumCapacity: 50%");
    run(&job(spec), &queues, "--size memory=80Gi").says(0, &["fewer than 30, so it would wait"]);
}

#[test]
fn a_job_that_would_be_refused_exits_with_1() {
    let root = queue("root", "cluster: {maximumAllocation: {memory: 2Gi}}");
    for (spec, reason, message) in [
        (
            "executor: {memory: 2g}",
            "ExceedsMaximumAllocation",
            "2048 MiB heap + 384 MiB overhead",
        ),
        ("queue: nope", "UnknownQueue", "nope"),
        (
            "executor: {memroy: 2g}",
            "InvalidSpec",
            "spec.executor.memroy",
        ),
        (
            "executor: {memory: lots}",
            "InvalidSpec",
            "spec.executor.memory",
        ),
    ] {
        let report = run(&job(spec), &root, "-o json").json(1);
        assert_has(
            &report["refused"],
            &json!({"reason": reason, "message": message}),
        );
    }
}

#[test]
fn a_kubeflow_manifest_is_picked_from_among_other_resources() {
    let kubeflow = job("").replace("bobbin.dev/v1alpha1", "sparkoperator.k8s.io/v1beta2");
    let file = "apiVersion: v1\nkind: ConfigMap\n".to_owned()
        + &kubeflow
        + &job("").replace("nightly", "weekly");
    run(&file, "", "").says(2, &["choose one of nightly, weekly with --name"]);
    let report = run(&file, "", "--name nightly -n etl -o json").json(0);
    assert_has(
        &report,
        &json!({"name": "nightly", "namespace": "etl", "user": "etl"}),
    );
}

#[test]
fn input_that_cannot_be_used_exits_with_2() {
    run("", "", "").says(2, &["has no SparkApplication"]);
    run(&job(""), &queue("root.a", "capacity: lots"), "")
        .says(2, &["queues.yaml", "spec.capacity"]);
    run(&job(""), "", "--size memory=80").says(2, &["write a unit"]);
    run(&job(""), "", "--size gpu:memory=8Gi").says(2, &["no NodePartition \"gpu\""]);
}

#[test]
fn a_schedule_and_a_server_are_planned_as_their_jobs_and_may_lie_among_queues() {
    let sizes = "queue: a, executor: {memory: 4g}";
    let schedule = |when: &str| {
        let spec = format!("schedule: '{when}', template: {{{JAR}, {sizes}}}");
        resource("ScheduledSparkApplication", "nightly", &spec)
    };
    let server = resource("SparkConnect", "adhoc", sizes);
    let all = two_queues("") + &schedule("@daily") + &server;
    let named = |name: &str| run(&all, &all, &format!("-o json --name {name}")).json(0);
    assert_eq!(named("nightly"), plan(sizes, &all, ""));
    // A server has Python's overhead.
    assert_has(
        &named("adhoc"),
        &json!({"queue": "root.a", "executor": {"heapMiB": 4096, "overheadMiB": 1638}}),
    );
    run(&schedule("61 * * * *"), &all, "").says(1, &["spec.schedule", "61 * * * *"]);
    let mistyped = resource("SparkConnect", "adhoc", "server: {cores: many}");
    run(&mistyped, &all, "").says(1, &["spec.server.cores"]);
    let validated = Folder::with(&[("all.yaml", &all)]).run("validate all.yaml");
    validated.says(0, &["1 ScheduledSparkApplication", "1 SparkConnect"]);
}
