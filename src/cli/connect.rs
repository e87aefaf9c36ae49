//! `bobbin connect`: starts or finds the user's Spark Connect server, and brings its port to this machine.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::api::{ApiResource, DeleteParams, DynamicObject, PostParams};
use kube::{Api, ResourceExt};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{output, tunnel};
use crate::api::connect::{
    PORT, ServerState, SparkConnect, SparkConnectStatus, TOKEN_KEY, application_spec,
};
use crate::api::decode::Lenient;
use crate::api::field::{self, BadValue};
use crate::api::labels::USER;
use crate::spark::objects::from_json;
use crate::spark::{digest, is_credential};
use crate::submit::{Cluster, unless_missing};

#[derive(Debug, clap::Args)]
pub struct Options {
    /// The queue to run in [default: the one that the placement rules give]
    #[arg(short, long)]
    queue: Option<String>,
    /// The SparkConnect to use, or to create [default: your own for that queue]
    #[arg(long)]
    name: Option<String>,
    /// The Spark image of a new server, which must have Spark 4 [default: the queue's]
    #[arg(long)]
    image: Option<String>,
    /// A Spark property of a new server; repeat it for each
    #[arg(short, long, value_name = "KEY=VALUE", value_parser = property)]
    conf: Vec<(String, String)>,
    /// How long a new server may run no query before it stops [default: 1h]
    #[arg(long, value_name = "DURATION", value_parser = field::period)]
    idle_timeout: Option<Duration>,
    /// The port on this machine [default: any that is free]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
    /// Delete the server, and so end its sessions
    #[arg(long)]
    stop: bool,
    /// The namespace [default: the context's]
    #[arg(short, long)]
    namespace: Option<String>,
    /// The kubeconfig's context [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

fn property(text: &str) -> Result<(String, String), BadValue> {
    let (key, value) = text
        .split_once('=')
        .ok_or("write KEY=VALUE, such as spark.executor.memory=4g")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}

struct Server {
    cluster: Cluster,
    api: Api<Lenient<DynamicObject>>,
    name: String,
}

pub async fn run(options: &Options) -> anyhow::Result<bool> {
    for (key, value) in &options.conf {
        ensure!(
            !is_credential(key, value),
            "--conf {key} looks like a credential, which the namespace's viewers could read. Put it in a \
             Secret, and write '${{secret:NAME/KEY}}' in its place"
        );
    }
    let cluster =
        Cluster::connect(options.context.as_deref(), options.namespace.as_deref()).await?;
    let user = cluster
        .whoami()
        .await?
        .context("Kubernetes does not say who you are")?
        .user;
    let own = || {
        format!(
            "connect-{:.10}",
            digest(&json!([user, options.queue]).to_string())
        )
    };
    let kind = ApiResource::erase::<SparkConnect>(&());
    let server = Server {
        api: Api::namespaced_with(cluster.client.clone(), &cluster.namespace, &kind),
        name: options.name.clone().unwrap_or_else(own),
        cluster,
    };
    let name = &server.name;
    let existing = server.api.get_opt(name).await?;
    // Otherwise whoever took the name first would get this user's queries.
    let owner = existing
        .as_ref()
        .and_then(|server| server.annotations().get(USER));
    if let Some(owner) = owner.filter(|owner| **owner != user && options.name.is_none()) {
        bail!("SparkConnect {name} belongs to {owner}; choose another with --name");
    }
    if options.stop {
        ensure!(
            existing.is_some(),
            "you have no server for that queue; kubectl get bconn lists them"
        );
        server.api.delete(name, &DeleteParams::background()).await?;
        output::note(format!("{name} is deleted"));
        return Ok(true);
    }
    let listener = tunnel::listen(options.port).await?;
    if let Some(existing) = existing {
        server.reuse(&existing, &options.spec()).await?;
    } else {
        let new = json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": name}, "spec": options.spec()});
        server
            .api
            .create(&PostParams::default(), &Lenient(from_json(new)))
            .await
            .context("can't create a server")?;
    }
    let status = server.ready().await?;
    let secret = server
        .cluster
        .api::<Secret>()
        .get(&status.token_secret_name.unwrap_or_default())
        .await;
    let token = secret
        .context("can't read the server's token")?
        .data
        .and_then(|mut data| data.remove(TOKEN_KEY));
    let token = String::from_utf8(token.context("its Secret has no token")?.0)?;
    // pyspark sends a token without TLS only to the name localhost.
    output::print(&format!(
        "sc://localhost:{}/;token={token}\n",
        listener.local_addr()?.port()
    ))?;
    output::note(format!(
        "{name} is ready, and that URL works for as long as this command runs"
    ));

    let (pods, pod) = (
        server.cluster.api::<Pod>(),
        status.server.unwrap_or_default().pod_name,
    );
    let connect = async || {
        pods.portforward(&pod, &[PORT])
            .await?
            .take_stream(PORT)
            .context("the port is closed")
    };
    tokio::select! {
        failed = tunnel::serve(listener, connect) => failed,
        ended = server.ended() => ended,
    }
}

impl Options {
    /// Only what is given.
    fn spec(&self) -> Value {
        let conf: BTreeMap<_, _> = self.conf.iter().cloned().collect();
        let given = json!({
            "queue": self.queue, "image": self.image, "sparkConf": (!conf.is_empty()).then_some(conf),
            "idleTimeout": self.idle_timeout.map(|time| format!("{}s", time.as_secs())),
        });
        let mut spec = json!({});
        json_patch::merge(&mut spec, &given);
        spec
    }
}

fn status_of(server: &DynamicObject) -> SparkConnectStatus {
    let status = SparkConnectStatus::deserialize(&server.data["status"]).ok();
    status
        .filter(|status| status.observed_generation == server.metadata.generation)
        .unwrap_or_default()
}

impl Server {
    /// Starts a server again if it has ended. One that runs is left as it is, since that has sessions.
    async fn reuse(&self, existing: &DynamicObject, given: &Value) -> anyhow::Result<()> {
        let (name, mut spec) = (&self.name, existing.data["spec"].clone());
        json_patch::merge(&mut spec, given);
        // 30m and 1800s are the same setting.
        let job = |spec| application_spec(spec, "");
        let has_ended = |status: SparkConnectStatus| {
            matches!(
                status.state,
                Some(ServerState::Stopped | ServerState::Failed)
            )
        };
        if job(&spec) != job(&existing.data["spec"]) {
            ensure!(
                has_ended(status_of(existing)),
                "{name} runs with other settings; leave them out, or first run this with --stop"
            );
            self.api
                .patch(
                    name,
                    &kube::api::PatchParams::default(),
                    &kube::api::Patch::Merge(json!({"spec": given})),
                )
                .await?;
        } else if has_ended(status_of(existing)) {
            self.cluster.delete(name).await?;
            let has_started = async {
                while has_ended(self.status(Duration::from_millis(200)).await?) {}
                anyhow::Ok(())
            };
            // It may have failed again between two looks, which `ready` then says.
            tokio::time::timeout(Duration::from_secs(20), has_started)
                .await
                .unwrap_or(Ok(()))?;
        }
        Ok(())
    }

