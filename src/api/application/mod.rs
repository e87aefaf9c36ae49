//! The SparkApplication resource. Its fields have the names and meaning of Kubeflow's v1beta2.
//!
//! The spec is here, with its larger parts in `role` and `options`. `parse` reads a spec without
//! losing a field, and `schema` has the parts of the CRD that can't be derived.

mod newer_fields;
mod options;
mod parse;
mod role;
pub(super) mod schema;
mod status;

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Volume;
use kube::CustomResource;

use super::{apply, crd_enum, crd_object};
pub use newer_fields::restore_newer_fields;
pub use options::{Monitoring, Restart, RestartPolicy, UiOptions};
pub use role::{DriverSpec, ExecutorSpec, Gpu, RoleSpec};
pub use status::{
    ApplicationState, DriverInfo, ExecutorCounts, ExecutorLoss, ExecutorPoint, LossCause,
    PreemptedTotals, PreviousAttempt, RoleStatus, RoleUsage, ShuffleStatus, SparkApplicationStatus,
    State, Usage, WAITING,
};

/// The job: what to run, how large, and in which queue. An edit stops it and runs it again, unless
/// it is to suspend, timeToLiveSeconds, pendingTimeoutSeconds or the fields for retries.
#[apply(crd_object)]
#[derive(CustomResource)]
#[kube(
    group = "bobbin.dev",
    version = "v1alpha1",
    kind = "SparkApplication",
    namespaced,
    shortname = "bapp",
    category = "bobbin",
    status = "SparkApplicationStatus",
    doc = "A Spark job that runs in a queue. Bobbin creates the driver pod, NAME-driver, and the driver creates the executors.",
    printcolumn(name = "State", type_ = "string", json_path = ".status.applicationState.state"),
    printcolumn(name = "Queue", type_ = "string", json_path = ".status.queue"),
    printcolumn(name = "User", type_ = "string", json_path = ".status.user"),
    printcolumn(name = "Executors", type_ = "integer", json_path = ".status.executors.running"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.reason"),
    printcolumn(name = "Attempts", type_ = "integer", json_path = ".status.executionAttempts", priority = 1),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    validation = Rule::new("size(self.metadata.name) <= 63")
        .message("metadata.name is longer than 63 characters; shorten it, since it labels the job's pods"),
    validation = Rule::new("has(self.spec.mainApplicationFile) || has(self.spec.mainClass)")
        .message("spec.mainApplicationFile is required, unless spec.mainClass names a class in the image")
)]
#[schemars(transform = schema::refuse_ingress("driverIngressOptions", schema::objects))]
pub struct SparkApplicationSpec {
    /// The queue to run in: a path such as root.etl.daily, or a leaf's name if only one leaf has it.
    /// The default is batchSchedulerOptions.queue, else spark.yarn.queue, else the leaf default.
    pub queue: Option<String>,
    /// Whose limits the job counts against. The default is its sender or, without the webhook,
    /// the namespace's name.
    pub user: Option<String>,
    /// The NodePartition to run on. The default is the queue's defaultPartition.
    pub partition: Option<String>,
    /// The job's place in its queue: a higher one goes first. The default is spark.yarn.priority,
    /// else the value of batchSchedulerOptions.priorityClassName, else the queue's
    /// defaultApplicationPriority. As in YARN, maxParallelApps still admits the oldest first.
    pub priority: Option<i32>,
    /// How long the job may wait and run before it is failed, such as 90m, from when its driver pod
    /// is created. The default is the queue's defaultApplicationLifetime, and its
    /// maximumApplicationLifetime is the most.
    #[schemars(transform = super::field::duration_rule)]
    pub lifetime: Option<String>,
    /// How shuffle output outlives idle executors. Service: the node's shuffle service keeps it.
    /// Tracking: an executor that holds some is kept, for a time. Auto, the default, is Service
    /// where that is installed and the job brings no local directories or secret of its own.
    pub shuffle: Option<Shuffle>,
    /// The job's language. Python and R get 40% memory overhead by default, the others 10%.
    #[serde(rename = "type")]
    pub language: Language,
    /// The version of Spark in the image, such as 4.1.2. It becomes the pods' spark-version label.
    pub spark_version: Option<String>,
    /// cluster or client. In both, the driver runs in a pod of its own.
    #[schemars(transform = schema::rule(
        "self in ['cluster', 'client']",
        "spec.mode must be cluster or client; for a driver that you start yourself, use bobbin conf"
    ))]
    pub mode: Option<String>,
    /// The Hadoop user to impersonate, as spark-submit's --proxy-user.
    pub proxy_user: Option<String>,
    /// The Spark image. The default is the queue's spark.kubernetes.container.image, else the operator's.
    pub image: Option<String>,
    /// When to pull the image: Always, IfNotPresent (the default) or Never.
    #[schemars(transform = schema::rule(
        "self in ['Always', 'IfNotPresent', 'Never']",
        "spec.imagePullPolicy must be Always, IfNotPresent or Never"
    ))]
    pub image_pull_policy: Option<String>,
    /// The names of Secrets with which to pull images.
    pub image_pull_secrets: Vec<String>,
    /// The class to run, for Java and Scala. The default is the jar's Main-Class.
    pub main_class: Option<String>,
    /// The jar, Python or R file to run: local:///path in the image or a volume, or a URL that
    /// the driver can fetch. Without one, mainClass must be on the image's class path.
    #[schemars(transform = schema::rule(
        "self != '' && !self.startsWith('-')",
        "spec.mainApplicationFile must name a file, such as local:///opt/job/main.py"
    ))]
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub main_application_file: String,
    /// The job's arguments. $(NAME) stands for an environment variable of the driver.
    pub arguments: Vec<String>,
    /// Spark properties. They beat the queue's sparkDefaults, and lose to its sparkOverrides and
    /// to the fields of this spec. In a value, ${secret:NAME/KEY} stands for a key of a Secret.
    pub spark_conf: BTreeMap<String, String>,
    /// Hadoop properties, which become Spark properties with the prefix spark.hadoop.
    pub hadoop_conf: BTreeMap<String, String>,
    /// A ConfigMap of files such as log4j2.properties, mounted as SPARK_CONF_DIR.
    pub spark_config_map: Option<String>,
    /// A ConfigMap of files such as core-site.xml, mounted as HADOOP_CONF_DIR.
    pub hadoop_config_map: Option<String>,
    /// A Secret of such files, for those that hold credentials. Where both have a file, the
    /// ConfigMap's counts.
    pub hadoop_secret: Option<String>,
    /// Volumes, as in a pod, for the driver and executors to mount. One whose name starts with
    /// spark-local-dir- holds Spark's scratch and shuffle files.
    #[schemars(schema_with = "schema::objects")]
    pub volumes: Vec<Volume>,
    /// The driver's size and pod.
    #[serde(default)]
    pub driver: DriverSpec,
    /// The executors' number, size and pods.
    #[serde(default)]
    pub executor: ExecutorSpec,
    /// Files and packages that the job needs.
    pub deps: Option<Dependencies>,
    /// Whether to run the job again when it ends.
    pub restart_policy: Option<RestartPolicy>,
    /// The default of restartPolicy.onFailureRetries.
    #[schemars(range(min = 0))]
    pub failure_retries: Option<i32>,
    /// The default of both of restartPolicy's intervals, in seconds.
    #[schemars(range(min = 1))]
    pub retry_interval: Option<i64>,
    /// Set true to delete the job's pods and hold it. Set false again, and it runs from the start.
    pub suspend: Option<bool>,
    /// The seconds after the job has ended at which it is deleted. The default is never.
    pub time_to_live_seconds: Option<i64>,
    /// The seconds that the job may wait for its driver to start. After that it fails, and never
    /// starts. The default is no limit.
    #[schemars(range(min = 1))]
    pub pending_timeout_seconds: Option<i64>,
    /// The Service, NAME-ui-svc, that leads to Spark's UI while the driver runs.
    #[serde(rename = "sparkUIOptions")]
    pub spark_ui_options: Option<UiOptions>,
    /// Only false is supported.
    #[schemars(transform = schema::rule(
        "!self",
        "driverPodDisruptionBudget is not supported: remove it; a budget holds up node drains, so it takes the right to create a PodDisruptionBudget"
    ))]
    pub driver_pod_disruption_budget: Option<bool>,
    /// Labels for the driver and executor pods.
    pub labels: BTreeMap<String, String>,
    /// Labels that a node must have to run the driver or an executor.
    pub node_selector: BTreeMap<String, String>,
    /// The major version of Python. Only 3 is supported.
    #[schemars(transform = schema::rule(
        "self == '3'",
        "spec.pythonVersion must be \"3\"; Spark no longer runs Python 2"
    ))]
    pub python_version: Option<String>,
    /// Memory overhead as a share of the heap, such as "0.2", where memoryOverhead is not set.
    #[schemars(transform = schema::rule(
        "self.matches('^[0-9]*[.]?[0-9]+$')",
        "spec.memoryOverheadFactor must be a decimal number in quotes, such as \"0.2\""
    ))]
    pub memory_overhead_factor: Option<String>,
    /// How the number of executors follows the work. It is on unless switched off.
    pub dynamic_allocation: Option<DynamicAllocation>,
    /// Spark's metrics, and the Prometheus exporter.
    pub monitoring: Option<Monitoring>,
    /// The scheduler that the job was written for, such as volcano. Bobbin takes its place.
    pub batch_scheduler: Option<String>,
    /// The job's queue, priority and least size, as Kubeflow gives them to a batch scheduler.
    pub batch_scheduler_options: Option<options::BatchSchedulerOptions>,
    /// What `parse` read, with the pod fields that are newer than our types.
    #[serde(skip)]
    pub written: serde_json::Value,
}

