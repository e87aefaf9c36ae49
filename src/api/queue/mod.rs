//! The Queue resource.

mod capacity;
mod status;
mod translate;

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::field::{Quantities, rule};
pub use status::QueueStatus;

/// A share of the cluster, and the rules for the jobs that use it.
#[derive(CustomResource, JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[kube(
    group = "bobbin.dev",
    version = "v1alpha1",
    kind = "Queue",
    shortname = "bq",
    category = "bobbin",
    status = "QueueStatus",
    doc = "A queue, as in YARN's CapacityScheduler. Its name is its path, such as root.etl.daily, and so names its parent. Jobs run in leaves. Declaring root is optional.",
    printcolumn(name = "Capacity", type_ = "string", json_path = ".spec.capacity"),
    printcolumn(name = "Maximum", type_ = "string", json_path = ".spec.maximumCapacity"),
    printcolumn(name = "Guaranteed", type_ = "string", json_path = ".status.memory.guaranteed"),
    printcolumn(name = "Used", type_ = "string", json_path = ".status.memory.used"),
    printcolumn(name = "Pending", type_ = "string", json_path = ".status.memory.pending"),
    printcolumn(name = "Active", type_ = "integer", json_path = ".status.activeApplications"),
    printcolumn(name = "Waiting", type_ = "integer", json_path = ".status.waitingApplications"),
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"),
    printcolumn(name = "Warning", type_ = "string", json_path = ".status.conditions[?(@.type==\"Warning\")].reason"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    validation = Rule::new("self.metadata.name == 'root' || self.metadata.name.startsWith('root.')")
        .message("metadata.name must be the queue's path from root, such as root.etl"),
    validation = Rule::new("self.metadata.name == 'root' || !has(self.spec) || !has(self.spec.cluster)")
        .message("spec.cluster belongs to the Queue named root; move it there"),
    validation = Rule::new("self.metadata.name != 'root' || !has(self.spec) || ((!has(self.spec.capacity) || self.spec.capacity == '100%') && (!has(self.spec.maximumCapacity) || self.spec.maximumCapacity == '100%'))")
        .message("root always has 100%; set spec.capacity and spec.maximumCapacity on its children")
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct QueueSpec {
    /// Settings for the whole cluster, which YARN kept in yarn-site.xml. Root only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<ClusterSpec>,
    /// Other spellings of the last part of the queue's name, such as A_Team. Jobs may use them too.
    #[schemars(length(max = 16), inner(length(min = 1, max = 256)))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<String>,
    /// The guarantee on the default partition: a percentage of the parent's (50%), a weight among
    /// siblings (3w), or a list by resource (memory=100Gi,cpu=40), each part in any of the three
    /// forms. Resources that a list leaves out follow memory. Unset, the queue only borrows.
    #[schemars(transform = capacity::guarantee_rule)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capacity: Option<String>,
    /// The most that the queue may hold of the default partition: a percentage of the parent's
    /// maximum (80%), or a list by resource (memory=200Gi,cpu=80). The default is 100%.
    #[schemars(transform = capacity::maximum_rule)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub maximum_capacity: Option<String>,
    /// The part of the queue that drivers may take, YARN's maximum-am-resource-percent. It bounds
    /// how many applications run at once; the first always starts. The default is 10%.
    #[schemars(transform = capacity::percent_rule)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub maximum_driver_share: Option<String>,
    /// The most that one user may hold, as a multiple of the queue's guarantee. Unset or -1, a
    /// user may grow to the queue's maximum. YARN's default is 1.
    #[schemars(transform = rule(
        "self > 0.0 || self == -1.0",
        "userLimitFactor must be above 0, or -1 for no ceiling"
    ))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user_limit_factor: Option<f64>,
    /// Competing users share the queue equally, but each may have at least this percentage. At 25,
    /// up to four share it. The default, 100, serves the first user in full.
    #[schemars(transform = rule(
        "self >= 0.0 && self <= 100.0",
        "minimumUserLimitPercent must be a number from 0 to 100"
    ))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub minimum_user_limit_percent: Option<f64>,
    /// How many applications may run at once in this queue and those below it. The rest wait,
    /// oldest first. The default is no limit.
    #[schemars(with = "Option<i32>", transform = rule("self >= 0", "maxParallelApps must be 0 or more; remove it for no limit"))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_parallel_apps: Option<usize>,
    /// How many applications the leaf takes, running or waiting. More are refused. The default is 10000.
    #[schemars(with = "Option<i32>", transform = rule("self >= 0", "maximumApplications must be 0 or more"))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub maximum_applications: Option<usize>,
    /// Which of a leaf's applications is served first. Fifo, the default: the oldest. Fair: the
    /// one that holds the least memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ordering_policy: Option<OrderingPolicy>,
    /// The NodePartition for jobs that name none. Children that may use it inherit it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_partition: Option<String>,
    /// The NodePartition for drivers that name none, ahead of defaultPartition.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_driver_partition: Option<String>,
    /// The NodePartitions that the queue may use besides the default one, by name or "*" for all.
    /// An entry grants access, with or without a capacity. Unset, the parent's access applies.
    #[schemars(extend("maxProperties" = 64), transform = rule(
        "!('default' in self)",
        "partitions can't list default; set spec.capacity and spec.maximumCapacity for it"
    ))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partitions: Option<BTreeMap<String, PartitionShare>>,
    /// Spark properties for the SparkApplications of this queue and those below it, like
    /// spark-defaults.conf. A nearer queue's, and the job's own, win.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub spark_defaults: BTreeMap<String, String>,
    /// Spark properties that beat the job's own. An ancestor's beat these.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub spark_overrides: BTreeMap<String, String>,
}

/// Settings for the whole cluster.
#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ClusterSpec {
    /// The step to which requests are rounded up before queue and user are charged, for memory and
    /// cpu. The default is 1Gi of memory; cpu is rounded only if it is set.
    #[schemars(extend("x-kubernetes-preserve-unknown-fields" = null))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub minimum_allocation: Option<Quantities>,
    /// The most that one pod may request, by resource. More is refused, never shrunk. The default
    /// is the largest node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub maximum_allocation: Option<Quantities>,
    /// What quotas count. Dominant, the default: every resource, compared by the largest share.
    /// Memory: memory alone. A node must have room for every resource under both.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_calculator: Option<ResourceCalculator>,
}

/// A queue's share of one NodePartition.
#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PartitionShare {
    /// The guarantee there, in the forms of spec.capacity. Unset, the queue only borrows.
    #[schemars(transform = capacity::guarantee_rule)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capacity: Option<String>,
    /// The most that the queue may hold there, in the forms of spec.maximumCapacity.
    #[schemars(transform = capacity::maximum_rule)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub maximum_capacity: Option<String>,
    /// The part of the guarantee there that drivers may take. The default is spec.maximumDriverShare.
    #[schemars(transform = capacity::percent_rule)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub maximum_driver_share: Option<String>,
}

#[derive(JsonSchema, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OrderingPolicy {
    Fifo,
    Fair,
}

#[derive(JsonSchema, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ResourceCalculator {
    Dominant,
    Memory,
}
