//! `bobbin gateway`: it keeps Spark pods' logs after they have gone, and serves every Spark UI at one address.
//!
//! It is a process of its own, so that no job's log or UI can take the scheduler's time or memory.
//!
//! | Module | Job |
//! |---|---|
//! | `pods` | Follows the job namespaces' Spark pods |
//! | `collector` | Reads one pod's log through the API server, at a bounded `rate` |
//! | `store` | Writes and reads logs, in a directory or a bucket. Its `index` says which to delete |
//! | `api` | The port for the operator, which has checked its caller's rights, and for drivers' events |
//! | `proxy` | The port for browsers. A `ticket` in each address opens one application's UI |
//! | `history` | Hands an ended application's events to the History Server beside it |

mod api;
mod collector;
mod history;
mod index;
mod pods;
mod proxy;
mod rate;
mod store;
#[cfg(test)]
mod tests;
mod ticket;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Namespace;
use kube::{Api, Client, ResourceExt};
use object_store::ObjectStore;
use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::prefix::PrefixStore;
use tracing::info;

use crate::api::{field, quantity};
use crate::k8s::serving;
use crate::view::logs::Log;
use history::HistoryServer;
use index::Limits;
pub use pods::log_of;
use store::Store;

/// The gateway's flags.
#[derive(Debug, clap::Args)]
#[group(id = "gateway")]
pub struct Options {
    /// A namespace whose Spark pods to follow; repeat it for each
    #[arg(long = "namespace", value_name = "NAME")]
    namespaces: Vec<String>,
    /// Where to keep logs: a directory, or s3://BUCKET/PREFIX with the AWS_* variables
    #[arg(long, value_name = "PLACE")]
    store: String,
    /// The room there, such as 10Gi. Logs take up to nine tenths of it
    #[arg(long, value_name = "QUANTITY", value_parser = quantity::bytes)]
    size: u64,
    /// How much one job's may take, over all its attempts
    #[arg(long, value_name = "QUANTITY", value_parser = quantity::bytes)]
    job_size: u64,
    /// How long they are kept
    #[arg(long, value_name = "DURATION", default_value = "7d", value_parser = field::period)]
    maximum_age: Duration,
    /// The user whose token opens the API: the operator's service account
    #[arg(long, value_name = "USER")]
    operator: String,
    /// Where to serve the operator and drivers
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8090")]
    listen: SocketAddr,
    /// The Service and port that lead there
    #[arg(
        long,
        value_name = "NAMESPACE/NAME:PORT",
        default_value = "bobbin/bobbin-gateway:api"
    )]
    service: String,
    /// Where to serve Spark UIs
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:18088")]
    ui_listen: SocketAddr,
    /// Where browsers find that port
    #[arg(long, value_name = "URL", default_value = "http://localhost:18088")]
    ui_url: String,
    /// The directory that a History Server on 127.0.0.1:18080 reads [default: there is none]
    #[arg(long, value_name = "PATH")]
    history_directory: Option<PathBuf>,
    /// The site's own History Server, for applications whose events the gateway lacks
    #[arg(long, value_name = "URL")]
    history_server: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "cannot use --store {0}; name a directory or a bucket that the gateway may list, read and write"
    )]
    Store(String, #[source] object_store::Error),
    #[error("cannot make a key for tickets")]
    Key(#[from] openssl::error::ErrorStack),
    #[error(transparent)]
    Client(#[from] reqwest::Error),
    #[error(transparent)]
    Serving(#[from] serving::Error),
}

struct Gateway {
    client: Client,
    options: Options,
    store: Arc<Store>,
    pods: pods::Registry,
    tickets: ticket::Key,
    history: Option<Arc<HistoryServer>>,
    /// For drivers and the History Server. It follows no redirect and uses no proxy.
    http: reqwest::Client,
}

fn open(place: &str) -> object_store::Result<Arc<dyn ObjectStore>> {
    let Some(rest) = place.strip_prefix("s3://") else {
        return Ok(Arc::new(
            LocalFileSystem::new_with_prefix(place)?.with_automatic_cleanup(true),
        ));
    };
    let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
    let bucket = AmazonS3Builder::from_env()
        .with_bucket_name(bucket)
        .build()?;
    Ok(Arc::new(PrefixStore::new(bucket, prefix)))
}

/// Serves until `stop`, and then stores what it has read.
pub async fn run(
    client: Client,
    options: Options,
    stop: impl Future<Output = ()>,
) -> Result<(), Error> {
    // Each pod's log is a connection.
    crate::k8s::serving::raise_file_limit();
    let limits = Limits {
        all: options.size / 10 * 9,
        job: options.job_size,
        age: options.maximum_age,
    };
    let store = async { Store::open(open(&options.store)?, limits).await };
    let store = Arc::new(
        store
            .await
            .map_err(|error| Error::Store(options.store.clone(), error))?,
    );
    let [api, ui] = [
        (options.listen, "--listen"),
        (options.ui_listen, "--ui-listen"),
    ]
    .map(|(address, flag)| serving::listen(address, flag));
    let gateway = Arc::new(Gateway {
        pods: pods::Registry::default(),
        tickets: ticket::Key::new()?,
        history: options
            .history_directory
            .clone()
            .map(HistoryServer::new)
            .map(Arc::new),
        http: proxy::client()?,
        client,
        options,
        store,
    });
    info!(store = gateway.options.store, "keeping logs");
    let namespaces = gateway.options.namespaces.iter().map(String::as_str);
    let follow = |namespace| {
        gateway
            .pods
            .follow(&gateway.client, namespace, &gateway.store)
    };
    // A pod that is evicted or deleted is replaced at once, while it is still storing what it has read.
    let take_over = async {
        tokio::time::sleep(2 * pods::LAST_WRITES).await;
        gateway.store.scan_again().await;
    };
    let work = async {
        tokio::join!(
            futures::future::join_all(namespaces.map(follow)),
            gateway.store.expire(),
            take_over
        )
    };
    let served = tokio::select! {
        failed = serving::serve_plain(api?, api::routes(Arc::clone(&gateway))) => failed,
        failed = serving::serve_plain(ui?, proxy::routes(Arc::clone(&gateway))) => failed,
        _ = work => Ok(()),
        () = stop => Ok(()),
    };
    gateway.pods.stop().await;
    Ok(served?)
}

impl Gateway {
    /// The logs of a job or of an attempt, less those of an earlier namespace of the same name, which
    /// may have been another tenant's.
    async fn logs(&self, namespace: &str, name: &str) -> kube::Result<Vec<Log>> {
        let mut logs = self.store.list(namespace, name);
        if !logs.is_empty() {
            let live = Api::<Namespace>::all(self.client.clone())
                .get_metadata_opt(namespace)
                .await?;
            let created = live.and_then(|live| live.creation_timestamp());
            logs.retain(|log| {
                created
                    .as_ref()
                    .is_none_or(|time| time.0.as_second() <= log.created)
            });
        }
        Ok(logs)
    }
}
