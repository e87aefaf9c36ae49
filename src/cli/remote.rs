//! How the commands reach the operator: through the API server, so that a kubeconfig is all they need.
//!
//! Requests use kube's client, which has the kubeconfig's credentials and decodes a Status.

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use kube::client::retry::RetryPolicy;
use kube::core::Status;
use kube::{Client, Config};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::output::Format;
use crate::k8s::serving::WEB_PATH;
use crate::submit::{Cluster, retrying};
use crate::view::logs::{LogQuery, NEXT};
use crate::view::overview::{Application, ApplicationFilter, Page};

const ANSWER_TIMEOUT: Duration = Duration::from_mins(1);

#[derive(Debug, clap::Args)]
#[group(id = "remote")]
pub struct Options {
    /// The namespace [default: the context's]
    #[arg(short, long)]
    pub namespace: Option<String>,
    /// The kubeconfig's context [default: the current one]
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
    /// The http:// address of a local operator, or of a port-forward [default: through the API server]
    #[arg(long, value_name = "URL", env = "BOBBIN_OPERATOR")]
    operator: Option<String>,
}

// The options of a command that asks the operator, and reports in text or JSON.
#[derive(Debug, clap::Args)]
pub struct Reporting {
    /// The form of the report
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: Format,
    #[command(flatten)]
    pub remote: Options,
}

pub struct Remote {
    /// The API server, and the namespace.
    pub cluster: Cluster,
    client: Client,
    /// `None` for the cluster's own operator.
    address: Option<String>,
}

/// Runs a command's asynchronous part to its end.
pub fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    tokio::runtime::Runtime::new()?.block_on(work)
}

impl Remote {
    pub async fn connect(options: &Options) -> anyhow::Result<Self> {
        let (context, namespace) = (options.context.as_deref(), options.namespace.as_deref());
        let cluster = Cluster::connect(context, namespace).await?;
        let address = options.operator.clone().filter(|url| !url.is_empty());
        let once = match address.as_ref().map(|url| (url, url.parse::<http::Uri>())) {
            None => cluster.once.clone(),
            Some((_, Ok(url))) if matches!(url.scheme_str(), Some("http" | "https")) => {
                let mut config = Config::new(url);
                config.default_retry = false;
                Client::try_from(config)?
            }
            Some((written, _)) => bail!(
                "--operator is {written:?}; write an address such as http://127.0.0.1:8088, or leave \
                 it and BOBBIN_OPERATOR out to reach the cluster's operator, wherever it is installed"
            ),
        };
        Ok(Self {
            cluster,
            // This retries for seconds. The usual minutes would outlast `ANSWER_TIMEOUT`, and hide the error.
            client: retrying(once, RetryPolicy::default()),
            address,
        })
    }

    pub async fn applications(
        &self,
        filter: &ApplicationFilter,
    ) -> anyhow::Result<Page<Application>> {
        self.get("applications", filter).await
    }

    /// The answer of one of the routes under `/api/v1`.
    pub async fn get<T: DeserializeOwned>(
        &self,
        route: &str,
        query: &impl Serialize,
    ) -> anyhow::Result<T> {
        self.ask(route, query, async |request| {
            self.client.request(request).await
        })
        .await
    }

    /// A part of a log that the gateway keeps, and the `from` of the next.
    pub async fn log(&self, query: &LogQuery) -> anyhow::Result<(Vec<u8>, Option<u32>)> {
        let read = async |request: http::Request<Vec<u8>>| {
            let (head, body) = self
                .client
                .send(request.map(Into::into))
                .await?
                .into_parts();
            let body = body.collect_bytes().await?;
            if !head.status.is_success() {
                let status = serde_json::from_slice(&body);
                let plain = |_| {
                    Status::failure(&String::from_utf8_lossy(&body), "")
                        .with_code(head.status.as_u16())
                };
                return Err(kube::Error::Api(status.unwrap_or_else(plain).boxed()));
            }
            Ok((
                body.into(),
                head.headers
                    .get(NEXT)
                    .and_then(|next| next.to_str().ok()?.parse().ok()),
            ))
        };
        self.ask("log", query, read).await
    }

    async fn ask<T>(
        &self,
        route: &str,
        query: &impl Serialize,
        send: impl AsyncFnOnce(http::Request<Vec<u8>>) -> kube::Result<T>,
    ) -> anyhow::Result<T> {
        let query = serde_urlencoded::to_string(query)?;
        let (prefix, operator) = match &self.address {
            Some(address) => ("", format!("the operator at {address}")),
            None => (WEB_PATH, "the operator".to_owned()),
        };
        let url = format!("{prefix}/api/v1/{route}?{query}");
        let answer = send(http::Request::get(url).body(vec![])?);
        let answer = (tokio::time::timeout(ANSWER_TIMEOUT, answer).await)
            .with_context(|| format!("{operator} did not answer"))?;
        answer.map_err(|error| {
            let status = match error {
                kube::Error::Api(status) => status,
                error => return anyhow::Error::from(error).context(format!("can't reach {operator}")),
            };
            let advice = match status.code {
                _ if status.reason == crate::web::OUR_REFUSAL => return anyhow!(status.message),
                401 => "the API server does not accept your credentials; log in again",
                403 | 404 if self.address.is_some() => "is that its address, and was it started without --no-web?",
                403 | 404 => {
                    "the chart is not installed, or has web.enabled=false. For a local `bobbin \
                     operator`, add --operator http://127.0.0.1:8088"
                }
                _ => "is one of its replicas ready? `kubectl get apiservice v1.operator.bobbin.dev` shows",
            };
            anyhow!("can't reach {operator} ({}): {advice}", status.message.trim())
        })
    }
}
