//! Partitions: access, borrowing, and what stands in for an empty default partition.

use super::*;

/// Every node is labelled: two in the exclusive `hadoop`, two in the shared `spark`.
fn labelled(tab: &str) -> Site {
    let mut site = Site::counting_memory();
    site.partition("hadoop", "")
        .partition("spark", "exclusive: false");
    site.queue(
        "root.dat",
        "{capacity: 80%, partitions: {spark: {capacity: 80%}}}",
    );
    site.queue(
        "root.tab",
        &format!("{{capacity: 20%, maximumDriverShare: 80%, {tab}}}"),
    );
    site.nodes("hadoop", 2, 4096, 3).nodes("spark", 2, 4096, 3);
    site
}

fn pools(site: &Site, job: &Job) -> BTreeMap<String, usize> {
    let mut pools = BTreeMap::new();
    for decision in site.running(job) {
        *pools
            .entry(decision.node.split('-').next().unwrap().to_owned())
            .or_default() += 1;
    }
    pools
}

#[test]
fn a_job_goes_whole_to_the_one_partition_where_its_queue_has_a_guarantee() {
    let mut site = labelled("partitions: {spark: {capacity: 20%}}");
    let mut job = site.spark("tab", "tab", 896);
    site.ask(&mut job, 3, 896);
    let decisions = site.run();
    assert_eq!(pools(&site, &job), [("spark".to_owned(), 4)].into());
    assert_says(
        decisions[0].redirect.as_ref().unwrap(),
        &["default partition has no nodes", "spark", "root.tab"],
    );
    assert!(
        decisions[1..]
            .iter()
            .all(|d| d.redirect.is_none() && !d.record.borrowed)
    );
    // It stays whole when the default partition gains a node.
    site.nodes("plain", 1, 4096, 3).ask(&mut job, 1, 896);
    assert_eq!(&*site.run()[0].record.partition, "spark");
}

#[test]
fn redirected_jobs_keep_to_their_queues_shares() {
    let mut site = labelled("partitions: {spark: {capacity: 20%}}");
    site.nodes("spark", 2, 4096, 2);
    let (tab, dat) = (
        site.batch("tab", "tab", 20, 896),
        site.batch("dat", "dat", 20, 896),
    );
    site.run();
    assert_eq!((site.running(&dat).len(), site.running(&tab).len()), (8, 2));
}

#[test]
fn a_redirected_job_meets_its_user_limit_there() {
    let mut site = labelled("userLimitFactor: 1, partitions: {spark: {capacity: 20%}}");
    let mut job = site.spark("tab", "tab", 896);
    site.ask(&mut job, 3, 896);
    assert_eq!(site.run().len(), 3);
    assert_says(
        &site.why(&job),
        &["UserLimit", "3072 MiB", "partition spark", "2048 MiB"],
    );
}

#[test]
fn with_several_guarantees_or_none_a_job_is_told_what_to_set() {
    for (partitions, says) in [
        (
            "{spark: {capacity: 20%}, hadoop: {capacity: 50%}}",
            "several that have: hadoop, spark",
        ),
        ("{spark: {}}", "no guarantee"),
    ] {
        let mut site = labelled(&format!("partitions: {partitions}"));
        let job = site.spark("tab", "tab", 896);
        assert_eq!(site.run(), []);
        assert_says(
            &site.why(&job),
            &[
                "EmptyPartition",
                says,
                "spec.partition",
                "spec.defaultPartition",
            ],
        );
    }
}

