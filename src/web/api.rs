//! The JSON under `/api/v1`, which the page and the commands read.

use std::sync::Arc;

use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use axum::{Extension, Json, Router};
use http::StatusCode;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::caller::{Caller, LIST_PODS};
use super::source::Content;
use super::{Failure, Source};
use crate::controllers::application::without_log_text;
use crate::view::logs::JobQuery;
use crate::view::overview::{ApplicationFilter, NodeFilter, Overview, Page, Subject, UserFilter};

pub(super) type MaybeQuery<Q> = Result<Query<Q>, QueryRejection>;

pub(super) fn read<Q>(query: MaybeQuery<Q>) -> Result<Q, Failure> {
    let query = query.map_err(|error| Failure(StatusCode::BAD_REQUEST, error.body_text()));
    Ok(query?.0)
}

fn view<Q: DeserializeOwned + Send + 'static>(
    content: fn(&Q) -> Content,
    answer: fn(&Overview, Q) -> Response,
) -> MethodRouter<Arc<Source>> {
    get(
        async move |State(source): State<Arc<Source>>, Extension(caller), query: MaybeQuery<Q>| {
            let query = read(query)?;
            (source.answer(&caller, content(&query), move |all| answer(all, query))).await
        },
    )
}

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct TrendQuery {
    queue: String,
}

/// The parts of a SparkApplication's status that are too large for the list of applications.
async fn job(
    State(source): State<Arc<Source>>,
    Extension(caller): Extension<Caller>,
    query: MaybeQuery<JobQuery>,
) -> Result<Json<Value>, Failure> {
    let JobQuery { namespace, name } = read(query)?;
    source
        .authorizer
        .require(&caller, LIST_PODS, &namespace)
        .await?;
    let missing = || {
        Failure(
            StatusCode::NOT_FOUND,
            format!("namespace {namespace} has no SparkApplication {name:?}"),
        )
    };
    let mut status = source
        .applications
        .get(&namespace, &name)
        .ok_or_else(missing)?
        .status
        .clone();
    for loss in &mut status.executor_losses {
        loss.message = without_log_text(&loss.message);
    }
    Ok(Json(json!({
        "executorHistory": status.executor_history, "executorLosses": status.executor_losses,
        "preempted": status.preempted, "usage": status.usage,
    })))
}

pub fn routes() -> Router<Arc<Source>> {
    let cluster = view(
        |_| Content::Totals,
        |all, _: IgnoredAny| Json(&all.cluster).into_response(),
    );
    let applications = view(
        |filter: &ApplicationFilter| Content::Jobs(filter.namespace().map(str::to_owned)),
        |all, filter| Json(filter.select(&all.applications)).into_response(),
    );
    let users = view(
        |_| Content::Jobs(None),
        |all, filter: UserFilter| Json(filter.select(&all.users)).into_response(),
    );
    let nodes = view(
        |_| Content::Nodes,
        |all, filter: NodeFilter| Json(filter.select(&all.nodes)).into_response(),
    );
    let preemptions = view(
        |_| Content::Jobs(None),
        |all, _: IgnoredAny| Json(Page::of(all.preemptions.iter(), None, None)).into_response(),
    );
    let explain = async |State::<Arc<Source>>(source), Extension(caller), query| {
        let subject: Subject = read(query)?;
        source.explain(caller, subject).await.map(Json)
    };
    let holders = view(
        |_| Content::Jobs(None),
        |all, filter: UserFilter| Json(filter.holders(&all.users)).into_response(),
    );
    let trend = async |State::<Arc<Source>>(source), query| {
        let TrendQuery { queue } = read(query)?;
        Ok::<_, Failure>(Json(source.trends.of(&queue)))
    };
    Router::new()
        .route("/api/v1/holders", holders)
        .route("/api/v1/trend", get(trend))
        .route("/api/v1/job", get(job))
        .route("/api/v1/cluster", cluster)
        .route("/api/v1/applications", applications)
        .route("/api/v1/users", users)
        .route("/api/v1/nodes", nodes)
        .route("/api/v1/preemptions", preemptions)
        .route("/api/v1/explain", get(explain))
}
