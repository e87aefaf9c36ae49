//! The little that the controller keeps of each pod.

use std::time::Duration;

use k8s_openapi::api::core::v1::{
    ContainerStateTerminated, ContainerStatus, Pod, PodCondition, PodSchedulingGate, PodStatus,
};
use k8s_openapi::jiff::Timestamp;
use kube::Resource;
use kube::api::ObjectMeta;
use serde::Deserialize;

use super::logs::{self, EXITED};
use crate::api::application::ExecutorLoss;
use crate::api::labels;
use crate::api::pod::{overrides, slim_metadata};
use crate::engine::{Overrides, ReasonCode, StatusReason};
use crate::spark::pod::GATE;
use crate::spark::usage::{self, Measured};
use crate::spark::{APPLICATION, Role};

/// A SparkApplication's namespace and name.
pub type Key = (String, String);

/// Beside `OutOfcpu` and its like, the kubelet's reasons for rejecting a pod that depend on the node's state.
const TRANSIENT_REJECTIONS: [&str; 6] = [
    "Evicted",
    "NodeAffinity",
    "NodePorts",
    "NodeShutdown",
    "TaintToleration",
    "UnexpectedAdmissionError",
];

/// How long past its grace period a pod is waited for. One that was not ready shows no sign of a lost node.
const KUBELET_TIMEOUT: Duration = Duration::from_mins(5);

/// A pod, less the bulk of its spec, which is skipped while parsing.
#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = Pod)]
pub struct StoredPod {
    #[serde(deserialize_with = "slim_metadata")]
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub spec: SlimSpec,
    #[serde(default)]
    pub status: PodStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SlimSpec {
    pub node_name: Option<String>,
    scheduling_gates: Vec<PodSchedulingGate>,
    active_deadline_seconds: Option<i64>,
    termination_grace_period_seconds: Option<i64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PodRecord {
    pub name: String,
    pub uid: String,
    /// The `spark.app.id` of its job.
    pub id: String,
    pub role: Role,
    pub stage: Stage,
    pub terminating: bool,
    /// It asks for longer to shut down than Kubernetes' default of 30 s.
    pub slow_to_stop: bool,
    /// When to stop waiting for its kubelet to confirm a deletion.
    pub force_delete_at: Option<Timestamp>,
    /// Why the scheduler means to evict it. The deletion may yet be refused.
    pub evicted: Option<Box<StatusReason>>,
    /// It was preempted, drained, or lost with its node.
    pub disrupted: bool,
    /// Its [`labels::START_BY`].
    pub start_by: Option<Timestamp>,
    pub overrides: Option<Box<Overrides>>,
    /// Present on an executor that was lost.
    pub loss: Option<Box<ExecutorLoss>>,
    /// Present on a driver that has ended, and has said what the job used.
    pub measured: Option<Box<Measured>>,
}

impl PodRecord {
    /// Whether Spark's container has yet to start, and still may.
    pub fn is_waiting(&self) -> bool {
        !self.terminating && !matches!(self.stage, Stage::Running | Stage::Ended { .. })
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.stage, Stage::Ended { .. })
    }

    /// How an executor failed, unless it was being deleted.
    pub fn crash(&self) -> Option<&Failure> {
        (self.stage.failure()).filter(|_| self.role == Role::Executor && !self.terminating)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Stage {
    /// Held by [`GATE`].
    Gated,
    /// Not yet running, with the reason if one is known.
    Pending(Option<StatusReason>),
    /// Bound to the named node, and nothing is known to be wrong.
    Starting(String),
    Running,
    /// Spark's container has ended, or will never start.
    Ended {
        failure: Option<Box<Failure>>,
        /// A sidecar keeps the pod alive, and nobody has told it to stop.
        lingers: bool,
    },
}

impl Stage {
    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Ended { failure, .. } => failure.as_deref(),
            _ => None,
        }
    }
}

fn reason_of(condition: &PodCondition) -> Option<StatusReason> {
    let message = condition.message.clone().unwrap_or_default();
    Some(ReasonCode::from(condition.reason.as_deref()?).with(message))
}

#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub why: StatusReason,
    /// The Spark container's exit code.
    pub code: Option<i32>,
    /// The end of the Spark container's log, if that should hold the cause.
    pub log: Option<String>,
    /// The cluster took the driver away, through no fault of the job's.
    pub disrupted: bool,
}

