//! Every request that the scheduler sends, apart from its watches.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use kube::api::{Patch, PatchParams, PostParams};
use kube::core::Request;
use kube::{Client, Resource};
use serde_json::{Value, json};

use crate::api::condition::now;
use crate::api::labels::SCHEDULER;
use crate::api::partition::NodePartition;
use crate::api::pod::{Uid, Verdict};
use crate::api::queue::Queue;

/// Longer than the API server gives a request, so that one that we give up on is over.
const TIMEOUT: Duration = Duration::from_secs(70);

#[derive(Clone, Debug)]
pub struct PodRef {
    pub uid: Uid,
    pub namespace: String,
    pub name: String,
}

#[derive(Clone, Debug)]
pub struct Bind {
    pub pod: PodRef,
    pub node: Arc<str>,
    pub annotations: BTreeMap<&'static str, String>,
    /// For an event once it is bound.
    pub redirect: Option<String>,
}

#[derive(Clone, Debug)]
pub struct ReasonWrite {
    pub pod: PodRef,
    /// The write fails unless the pod is still at this version, so it can never follow the bind.
    pub version: String,
    pub first: bool,
    pub verdict: Arc<Verdict>,
}

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Queue,
    NodePartition,
}

#[derive(Clone, Debug)]
pub struct StatusWrite {
    pub kind: Kind,
    pub name: String,
    pub status: Value,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It had no effect.
    #[error("{0}")]
    Refused(String),
    /// The object has gone or changed, and the watch will say how.
    #[error("{0}")]
    Outdated(String),
    /// It may or may not have had effect.
    #[error("{0}")]
    Uncertain(String),
}

async fn send(
    client: &Client,
    request: Result<http::Request<Vec<u8>>, kube::core::request::Error>,
) -> Result<(), Error> {
    let request = request.map_err(|error| Error::Refused(error.to_string()))?;
    match tokio::time::timeout(TIMEOUT, client.request_text(request)).await {
        Ok(Ok(_)) => Ok(()),
        Ok(Err(kube::Error::Api(status))) => Err(match status.code {
            404 | 409 => Error::Outdated(status.message),
            408 | 429 => Error::Uncertain(status.message),
            400..500 => Error::Refused(status.message),
            _ => Error::Uncertain(status.message),
        }),
        Ok(Err(error)) => Err(Error::Uncertain(error.to_string())),
        Err(_) => Err(Error::Uncertain("the API server did not answer".to_owned())),
    }
}

impl PodRef {
    fn collection(&self, resource: &str) -> Request {
        Request::new(format!("/api/v1/namespaces/{}/{resource}", self.namespace))
    }

    pub async fn event(&self, client: &Client, reason: &str, message: &str) -> Result<(), Error> {
        let event = json!({
            "metadata": {"generateName": format!("{SCHEDULER}-")},
            "involvedObject": {
                "apiVersion": "v1", "kind": "Pod",
                "namespace": self.namespace, "name": self.name, "uid": self.uid,
            },
            "type": "Normal", "reason": reason, "message": message,
            "source": {"component": SCHEDULER},
            "firstTimestamp": now(), "lastTimestamp": now(), "count": 1,
        });
        let request = self
            .collection("events")
            .create(&PostParams::default(), event.to_string().into());
        send(client, request).await
    }
}

impl Bind {
    pub async fn send(&self, client: &Client) -> Result<(), Error> {
        let binding = json!({
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": {"name": self.pod.name, "uid": self.pod.uid, "annotations": self.annotations},
            "target": {"kind": "Node", "name": self.node},
        });
        let (pods, params) = (self.pod.collection("pods"), PostParams::default());
        let request = pods.create_subresource(
            "binding",
            &self.pod.name,
            &params,
            binding.to_string().into_bytes(),
        );
        send(client, request).await
    }
}

impl ReasonWrite {
    pub async fn send(&self, client: &Client) -> Result<(), Error> {
        let mut condition = json!({
            "type": "PodScheduled",
            "status": "False",
            "reason": self.verdict.reason,
            "message": self.verdict.message,
        });
        if self.first {
            condition["lastTransitionTime"] = json!(now());
        }
        let patch = Patch::Strategic(json!({
            "metadata": {"resourceVersion": self.version},
            "status": {"conditions": [condition]},
        }));
        let pods = self.pod.collection("pods");
        send(
            client,
            pods.patch_subresource("status", &self.pod.name, &PatchParams::default(), &patch),
        )
        .await
    }
}

impl StatusWrite {
    pub async fn send(&self, client: &Client) -> Result<(), Error> {
        let path = match self.kind {
            Kind::Queue => Queue::url_path(&(), None),
            Kind::NodePartition => NodePartition::url_path(&(), None),
        };
        // Server-side apply answers 500 for one mistyped spec, which would pause all other notes.
        let patch = json!([{"op": "add", "path": "/status", "value": self.status}]);
        let url = format!("{path}/{}/status?fieldManager={SCHEDULER}", self.name);
        let request = http::Request::patch(url)
            .header(http::header::CONTENT_TYPE, "application/json-patch+json")
            .body(patch.to_string().into_bytes());
        send(
            client,
            request.map_err(kube::core::request::Error::BuildRequest),
        )
        .await
    }
}
