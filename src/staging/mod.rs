//! The staging store, which holds the files that are too large to travel with a job.
//!
//! It knows no caller. A job declares its files in an annotation (`file`), and Kubernetes says who
//! may write that. `store` takes only declared content, and keeps it for as long as a job names it.
//! `routes` serves uploads, which come through the API server's proxy, and drivers' downloads.

mod file;
mod routes;
mod store;
#[cfg(test)]
mod tests;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kube::api::{ApiResource, DynamicObject};
use kube::{Api, Client, ResourceExt};
use tokio::sync::Mutex;
use tokio::task::block_in_place;
use tracing::info;

use crate::api::application::{SparkApplication, State};
use crate::api::{field, quantity};
use crate::k8s::serving;
use crate::k8s::watch::Watch;
pub use file::{DECLARED, File, TOKEN_HEADER, Token};
use store::{Job, Store};

/// The store's flags.
#[derive(Debug, clap::Args)]
#[group(id = "staging")]
pub struct Options {
    /// The directory that holds the files
    #[arg(long, value_name = "PATH")]
    root: PathBuf,
    /// How much they may take, such as 10Gi
    #[arg(long, value_name = "QUANTITY", value_parser = quantity::bytes)]
    size: u64,
    /// How much of that one namespace's may take
    #[arg(long, value_name = "PERCENT", default_value = "50", value_parser = clap::value_parser!(u8).range(1..=100))]
    namespace_percent: u8,
    /// Where to serve uploads and downloads
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8089")]
    listen: SocketAddr,
    /// How long a download waits for a lost file to be sent again. Spark gives up after 60s
    #[arg(long, value_name = "DURATION", default_value = "50s", value_parser = field::period)]
    patience: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use --root {}; name a directory to keep files in", .0.display())]
    Root(PathBuf, #[source] std::io::Error),
    #[error("the watch has ended")]
    WatchEnded,
    #[error(transparent)]
    Serving(#[from] serving::Error),
}

/// Whether a SparkApplication will start no more drivers, unless it is edited.
pub fn has_ended(job: &DynamicObject) -> bool {
    let state = &job.data["status"]["applicationState"]["state"];
    state == State::Completed.name() || state == State::Failed.name()
}

/// Serves for ever. It listens only once it knows the jobs.
pub async fn run(client: Client, options: Options) -> Result<(), Error> {
    let store = Store::open(&options.root, options.size, options.namespace_percent);
    let mut store = store.map_err(|error| Error::Root(options.root, error))?;
    let kind = ApiResource::erase::<SparkApplication>(&());
    // A job that has an unreadable field still needs its files.
    let jobs = Watch::new(Api::all_with(client, &kind)).salvaging(|_, _| {});
    let mut changes = pin!(jobs.changes(|job: DynamicObject| {
        let declared = job.annotations().get(DECLARED).map_or("", String::as_str);
        Job {
            uid: job.uid().unwrap_or_default(),
            ended: has_ended(&job),
            files: File::declared(&job.namespace().unwrap_or_default(), declared),
        }
    }));
    store.apply(changes.next().await.ok_or(Error::WatchEnded)?);

    let listener = serving::listen(options.listen, "--listen")?;
    let address = listener.local_addr().map_err(serving::Error::Socket)?;
    info!(%address, "serving staged files");
    let store = Arc::new(Mutex::new(store));
    let follow = changes.for_each(|change| async {
        let mut store = store.lock().await;
        block_in_place(|| store.apply(change));
    });
    let routes = routes::router(store.clone(), options.patience);
    tokio::select! {
        result = serving::serve_plain(listener, routes) => Ok(result?),
        () = follow => Ok(()),
    }
}
