//! The operator's HTTP routes: `probes` for health and metrics, the `page`, the JSON `api` that the
//! page and the commands read, and `yarn`'s REST API.
//!
//! `caller` authenticates and authorizes a request. `forward` passes a standby's requests to the
//! leader, where `source` builds the overview that the answers are read from. `trends` has each queue's
//! last hours, and `gateway` passes on requests for logs and Spark UIs.

mod api;
mod applications;
mod caller;
mod forward;
mod gateway;
mod page;
mod probes;
mod source;
mod trends;
mod yarn;

use std::sync::Arc;

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router, middleware};
use serde_json::json;

pub use caller::Authorizer;
pub use forward::Replicas;
pub use gateway::Options;
pub use probes::probes;
pub use source::Source;

/// The `reason` of the operator's own errors, which tells them from those of an API server between.
pub const OUR_REFUSAL: &str = "Bobbin";

const OUT_OF_TOUCH: &str = "the operator has lost the API server, or has yet to read the cluster, so nothing is \
                            scheduled; its log says what it can't list";

/// A failed request. It is sent as a Kubernetes Status, so that clients of the API server can read it.
#[derive(Debug)]
pub struct Failure(pub StatusCode, pub String);

impl Failure {
    fn unavailable(message: &str) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, message.to_owned())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let Self(code, message) = self;
        let status = json!({
            "kind": "Status", "apiVersion": "v1", "status": "Failure",
            "code": code.as_u16(), "reason": OUR_REFUSAL, "message": message,
        });
        let challenge = [(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))];
        let challenge = (code == StatusCode::UNAUTHORIZED).then_some(challenge);
        (code, challenge, Json(status)).into_response()
    }
}

/// The page and both APIs. Without `replicas` there is no election, and this replica is the leader.
pub fn views(source: Arc<Source>, replicas: Option<Replicas>, options: Options) -> Router {
    let authorizer = Arc::clone(&source.authorizer);
    let mut answers = api::routes().merge(yarn::routes()).with_state(source);
    if let Some(replicas) = replicas {
        answers = answers.route_layer(middleware::from_fn_with_state(replicas, forward::to_leader));
    }
    answers = answers.merge(gateway::routes(Arc::clone(&authorizer), options));
    let callers_only = middleware::map_request_with_state(authorizer, caller::require_caller);
    answers.merge(page::routes()).route_layer(callers_only)
}