impl StoredPod {
    pub fn into_record(self) -> (Key, PodRecord) {
        let label = |key| self.metadata.labels.as_ref()?.get(key).cloned();
        let is_driver = label(labels::SPARK_ROLE).as_deref() == Some(labels::DRIVER);
        let role = if is_driver {
            Role::Driver
        } else {
            Role::Executor
        };
        let (application, id) = (label(APPLICATION), label(labels::SPARK_APP));
        let stage = self.stage(role);
        let evicted = self.condition(labels::EVICTED, "True");
        let failure = stage.failure();
        let loss = (!is_driver).then(|| self.loss(failure)).flatten();
        let start_by = (self.metadata.annotations.as_ref()).and_then(|a| a.get(labels::START_BY));
        let said = self
            .spark_exit(Role::Driver)
            .and_then(|exit| exit.message.as_deref());
        let record = PodRecord {
            measured: said
                .and_then(|message| usage::split(message).0)
                .map(Box::new),
            force_delete_at: self.force_delete_at(role),
            disrupted: self.was_disrupted(failure),
            evicted: evicted.and_then(reason_of).map(Box::new),
            overrides: overrides::read(self.metadata.annotations.as_ref()),
            start_by: start_by.and_then(|time| time.parse().ok()),
            loss: loss.map(Box::new),
            name: self.metadata.name.unwrap_or_default(),
            uid: self.metadata.uid.unwrap_or_default(),
            id: id.unwrap_or_default(),
            role,
            stage,
            terminating: self.metadata.deletion_timestamp.is_some(),
            slow_to_stop: self.spec.termination_grace_period_seconds > Some(30),
        };
        let namespace = self.metadata.namespace.unwrap_or_default();
        ((namespace, application.unwrap_or_default()), record)
    }

    /// A driver is never deleted by force: it may still run, and its next attempt would run beside it.
    fn force_delete_at(&self, role: Role) -> Option<Timestamp> {
        let deadline = self.metadata.deletion_timestamp.as_ref();
        let end_of_grace = deadline.filter(|_| role == Role::Executor)?.0;
        match self.node_unresponsive() {
            Some(_) => Some(end_of_grace),
            None => end_of_grace.checked_add(KUBELET_TIMEOUT).ok(),
        }
    }

    /// The Ready condition, if the node controller has marked the pod unready while the kubelet
    /// last reported its containers as ready.
    pub fn node_unresponsive(&self) -> Option<&PodCondition> {
        self.condition("Ready", "False")
            .filter(|c| c.reason.is_none() && self.condition("ContainersReady", "True").is_some())
    }

    fn containers(&self) -> impl Iterator<Item = &ContainerStatus> {
        self.status.container_statuses.iter().flatten()
    }

    fn init_containers(&self) -> impl Iterator<Item = &ContainerStatus> {
        self.status.init_container_statuses.iter().flatten()
    }

    pub fn spark_exit(&self, role: Role) -> Option<&ContainerStateTerminated> {
        exit(self.containers().find(|c| c.name == role.container())?)
    }

    pub fn condition(&self, kind: &str, status: &str) -> Option<&PodCondition> {
        let mut conditions = self.status.conditions.iter().flatten();
        conditions.find(|c| c.type_ == kind && c.status == status)
    }

    fn stage(&self, role: Role) -> Stage {
        let spark = self.containers().find(|c| c.name == role.container());
        let exit = spark.and_then(exit);
        let phase = self.status.phase.as_deref().unwrap_or_default();
        let over = matches!(phase, "Succeeded" | "Failed");
        if over || exit.is_some() {
            // The result is Spark's container's, whatever became of the others.
            let succeeded = exit.map_or(phase == "Succeeded", |exit| exit.exit_code == 0);
            let others_run = self.containers().any(|c| self::exit(c).is_none());
            return Stage::Ended {
                failure: (!succeeded).then(|| Box::new(self.failure(role, exit))),
                lingers: !over && others_run && self.spec.active_deadline_seconds != Some(1),
            };
        }
        let runs = |c: &ContainerStatus| c.state.iter().any(|s| s.running.is_some());
        if spark.map_or(phase == "Running", runs) {
            return Stage::Running;
        }
        if let Some(node) = &self.spec.node_name {
            let why = (self.init_containers().chain(self.containers())).find_map(stuck);
            return match why {
                Some(_) => Stage::Pending(why),
                None => Stage::Starting(node.clone()),
            };
        }
        let gates = &self.spec.scheduling_gates;
        if gates.iter().any(|gate| gate.name == GATE) {
            return Stage::Gated;
        }
        let unscheduled = self.condition("PodScheduled", "False");
        // The API server leaves this reason behind when the last gate is lifted.
        let holds =
            |why: &StatusReason| why.reason != ReasonCode::SchedulingGated || !gates.is_empty();
        Stage::Pending(unscheduled.and_then(reason_of).filter(holds))
    }

