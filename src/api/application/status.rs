//! What Bobbin reports of a job. Nothing here grows with the number of executors.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Shuffle;
use crate::api::{apply, crd_enum, crd_object};

/// The type of the condition that says what the job's pods wait for.
pub const WAITING: &str = "Waiting";

/// Where the job stands, and what it is charged.
#[serde_with::apply(i32 => #[serde(default, skip_serializing_if = "is_zero")])]
#[apply(crd_object)]
pub struct SparkApplicationStatus {
    /// The job's state and, if it failed, the cause.
    pub application_state: Option<ApplicationState>,
    /// In one word, what the job waits for or why it failed.
    pub reason: Option<String>,
    /// Waiting is True while the driver, or else an executor, can't start. Its message has the
    /// numbers and the setting to change.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The full path of the job's queue.
    pub queue: Option<String>,
    /// Whose limits the job counts against.
    pub user: Option<String>,
    /// This attempt's spark.app.id, which is also its pods' spark-app-selector label.
    pub spark_application_id: Option<String>,
    /// The driver pod, once it has been created.
    pub driver_info: Option<DriverInfo>,
    /// What the driver asks for and is charged.
    pub driver: Option<RoleStatus>,
    /// What each executor asks for and is charged.
    pub executor: Option<RoleStatus>,
    /// How many executors there are now.
    pub executors: Option<ExecutorCounts>,
    /// How many there have been in this attempt: at most 40 points, the oldest first. Each holds until
    /// the next, and has the most of its stretch.
    pub executor_history: Vec<ExecutorPoint>,
    /// Once the driver has ended: what its pods used of their charge, and the sizes that would have done.
    pub usage: Option<Usage>,
    /// How shuffle output is kept, and why.
    pub shuffle: Option<ShuffleStatus>,
    /// When the driver pod was created, or the job was last refused.
    pub last_submission_attempt_time: Option<Time>,
    /// When this attempt's driver was first seen to run.
    pub start_time: Option<Time>,
    /// When the job ended or, while it is FAILING, its last attempt.
    pub termination_time: Option<Time>,
    /// When this attempt became due, if that is not when the job was created.
    /// pendingTimeoutSeconds counts from here.
    pub pending_since: Option<Time>,
    /// Names this attempt. It is the same as sparkApplicationId.
    #[serde(rename = "submissionID")]
    pub submission_id: Option<String>,
    /// How often this attempt has been submitted, refusals included.
    pub submission_attempts: i32,
    /// How many drivers the job has had since its spec last changed.
    pub execution_attempts: i32,
    /// How many attempts in a row have failed. restartPolicy.onFailureRetries limits this.
    pub failed_attempts: i32,
    /// How many drivers have been discarded, for any reason. It is never reset, and keeps each
    /// attempt's id apart.
    pub reruns: i32,
    /// The last attempt to be discarded, and why.
    pub previous_attempt: Option<PreviousAttempt>,
    /// The last five executors that were lost, the latest last. Those released as idle are not losses.
    pub executor_losses: Vec<ExecutorLoss>,
    /// What Bobbin's preemptions have cost the job since its spec last changed.
    pub preempted: Option<PreemptedTotals>,
    /// This attempt's page on the History Server, if one is configured.
    #[serde(rename = "historyServerURL")]
    pub history_server_url: Option<String>,
    /// The metadata.generation that this status is about.
    pub observed_generation: Option<i64>,
    /// A digest of the fields of the spec whose change runs the job again.
    pub spec_hash: Option<String>,
}

fn is_zero<T: Default + PartialEq>(count: &T) -> bool {
    *count == T::default()
}

impl SparkApplicationStatus {
    pub fn state(&self) -> Option<State> {
        self.application_state.as_ref().map(|s| s.state)
    }

    pub fn error_message(&self) -> Option<&str> {
        self.application_state.as_ref()?.error_message.as_deref()
    }

    pub fn has_ended(&self) -> bool {
        self.state().is_some_and(State::has_ended)
    }

    /// Between two attempts, a job has both an error and something that it waits for.
    pub fn reason_and_message(&self) -> (Option<String>, Option<String>) {
        let mut conditions = self.conditions.iter().filter(|_| !self.has_ended());
        let waiting = conditions.find(|c| c.type_ == WAITING && c.status == "True");
        let mut sentences = Vec::from_iter(waiting.map(|c| c.message.as_str()));
        sentences.extend(self.error_message());
        sentences.dedup();
        let reason = waiting.map(|c| c.reason.clone()).or(self.reason.clone());
        (reason, (!sentences.is_empty()).then(|| sentences.join(" ")))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApplicationState {
    /// SUBMITTED until the driver runs, then RUNNING, then COMPLETED or FAILED. Between attempts:
    /// FAILING while it waits to retry, and PENDING_RERUN while the old driver goes. With
    /// spec.suspend: SUSPENDING, then SUSPENDED.
    pub state: State,
    /// Why the job was refused or failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_message: Option<String>,
}

#[apply(crd_enum)]
#[derive(strum::IntoStaticStr)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum State {
    Submitted,
    Running,
    Completed,
    Failed,
    Failing,
    PendingRerun,
    Suspending,
    Suspended,
}

impl State {
    /// As in the status.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether the job is over for good, unless its spec changes.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Completed | Self::Failed)
    }
}

