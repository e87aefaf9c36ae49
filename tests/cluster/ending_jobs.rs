//! One job at a time on a full cluster: however it ends, the next one starts (YARN-11834).

use crate::harness::{Cluster, Kind, Object, driver, executors, nodes, queue};

const EXECUTORS: usize = 2000;
/// One core each, beside the driver's.
const ROOM: usize = 659;
/// 1 GiB of heap and Spark's least overhead, which is charged as 2 GiB.
const REQUEST: &str = "1408Mi";
const CHARGE: u64 = 2048;

#[derive(Clone, Copy, Debug)]
enum Ending {
    Succeeded,
    Terminating,
    Deleted,
}

impl Ending {
    const ALL: [Self; 3] = [Self::Succeeded, Self::Terminating, Self::Deleted];

    async fn befall(self, cluster: &Cluster, driver: &Object) {
        match self {
            Self::Succeeded => cluster.set_phase(driver.name(), "Succeeded").await,
            Self::Terminating => cluster.delete(Kind::POD, driver.name()).await,
            Self::Deleted => cluster.remove(driver.name()).await,
        }
    }
}

/// 1.59 TiB and 660 cores.
async fn one_job_at_a_time() -> Cluster {
    let cluster = Cluster::start().await;
    cluster.create_all(nodes("n", 20, "83362Mi", "33")).await;
    let root = "{maxParallelApps: 1, cluster: {resourceCalculator: Dominant}}";
    cluster.create(queue("root", root)).await;
    cluster.start_operator(&[]).await;
    cluster
}

async fn submit(cluster: &Cluster, app: &str) -> Object {
    cluster.create(driver(app, REQUEST, "1").user("ana")).await
}

fn executors_of(driver: &Object) -> String {
    let app = driver.text("/metadata/labels/spark-app-selector");
    format!("spark-app-selector={app},spark-role=executor")
}

#[tokio::test]
async fn the_next_job_starts_though_the_last_one_left_pending_executors() {
    let cluster = one_job_at_a_time().await;
    let mut running = submit(&cluster, "job0").await;
    cluster.bound(running.name()).await;
    cluster
        .create_all(executors(&running, EXECUTORS, REQUEST, "1"))
        .await;
    cluster.bound_count(&executors_of(&running), ROOM).await;

    for (number, ending) in (1..).zip(Ending::ALL) {
        let next = submit(&cluster, &format!("job{number}")).await;
        cluster.waiting(next.name(), "MaxParallelApps").await;
        let left_running = cluster.bound_pods(&executors_of(&running)).await;
        ending.befall(&cluster, &running).await;
        if let Ending::Terminating = ending {
            // It still holds its core, so the next driver needs an executor's.
            cluster.remove(&left_running[0]).await;
        }
        cluster.bound(next.name()).await;
        // The ended job's executors stay charged for as long as they run.
        cluster
            .queue_memory("root", "default/used", 660 * CHARGE)
            .await;

        cluster.remove_all(&left_running).await;
        if let Ending::Terminating = ending {
            cluster.remove(running.name()).await;
        }
        cluster.queue_memory("root", "default/used", CHARGE).await;
        cluster.queue_memory("root", "default/pending", 0).await;
        cluster
            .create_all(executors(&next, EXECUTORS, REQUEST, "1"))
            .await;
        cluster.bound_count(&executors_of(&next), ROOM).await;
        let revived = cluster.bound_pods(&executors_of(&running)).await;
        assert_eq!(revived, [""; 0], "{ending:?}");
        running = next;
    }

    // A restart finds 4,023 executors of three ended jobs, and takes none for an application.
    cluster.kill_operator();
    let last = submit(&cluster, "last").await;
    Ending::Succeeded.befall(&cluster, &running).await;
    cluster.start_operator(&[]).await;
    cluster.bound(last.name()).await;
}

#[tokio::test]
async fn the_next_job_starts_when_the_last_one_ends_amid_its_binds() {
    for ending in Ending::ALL {
        let cluster = one_job_at_a_time().await;
        let first = submit(&cluster, "first").await;
        cluster.bound(first.name()).await;
        let second = submit(&cluster, "second").await;
        cluster.waiting(second.name(), "MaxParallelApps").await;

        // A backlog that it meets all at once puts hundreds of binds in flight.
        cluster.kill_operator();
        cluster
            .create_all(executors(&first, EXECUTORS, REQUEST, "1"))
            .await;
        cluster.spawn_operator("operator", &[]);
        let of_first = executors_of(&first);
        cluster.first_bind(&of_first).await;
        ending.befall(&cluster, &first).await;

        // Its executors exit as they find their driver gone, also those that are bound late.
        let mut ran = 0;
        let only_the_second_driver = async || {
            let bound = cluster.bound_pods(&of_first).await;
            ran += bound.len();
            cluster.remove_all(&bound).await;
            let second = cluster.get(Kind::POD, second.name()).await;
            let root = cluster.get(Kind::QUEUE, "root").await;
            let used = root.text("/status/partitions/default/used/cpu");
            let drivers = if let Ending::Terminating = ending {
                "2"
            } else {
                "1"
            };
            let pending = root.text("/status/partitions/default/pending/cpu");
            let settled = second.node().is_some() && used == drivers && matches!(pending, "" | "0");
            let settled = settled && bound.is_empty();
            settled.then_some(()).ok_or(format!("{root:?} {second:?}"))
        };
        cluster
            .eventually("the second job to be alone", only_the_second_driver)
            .await;
        assert!((1..=ROOM).contains(&ran), "{ran} ran; {ending:?}");
    }
}
