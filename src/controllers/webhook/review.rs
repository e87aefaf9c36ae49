//! One admission request, and why it may be denied.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::authentication::v1::UserInfo;
use kube::core::Status;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::Webhook;
use crate::api::field::{Invalid, read_spec};
use crate::api::limits::check_count;
use crate::api::partition::NodePartitionSpec;
use crate::api::queue::QueueSpec;
use crate::api::stamp::Stamp;
use crate::engine::{ReasonCode, StatusReason};
use crate::k8s::errors::describe;

/// One `kubectl apply` may bring a queue and then its job, ahead of the watch.
const WATCH_LAG: Duration = Duration::from_secs(2);

pub type Result<T, E = Denial> = std::result::Result<T, E>;

pub(super) struct Review {
    pub webhook: Arc<Webhook>,
    pub uid: String,
    pub namespace: String,
    pub sender: UserInfo,
    /// The sender's own stamp.
    pub author: Stamp,
    /// As it is to be stored.
    pub object: Value,
    pub old: Option<Value>,
    /// This is the job of a schedule whose times have been edited.
    pub is_retimed: bool,
    pub warnings: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Denial {
    #[error("{0}")]
    Forbidden(String),
    /// By the queues, or by the rules for a spec.
    #[error("{} ({})", .0.message, .0.reason)]
    Refused(#[from] StatusReason),
    #[error("{0}")]
    Invalid(#[from] Invalid),
    #[error("The object can't be read: {0}.")]
    Unreadable(#[from] serde_json::Error),
    #[error("Bobbin could not ask the API server; try again: {}", describe(.0))]
    Api(#[from] kube::Error),
}

impl Denial {
    pub fn status(&self) -> Status {
        // kubectl leaves out the message of a status whose reason is Invalid.
        let (code, reason) = match self {
            Self::Forbidden(_) | Self::Refused(_) => (403, "Forbidden"),
            Self::Invalid(_) | Self::Unreadable(_) => (400, "BadRequest"),
            Self::Api(_) => (500, "InternalError"),
        };
        Status::failure(&self.to_string(), reason).with_code(code)
    }
}

impl Review {
    /// The answer to `ask`. A refusal is given only once it has stood for [`WATCH_LAG`], unless
    /// it is one that the sender only `waits` for.
    pub async fn ask_queues<T, F: Future<Output = Result<T, StatusReason>>>(
        &self,
        ask: impl Fn() -> F,
        waits: impl Fn(&ReasonCode) -> bool,
    ) -> Result<T, StatusReason> {
        let (mut changes, deadline) = (self.webhook.queues.changes(), Instant::now() + WATCH_LAG);
        loop {
            match ask().await {
                Err(refusal) if !waits(&refusal.reason) && Instant::now() < deadline => {
                    let _ = timeout_at(deadline, changes.changed()).await;
                }
                answer => return answer,
            }
        }
    }

    /// Lets through, with a warning, what only has to wait.
    pub fn warn_or_deny<T>(
        &mut self,
        answer: Result<T, StatusReason>,
        waits: impl Fn(&ReasonCode) -> bool,
    ) -> Result<Option<T>> {
        match answer {
            Err(refusal) if waits(&refusal.reason) => {
                self.warnings.push(refusal.message);
                Ok(None)
            }
            answer => Ok(Some(answer?)),
        }
    }

    /// Refuses a Queue or a NodePartition that the scheduler would pass over.
    pub fn validate_declaration(&self, kind: &str) -> Result<()> {
        let name = self.object["metadata"]["name"].as_str().unwrap_or_default();
        let spec = &self.object["spec"];
        if kind == "Queue" {
            if self.old.is_none() {
                check_count(self.webhook.queues.queue_count())?;
            }
            read_spec::<QueueSpec>(spec)?.translate(name)?;
        } else {
            read_spec::<NodePartitionSpec>(spec)?.translate(name)?;
        }
        Ok(())
    }
}
