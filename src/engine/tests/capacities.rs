//! Effective capacities, and the names of queues.

use super::*;

const WHOLE_CORES: &str = "{cluster: {minimumAllocation: {memory: 1Gi, cpu: 1}}}";

#[test]
fn percentages_multiply_from_root_and_follow_the_nodes() {
    let mut site = Site::default();
    site.queue("root.a", "{capacity: 35%, maximumCapacity: 70%}")
        .queue("root.b", "{capacity: 65%}");
    site.queue("root.a.x", "{capacity: 10%, maximumCapacity: 50%}")
        .nodes("n", 1, 1000, 10);
    assert_eq!(site.guarantee("root.a"), (350, 3500));
    assert_eq!(site.guarantee("root.a.x"), (35, 350));
    assert_eq!(
        site.usage("root.a.x", "default").maximum,
        Amounts::new(350, 3500)
    );
    site.nodes("n", 1, 1000, 10);
    assert_eq!(site.guarantee("root.a.x"), (70, 700));
    site.engine.remove_node("n-1");
    assert_eq!(site.guarantee("root.a.x"), (35, 350));
}

#[test]
fn weights_divide_the_parents_guarantee() {
    let mut site = Site::default();
    site.queue("root.a", "{capacity: 3w}")
        .queue("root.b", "{capacity: 1w}")
        .nodes("n", 1, 16 * GIB, 16);
    assert_eq!(site.guarantee("root.a"), (12 * GIB, 12_000));
    assert_eq!(site.guarantee("root.b"), (4 * GIB, 4000));
}

#[test]
fn absolutes_are_scaled_down_resource_by_resource() {
    let mut site = Site::default();
    site.queue("root.a", "{capacity: 'memory=24Gi,cpu=2'}")
        .queue("root.b", "{capacity: 'memory=8Gi,cpu=6'}");
    site.nodes("n", 1, 16 * GIB, 16);
    assert_eq!(site.guarantee("root.a"), (12 * GIB, 2000));
    assert_eq!(site.guarantee("root.b"), (4 * GIB, 6000));
    assert_says(
        &site.report("root.a").findings[0].message,
        &["32768 MiB", "scaled down"],
    );
}

#[test]
fn a_resource_that_a_list_leaves_out_follows_memory() {
    let mut site = Site::default();
    site.queue(
        "root.a",
        "{capacity: 'memory=4Gi', maximumCapacity: 'cpu=6'}",
    )
    .nodes("n", 1, 16 * GIB, 16);
    assert_eq!(site.guarantee("root.a"), (4 * GIB, 4000));
    assert_eq!(
        site.usage("root.a", "default").maximum,
        Amounts::new(16 * GIB, 6000)
    );
}

#[test]
fn percentages_over_100_are_scaled_down_and_under_are_left() {
    let mut site = Site::default();
    site.queue("root.a", "{capacity: 90%}")
        .queue("root.b", "{capacity: 60%}")
        .nodes("n", 1, 10 * GIB, 10);
    assert_eq!(site.guarantee("root.a").0, 6 * GIB);
    assert_says(&site.report("root").findings[0].message, &["150%"]);
    site.queue("root.a", "{capacity: 10%}");
    assert_eq!(site.guarantee("root.a").0, GIB);
    assert_says(
        &site.report("root.b").findings[0].message,
        &["70%", "nobody"],
    );
    site.queue("root.a", "{capacity: 39.99%}");
    assert_eq!(site.report("root.b").findings, []);
}