/// Hadoop's `testValidateResourceRequestWithErrorLabelsPermission`.
#[test]
fn a_queue_uses_only_partitions_that_exist_and_that_it_lists() {
    for (entries, partition, refusal) in [
        ("{x: {}, 'y': {}}", "x", None),
        ("{x: {}, 'y': {}}", "default", None),
        ("{x: {}, 'y': {}}", "z", Some("no valid NodePartition")),
        ("{x: {}, 'y': {}}", "x && y", Some("no valid NodePartition")),
        ("{z: {}}", "z", Some("no valid NodePartition")),
        ("{}", "x", Some("Add spec.partitions.x")),
        ("{'*': {}}", "y", None),
        ("{'*': {}}", "z", Some("no valid NodePartition")),
    ] {
        let mut site = Site::default();
        site.partition("x", "")
            .partition("y", "")
            .queue("root.p", &format!("{{partitions: {entries}}}"));
        site.queue("root.p.a", "{}")
            .nodes("x", 1, GIB, 1)
            .nodes("y", 1, GIB, 1)
            .nodes("n", 1, GIB, 1);
        let mut job = site.job("a", "u").on(partition);
        site.ask(&mut job, 1, GIB);
        let decisions = site.run();
        match refusal {
            Some(text) => assert_says(&site.why(&job), &["PartitionNotAccessible", text]),
            None => assert_eq!(&*decisions[0].record.partition, partition),
        }
    }
}

#[test]
fn drivers_and_executors_have_their_own_default_partitions() {
    let mut site = Site::default();
    site.partition("spot", "")
        .partition("firm", "")
        .nodes("spot", 1, 4 * GIB, 4)
        .nodes("firm", 1, 4 * GIB, 4);
    site.queue(
        "root.p",
        "{partitions: {'*': {}}, defaultPartition: spot, defaultDriverPartition: firm}",
    );
    let mut job = site.queue("root.p.a", "{}").spark("a", "u", GIB);
    site.ask(&mut job, 2, GIB);
    site.run();
    assert_eq!(
        pools(&site, &job),
        [("firm".to_owned(), 1), ("spot".to_owned(), 2)].into()
    );
}

/// The fixture of Hadoop's `TestNodeLabelContainerAllocation`.
fn shared(default_gib: i64, a: &str) -> Site {
    let mut site = Site::counting_memory();
    site.partition("x", "exclusive: false")
        .queue("root.b", "{capacity: 50%, userLimitFactor: 5}");
    site.queue(
        "root.a",
        &format!("{{capacity: 50%, partitions: {{x: {a}}}}}"),
    );
    site.nodes("x", 1, 10 * GIB, 100)
        .nodes("n", 1, default_gib * GIB, 100);
    site
}

/// `testAMContainerAllocationWillAlwaysBeExclusive`.
#[test]
fn a_driver_never_borrows() {
    let mut site = shared(1, "{capacity: 100%}");
    site.batch("a", "u", 1, GIB);
    let job = site.spark("b", "u", GIB);
    assert_eq!(site.run().len(), 1);
    assert_says(&site.why(&job), &["Unschedulable", "partition default"]);
}

/// `testQueuesWithoutAccessUsingPartitionedNodes`.
#[test]
fn executors_borrow_a_shared_partition_once_their_own_is_full() {
    let mut site = shared(10, "{capacity: 100%}");
    let mut job = site.spark("b", "u", GIB);
    site.ask(&mut job, 50, GIB);
    let borrowed: Vec<bool> = site.run().iter().map(|d| d.record.borrowed).collect();
    assert_eq!(borrowed, [[false; 10], [true; 10]].concat());
    assert_eq!(site.usage("root.b", "x").used.memory_mib(), 10 * GIB);
}

/// `testQueueMaxCapacitiesWillNotBeHonoredWhenNotRespectingExclusivity`, less its defect (YARN-11828).
#[test]
fn a_borrower_keeps_to_its_queues_maximum() {
    let mut site = shared(1, "{capacity: 50%, maximumCapacity: 50%}");
    let mut job = site.spark("a", "u", GIB);
    site.ask(&mut job, 10, GIB);
    site.run();
    assert_eq!(
        pools(&site, &job),
        [("n".to_owned(), 1), ("x".to_owned(), 5)].into()
    );
}

/// `testNonLabeledResourceRequestGetPreferrenceToNonLabeledNode`.
#[test]
fn nothing_borrows_while_its_own_partition_will_do() {
    let mut site = shared(100, "{capacity: 100%}");
    let mut job = site.spark("a", "u", GIB);
    site.ask(&mut job, 6, GIB);
    site.run();
    assert_eq!(pools(&site, &job), [("n".to_owned(), 7)].into());
}

