//! What a queue offers a job: how the Spark controller asks the scheduler, before it builds pods.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Toleration;
use tokio::sync::watch;

use crate::engine::Allocation;

/// Answers from the live queues, partitions and nodes.
pub trait QueueDirectory: Send + Sync {
    fn terms(&self, job: &Job<'_>) -> Result<Terms, Refusal>;

    /// Marked as changed whenever an earlier answer may have gone out of date.
    fn changes(&self) -> watch::Receiver<()>;
}

/// What a job names, as written.
#[derive(Clone, Copy, Debug, Default)]
pub struct Job<'a> {
    pub namespace: &'a str,
    pub user: Option<&'a str>,
    pub groups: &'a [String],
    pub queue: Option<&'a str>,
    pub driver_partition: Option<&'a str>,
    pub executor_partition: Option<&'a str>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Terms {
    /// The leaf's full path.
    pub queue: String,
    /// The stated user, else the namespace's name.
    pub user: String,
    /// Merged from root down; the nearer queue wins.
    pub spark_defaults: BTreeMap<String, String>,
    /// Merged from the leaf up, so that a parent's override binds its children.
    pub spark_overrides: BTreeMap<String, String>,
    pub driver: RoleTerms,
    pub executor: RoleTerms,
    /// Why the job goes to a partition that nobody named, for an event.
    pub redirect: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RoleTerms {
    pub partition: String,
    /// The partition's own, which Spark pods sent there get.
    pub tolerations: Vec<Toleration>,
    pub allocation: Allocation,
}

/// Why a job can't be given terms.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// One of the waiting reasons, such as `UnknownQueue`.
    pub reason: &'static str,
    pub message: String,
    /// The job should wait and ask again, since nodes may yet join; otherwise it has failed.
    pub passing: bool,
}