/// Hadoop's `TestMixedQueueResourceCalculation.testComplexHierarchyWithoutRemainingResource`.
#[test]
fn vectors_resolve_absolutes_then_percentages_then_weights() {
    let mut site = Site::default();
    site.queue("root", WHOLE_CORES).nodes("n", 1, 16_384, 16);
    let queues = [
        ("root.a", "memory=30%,cpu=6w", 2486, 9),
        ("root.b", "memory=8095Mi,cpu=30%", 8095, 3),
        ("root.c", "memory=3w,cpu=4", 5803, 4),
        ("root.a.a1", "memory=1w,cpu=4", 621, 4),
        ("root.a.a2", "memory=3w,cpu=100%", 1865, 5),
        ("root.a.a1.a11", "memory=35%,cpu=25%", 217, 1),
        ("root.a.a1.a12", "memory=65%,cpu=75%", 403, 3),
        ("root.b.b1", "memory=5w,cpu=3", 8095, 3),
    ];
    for (path, capacity, ..) in queues {
        site.queue(path, &format!("{{capacity: '{capacity}'}}"));
    }
    for (path, _, mib, cores) in queues {
        // The weights of a1 and a2 come to exact halves, which may round either way.
        let slack = i64::from(path.starts_with("root.a.a"));
        let guarantee = site.guarantee(path);
        assert!(
            (guarantee.0 - mib).abs() <= slack && guarantee.1 == cores * 1000,
            "{path}: {guarantee:?}"
        );
    }
}

/// Hadoop's `testZeroResourceIfNoMemory`.
#[test]
fn no_memory_means_no_guarantee_at_all() {
    let mut site = Site::default();
    site.queue("root", WHOLE_CORES).nodes("n", 1, 16_384, 16);
    site.queue("root.a", "{capacity: 'memory=100%,cpu=6w'}")
        .queue("root.b", "{capacity: 'memory=16384Mi,cpu=8'}");
    assert_eq!(
        (site.guarantee("root.a"), site.guarantee("root.b")),
        ((0, 0), (16_384, 8000))
    );
}

#[test]
fn a_weight_may_guarantee_more_than_the_maximum_which_still_binds() {
    let mut site = Site::default();
    site.queue("root.a", "{capacity: 3w, maximumCapacity: 50%}")
        .queue("root.b", "{capacity: 1w}")
        .nodes("n", 1, 16 * GIB, 16);
    let job = site.batch("a", "ana", 16, GIB);
    site.run();
    assert_eq!(site.guarantee("root.a"), (12 * GIB, 12_000));
    assert_eq!(site.holds(&job), 8 * GIB);
}

#[test]
fn what_a_maximum_cuts_from_a_vector_is_left_for_the_weights() {
    let mut site = Site::default();
    site.queue("root", WHOLE_CORES).nodes("n", 1, 16 * GIB, 16);
    site.queue(
        "root.a",
        "{capacity: 'memory=12Gi,cpu=12', maximumCapacity: 25%}",
    )
    .queue("root.b", "{capacity: 1w}");
    assert_eq!(site.guarantee("root.a"), (4 * GIB, 4000));
    assert_eq!(site.guarantee("root.b"), (12 * GIB, 12_000));
}

#[test]
fn a_vector_with_no_memory_takes_no_cores_from_its_siblings() {
    let mut site = Site::default();
    site.queue("root", WHOLE_CORES).nodes("n", 1, 16 * GIB, 16);
    site.queue("root.a", "{capacity: 'memory=0,cpu=16'}")
        .queue("root.b", "{capacity: 'memory=8Gi,cpu=16'}");
    assert_eq!(site.guarantee("root.b"), (8 * GIB, 16_000));
}

#[test]
fn maximums_among_vectors_are_rounded_down_at_each_level() {
    let mut site = Site::default();
    site.queue("root", WHOLE_CORES).nodes("n", 1, 10 * GIB, 10);
    let spec = "{capacity: 'memory=1Gi,cpu=1', maximumCapacity: 79%}";
    site.queue("root.a", spec).queue("root.a.x", spec);
    // 79% of 7 cores, not of 7.9.
    assert_eq!(site.usage("root.a.x", DEFAULT_PARTITION).maximum.cpu, 5000);
}