#[test]
fn a_total_counts_only_what_the_partitions_work_can_use() {
    let tainted = |pool, key: &str| NodeSpec {
        taints: vec![Taint {
            key: key.into(),
            value: String::new(),
            effect: "NoSchedule".into(),
        }],
        ..node(pool, 16 * GIB, 16)
    };
    let mut site = Site::default();
    site.partition("gpu", "tolerations: [{key: gpu, operator: Exists}]")
        .nodes("n", 2, 4 * GIB, 4);
    site.engine.set_node(
        "control-plane",
        tainted("n", "node-role.kubernetes.io/control-plane"),
    );
    site.engine.set_node("gpu", tainted("gpu", "gpu"));
    site.engine.set_node(
        "cordoned",
        NodeSpec {
            schedulable: false,
            ..node("n", 16 * GIB, 16)
        },
    );
    let daemon = site.engine.occupy("n-1", &demand(512));
    assert_eq!(site.guarantee("root"), (7680, 7000));
    assert_eq!(site.usage("root", "gpu").guaranteed.memory_mib(), 16 * GIB);
    site.remove(&[daemon]);
    assert_eq!(site.guarantee("root"), (8192, 8000));
    let mut job = site.job("", "u");
    site.ask(&mut job, 1, 6 * GIB);
    site.run();
    assert_says(&site.why(&job), &["ExceedsMaximumAllocation", "4096 MiB"]);
}

#[test]
fn cordoning_a_busy_node_idles_no_other() {
    let mut site = Site::default();
    let mut job = site.nodes("n", 1, 16 * GIB, 16).batch("", "u", 16, GIB);
    site.run();
    site.nodes("n", 2, 16 * GIB, 16).engine.set_node(
        "n-1",
        NodeSpec {
            schedulable: false,
            ..node("n", 16 * GIB, 16)
        },
    );
    site.ask(&mut job, 40, GIB);
    assert_eq!(site.run().len(), 32);
    site.remove(&job.executors[..16]);
    assert_eq!((site.run().len(), site.guarantee("root").0), (0, 32 * GIB));
}

#[test]
fn a_limit_that_would_hold_at_full_size_shows_only_real_numbers() {
    let mut site = Site::default();
    site.partition("x", "scalesTo: {total: {memory: 4Gi}}")
        .queue("root.a", "{partitions: {x: {maximumCapacity: 50%}}}");
    let mut job = site.job("a", "u").on("x");
    site.ask(&mut job, 1, 3 * GIB);
    site.run();
    assert_says(
        &site.why(&job),
        &[
            "QueueMaximum: Even with its partition at full size",
            "maximum is 2048 MiB, and",
        ],
    );
}

/// The limit is 4 GiB and 4 cores. In a cluster rich in memory, the cores decide.
#[test]
fn use_is_held_against_the_user_limit_by_shares_of_the_whole_cluster() {
    let mut site = Site::default();
    site.partition("other", "")
        .nodes("n", 1, 16 * GIB, 16)
        .nodes("other", 1, 16 * GIB, 16);
    site.queue("root.a", "{capacity: 25%, userLimitFactor: 1}");
    let job = site.batch("a", "ana", 3, 5 * GIB);
    site.run();
    assert_eq!(site.holds(&job), 5 * GIB);
    site.nodes("other", 1, 1000 * GIB, 1).run();
    assert_eq!(site.holds(&job), 15 * GIB);
}

#[test]
fn an_empty_default_partition_is_a_warning_only_while_something_waits_for_it() {
    let mut site = labelled("partitions: {spark: {}}");
    let warns = |site: &mut Site| {
        site.run();
        let reports = site.engine.partition_reports();
        let default = reports.iter().find(|one| &*one.name == "default");
        !default.unwrap().findings.is_empty()
    };
    assert!(!warns(&mut site));
    site.spark("tab", "tab", 896);
    assert!(warns(&mut site));
}