#[apply(crd_object)]
pub struct DriverInfo {
    /// The driver pod's name.
    pub pod_name: String,
    /// Its UID. Another pod of the same name is not this job's driver.
    #[serde(rename = "podUID")]
    pub pod_uid: String,
    /// The Service that leads to Spark's UI, while the driver runs.
    #[serde(rename = "webUIServiceName")]
    pub web_ui_service_name: Option<String>,
    /// The cluster IP and port of the UI's Service.
    #[serde(rename = "webUIAddress")]
    pub web_ui_address: Option<String>,
    /// The port of the UI's Service.
    #[serde(rename = "webUIPort")]
    pub web_ui_port: Option<i32>,
}

#[apply(crd_object)]
pub struct PreviousAttempt {
    /// Its spark.app.id.
    pub spark_application_id: String,
    /// Why it failed; or Completed, Suspended or SpecChanged.
    pub reason: String,
    /// The reason, in words.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExecutorLoss {
    /// The executor's pod.
    pub pod_name: String,
    /// The node that it ran on.
    pub node: String,
    /// When it was lost.
    pub time: Time,
    /// OutOfMemory, Preempted, NodeLost, Evicted or Crashed.
    pub reason: LossCause,
    /// If Bobbin preempted it, the queue that its room was for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claimant_queue: Option<String>,
    /// If Bobbin preempted it, how long its running tasks had run, added up. Absent if the driver
    /// did not say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost_task_seconds: Option<i64>,
    /// The reason, in words.
    pub message: String,
}

#[apply(crd_object)]
pub struct PreemptedTotals {
    /// How many executors were preempted. Each is counted once its pod has gone.
    pub executors: i64,
    /// How long their running tasks had run, added up, as far as the driver said.
    pub lost_task_seconds: i64,
}

#[apply(crd_enum)]
pub enum LossCause {
    OutOfMemory,
    Preempted,
    NodeLost,
    Evicted,
    Crashed,
}

#[apply(crd_object)]
pub struct RoleStatus {
    /// The partition that the pod asks for.
    pub partition: String,
    /// The JVM's heap.
    #[serde(rename = "heapMiB")]
    pub heap_mib: i64,
    /// The memory beyond the heap that the job or Spark's default asks for, before rounding.
    #[serde(rename = "overheadMiB")]
    pub overhead_mib: Option<i64>,
    /// Heap, overhead, off-heap and PySpark memory, and what other containers request.
    #[serde(rename = "requestMiB")]
    pub request_mib: i64,
    /// What queue and user pay: the request, rounded up to the minimum allocation.
    #[serde(rename = "chargedMiB")]
    pub charged_mib: i64,
    /// The charge less the request. The pod gets it as more overhead.
    #[serde(rename = "slackMiB")]
    pub slack_mib: i64,
    /// The minimum allocation, which the charge is a multiple of.
    #[serde(rename = "stepMiB")]
    pub step_mib: Option<i64>,
    /// The largest heap that would be charged one minimum allocation less, if there is one.
    #[serde(rename = "slotSavingHeapMiB")]
    pub slot_saving_heap_mib: Option<i64>,
    /// The request and the charge in words, with the sum.
    pub message: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ExecutorCounts {
    /// Executors that wait for a node, or are starting.
    pub pending: i32,
    /// Executors that run.
    pub running: i32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ExecutorPoint {
    /// From when.
    pub time: Time,
    /// Executors that waited for a node, or were starting.
    pub pending: i32,
    /// Executors that ran.
    pub running: i32,
}

#[apply(crd_object)]
pub struct Usage {
    /// What the driver used.
    pub driver: Option<RoleUsage>,
    /// What any one executor used at most. Absent if no task ran for long enough to be sampled.
    pub executor: Option<RoleUsage>,
}

#[apply(crd_object)]
pub struct RoleUsage {
    /// The most pods that ran at once.
    pub pods: i64,
    /// What each was charged.
    #[serde(rename = "chargedMiB")]
    pub charged_mib: i64,
    /// The most resident memory of one pod's JVM and its Python or R processes.
    #[serde(rename = "peakMemoryMiB")]
    pub peak_memory_mib: i64,
    /// The most heap in use, with garbage that had yet to be collected.
    #[serde(rename = "peakHeapMiB")]
    pub peak_heap_mib: i64,
    /// Spark's cores for each pod.
    pub cores: i64,
    /// The most of them that one executor's tasks took at once.
    pub peak_busy_cores: Option<i64>,
    /// The CPU that a pod used on average. For an executor, that of its tasks' threads in the JVM.
    pub average_millicores: i64,
    /// A heap that would have done, if the job completed and one would be charged less.
    #[serde(rename = "suggestedHeapMiB")]
    pub suggested_heap_mib: Option<i64>,
    /// The overhead to set with it: half as much again as was resident beyond the heap.
    #[serde(rename = "suggestedOverheadMiB")]
    pub suggested_overhead_mib: Option<i64>,
    /// The cores that would have done, if fewer would.
    pub suggested_cores: Option<i64>,
    /// How many minimum allocations the suggested heap saves, over all the pods.
    pub slots_saved: Option<i64>,
    /// The same in words.
    pub message: String,
}

#[apply(crd_object)]
pub struct ShuffleStatus {
    /// Service or Tracking.
    pub mode: Shuffle,
    /// Why.
    pub reason: String,
    /// The name of the Secret, made for this attempt, with which it authenticates to the shuffle service.
    pub secret_name: Option<String>,
    /// What the attempt keeps on all nodes' shuffle disks, such as 1.5Gi, when last measured.
    pub disk_used: Option<String>,
}
