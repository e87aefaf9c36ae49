//! `bobbin operator`: the scheduler, the Spark controller, the webhook and their HTTP routes, in one process.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use futures::TryFutureExt;
use kube::Client;
use prometheus::{IntGauge, Registry};
use tokio::sync::SetOnce;
use tokio::task::JoinSet;
use tracing::info;

use crate::api::field;
use crate::controllers::{application, owners, scheduler, webhook};
use crate::k8s::serving::{self, TlsServer};
use crate::k8s::watch::Watches;
use crate::k8s::{Clients, kubeconfig, leader};
use crate::{shuffle, spark, web};

#[derive(Debug, clap::Args)]
#[group(id = "operator")]
pub struct Options {
    /// Where to serve /metrics, /healthz and /readyz, and to callers on loopback the page, /api and /ws
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8088")]
    listen: SocketAddr,
    /// Serve neither the page, /api nor /ws, without which explain, top and list don't work
    #[arg(long, env = "BOBBIN_NO_WEB")]
    no_web: bool,
    /// Take the autoscalers' marks off a node that has had no ready shuffle service for this long [default: never]
    #[arg(long, value_name = "DURATION", value_parser = field::period)]
    shuffle_unmark_after: Option<Duration>,
    #[command(flatten)]
    web: web::Options,
    #[command(flatten)]
    leader: leader::Options,
    #[command(flatten)]
    scheduler: scheduler::Options,
    #[command(flatten)]
    spark: spark::Options,
    #[command(flatten)]
    admission: Box<webhook::Options>,
    #[command(flatten)]
    serving: Box<serving::Options>,
}

pub async fn run(
    client: Client,
    options: Box<Options>,
    stop: impl Future<Output = ()>,
) -> anyhow::Result<()> {
    let listener = serving::listen(options.listen, "--listen")?;
    info!(version = env!("CARGO_PKG_VERSION"), address = %listener.local_addr()?, "starting");
    let registry = Registry::new();
    let namespace = options.scheduler.shuffle_service_namespace.clone();
    let scheduler = scheduler::Scheduler::new(options.scheduler);
    let handle = Arc::clone(&scheduler.handle);
    let (queues, spark) = (Arc::clone(&handle), options.spark);
    let webhook = webhook::routes(client.clone(), queues, *options.admission, spark.clone());
    let config = kubeconfig::load(None).await?;
    let watches = Watches::new(config.clone(), options.leader.duration)?;
    let tls = TlsServer::new(&client, *options.serving);
    let for_standbys = (tls.as_ref()).map_or(listener.local_addr()?, |tls| tls.address);
    let mut candidate = leader::Candidate::new(&client, options.leader, for_standbys);
    let cache = application::ApplicationCache::default();
    let authorizer = web::Authorizer::new(client.clone());
    let credentials = tls.as_ref().map(TlsServer::credentials);
    let mut routes = web::probes(
        Arc::clone(&handle),
        credentials.clone(),
        Arc::clone(&authorizer),
        registry.clone(),
    );
    if !options.no_web {
        let (handle, has_webhook) = (Arc::clone(&handle), webhook.is_some());
        let source = web::Source::new(handle, cache.clone(), authorizer, has_webhook);
        let leader = candidate.as_ref().map(leader::Candidate::leader);
        let replicas = leader.map(|leader| web::Replicas {
            leader,
            scheduler: Arc::clone(&scheduler.handle),
            tls: credentials,
        });
        tokio::spawn(Arc::clone(&source).follow_trends());
        routes = routes.merge(web::views(source, replicas, options.web));
    }
    // With an election, `client` always works, and `clients` only while this replica leads.
    let clients = match &candidate {
        Some(candidate) => candidate.clients(config)?,
        None => Clients::new(client.clone(), config)?,
    };
    let leads = IntGauge::new("bobbin_leader", "1 on the leader, and 0 on a standby.")?;
    registry.register(Box::new(leads.clone()))?;
    let won = Arc::new(SetOnce::new());
    let election = || {
        let won = Arc::clone(&won);
        async move { *won.wait().await }
    };

    // Each has a task of its own, so that none waits while another works.
    let mut tasks = JoinSet::new();
    if let Some(tls) = tls {
        let handle = Arc::clone(&handle);
        let caught_up = async move { handle.caught_up().await };
        let run = tls.run(routes.clone(), webhook, caught_up);
        tasks.spawn(run.err_into::<anyhow::Error>());
    }
    if let Some(grace) = options.shuffle_unmark_after {
        let (election, client) = (election(), clients.retrying.clone());
        let namespace = namespace.clone();
        tasks.spawn(async move {
            election.await;
            shuffle::clear_abandoned(client, namespace, grace).await
        });
    }
    tasks.spawn({
        let (client, watches) = (clients.retrying.clone(), watches.clone());
        let (queues, registry) = (Arc::clone(&handle), registry.clone());
        async move {
            // Before that it would judge jobs by old queues, and its list of pods would slow the scheduler's.
            queues.in_charge().await;
            tokio::spawn(owners::run(client.clone(), watches.clone(), cache.clone()));
            let run = application::run(client, watches, queues, spark, namespace, cache, &registry);
            Ok(Box::pin(run).await?)
        }
    });
    let election = candidate.is_some().then(election);
    let run = async move { scheduler.run(watches, clients, election, &registry).await };
    tasks.spawn(run.err_into());
    tasks.spawn(serving::serve_plain(listener, routes).err_into());

    let campaign = async {
        let elected = || {
            leads.set(1);
            let _ = won.set(());
        };
        if let Some(candidate) = &mut candidate {
            return candidate.campaign(elected).await;
        }
        elected();
        std::future::pending().await
    };
    tokio::select! {
        ended = tasks.join_next() => return ended.context("nothing was started")??,
        lost = campaign => return Ok(lost?),
        () = stop => {}
    }
    if let Some(candidate) = candidate {
        candidate.resign().await;
    }
    Ok(())
}
