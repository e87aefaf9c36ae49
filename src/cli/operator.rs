//! `bobbin operator`: the scheduler, the Spark controller and their HTTP routes, in one process.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Context;
use kube::Client;
use prometheus::Registry;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tracing::info;

use crate::{scheduler, spark, web};

#[derive(Debug, clap::Args)]
#[group(id = "operator")]
pub struct Options {
    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8088")]
    listen: SocketAddr,
    #[command(flatten)]
    scheduler: scheduler::Options,
    #[command(flatten)]
    spark: spark::Options,
}

pub async fn run(client: Client, options: Options) -> anyhow::Result<()> {
    let listener = (TcpListener::bind(options.listen).await).with_context(|| {
        format!(
            "cannot listen on {}; choose another with --listen",
            options.listen
        )
    })?;
    info!(version = env!("CARGO_PKG_VERSION"), address = %listener.local_addr()?, "starting");
    let registry = Registry::new();
    let handle = Arc::new(scheduler::Handle::new(options.scheduler));
    let routes = web::routes(Arc::clone(&handle), registry.clone());
    let mut config = kube::Config::infer().await?;
    config.default_retry = false;
    let clients = scheduler::Clients {
        retrying: client.clone(),
        once: Client::try_from(config)?,
    };

    // Each has a task of its own, so that none waits while another works.
    let mut tasks = JoinSet::new();
    let (queues, metrics) = (Arc::clone(&handle), registry.clone());
    tasks.spawn(async move { Ok(spark::run(client, queues, options.spark, &metrics).await?) });
    tasks.spawn(async move { scheduler::run(clients, handle, &registry).await });
    tasks.spawn(async {
        axum::serve(listener, routes)
            .await
            .context("cannot serve HTTP")
    });
    tasks.join_next().await.context("nothing was started")??
}