    /// Whether the kubelet rejected the pod because of its node's state, before any container started.
    fn was_refused(&self) -> bool {
        let reason = self.status.reason.as_deref().unwrap_or_default();
        let message = self.status.message.as_deref().unwrap_or_default();
        let mut containers = self.init_containers().chain(self.containers());
        message.starts_with("Pod was rejected")
            && (reason.starts_with("OutOf") || TRANSIENT_REJECTIONS.contains(&reason))
            && containers.all(|c| c.container_id.is_none())
    }

    fn failure(&self, role: Role, spark: Option<&ContainerStateTerminated>) -> Failure {
        let text = |text: &Option<String>| text.clone().unwrap_or_default();
        let failed_init = self
            .init_containers()
            .find_map(|c| Some((c, exit(c).filter(|e| e.exit_code != 0)?)));
        let (mut reason, mut log) = (ReasonCode::DriverFailed, None);
        if self.was_refused() {
            reason = ReasonCode::DriverRefused;
        }
        let stopped = |reason: &Option<String>, message: &Option<String>| {
            let node = (self.spec.node_name.as_ref()).map(|node| format!(" on node {node}"));
            let (node, reason, message) = (text(&node), text(reason), text(message));
            format!("The {role} pod was stopped{node} ({reason}): {message}")
        };
        let message = if self.status.reason.is_some() {
            stopped(&self.status.reason, &self.status.message)
        } else if let Some(disruption) = self.condition("DisruptionTarget", "True") {
            stopped(&disruption.reason, &disruption.message)
        } else if spark.is_some_and(|exit| exit.reason.as_deref() == Some("OOMKilled")) {
            reason = ReasonCode::DriverOutOfMemory;
            format!(
                "The {role} was killed for using more memory than its pod has (OOMKilled). \
                 Raise spec.{role}.memoryOverhead."
            )
        } else if let Some(exit) = spark {
            log = Some(usage::split(&text(&exit.message)).1);
            format!("The {role}{EXITED}{}", exit.exit_code)
        } else if let Some((ContainerStatus { name, .. }, exit)) = failed_init {
            let (code, words) = (exit.exit_code, logs::last_lines(&text(&exit.message)));
            format!("The {role}'s init container {name}{EXITED}{code}: {words}")
        } else {
            format!("The {role} pod failed, and its node gave no reason.")
        };
        Failure {
            why: reason.with(message),
            code: spark.map(|exit| exit.exit_code),
            log,
            disrupted: false,
        }
    }
}

fn exit(container: &ContainerStatus) -> Option<&ContainerStateTerminated> {
    container.state.as_ref()?.terminated.as_ref()
}

/// Why the kubelet can't start a container.
fn stuck(container: &ContainerStatus) -> Option<StatusReason> {
    let waiting = container.state.as_ref()?.waiting.as_ref()?;
    let detail = waiting.message.as_deref().unwrap_or_default();
    let ContainerStatus { name, image, .. } = container;
    Some(match waiting.reason.as_deref()? {
        "ContainerCreating" | "PodInitializing" => return None,
        // The kubelet alternates between the first two.
        "ErrImagePull" | "ImagePullBackOff" | "ErrImageNeverPull" | "InvalidImageName" => {
            let fix = "check its name and spec.imagePullSecrets";
            let message = format!("The image {image} can't be pulled; {fix}. {detail}");
            ReasonCode::ImagePullFailed.with(message)
        }
        reason => ReasonCode::from(reason).with(format!("Container {name} can't start: {detail}")),
    })
}
