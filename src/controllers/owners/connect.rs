//! Gives a SparkConnect its token, its Service and its SparkApplication, and reports on that.

use k8s_openapi::api::core::v1::{Secret, Service};
use kube::ResourceExt;
use kube::api::{ApiResource, DeleteParams, ListParams, PostParams};
use serde_json::json;

use super::{Owner, Pass, refusal};
use crate::api::application::State;
use crate::api::connect::{
    PORT, ServerState, ServerStatus, SparkConnectStatus, TOKEN_KEY, application_spec, token_secret,
};
use crate::api::decode::Lenient;
use crate::api::labels;
use crate::controllers::application::{Application, already_exists, without_log_text};
use crate::spark::objects::from_json;
use crate::spark::{digest, shuffle};

pub async fn reconcile(owner: Owner<'_>) -> kube::Result<Pass> {
    let (name, written) = (owner.object.name_any(), &owner.object.data["spec"]);
    let version = digest(&written.to_string());
    let mut status = SparkConnectStatus {
        state: Some(ServerState::Provisioning),
        token_secret_name: Some(token_secret(&owner.uid())),
        observed_generation: owner.object.metadata.generation,
        ..SparkConnectStatus::default()
    };
    match owner.jobs.iter().find(|app| app.job.name == name) {
        Some(app) if app.job.labels.get(labels::OWNER_VERSION) == Some(&version) => {
            observe(&owner, app, &mut status).await?;
        }
        Some(outdated) => {
            owner.confirm_unchanged().await?;
            owner.delete_job(outdated).await?;
        }
        None => {
            owner.confirm_unchanged().await?;
            status.message = create(&owner, &version).await?;
            status.reason = status.message.as_ref().map(|_| "Forbidden".to_owned());
            if status.message.is_some() {
                return owner.report(&status).await.map(|()| Pass::Refused);
            }
        }
    }
    owner.report(&status).await.map(|()| Pass::Done)
}

fn service_name(owner: &Owner<'_>) -> String {
    format!("{}-server", owner.object.name_any())
}

/// Creates the job, with its Service, and a token that lasts as long as the SparkConnect. Gives the reason for a refusal.
async fn create(owner: &Owner<'_>, version: &str) -> kube::Result<Option<String>> {
    let name = owner.object.name_any();
    // The Service would lead to its driver.
    if let Some(why) = owner.in_the_way(&name).await? {
        return Ok(Some(why));
    }
    let token = shuffle::new_secret().map_err(|error| kube::Error::Service(error.into()))?;
    let secret = json!({
        "metadata": owner.owning(&token_secret(&owner.uid())),
        "immutable": true,
        "data": {TOKEN_KEY: k8s_openapi::ByteString(token)},
    });
    let selector = json!({labels::APPLICATION: name, labels::SPARK_ROLE: labels::DRIVER});
    let service = json!({
        "metadata": owner.owning(&service_name(owner)),
        "spec": {"selector": selector, "ports": [{"name": "spark-connect", "port": PORT, "appProtocol": "grpc"}]},
    });
    let [secrets, services] = [
        ApiResource::erase::<Secret>(&()),
        ApiResource::erase::<Service>(&()),
    ]
    .map(|kind| owner.api(&kind));
    let (params, name_of_service) = (PostParams::default(), service_name(owner));
    if let Some(why) = refusal(secrets.create(&params, &Lenient(from_json(secret))).await)? {
        return Ok(Some(why));
    }
    // The operator may read no Service. With any of ours gone, one that still has the name is another's.
    let ours = ListParams::default()
        .labels(labels::OWNER)
        .fields(&format!("metadata.name={name_of_service}"));
    services
        .delete_collection(&DeleteParams::default(), &ours)
        .await?;
    let created = services.create(&params, &Lenient(from_json(service))).await;
    let in_the_way = already_exists(&created).then(|| {
        format!("Another Service is named {name_of_service}. Delete it, or use another name.")
    });
    if let Some(why) = in_the_way.or(refusal(created)?) {
        return Ok(Some(why));
    }
    let spec = application_spec(&owner.object.data["spec"], &owner.uid());
    owner.create_job(&name, &spec, Some(version)).await
}

async fn observe(
    owner: &Owner<'_>,
    app: &Application,
    status: &mut SparkConnectStatus,
) -> kube::Result<()> {
    let job = &app.status;
    let (reason, message) = job.reason_and_message();
    (status.reason, status.message) = (reason, message.as_deref().map(without_log_text));
    (status.queue, status.start_time) = (job.queue.clone(), job.start_time.clone());
    match (job.state(), &job.driver_info) {
        (Some(State::Completed), _) => status.state = Some(ServerState::Stopped),
        (Some(State::Failed), _) => status.state = Some(ServerState::Failed),
        (Some(State::Running), Some(driver)) => {
            let counts = job.executors.unwrap_or_default();
            status.executors = [
                ("pending".into(), counts.pending),
                ("running".into(), counts.running),
            ]
            .into();
            let known = owner.status::<SparkConnectStatus>().server;
            status.server = known.filter(|server| server.pod_uid == driver.pod_uid);
            if status.server.is_none()
                && let Some(pod) = owner.driver(app).await?
            {
                let mut conditions = pod.data["status"]["conditions"]
                    .as_array()
                    .into_iter()
                    .flatten();
                let is_ready = conditions.any(|c| c["type"] == "Ready" && c["status"] == "True");
                status.server = is_ready.then(|| ServerStatus {
                    pod_name: driver.pod_name.clone(),
                    pod_uid: driver.pod_uid.clone(),
                    pod_ip: pod.data["status"]["podIP"].as_str().map(str::to_owned),
                    service_name: service_name(owner),
                });
            }
            if status.server.is_some() {
                status.state = Some(ServerState::Ready);
            }
        }
        _ => {}
    }
    Ok(())
}
