//! The port for browsers: every Spark UI, each below its ticket.
//!
//! | Path | Leads to |
//! |---|---|
//! | `/TICKET/proxy/ID/…` | The running driver, or else to the next row |
//! | `/TICKET/history/HISTORY_ID/…` | The History Server, as do `static/…` and `api/v1/applications/HISTORY_ID/…` |
//!
//! Spark's scripts know the words `proxy` and `history` from YARN, and its pages take the rest of their
//! links' prefix from a header. Few headers pass in either direction, and no redirect is followed.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{Request, State};
use axum::response::{Html, IntoResponse, Redirect, Response};
use futures::{StreamExt, stream};
use http::{HeaderValue, Method, StatusCode, header};
use k8s_openapi::jiff::Timestamp;

use super::api::{Refusal, unavailable};
use super::collector::Phase;
use super::ticket::Ticket;
use super::{Gateway, history};

/// The sandbox gives each page an origin of its own, so one UI shares nothing with another. The rest keeps
/// its requests from other ports of the viewer's machine, such as that of `kubectl proxy`.
const POLICY: &str = "sandbox allow-scripts allow-forms allow-modals allow-downloads; \
    default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; form-action 'self'; frame-ancestors 'self'";
/// Nothing stops a whole tab from going elsewhere, and so out of its sandbox. So each UI is in a frame of
/// a page of ours, whose policy says where that frame may go.
const FRAME_POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; frame-src 'self'; frame-ancestors 'none'";
/// A sandboxed page may not use the browser's storage, and Spark's scripts fail without it.
const PRELUDE: &str = "<!DOCTYPE html><script>for (const name of ['localStorage', 'sessionStorage']) {\
    const all = new Map(); Object.defineProperty(window, name, {value: {getItem: key => all.get(key) ?? null,\
    setItem: (key, value) => all.set(key, String(value)), removeItem: key => all.delete(key)}});}</script>";
const LARGEST_FORM: usize = 64 << 10;

pub fn client() -> reqwest::Result<reqwest::Client> {
    let direct = reqwest::Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none());
    // A pod's address goes to another pod, so no connection is kept.
    let direct = direct
        .pool_max_idle_per_host(0)
        .connect_timeout(Duration::from_secs(5));
    direct.timeout(Duration::from_mins(2)).build()
}

pub fn routes(gateway: Arc<Gateway>) -> Router {
    let confine = async |mut response: Response| {
        for (name, value) in [
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::REFERRER_POLICY, "no-referrer"),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            // To a sandboxed page, its own address is another origin.
            (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
            (header::ACCESS_CONTROL_ALLOW_HEADERS, "x-requested-with"),
        ] {
            response
                .headers_mut()
                .entry(name)
                .or_insert(HeaderValue::from_static(value));
        }
        response
    };
    // The page loads this to learn whether `bobbin ui` runs.
    let icon = (
        [(header::CONTENT_TYPE, "image/svg+xml")],
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"/>"#,
    );
    Router::new()
        .route("/icon.svg", axum::routing::get(icon))
        .fallback(serve)
        .layer(axum::middleware::map_response(confine))
        .with_state(gateway)
}

