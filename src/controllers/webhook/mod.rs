//! The admission webhook: it says whose a job is, and refuses what could never run.
//!
//! Each request becomes a `Review`, and goes to `application`, `owner`, `pod` or `workload`. They stamp the
//! object with its user and groups, and check it against `rbac` and the queues. `pinning` keeps a pod
//! to its partition's nodes, and `admin` checks a kill, a move or a new priority. Rules that need no
//! lookup, such as that a pod's stamp never changes, are in the chart's admission policies.

mod admin;
mod application;
mod owner;
mod pinning;
mod pod;
mod rbac;
mod review;
mod workload;

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Request};
use axum::middleware::map_request;
use axum::routing::post;
use axum::{Json, Router};
use http::StatusCode;
use kube::Client;
use kube::api::DynamicObject;
use kube::core::admission::{AdmissionRequest, AdmissionResponse, AdmissionReview};
use serde_json::json;
use tracing::info;

use crate::api::decode::Lenient;
use crate::api::owner::{SCHEDULE, SERVER};
use crate::api::stamp::Stamp;
use crate::controllers::scheduler::Handle;
use crate::k8s::serving::{GROUP_VERSION, front_proxy};
use crate::spark;
pub use admin::AdminTarget;
use review::Review;

/// An update brings two objects, each of up to the 3 MiB that the API server takes.
const MAX_BODY: usize = 8 << 20;
/// The user that an API server is when it calls itself.
const API_SERVER: &str = "system:apiserver";

/// Lenient, or an owner could make a job that no administrator can kill.
type Object = Lenient<DynamicObject>;

/// The webhook's flags.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "webhook")]
pub struct Options {
    /// Answer the chart's webhook configurations [default: no webhook]
    #[arg(long, requires = "secret")]
    admission: bool,
    /// A user that makes pods from templates, and is trusted to carry their stamp on; repeat it for each
    #[arg(long = "admission-controller", value_name = "USER")]
    controllers: Vec<String>,
}

struct Webhook {
    client: Client,
    queues: Arc<Handle>,
    options: Options,
    spark: spark::Options,
}

#[derive(Clone, Copy)]
enum Phase {
    Mutate,
    /// After the schema has been checked, and the object has its name and UID.
    Validate,
    /// A kill, a move or a new priority.
    Admin,
}

/// `None` unless the options ask for a webhook.
pub fn routes(
    client: Client,
    queues: Arc<Handle>,
    options: Options,
    spark: spark::Options,
) -> Option<Router> {
    let webhook = Arc::new(Webhook {
        client,
        queues,
        options,
        spark,
    });
    let route = |phase| {
        let webhook = webhook.clone();
        post(
            move |Json(body): Json<AdmissionReview<Object>>| async move {
                let response = match body.try_into() {
                    Ok(request) => Box::pin(answer(webhook, phase, request)).await,
                    Err(error) => AdmissionResponse::invalid(error),
                };
                Json(response.into_review())
            },
        )
    };
    let reviews = Router::new()
        .route("/mutate", route(Phase::Mutate))
        .route("/validate", route(Phase::Validate))
        .route("/orders", route(Phase::Admin))
        .layer(DefaultBodyLimit::max(MAX_BODY))
        .route_layer(map_request(only_the_api_server));
    let path = format!("/apis/{GROUP_VERSION}/admissionreviews");
    (webhook.options.admission).then(|| Router::new().nest(&path, reviews))
}

/// A review states its own sender, so any other caller could learn what anyone may do.
async fn only_the_api_server(request: Request) -> Result<Request, (StatusCode, &'static str)> {
    let (parts, body) = request.into_parts();
    let refusal = "only the API server may ask the webhook\n";
    match front_proxy::user_of(&parts).and_then(|user| user.username) {
        Some(user) if user == API_SERVER => Ok(Request::from_parts(parts, body)),
        _ => Err((StatusCode::FORBIDDEN, refusal)),
    }
}

async fn answer(
    webhook: Arc<Webhook>,
    phase: Phase,
    request: AdmissionRequest<Object>,
) -> AdmissionResponse {
    let mut response = AdmissionResponse::from(&request);
    let (kind, sent) = (request.kind.kind.as_str(), json!(request.object));
    let mut review = Review {
        webhook,
        uid: request.uid,
        namespace: request.namespace.unwrap_or_default(),
        author: Stamp::of(&request.user_info),
        sender: request.user_info,
        object: sent.clone(),
        old: request.old_object.map(|old| json!(old)),
        is_retimed: false,
        warnings: Vec::new(),
    };
    let verdict = match (phase, kind) {
        (Phase::Mutate, "SparkApplication") => review.stamp_application(),
        (Phase::Mutate, SCHEDULE | SERVER) => review.stamp_owner(),
        (Phase::Mutate, "Pod") => review.admit_pod().await,
        (Phase::Mutate, _) => review.admit_workload().await,
        (Phase::Admin, _) => review.validate_admin_annotations().await,
        (Phase::Validate, "SparkApplication") => review.validate_application().await,
        (Phase::Validate, SCHEDULE | SERVER) => review.validate_owner().await,
        (Phase::Validate, _) => review.validate_declaration(kind),
    };
    if let Err(denial) = verdict {
        (response.allowed, response.result) = (false, denial.status());
        let (namespace, name, user) = (review.namespace, request.name, review.sender.username);
        // Without the message, which may repeat what only the sender should see.
        let reason = &response.result.reason;
        info!(kind, namespace, name, user, reason, "refused a request");
        return response;
    }
    response.warnings = Some(review.warnings);
    if review.object == sent {
        return response;
    }
    let patched = response.with_patch(json_patch::diff(&sent, &review.object));
    patched.unwrap_or_else(AdmissionResponse::invalid)
}
