//! The names that Bobbin reads and writes on pods and namespaces.

/// The `schedulerName` of the pods that Bobbin binds, and its field manager.
pub const SCHEDULER: &str = "bobbin";
/// The label, with the SparkApplication's name, on its driver and executors.
pub const APPLICATION: &str = "bobbin.dev/spark-application";

// What a pod asks for. Each is read as an annotation first, which can hold any text, then as a label.
pub const QUEUE: &str = "bobbin.dev/queue";
pub const USER: &str = "bobbin.dev/user";
pub const PARTITION: &str = "bobbin.dev/partition";
pub const APP: &str = "bobbin.dev/app";
/// The user's groups, separated by commas, the primary one first.
pub const GROUPS: &str = "bobbin.dev/groups";
/// The application's priority, a whole number.
pub const PRIORITY: &str = "bobbin.dev/priority";
/// How long the application may live, such as `2h`.
pub const LIFETIME: &str = "bobbin.dev/lifetime";
/// The time, such as `2026-01-31T06:00:00Z`, from which the pod is no longer given a node.
pub const START_BY: &str = "bobbin.dev/start-by";
/// On a driver: how many executors must be able to start before it is bound.
pub const MIN_EXECUTORS: &str = "bobbin.dev/min-executors";
/// Beside [`MIN_EXECUTORS`]: such an executor, as a Pod in JSON. Only what scheduling reads counts.
pub const EXECUTOR_POD: &str = "bobbin.dev/executor-pod";
/// `true` on a pod that may only run where the shuffle service is ready.
pub const NEEDS_SHUFFLE_SERVICE: &str = "bobbin.dev/needs-shuffle-service";

// Annotations that move, reprioritise or kill a submitted application. They are added to a
// SparkApplication, or to an application's pods.
/// The full path of the queue that it has been moved to. This beats [`CHARGED_QUEUE`].
pub const MOVED_TO: &str = "bobbin.dev/moved-to";
pub const SET_PRIORITY: &str = "bobbin.dev/set-priority";
/// The user who has killed it.
pub const KILLED_BY: &str = "bobbin.dev/killed-by";
pub const ORDERS: [&str; 3] = [MOVED_TO, SET_PRIORITY, KILLED_BY];

/// On a SparkApplication: what `spark.yarn.tags` held.
pub const TAGS: &str = "bobbin.dev/tags";
/// On a SparkApplication in client mode: the Lease that its command renews. The job ends when that stops.
pub const CLIENT_LEASE: &str = "bobbin.dev/client-lease";
/// On a SparkApplication whose `spec.user` is a default, not a choice, so the webhook may replace it.
pub const PRESUMED_USER: &str = "bobbin.dev/presumed-user";

/// On the job of a schedule or a SparkConnect: that owner's UID, and a digest of the spec that it came from.
pub const OWNER: &str = "bobbin.dev/owner";
pub const OWNER_VERSION: &str = "bobbin.dev/owner-version";

/// The finalizer that keeps a deleted queue until its applications have ended. Root never has it,
/// since root exists whether it is declared or not.
pub const DRAIN: &str = "bobbin.dev/drain";

// Spark's own labels.
pub const SPARK_APP: &str = "spark-app-selector";
pub const SPARK_ROLE: &str = "spark-role";
pub const SPARK_EXECUTOR: &str = "spark-exec-id";
pub const DRIVER: &str = "driver";
pub const EXECUTOR: &str = "executor";
/// Starts the id of every application that Bobbin submits. Its driver is a pod, labelled with the id.
pub const APP_ID_PREFIX: &str = "bobbin-";
/// The name of the driver's port for Spark's UI.
pub const UI_PORT: &str = "spark-ui";

/// The `spark.app.id` of the first attempt of the job with this UID.
pub fn first_app_id(uid: &str) -> String {
    format!("{APP_ID_PREFIX}{}", uid.replace('-', ""))
}

// The annotations that a Binding leaves on its pod. Accounts are rebuilt from these.
pub const CHARGED_QUEUE: &str = "bobbin.dev/charged-queue";
pub const CHARGED_USER: &str = "bobbin.dev/charged-user";
pub const CHARGED_PARTITION: &str = "bobbin.dev/charged-partition";
pub const CHARGED_APP: &str = "bobbin.dev/charged-app";
/// `driver`, `executor`, or `borrower` for one on a shared partition that it did not ask for.
pub const CHARGED_AS: &str = "bobbin.dev/charged-as";
/// Such as `memory=2048Mi,cpu=1`.
pub const CHARGE: &str = "bobbin.dev/charge";

/// The label, with the value [`SHUFFLE_COMPONENT`], that marks the shuffle service's pods.
pub const COMPONENT: &str = "bobbin.dev/component";
pub const SHUFFLE_COMPONENT: &str = "shuffle-service";
/// On a pod of the shuffle service: a token for its disks and its port.
pub const SHUFFLE_SETUP: &str = "bobbin.dev/shuffle-setup";

/// The audience of the service account tokens that the operator and drivers show the gateway.
pub const GATEWAY_AUDIENCE: &str = "gateway.bobbin.dev";

/// The condition that says why Bobbin evicts a pod whose job ends with it, or a SparkApplication's.
pub const EVICTED: &str = "bobbin.dev/Evicted";

// The annotations that a preemption leaves beside [`EVICTED`], for the job's status.
/// The queue that the pod's room is for.
pub const PREEMPTED_FOR: &str = "bobbin.dev/preempted-for";
pub const LOST_TASK_SECONDS: &str = "bobbin.dev/lost-task-seconds";
/// On the Event of a preemption: a label, and an annotation with the page's row in JSON.
pub const PREEMPTION: &str = "bobbin.dev/preemption";