    async fn status(&self, after: Duration) -> anyhow::Result<SparkConnectStatus> {
        tokio::time::sleep(after).await;
        let server = unless_missing(self.api.get(&self.name).await)?;
        Ok(status_of(
            &server
                .with_context(|| format!("{} has been deleted", self.name))?
                .0,
        ))
    }

    /// Says what it waits for meanwhile.
    async fn ready(&self) -> anyhow::Result<SparkConnectStatus> {
        let (name, mut said) = (&self.name, None);
        loop {
            let status = self.status(Duration::from_millis(500)).await?;
            let message = status.message.as_deref().unwrap_or("it is starting");
            match status.state {
                Some(ServerState::Ready) => return Ok(status),
                Some(ServerState::Failed) => {
                    bail!("{name} has failed: {message} bobbin logs {name} has more")
                }
                Some(ServerState::Stopped) => {
                    bail!("{name} has stopped already; give it a longer --idle-timeout")
                }
                _ if said.replace(status.reason.clone()).as_ref() != Some(&status.reason) => {
                    output::note(format!("{name}: {message}"));
                }
                _ => {}
            }
        }
    }

    /// Waits until it stops. A lost connection to the API server is outlasted.
    async fn ended(&self) -> anyhow::Result<bool> {
        loop {
            match self
                .status(Duration::from_secs(3))
                .await
                .map(|status| status.state)
            {
                Ok(Some(ServerState::Stopped)) => {
                    output::note(format!(
                        "{} has stopped, as it was idle; run this again to start it",
                        self.name
                    ));
                    return Ok(true);
                }
                Ok(Some(ServerState::Failed)) => {
                    bail!("{0} has failed; bobbin logs {0} says why", self.name)
                }
                Err(error) if !error.is::<kube::Error>() => return Err(error),
                _ => {}
            }
        }
    }
}