/// YARN-11146.
#[test]
fn an_absolute_capacity_of_zero_may_borrow() {
    let mut site = Site::default();
    site.queue("root.p", "{capacity: 'memory=8Gi,cpu=8'}")
        .nodes("n", 1, 8 * GIB, 8);
    site.queue("root.p.full", "{capacity: 'memory=8Gi,cpu=8'}");
    site.queue(
        "root.p.zero",
        "{capacity: 'memory=0,cpu=0', userLimitFactor: 1}",
    );
    let job = site.batch("zero", "ana", 9, GIB);
    site.run();
    assert_eq!(
        (site.guarantee("root.p.zero"), site.holds(&job)),
        ((0, 0), 8 * GIB)
    );
    assert_eq!(site.report("root.p.zero").findings, []);
}

/// YARN-6325.
#[test]
fn a_short_name_means_the_one_leaf_that_has_it() {
    let mut site = Site::default();
    for path in ["root.a", "root.a.a1", "root.b", "root.b.a"] {
        site.queue(path, "{capacity: 1w}");
    }
    site.nodes("n", 1, 8 * GIB, 8).batch("a", "ana", 1, GIB);
    assert_eq!(&*site.run()[0].record.queue, "root.b.a");
    site.queue("root.a.a", "{capacity: 1w}");
    let job = site.batch("a", "ana", 1, GIB);
    let parent = site.batch("root.a", "ana", 1, GIB);
    site.run();
    assert_says(&site.why(&job), &["UnknownQueue", "root.a.a, root.b.a"]);
    assert_says(&site.why(&parent), &["only leaves", "root.a.a, root.a.a1"]);
}

#[test]
fn aliases_stand_for_any_part_of_a_path() {
    let mut site = Site::default();
    site.queue("root.apps", "{capacity: 100%, aliases: [Apps]}")
        .nodes("n", 1, 8 * GIB, 8);
    site.queue("root.apps.a-team", "{capacity: 100%, aliases: [A_Team]}");
    for name in ["A_Team", "root.Apps.A_Team", "root.apps.A_Team", "a-team"] {
        site.batch(name, "ana", 1, GIB);
        assert_eq!(&*site.run()[0].record.queue, "root.apps.a-team", "{name}");
    }
}

#[test]
fn a_queue_without_its_parent_says_which_is_missing() {
    let mut site = Site::default();
    site.queue("root.x.y", "{}")
        .queue("root.x.y.z", "{capacity: 100%}")
        .nodes("n", 1, 8 * GIB, 8);
    let job = site.batch("root.x.y.z", "ana", 1, GIB);
    site.run();
    assert_says(&site.why(&job), &["UnknownQueue", "no valid Queue root.x."]);
    site.queue("root.x", "{capacity: 100%}").run();
    assert!(site.started(&job));
}

#[test]
fn the_implicit_default_queue_drains_once_others_are_declared() {
    let mut site = Site::default();
    site.nodes("n", 1, 8 * GIB, 8);
    let mut old = site.spark("", "ana", GIB);
    site.run();
    site.queue("root.etl", "{capacity: 100%}");
    site.ask(&mut old, 2, GIB);
    let new = site.spark("", "ana", GIB);
    site.run();
    assert_eq!(
        (site.holds(&old), site.guarantee("root.default")),
        (3 * GIB, (0, 0))
    );
    assert_says(
        &site.why(&new),
        &["UnknownQueue", "names no queue", "root.etl"],
    );
    site.finish(&old);
    site.run();
    assert_eq!(site.engine.queue_reports().len(), 2);
}

#[test]
fn a_deleted_queue_keeps_its_charges_and_gets_them_back() {
    let mut site = Site::default();
    site.queue("root.a", "{capacity: 50%}")
        .queue("root.b", "{capacity: 50%}")
        .nodes("n", 1, 8 * GIB, 8);
    site.batch("a", "ana", 3, GIB);
    site.run();
    site.delete_queue("root.a");
    assert_eq!(
        (site.used("root"), site.report("root.a").remnant),
        (3 * GIB, true)
    );
    site.queue("root.a", "{capacity: 50%}");
    assert_eq!(
        (site.used("root.a"), site.report("root.a").remnant),
        (3 * GIB, false)
    );
}
