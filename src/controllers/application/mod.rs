//! The SparkApplication controller: it creates each job's driver, and keeps the job's status.
//!
//! [`run`] keeps an `index` of each job (`stored`) and its pods (`record`), and hands those that changed
//! to `reconcile`. One reconciliation of one job is a `Step`. In it `lifecycle` says what is next, `submit`
//! creates the driver, `progress` works out the status, and `cleanup` deletes the pods that are left.
//! `shuffle_disk` follows what the nodes say of each job's files. The driver pod itself is built by `crate::spark`.

mod cache;
mod classes;
mod cleanup;
mod client_lease;
mod index;
mod lifecycle;
mod logs;
mod losses;
mod metrics;
mod policy;
mod progress;
mod reconcile;
mod record;
mod rejection;
mod requests;
mod services;
mod shuffle_disk;
mod step;
mod stored;
mod submit;
#[cfg(test)]
mod tests;
mod timeline;

use std::pin::pin;
use std::sync::Arc;

use futures::StreamExt;
use futures::stream::{self, FuturesUnordered};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Client;
use prometheus::Registry;
use tokio::task::block_in_place;
use tokio::time::{Instant, sleep_until};

use crate::api::decode::Lenient;
use crate::api::labels::{APP_ID_PREFIX, COMPONENT};
use crate::api::shuffle::REPORT_COMPONENT;
use crate::controllers::scheduler::Handle;
use crate::k8s::watch::{Change, Watches};
use crate::spark::{APPLICATION, Options};
pub use cache::ApplicationCache;
pub use classes::apply as apply_classes;
use index::Index;
pub use logs::without_log_text;
pub use policy::spec_hash;
use record::StoredPod;
pub use requests::{already_exists, unchanged, unless_gone};
use step::Context;
pub use stored::{Application, StoredApplication};

const CONCURRENCY: usize = 16;

/// Runs SparkApplications, for ever. The nodes report their disks in `shuffle_namespace`.
/// Fails only if its metrics are already registered.
pub async fn run(
    client: Client,
    watches: Watches,
    queues: Arc<Handle>,
    options: Options,
    shuffle_namespace: Option<String>,
    cache: ApplicationCache,
    registry: &Registry,
) -> prometheus::Result<()> {
    let applications = watches.all::<StoredApplication>(&());
    let mut applications = pin!(applications.changes(Application::from));
    // A driver that was skipped would count as gone.
    let pods = watches.all(&()).labels(APPLICATION).salvaging(|_, _| {});
    let mut pods = pin!(pods.changes(StoredPod::into_record));
    let reports = shuffle_namespace.map(|namespace| {
        let maps = watches.within::<Lenient<ConfigMap>>(&namespace);
        (maps.labels(&format!("{COMPONENT}={REPORT_COMPONENT}"))).changes(shuffle_disk::read)
    });
    let mut reports = pin!(stream::iter(reports).flatten());
    let mut terms = queues.changes();
    let context = Arc::new(Context {
        client,
        queues,
        options,
    });
    // A scrape holds the registry's lock while it waits for the scheduler's task, which may need this thread.
    let mut index = block_in_place(|| Index::new(cache.clone(), registry))?;
    let mut steps = FuturesUnordered::new();

    // Nothing is decided until both have been listed.
    let listed = tokio::join!(applications.next(), pods.next());
    if let (Some(applications), Some(pods)) = listed {
        index.applications_changed(applications);
        index.pods_changed(pods);
        cache.set_listed();
    }

    let mut synced = [true; 2];
    loop {
        // Nor is anything decided while one of them is lost.
        let has_room = |running: usize| synced == [true; 2] && running < CONCURRENCY;
        while has_room(steps.len())
            && let Some(mut step) = index.next_step(&context)
        {
            steps.push(Box::pin(async move { (step.run().await, step) }));
        }
        let next = index.next_due().filter(|_| has_room(steps.len()));
        tokio::select! {
            Some(change) = applications.next() => index.applications_changed(track(&mut synced[0], change)),
            Some(change) = pods.next() => index.pods_changed(track(&mut synced[1], change)),
            Some(change) = reports.next() => {
                for (application, why) in index.reports_changed(change) {
                    if !application.id.starts_with(APP_ID_PREFIX) {
                        tokio::spawn(shuffle_disk::stop_session(context.client.clone(), application, why));
                    }
                }
            }
            Ok(()) = terms.changed() => index.wake_unsubmitted(),
            Some((result, step)) = steps.next() => index.finish(step, result),
            () = sleep_until(next.unwrap_or_else(Instant::now)), if next.is_some() => {}
        }
    }
}

fn track<T>(synced: &mut bool, change: Change<T>) -> Change<T> {
    *synced = change.is_synced().unwrap_or(*synced);
    change
}
