//! The resources that own SparkApplications: a `schedule` owns its runs, and a `connect` server its job.
//!
//! Each pass looks at every owner beside its jobs, and sends a request only where something differs.
//! The jobs come from the application controller's cache, so there is no second watch of them.

mod connect;
mod schedule;

use std::collections::{BTreeMap, HashMap};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, StreamExt, stream};
use itertools::Itertools;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ApiResource, DynamicObject, Patch, PatchParams, PostParams};
use kube::{Api, Client, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use super::application::{Application, ApplicationCache, already_exists, unchanged, unless_gone};
use crate::api::application::SparkApplication;
use crate::api::connect::SparkConnect;
use crate::api::decode::Lenient;
use crate::api::labels;
use crate::api::schedule::ScheduledSparkApplication;
use crate::k8s::errors::describe;
use crate::k8s::watch::{Change, Watches};
use crate::spark::objects::from_json;

/// The time between two passes, and so the most that a run starts late.
const PAUSE: Duration = Duration::from_secs(1);
/// How long an owner is left alone after a request for it has failed or been refused.
const RETRY: Duration = Duration::from_secs(5);
const CONCURRENCY: usize = 8;

#[derive(PartialEq, Eq)]
enum Pass {
    Done,
    /// Its job could not be created, and its status says why.
    Refused,
}

/// One owner, in one pass.
struct Owner<'a> {
    client: &'a Client,
    kind: &'a ApiResource,
    object: Arc<DynamicObject>,
    /// The newest first.
    jobs: Vec<Arc<Application>>,
    now: Timestamp,
}

/// Runs both controllers, for ever.
pub async fn run(client: Client, watches: Watches, jobs: ApplicationCache) {
    let schedules = ApiResource::erase::<ScheduledSparkApplication>(&());
    let servers = ApiResource::erase::<SparkConnect>(&());
    tokio::join!(
        follow(&client, &watches, &jobs, &schedules, |owner| {
            schedule::reconcile(owner).boxed()
        }),
        follow(&client, &watches, &jobs, &servers, |owner| {
            connect::reconcile(owner).boxed()
        }),
    );
}

type Reconcile = for<'a> fn(Owner<'a>) -> futures::future::BoxFuture<'a, kube::Result<Pass>>;

async fn follow(
    client: &Client,
    watches: &Watches,
    jobs: &ApplicationCache,
    kind: &ApiResource,
    reconcile: Reconcile,
) {
    let watch = watches
        .all::<DynamicObject>(kind)
        .salvaging(|_, _| {})
        .optional();
    let mut changes = pin!(watch.changes(|mut owner| {
        owner.metadata.managed_fields = None;
        (owner.uid().unwrap_or_default(), Arc::new(owner))
    }));
    let (mut owners, mut is_synced) = (BTreeMap::new(), false);
    let mut failed: HashMap<String, Instant> = HashMap::new();
    loop {
        let next_pass = Instant::now() + PAUSE;
        while let Ok(Some(change)) = timeout_at(next_pass, changes.next()).await {
            is_synced = change.is_synced().unwrap_or(is_synced);
            match change {
                Change::Lost | Change::Resumed => {}
                Change::Listed(all) => owners = all.into_iter().collect(),
                Change::Applied((uid, owner)) => drop(owners.insert(uid, owner)),
                Change::Deleted((uid, _)) => drop(owners.remove(&uid)),
            }
        }
        if owners.is_empty() || !is_synced || !jobs.is_listed() {
            continue;
        }
        failed.retain(|_, time| time.elapsed() < RETRY);
        let owned = jobs.all().into_iter().filter_map(|app| {
            let owner = app.job.labels.get(labels::OWNER)?.clone();
            Some(((app.job.namespace.clone(), owner), app))
        });
        let mut owned = owned.into_group_map();
        let mut passes = Vec::new();
        for (uid, object) in &owners {
            if object.metadata.deletion_timestamp.is_some() || failed.contains_key(uid) {
                continue;
            }
            let (namespace, name) = (object.namespace().unwrap_or_default(), object.name_any());
            let mut jobs = owned
                .remove(&(namespace.clone(), uid.clone()))
                .unwrap_or_default();
            jobs.sort_by(|a, b| b.job.name.cmp(&a.job.name));
            let (uid, object) = (uid.clone(), Arc::clone(object));
            passes.push(async move {
                let now = Timestamp::now();
                let owner = Owner {
                    client,
                    kind,
                    object,
                    jobs,
                    now,
                };
                let is_failure = match reconcile(owner).await {
                    Ok(pass) => pass == Pass::Refused,
                    // The owner has changed or gone, and the watch is about to say so.
                    Err(kube::Error::Api(status))
                        if status.is_conflict() || status.is_not_found() =>
                    {
                        false
                    }
                    Err(error) => {
                        let (kind, error) = (&kind.kind, describe(&error));
                        tracing::warn!(
                            kind,
                            namespace,
                            name,
                            error,
                            "reconciling failed; retrying"
                        );
                        true
                    }
                };
                is_failure.then(|| (uid, Instant::now()))
            });
        }
        let results: Vec<_> = stream::iter(passes)
            .buffer_unordered(CONCURRENCY)
            .collect()
            .await;
        failed.extend(results.into_iter().flatten());
    }
}

