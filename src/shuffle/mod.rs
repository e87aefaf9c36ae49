//! `bobbin shuffle`, the one process of the DaemonSet. It keeps executors' output after they have gone.
//!
//! | Module | Job |
//! |---|---|
//! | `disk` | Where each application's directories are |
//! | `service` | Spark's shuffle protocol, and the relay to each executor's own port |
//! | `executors` | Follows the node's executor pods, and gives each its directory and its relay |
//! | `usage` | Measures each application's files, and stops one that fills a disk |
//! | `cleaner` | Removes ended applications' files, and marks the node for autoscalers |
//!
//! Blocks are served from the disks alone, so a restart waits for no API server.

mod cleaner;
mod disk;
mod executors;
mod service;
mod usage;

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use kube::Client;
use tokio::net::TcpListener;
use tracing::info;

pub use cleaner::{clear_abandoned, clear_all};
use disk::Roots;
use executors::Executors;
use service::Service;

/// The service's flags.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "shuffle")]
pub struct Options {
    /// The directory that holds applications' files; repeat it for each disk
    #[arg(long = "root", value_name = "PATH", required = true)]
    roots: Vec<String>,
    /// This node's name
    #[arg(long, value_name = "NAME")]
    node: String,
    /// The node's address, as its pods' status.hostIP gives it
    #[arg(long, value_name = "IP", default_value = "127.0.0.1")]
    address: IpAddr,
    /// Where to serve blocks
    #[arg(long, value_name = "PORT", default_value_t = 7337)]
    port: u16,
    /// The first of the 256 ports that are relayed to the node's executors
    #[arg(long, value_name = "PORT", default_value_t = 7400)]
    first_relay_port: u16,
    #[command(flatten)]
    usage: usage::Options,
    #[command(flatten)]
    cleaner: cleaner::Options,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use --root {0}; name a directory that the service may write to")]
    Root(String, #[source] io::Error),
    #[error("cannot listen on {0}; choose another --address or --port")]
    Listen(SocketAddr, #[source] io::Error),
    #[error("cannot list any root")]
    NoRoot,
    #[error("cannot list the pods of {0}")]
    Pods(String, #[source] kube::Error),
    #[error("cannot list the nodes")]
    Nodes(#[source] kube::Error),
    #[error("cannot annotate node {0}")]
    Mark(String, #[source] kube::Error),
    #[error("cannot unmark node {0}")]
    Unmark(String, #[source] kube::Error),
    #[error(transparent)]
    Panicked(#[from] tokio::task::JoinError),
}

/// Runs for ever, unless a root or the port can't be used at the start.
pub async fn run(client: Client, options: Options) -> Result<(), Error> {
    crate::k8s::serving::raise_file_limit();
    let roots = Arc::new(Roots::open(&options.roots)?);
    let service = Service::new(Arc::clone(&roots));
    let first_relay = SocketAddr::new(options.address, options.first_relay_port);
    // The port is the readiness probe, so the relays are back before it opens.
    let executors = Executors::restore(Arc::clone(&service), first_relay);
    let address = SocketAddr::new(options.address, options.port);
    let listener: TcpListener = service::listen(address).map_err(|e| Error::Listen(address, e))?;
    info!(%address, roots = ?options.roots, "serving shuffle blocks");
    tokio::spawn(service.serve_blocks(listener));

    // Tasks of their own, so that the watch's writes to a slow disk delay no check of its free space.
    let (node, interval) = (options.node, options.cleaner.interval);
    let meter = usage::Meter::new(Arc::clone(&roots), executors.applications(), options.usage);
    let meter = tokio::spawn(meter.run(client.clone(), node.clone(), interval));
    let cleaner = tokio::spawn(cleaner::run(
        client.clone(),
        roots,
        node.clone(),
        options.cleaner,
    ));
    tokio::select! {
        () = executors.follow(client, &node) => Ok(()),
        failed = meter => failed?,
        failed = cleaner => failed?,
    }
}