async fn serve(State(gateway): State<Arc<Gateway>>, request: Request) -> Result<Response, Refusal> {
    let uri = request.uri().clone();
    let (written, path) = uri
        .path()
        .trim_start_matches('/')
        .split_once('/')
        .unwrap_or_default();
    let ticket = gateway.tickets.check(written, Timestamp::now()).ok_or_else(|| {
        let message = "This link has expired, or is none. Open the job's Spark UI from Bobbin's page, or with bobbin ui JOB.\n";
        (StatusCode::FORBIDDEN, message.to_owned())
    })?;
    if request.method() == Method::OPTIONS {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    let (live, id) = (format!("proxy/{}", ticket.id), ticket.history_id());
    if let Some(rest) = below(path, &live) {
        if let Some(driver) = gateway
            .pods
            .driver_of(ticket.namespace, ticket.id)
            .and_then(|pod| pod.ui)
        {
            return forward(
                &gateway.http,
                driver,
                &format!("/{written}/{live}"),
                rest,
                request,
            )
            .await;
        }
        let query = query_suffix(uri.query());
        let place = match (
            gateway.load_history(&ticket).await,
            &gateway.options.history_server,
        ) {
            (Ok(()), _) => format!("/{written}/history/{id}"),
            (Err((StatusCode::NOT_FOUND, _)), Some(own)) => {
                format!("{}/history/{}", own.trim_end_matches('/'), ticket.id)
            }
            (Err(refusal), _) => return Err(refusal),
        };
        return Ok(Redirect::temporary(&format!("{place}/{rest}{query}")).into_response());
    }
    if !is_of_history(path, &id) || gateway.history.is_none() || request.method() == Method::POST {
        return Err((
            StatusCode::NOT_FOUND,
            "This link opens only its own application's pages.\n".to_owned(),
        ));
    }
    if below(path, "static").is_none() {
        gateway.load_history(&ticket).await?;
    }
    forward(
        &gateway.http,
        history::ADDRESS,
        &format!("/{written}"),
        path,
        request,
    )
    .await
}

/// A query as it follows a path.
fn query_suffix(query: Option<&str>) -> String {
    query.map(|query| format!("?{query}")).unwrap_or_default()
}

/// The rest of a path that is `start` or below it.
fn below<'a>(path: &'a str, start: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(start)?;
    if rest.is_empty() {
        Some(rest)
    } else {
        rest.strip_prefix('/')
    }
}

/// The History Server has every tenant's applications, so a path may have nothing that could lead back up.
pub fn is_of_history(path: &str, id: &str) -> bool {
    let is_plain = regex::regex!("^([[:alnum:]_-][[:alnum:]._-]*(/|$))+$").is_match(path);
    let starts = [
        "static".to_owned(),
        format!("history/{id}"),
        format!("api/v1/applications/{id}"),
    ];
    is_plain && starts.iter().any(|start| below(path, start).is_some())
}

impl Gateway {
    async fn load_history(self: &Arc<Self>, ticket: &Ticket<'_>) -> Result<(), Refusal> {
        let missing = |why| {
            let message = format!(
                "The application has no running driver with a UI on the pod network, and {why}.\n"
            );
            (StatusCode::NOT_FOUND, message)
        };
        let server = self
            .history
            .clone()
            .ok_or_else(|| missing("the chart's historyServer.enabled is false"))?;
        let mut logs = self
            .logs(ticket.namespace, ticket.id)
            .await
            .map_err(unavailable)?;
        logs.retain(|log| log.executor == history::EVENTS && log.id == ticket.id);
        let log = logs
            .iter()
            .min_by_key(|log| log.created)
            .ok_or_else(|| missing("no events of it are kept"))?;
        if self
            .pods
            .driver_of(ticket.namespace, ticket.id)
            .is_some_and(|pod| pod.phase < Some(Phase::Ended))
        {
            return Err(missing("its history is shown once it has ended"));
        }
        // In a task, so that a long copy goes on when its browser gives up.
        let (gateway, id, namespace, log) = (
            Arc::clone(self),
            ticket.history_id(),
            ticket.namespace.to_owned(),
            log.clone(),
        );
        let load = tokio::spawn(async move {
            server
                .load(&gateway.store, &gateway.http, id, &namespace, &log)
                .await
        });
        load.await.map_err(unavailable)?.map_err(|error| {
            (
                StatusCode::SERVICE_UNAVAILABLE,
                format!("The History Server has not loaded it ({error}). Try again shortly.\n"),
            )
        })
    }
}

