//! Health and metrics: all that a caller without credentials gets.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::routing::get;
use prometheus::proto::{Metric, MetricFamily};
use prometheus::{Registry, TEXT_FORMAT, TextEncoder};
use rustc_hash::FxHashMap;
use tokio::sync::{Semaphore, watch};

use super::source::{blocking, cooldown, release_after};
use super::{Authorizer, Failure};
use crate::controllers::scheduler::Handle;
use crate::k8s::serving::Credentials;

pub fn probes(
    scheduler: Arc<Handle>,
    tls: Option<watch::Receiver<Option<Credentials>>>,
    authorizer: Arc<Authorizer>,
    registry: Registry,
) -> Router {
    let queues = Arc::clone(&scheduler);
    let ready = async move || {
        // With TLS, a relist must not end readiness: all replicas relist at once, and the webhook is needed.
        let why_not = match tls {
            Some(tls) if tls.borrow().is_none() => {
                "there is no certificate yet, or the watches have not synced\n"
            }
            None if !scheduler.is_synced() => "the watches have not synced\n",
            _ => return (StatusCode::OK, "ok\n"),
        };
        (StatusCode::SERVICE_UNAVAILABLE, why_not)
    };
    // A scrape delays the scheduler, so one runs at a time. Anonymous scrapes queue separately.
    let semaphores = [(); 2].map(|()| Arc::new(Semaphore::new(1)));
    let metrics = async move |request: Parts| {
        let is_anonymous = authorizer.identify(&request).await?.is_none();
        let semaphore = Arc::clone(&semaphores[usize::from(is_anonymous)]);
        let permit = semaphore.acquire_owned().await;
        blocking(move || {
            let begun = Instant::now();
            let mut families = registry.gather();
            release_after(cooldown(begun.elapsed()), permit);
            if is_anonymous {
                keep_declared_queues(&mut families, &queues);
            }
            let text = (TextEncoder::new().encode_to_string(&families))
                .map_err(|error| Failure(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
            Ok(([(header::CONTENT_TYPE, TEXT_FORMAT)], text))
        })
        .await
    };
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
}

/// An auto-created queue is named after a user, a group or a namespace. Its parent's series include it.
fn keep_declared_queues(families: &mut Vec<MetricFamily>, scheduler: &Handle) {
    let mut declared = FxHashMap::default();
    let mut is_public = |series: &Metric| {
        let labels = series.get_label().iter();
        labels.filter(|l| l.name() == "queue").all(|label| {
            let queue = label.value();
            let known = declared.entry(queue.to_owned());
            *known.or_insert_with(|| queue.is_empty() || scheduler.is_declared(queue))
        })
    };
    for family in &mut *families {
        family.mut_metric().retain(&mut is_public);
    }
    families.retain(|family| !family.get_metric().is_empty());
}
