//! The port for the operator and for drivers. Each shows a service account's token that is meant for
//! the gateway alone, so that it is worth nothing to the API server.
//!
//! - `GET /logs`, `/log` and `/ui` are the operator's routes of those names, which it passes on.
//! - `PUT /events/NUMBER` takes a part of a driver's event log.
//! - `GET /tunnel` upgrades to a connection to the port for UIs. It needs no token, as that port needs none.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use axum::body::to_bytes;
use axum::extract::{Path, Query, Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, put};
use axum::{Json, Router, middleware};
use http::{HeaderMap, StatusCode, header};
use hyper_util::rt::TokioIo;
use k8s_openapi::api::authentication::v1::UserInfo;
use k8s_openapi::jiff::Timestamp;
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tracing::warn;

use super::Gateway;
use super::history::EVENTS;
use super::ticket::Ticket;
use crate::api::labels::GATEWAY_AUDIENCE;
use crate::api::stamp::bound_pod;
use crate::k8s::access;
use crate::k8s::errors::describe;
use crate::view::logs::{JobQuery, Log, LogQuery, NEXT, TUNNEL, UiLink};

const LARGEST_EVENTS: usize = 8 << 20;
/// These bound the load on the API server, and the memory that requests take.
static REVIEWS: Semaphore = Semaphore::const_new(8);
static READS: Semaphore = Semaphore::const_new(4);

pub type Refusal = (StatusCode, String);
type Shared = State<Arc<Gateway>>;

pub fn unavailable(error: impl std::error::Error + 'static) -> Refusal {
    warn!(error = describe(&error), "cannot answer a request");
    (
        StatusCode::SERVICE_UNAVAILABLE,
        "the gateway can't reach its store or the API server; see its log".to_owned(),
    )
}

pub fn routes(gateway: Arc<Gateway>) -> Router {
    let only_the_operator = async |State(gateway): Shared, request: Request| {
        let is_operator = gateway.caller(request.headers()).await?.username.as_ref()
            == Some(&gateway.options.operator);
        (is_operator.then_some(request)).ok_or((
            StatusCode::FORBIDDEN,
            "only the operator may ask this".to_owned(),
        ))
    };
    Router::new()
        .route("/logs", get(logs))
        .route("/log", get(log))
        .route("/ui", get(ui))
        .route_layer(middleware::map_request_with_state(
            Arc::clone(&gateway),
            only_the_operator,
        ))
        .route("/events/{number}", put(events))
        .route("/tunnel", get(tunnel))
        .with_state(gateway)
}

