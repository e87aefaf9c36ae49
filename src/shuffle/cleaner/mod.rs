//! Removes the files of applications that have ended, which nothing but the API server can tell.
//!
//! Each sweep lists the application directories, asks the API server about those that may have
//! ended (`pods`), and removes the ended ones (`record`). The order matters: a directory is
//! made for a pod that already exists, so an answer given after it was seen accounts for that pod.
//! It ends by marking the node if a live application has output there (`annotations`).

mod annotations;
mod pods;
mod record;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use kube::Client;
use tokio::task::{JoinHandle, JoinSet, spawn_blocking};
use tracing::{info, warn};

use super::Error;
use super::disk::{Directories, Roots};
use crate::api::field;
use crate::api::shuffle::{AppKey, SESSION_PREFIX};
use crate::k8s::errors::describe;
use annotations::NodeAnnotator;
pub use annotations::{clear_abandoned, clear_all};
pub use pods::is_live;
use record::Record;

#[derive(Clone, Debug, clap::Args)]
#[group(id = "cleaner")]
pub struct Options {
    /// The pause between sweeps, and between measurements of disk use
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = field::period)]
    pub interval: Duration,
    /// How long to keep the files of an application that has no pods and whose driver may be
    /// running outside the cluster
    #[arg(long, value_name = "DURATION", default_value = "7d", value_parser = field::period)]
    keep_unclaimed: Duration,
    /// Annotate the node for autoscalers while it holds a live application's output
    #[arg(long)]
    mark_node: bool,
    /// How long an application that has no pods, and whose driver may be running outside the
    /// cluster, keeps the node marked
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = field::period)]
    mark_unclaimed: Duration,
}

/// Sweeps for ever.
pub async fn run(
    client: Client,
    roots: Arc<Roots>,
    node: String,
    options: Options,
) -> Result<(), Error> {
    let earlier = Arc::clone(&roots);
    spawn_blocking(move || earlier.remove_first_layout());
    let annotator = || NodeAnnotator::new(client.clone(), node);
    let mut annotator = options.mark_node.then(annotator);
    let mut cleaner = Cleaner {
        client,
        roots,
        options,
        applications: BTreeMap::new(),
        removals: BTreeMap::new(),
    };
    loop {
        match (cleaner.sweep().await, &mut annotator) {
            (Err(error), _) => warn!(error = describe(&error), "sweep cut short; files are kept"),
            (Ok(live), Some(annotator)) => {
                let holder = spawn_blocking(|| live.into_iter().find(|(_, own)| own.hold_output()));
                let holder = holder.await?.map(|(id, _)| id.to_string());
                if let Err(error) = annotator.show(holder.as_deref()).await {
                    warn!(error = describe(&error), "the node's marks are unchanged");
                }
            }
            (Ok(_), None) => {}
        }
        tokio::time::sleep(cleaner.options.interval).await;
    }
}

struct Cleaner {
    client: Client,
    roots: Arc<Roots>,
    options: Options,
    /// For the directories that the last sweep saw.
    applications: BTreeMap<AppKey, Application>,
    /// A removal can take minutes, and the node's marks must not wait for it.
    removals: BTreeMap<AppKey, JoinHandle<()>>,
}

struct Application {
    record: Record,
    /// The task that watches one of its live pods, if any. Dropping the set ends it.
    watch: JoinSet<()>,
}

impl Cleaner {
    /// Asks one question at a time, and stops at the first that fails, so that a node never adds
    /// much to a struggling API server's load. Gives the applications that count as live.
    async fn sweep(&mut self) -> Result<Vec<(AppKey, Directories)>, Error> {
        self.removals.retain(|_, removal| !removal.is_finished());
        let mut found = self.roots.applications().ok_or(Error::NoRoot)?;
        self.applications.retain(|id, _| found.contains_key(id));
        found.retain(|id, _| !self.removals.contains_key(id));
        let mut live = Vec::new();
        for (id, directories) in found {
            let ended = self.has_ended(&id, directories.modified).await;
            if ended.map_err(|error| Error::Pods(id.to_string(), error))? {
                let application = id.to_string();
                let removal = spawn_blocking(move || match directories.remove() {
                    Ok(()) => info!(application, "removed shuffle files"),
                    Err(error) => warn!(application, %error, "cannot remove shuffle files"),
                });
                self.removals.insert(id, removal);
                continue;
            }
            let Application { record, watch } = &self.applications[&id];
            if !watch.is_empty() || record.may_be_idle(Instant::now(), self.options.mark_unclaimed)
            {
                live.push((id, directories));
            }
        }
        Ok(live)
    }

    async fn has_ended(&mut self, id: &AppKey, modified: SystemTime) -> kube::Result<bool> {
        let now = Instant::now();
        let entry = self.applications.entry(id.clone());
        let Application { record, watch } = entry.or_insert_with(|| Application {
            record: Record::new(&id.id, modified, now),
            watch: JoinSet::new(),
        });
        record.note_modified(modified, now);
        if !watch.is_empty() {
            record.note_activity(now);
            watch.try_join_next();
        }
        if !watch.is_empty() || !record.is_due(now) {
            return Ok(false);
        }

        // The driver is the best pod to watch, since it outlasts its executors.
        let mut live = None;
        // A session has no driver pod, and any job of its namespace could make one up.
        if !record.seen_driver && !id.id.starts_with(SESSION_PREFIX) {
            let drivers = pods::drivers(&self.client, id).await?;
            record.seen_driver = !drivers.is_empty();
            live = drivers.into_iter().find(pods::is_live);
        }
        if live.is_none() {
            live = pods::any_live(&self.client, id).await?;
        }
        if let Some(pod) = live {
            watch.spawn(pods::watch(self.client.clone(), pod));
        }
        Ok(watch.is_empty() && record.ends_without_pods(now, self.options.keep_unclaimed))
    }
}