#[apply(crd_enum)]
#[derive(Default)]
pub enum Language {
    Java,
    #[default]
    Scala,
    Python,
    R,
}

#[apply(crd_enum)]
#[derive(Default, clap::ValueEnum)]
pub enum Shuffle {
    #[default]
    Auto,
    Service,
    Tracking,
}

#[apply(crd_object)]
pub struct Dependencies {
    /// Jars for the class path, as spark-submit's --jars.
    pub jars: Vec<String>,
    /// Files for each executor's working directory, as --files.
    pub files: Vec<String>,
    /// Python files and archives for the PYTHONPATH, as --py-files.
    pub py_files: Vec<String>,
    /// Archives to unpack in each executor's working directory, as --archives.
    pub archives: Vec<String>,
    /// Maven packages, each group:artifact:version, as --packages.
    pub packages: Vec<String>,
    /// Maven packages to leave out, each group:artifact, as --exclude-packages.
    pub exclude_packages: Vec<String>,
    /// More Maven repositories to search, as --repositories.
    pub repositories: Vec<String>,
}

#[apply(crd_object)]
#[schemars(transform = schema::rule(
        "!has(self.minExecutors) || !has(self.maxExecutors) || self.minExecutors <= self.maxExecutors",
        "spec.dynamicAllocation.minExecutors is above maxExecutors; lower the one or raise the other"
    ))]
pub struct DynamicAllocation {
    /// Set false to keep executor.instances executors for the whole job.
    pub enabled: Option<bool>,
    /// How many executors to start with, between the minimum and the maximum. If
    /// executor.instances is larger, that counts.
    #[schemars(range(min = 0))]
    pub initial_executors: Option<i32>,
    /// How many executors to keep even when idle. The default is 0. The driver starts only when
    /// this many, and at least one, can start too.
    #[schemars(range(min = 0))]
    pub min_executors: Option<i32>,
    /// The most executors to ask for. The default is executor.instances, or 2 for a job that gives
    /// neither a count nor any setting of dynamic allocation.
    #[schemars(range(min = 1))]
    pub max_executors: Option<i32>,
    /// Set true to track shuffles even where the shuffle service could be used.
    pub shuffle_tracking_enabled: Option<bool>,
    /// With shuffle tracking, the milliseconds for which an idle executor is kept for its shuffle
    /// output. The default is 30 minutes.
    #[schemars(range(min = 0))]
    pub shuffle_tracking_timeout: Option<i64>,
}
