//! Logs and Spark UIs. The gateway has both, and is asked once the caller's right has been checked.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use axum::{Extension, Router};
use http::{StatusCode, header};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;

use super::api::{MaybeQuery, read};
use super::caller::{OPEN_PORTS, READ_LOGS, Right};
use super::{Authorizer, Failure};
use crate::k8s::errors::describe;
use crate::view::logs::{JobQuery, LogQuery, NEXT};

/// Below the minute that the API server gives an aggregated API.
const TIMEOUT: Duration = Duration::from_secs(45);
/// A Service leads to a new pod only a second or two after that pod is ready.
const RECONNECT_FOR: Duration = Duration::from_secs(5);
const RECONNECT_EVERY: Duration = Duration::from_millis(250);

#[derive(Clone, Debug, clap::Args)]
#[group(id = "web")]
pub struct Options {
    /// The API of the gateway, which keeps logs and serves Spark UIs [default: there is none]
    #[arg(long, value_name = "URL", requires = "gateway_token")]
    gateway: Option<String>,
    /// The file that has the operator's token for it
    #[arg(long, value_name = "PATH")]
    gateway_token: Option<PathBuf>,
}

type Shared = (Arc<Authorizer>, Options);

pub fn routes(authorizer: Arc<Authorizer>, options: Options) -> Router {
    let json = "application/json";
    Router::new()
        .route(
            "/api/v1/logs",
            relay("logs", READ_LOGS, json, |query: &JobQuery| &query.namespace),
        )
        .route(
            "/api/v1/log",
            relay(
                "log",
                READ_LOGS,
                "text/plain; charset=utf-8",
                |query: &LogQuery| &query.namespace,
            ),
        )
        .route(
            "/api/v1/ui",
            relay("ui", OPEN_PORTS, json, |query: &JobQuery| &query.namespace),
        )
        .with_state((authorizer, options))
}

fn relay<Q>(
    route: &'static str,
    right: Right,
    kind: &'static str,
    namespace: fn(&Q) -> &String,
) -> MethodRouter<Shared>
where
    Q: Serialize + DeserializeOwned + Send + Sync + 'static,
{
    get(
        async move |state: axum::extract::State<Shared>,
                    Extension(caller),
                    query: MaybeQuery<Q>| {
            let ((authorizer, options), query) = (state.0, read(query)?);
            authorizer
                .require(&caller, right, namespace(&query))
                .await?;
            ask(
                &options,
                route,
                &serde_urlencoded::to_string(query).unwrap_or_default(),
                kind,
            )
            .await
        },
    )
}

async fn ask(
    options: &Options,
    route: &str,
    query: &str,
    kind: &'static str,
) -> Result<Response, Failure> {
    let (Some(address), Some(token)) = (&options.gateway, &options.gateway_token) else {
        let message = "no log is kept and no UI is served, as the chart's gateway.enabled is false";
        return Err(Failure(StatusCode::NOT_IMPLEMENTED, message.to_owned()));
    };
    let unreachable = |error: &(dyn std::error::Error + 'static)| {
        Failure(
            StatusCode::BAD_GATEWAY,
            format!(
                "the gateway does not answer; is its pod ready? ({})",
                describe(error)
            ),
        )
    };
    // The kubelet renews it.
    let token = tokio::fs::read_to_string(token)
        .await
        .map_err(|error| unreachable(&error))?;
    let answer = send(&format!("{address}/{route}?{query}"), token.trim())
        .await
        .map_err(|error| unreachable(&error.without_url()))?;
    if !answer.status().is_success() {
        return Err(Failure(
            answer.status(),
            answer.text().await.unwrap_or_default(),
        ));
    }
    let next = answer
        .headers()
        .get(NEXT)
        .map(|next| [(NEXT, next.clone())]);
    // A log is a tenant's text, and this is the API server's origin.
    let inert = [
        (header::CONTENT_TYPE, kind),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CONTENT_SECURITY_POLICY, "sandbox"),
    ];
    Ok((inert, next, Body::from_stream(answer.bytes_stream())).into_response())
}

async fn send(url: &str, token: &str) -> reqwest::Result<reqwest::Response> {
    // Building one reads the system's certificates, and the page asks for a log again and again.
    static CLIENT: OnceCell<reqwest::Client> = OnceCell::const_new();
    let build = async || {
        reqwest::Client::builder()
            .no_proxy()
            // A kept connection could lead to a gateway whose node has gone.
            .pool_max_idle_per_host(0)
            .timeout(TIMEOUT)
            .connect_timeout(Duration::from_secs(3))
            .build()
    };
    let client = CLIENT.get_or_try_init(build).await?;
    let deadline = Instant::now() + RECONNECT_FOR;
    loop {
        match client.get(url).bearer_auth(token).send().await {
            Err(error) if error.is_connect() && Instant::now() < deadline => {
                tokio::time::sleep(RECONNECT_EVERY).await;
            }
            answer => return answer,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_gateway_that_refuses_the_first_connection_is_asked_again() {
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let url = format!("http://{}/logs", socket.local_addr().unwrap());
        let mut answer = std::pin::pin!(send(&url, "token"));
        // This connects, and the port does not listen yet.
        assert!(futures::poll!(&mut answer).is_pending());
        let gateway = Router::new().route("/logs", get(async || "[]"));
        tokio::spawn(axum::serve(socket.listen(1).unwrap(), gateway).into_future());
        assert_eq!(answer.await.unwrap().text().await.unwrap(), "[]");
    }
}