/// The page to answer with, if a browser wants this address for a whole tab.
fn frame(request: &Request) -> Result<Option<Response>, Refusal> {
    let text = |name: &str| {
        request
            .headers()
            .get(name)
            .and_then(|value| value.to_str().ok())
    };
    match text("sec-fetch-dest") {
        Some("document") => {}
        // Over plain HTTP to another machine, a browser doesn't say whether it asks for a tab or a frame.
        None if text("accept").is_some_and(|kinds| kinds.contains("text/html")) => {
            return Err((
                StatusCode::FORBIDDEN,
                "Spark UIs are served only over HTTPS, or on localhost.\n".to_owned(),
            ));
        }
        _ => return Ok(None),
    }
    // A frame may not have the address of its own page.
    let uri = request.uri();
    let address = format!("{}?{}&framed", uri.path(), uri.query().unwrap_or_default());
    let page = format!(
        "<!DOCTYPE html><title>Spark UI</title><iframe title=\"Spark UI\" src=\"{}\" \
         style=\"position: fixed; inset: 0; width: 100%; height: 100%; border: 0\"></iframe>",
        html_escape::encode_double_quoted_attribute(&address)
    );
    Ok(Some(
        (
            [(header::CONTENT_SECURITY_POLICY, FRAME_POLICY)],
            Html(page),
        )
            .into_response(),
    ))
}

/// Asks `server` for `/PATH`. Browsers know its root as `prefix`.
pub async fn forward(
    client: &reqwest::Client,
    server: SocketAddr,
    prefix: &str,
    path: &str,
    request: Request,
) -> Result<Response, Refusal> {
    if let Some(page) = frame(&request)? {
        return Ok(page);
    }
    let (parts, body) = request.into_parts();
    let bad = |message: &str| (StatusCode::BAD_REQUEST, format!("{message}\n"));
    if ![Method::GET, Method::HEAD, Method::POST].contains(&parts.method) {
        return Err(bad("A Spark UI takes GET, HEAD and POST."));
    }
    let body = to_bytes(body, LARGEST_FORM)
        .await
        .map_err(|_| bad("The form is larger than 64 KiB."))?;
    let query = query_suffix(parts.uri.query());
    let mut asked = client
        .request(parts.method, format!("http://{server}/{path}{query}"))
        .body(body);
    for name in [header::ACCEPT, header::CONTENT_TYPE] {
        if let Some(value) = parts.headers.get(&name) {
            asked = asked.header(name, value);
        }
    }
    let answer = asked.header("x-forwarded-context", prefix).send().await.map_err(|_| {
        let message = "The UI does not answer. It may be starting or stopping, or have spark.ui.enabled off, or a \
                       NetworkPolicy may keep the gateway from it.\n";
        (StatusCode::BAD_GATEWAY, message.to_owned())
    })?;

    // Or the browser could fill a tab from what it had been given for a frame.
    let mut response = Response::builder()
        .status(answer.status())
        .header(header::CACHE_CONTROL, "no-store");
    for name in [header::CONTENT_TYPE, header::CONTENT_DISPOSITION] {
        if let Some(value) = answer.headers().get(&name) {
            response = response.header(name, value);
        }
    }
    if let Some(place) = answer.headers().get(header::LOCATION) {
        // Whatever host it names, only its path and query count.
        let place = place
            .to_str()
            .ok()
            .and_then(|place| answer.url().join(place).ok());
        let place = place
            .filter(|url| url.path().starts_with('/'))
            .ok_or_else(|| bad("The UI redirects to no page."))?;
        let path = place
            .path()
            .strip_prefix(prefix)
            .filter(|rest| rest.starts_with('/'))
            .unwrap_or(place.path());
        let query = query_suffix(place.query());
        response = response.header(header::LOCATION, format!("{prefix}{path}{query}"));
    }
    let is_page = (answer.headers().get(header::CONTENT_TYPE))
        .is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
    let prelude = stream::iter(is_page.then_some(Ok(Bytes::from(PRELUDE))));
    (response.body(Body::from_stream(prelude.chain(answer.bytes_stream())))).map_err(unavailable)
}