impl Gateway {
    async fn caller(&self, headers: &HeaderMap) -> Result<UserInfo, Refusal> {
        let unknown = || {
            (
                StatusCode::UNAUTHORIZED,
                format!("this takes a token for {GATEWAY_AUDIENCE}"),
            )
        };
        let token = headers
            .get(header::AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
        let (token, _turn) = (token.ok_or_else(unknown)?, REVIEWS.acquire().await);
        let user = access::authenticate(&self.client, token, Some(GATEWAY_AUDIENCE)).await;
        user.map_err(unavailable)?.ok_or_else(unknown)
    }
}

async fn logs(
    State(gateway): Shared,
    Query(query): Query<JobQuery>,
) -> Result<Json<Vec<Log>>, Refusal> {
    let mut logs = gateway
        .logs(&query.namespace, &query.name)
        .await
        .map_err(unavailable)?;
    logs.retain(|log| log.executor != EVENTS);
    logs.sort_by_key(Log::order);
    Ok(Json(logs))
}

async fn log(State(gateway): Shared, Query(query): Query<LogQuery>) -> Result<Response, Refusal> {
    let (store, namespace) = (&gateway.store, &query.namespace);
    let logs = gateway
        .logs(namespace, &query.job)
        .await
        .map_err(unavailable)?;
    let log = logs
        .iter()
        .find(|log| log.uid == query.uid && log.executor != EVENTS);
    let log = log.ok_or((
        StatusCode::NOT_FOUND,
        "that log is not kept, or no longer".to_owned(),
    ))?;
    let _turn = READS.acquire().await;
    let read = match query.tail {
        Some(lines) => store
            .tail(namespace, log, lines as usize)
            .await
            .map(|text| (text, None)),
        None => store.read(namespace, log, query.from.unwrap_or(0)).await,
    };
    let (text, next) = read.map_err(unavailable)?;
    Ok((next.map(|next| [(NEXT, next.to_string())]), text).into_response())
}

async fn ui(
    State(gateway): Shared,
    Query(JobQuery { namespace, name }): Query<JobQuery>,
) -> Result<Json<UiLink>, Refusal> {
    if !gateway.options.namespaces.contains(&namespace) {
        return Err((
            StatusCode::NOT_FOUND,
            format!("namespace {namespace} is not among the chart's jobNamespaces"),
        ));
    }
    let ticket = gateway.tickets.issue(
        &Ticket {
            namespace: &namespace,
            id: &name,
        },
        Timestamp::now(),
    );
    let ticket = ticket.ok_or_else(|| {
        (
            StatusCode::BAD_REQUEST,
            format!("name is {name:?}; give a spark.app.id"),
        )
    })?;
    let (home, service) = gateway.options.service.split_once('/').unwrap_or_default();
    Ok(Json(UiLink {
        origin: gateway.options.ui_url.trim_end_matches('/').to_owned(),
        path: format!("/{ticket}/proxy/{name}/"),
        tunnel: format!("/api/v1/namespaces/{home}/services/{service}/proxy/tunnel"),
    }))
}

async fn events(
    State(gateway): Shared,
    Path(number): Path<u32>,
    request: Request,
) -> Result<StatusCode, Refusal> {
    let user = gateway.caller(request.headers()).await?;
    let driver = bound_pod(&user).and_then(|(_, _, uid)| gateway.pods.driver(uid));
    let (pod, rate) = driver.ok_or((
        StatusCode::FORBIDDEN,
        "only a driver's own token may send events".to_owned(),
    ))?;
    // Charged in full before it is read, so that many requests at once can't take the memory.
    let length = request
        .headers()
        .get(header::CONTENT_LENGTH)
        .and_then(|length| length.to_str().ok()?.parse().ok());
    let too_large = || {
        (
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("state a length of at most {LARGEST_EVENTS} bytes"),
        )
    };
    let length = length
        .filter(|length| *length <= LARGEST_EVENTS)
        .ok_or_else(too_large)?;
    tokio::time::sleep(rate.take(length)).await;
    let body = tokio::time::timeout(
        std::time::Duration::from_secs(30),
        to_bytes(request.into_body(), length),
    );
    let text = body.await.ok().and_then(Result::ok).ok_or_else(too_large)?;
    // Under a name that no job can have, so that events and logs don't take each other's room.
    let log = Log {
        job: format!("{}={EVENTS}", pod.log.job),
        executor: EVENTS.to_owned(),
        ..pod.log
    };
    gateway
        .store
        .put(&(pod.namespace, log, number), "", &text)
        .await
        .map_err(unavailable)?;
    Ok(StatusCode::NO_CONTENT)
}

async fn tunnel(State(gateway): Shared, request: Request) -> Result<Response, Refusal> {
    if request
        .headers()
        .get(header::UPGRADE)
        .is_none_or(|protocol| protocol != TUNNEL)
    {
        return Err((
            StatusCode::UPGRADE_REQUIRED,
            "this is for bobbin ui".to_owned(),
        ));
    }
    let mut address = gateway.options.ui_listen;
    if address.ip().is_unspecified() {
        address = SocketAddr::new(Ipv4Addr::LOCALHOST.into(), address.port());
    }
    let mut ui = TcpStream::connect(address).await.map_err(unavailable)?;
    tokio::spawn(async move {
        if let Ok(client) = hyper::upgrade::on(request).await {
            let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut ui).await;
        }
    });
    Ok((
        StatusCode::SWITCHING_PROTOCOLS,
        [(header::CONNECTION, "Upgrade"), (header::UPGRADE, TUNNEL)],
    )
        .into_response())
}
