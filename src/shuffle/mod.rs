//! The node-side cleaner of shuffle files.
//!
//! Each sweep lists the application directories (`disk`), asks the API server about those whose
//! fate is open (`pods`), and removes the ended ones (`record`). The order matters: a directory is
//! made for a pod that already exists, so an answer given after it was seen accounts for that pod.

mod disk;
mod pods;
mod record;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Context;
use kube::Client;
use tracing::{info, warn};

use disk::{Directory, Root};
use pods::Witness;
use record::{Record, Verdict};

/// The cleaner's flags.
#[derive(Clone, Debug, clap::Args)]
pub struct Options {
    /// The directory that holds one directory per application
    #[arg(long, value_name = "PATH")]
    pub root: PathBuf,
    /// The pause between sweeps
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    pub interval: Duration,
    /// How long to keep the files of an application that has no pods and whose driver may be
    /// running outside the cluster
    #[arg(long, value_name = "DURATION", default_value = "7d", value_parser = duration)]
    pub keep_unclaimed: Duration,
}

fn duration(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text) {
        Ok(duration) if !duration.is_zero() => Ok(duration),
        _ => Err("write a duration above zero, like 30s, 12h or 7d".to_owned()),
    }
}

/// Sweeps for ever. Fails only if the root can't be read at the start.
pub async fn run(client: Client, options: Options) -> anyhow::Result<()> {
    let root = Root::open(&options.root).with_context(|| {
        let root = options.root.display();
        format!("cannot read --root {root}; name the shuffle service's directory")
    })?;
    info!(root = %options.root.display(), "cleaning up after ended applications");
    let mut cleaner = Cleaner {
        client,
        root,
        keep_unclaimed: options.keep_unclaimed,
        applications: BTreeMap::new(),
    };
    loop {
        if let Err(error) = cleaner.sweep().await {
            warn!(
                error = format!("{error:#}"),
                "sweep cut short; files are kept"
            );
        }
        tokio::time::sleep(options.interval).await;
    }
}

struct Cleaner {
    client: Client,
    root: Root,
    keep_unclaimed: Duration,
    /// By application id, for the directories that the last sweep saw.
    applications: BTreeMap<String, Application>,
}

struct Application {
    record: Record,
    witness: Option<Witness>,
}

impl Cleaner {
    /// Asks one question at a time, and stops at the first that fails, so that a node never adds
    /// much to a struggling API server's load.
    async fn sweep(&mut self) -> anyhow::Result<()> {
        let directories = self.root.directories().context("cannot list the root")?;
        self.applications
            .retain(|id, _| directories.contains_key(id));
        for (id, directory) in directories {
            let verdict = self.judge(&id, directory).await;
            if verdict.with_context(|| format!("cannot list the pods of {id}"))? == Verdict::Keep {
                continue;
            }
            let (root, name) = (self.root.clone(), id.clone());
            match tokio::task::spawn_blocking(move || root.remove(&name)).await? {
                Ok(()) => info!(application = id, "removed shuffle files"),
                Err(error) => {
                    warn!(application = id, %error, "cannot remove shuffle files");
                    continue;
                }
            }
            self.applications.remove(&id);
        }
        Ok(())
    }

    async fn judge(&mut self, id: &str, directory: Directory) -> Result<Verdict, pods::Error> {
        let now = Instant::now();
        let Application { record, witness } = self
            .applications
            .entry(id.to_owned())
            .or_insert_with(|| Application {
                record: Record::new(id, directory.modified, now),
                witness: None,
            });
        record.note_modified(directory.modified, now);
        if witness.is_some() {
            record.note_life(now);
            witness.take_if(|witness| !witness.is_watching());
        }
        if witness.is_some() || !record.is_due(now) {
            return Ok(Verdict::Keep);
        }

        // The driver is the best witness, since it outlasts its executors.
        let mut live = None;
        if !record.has_seen_driver() {
            let drivers = pods::drivers(&self.client, id).await?;
            if !drivers.is_empty() {
                record.note_driver();
            }
            live = drivers.into_iter().find(pods::is_live);
        }
        if live.is_none() {
            live = pods::any_live(&self.client, id).await?;
        }
        *witness = live.map(|pod| Witness::watch(self.client.clone(), &pod));
        Ok(match witness {
            Some(_) => Verdict::Keep,
            None => record.note_no_live_pod(now, self.keep_unclaimed),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_needs_a_unit_and_must_be_above_zero() {
        assert_eq!(duration("7d"), Ok(Duration::from_hours(168)));
        for text in ["0s", "30", "-1s", "soon", ""] {
            assert!(duration(text).unwrap_err().contains("like 30s"), "{text}");
        }
    }
}