impl Owner<'_> {
    fn api(&self, kind: &ApiResource) -> Api<Lenient<DynamicObject>> {
        Api::namespaced_with(
            self.client.clone(),
            &self.object.namespace().unwrap_or_default(),
            kind,
        )
    }

    fn job_api(&self) -> Api<Lenient<DynamicObject>> {
        self.api(&ApiResource::erase::<SparkApplication>(&()))
    }

    fn uid(&self) -> String {
        self.object.uid().unwrap_or_default()
    }

    fn status<T: DeserializeOwned + Default>(&self) -> T {
        T::deserialize(&self.object.data["status"]).unwrap_or_default()
    }

    /// Metadata for an object that goes with the owner.
    fn owning(&self, name: &str) -> Value {
        let reference = json!({
            "apiVersion": self.kind.api_version, "kind": self.kind.kind,
            "name": self.object.name_any(), "uid": self.uid(), "controller": true,
        });
        json!({"name": name, "labels": {labels::OWNER: self.uid()}, "ownerReferences": [reference]})
    }

    /// Fails with a conflict if the watch is behind, as it is just after a write of the status.
    async fn confirm_unchanged(&self) -> kube::Result<()> {
        let live = self
            .api(self.kind)
            .get_metadata(&self.object.name_any())
            .await?;
        if live.resource_version() == self.object.resource_version() {
            return Ok(());
        }
        let changed = kube::core::Status::failure("the owner has changed", "Conflict");
        Err(kube::Error::Api(changed.with_code(409).boxed()))
    }

    /// Creates a job under the owner's user and groups. It is no error if the owner has it already.
    /// Gives the reason if it is refused.
    async fn create_job(
        &self,
        name: &str,
        spec: &Value,
        version: Option<&str>,
    ) -> kube::Result<Option<String>> {
        let annotation = |key| self.object.annotations().get(key);
        let mut job = json!({"metadata": {"labels": self.object.labels()}, "spec": spec});
        let own = json!({
            "apiVersion": self.kind.api_version, "kind": "SparkApplication", "metadata": self.owning(name),
        });
        let notes = json!({"metadata": {
            "labels": {labels::OWNER_VERSION: version},
            "annotations": {labels::USER: annotation(labels::USER), labels::GROUPS: annotation(labels::GROUPS)},
        }});
        json_patch::merge(&mut job, &own);
        json_patch::merge(&mut job, &notes);
        let api = self.job_api();
        let created = api
            .create(&PostParams::default(), &Lenient(from_json(job)))
            .await;
        if already_exists(&created) {
            return self.in_the_way(name).await;
        }
        refusal(created)
    }

    /// Says so if a job that is not the owner's has this name.
    async fn in_the_way(&self, name: &str) -> kube::Result<Option<String>> {
        let job = match self.job_api().get_metadata_opt(name).await {
            Ok(job) => job.filter(|job| job.labels().get(labels::OWNER) != Some(&self.uid())),
            failed => return refusal(failed),
        };
        Ok(job.map(|_| {
            format!("Another SparkApplication is named {name}. Delete it, or use another name.")
        }))
    }

    /// A job's driver as it is now.
    async fn driver(&self, app: &Application) -> kube::Result<Option<DynamicObject>> {
        let Some(named) = &app.status.driver_info else {
            return Ok(None);
        };
        let pod = self
            .api(&ApiResource::erase::<Pod>(&()))
            .get_opt(&named.pod_name)
            .await?;
        Ok(pod
            .map(|pod| pod.0)
            .filter(|pod| pod.uid().as_ref() == Some(&named.pod_uid)))
    }

    async fn delete_job(&self, app: &Application) -> kube::Result<()> {
        unless_gone(
            self.job_api()
                .delete(&app.job.name, &unchanged(&app.job.uid, None))
                .await,
        )
    }

    /// Writes `status`, if it differs and nobody has written since.
    async fn report(&self, status: &impl Serialize) -> kube::Result<()> {
        if json!(status) == self.object.data["status"] {
            return Ok(());
        }
        let patch = json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": self.object.resource_version()},
            {"op": "add", "path": "/status", "value": status},
        ]);
        let (api, patch) = (self.api(self.kind), Patch::Json::<()>(from_json(patch)));
        (api.patch_status(&self.object.name_any(), &PatchParams::default(), &patch)
            .await)
            .map(drop)
    }
}

/// The API server's words, if it has refused to create something. One that exists is no refusal.
fn refusal<T>(created: kube::Result<T>) -> kube::Result<Option<String>> {
    match created {
        Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(None),
        Err(kube::Error::Api(status)) if regex::regex!("cannot (get|create) resource").is_match(&status.message) => Ok(Some(
            "The operator may not create jobs in this namespace. Add it to the chart's jobNamespaces.".to_owned(),
        )),
        Err(kube::Error::Api(status)) if [400, 403, 422].contains(&status.code) => {
            Ok(Some(crate::spark::credentials::redact(&status.message)))
        }
        created => created.map(|_| None),
    }
}
