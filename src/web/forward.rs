//! A standby knows neither the SparkApplications nor the reservations, so it asks the leader.
//!
//! This uses reqwest rather than kube's client, since it connects to the leader's pod address while
//! it checks the certificate against the Service's name, and streams the answer through unread.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use tokio::sync::watch;

use super::Failure;
use super::caller::Caller;
use crate::controllers::scheduler::Handle;
use crate::k8s::leader::Leader;
use crate::k8s::serving::{Credentials, front_proxy};

/// Marks a request that has been passed on, so that two standbys can't pass it back and forth.
const FORWARDED: &str = "x-bobbin-forwarded";
const TIMEOUT: Duration = Duration::from_secs(30);
/// In bytes. Only a request to kill an application has a body.
const LONGEST_BODY: usize = 4096;

#[derive(Clone)]
pub struct Replicas {
    pub leader: watch::Receiver<Leader>,
    pub scheduler: Arc<Handle>,
    /// Without TLS, a leader answers only a standby on its own machine.
    pub tls: Option<watch::Receiver<Option<Credentials>>>,
}

pub async fn to_leader(State(replicas): State<Replicas>, request: Request, next: Next) -> Response {
    let leader = *replicas.leader.borrow();
    let answer = match leader {
        Leader::This => return next.run(request).await,
        Leader::Other(Some(address)) if !request.headers().contains_key(FORWARDED) => {
            replicas.ask(address, request).await
        }
        Leader::Other(_) => None,
    };
    let message = if replicas.scheduler.is_synced() {
        "this replica stands by, and no leader answers; try again shortly"
    } else {
        super::OUT_OF_TOUCH
    };
    answer.unwrap_or_else(|| Failure::unavailable(message).into_response())
}

impl Replicas {
    /// Passes on who the caller is, and never their credentials.
    async fn ask(&self, leader: SocketAddr, request: Request) -> Option<Response> {
        let (parts, body) = request.into_parts();
        let caller: &Caller = parts.extensions.get()?;
        let body = axum::body::to_bytes(body, LONGEST_BODY).await.ok()?;
        let client = reqwest::Client::builder().no_proxy().timeout(TIMEOUT);
        let (client, origin) = match &self.tls {
            Some(tls) => tls.borrow().as_ref()?.to_replica(client, leader).ok()?,
            None => (client, format!("http://{leader}")),
        };
        let url = format!("{origin}{}", parts.uri.path_and_query()?);
        let request = (client.build().ok()?.request(parts.method, url))
            .body(body)
            .headers(front_proxy::headers_for(&caller.user_info()).ok()?)
            .header(FORWARDED, "1");
        Some(http::Response::from(request.send().await.ok()?).map(Body::new))
    }
}
