//! What administrators declare: cluster settings, queues and partitions.

use std::collections::BTreeMap;

use super::amounts::Amounts;
use super::calculator::CalculatorKind;
use super::filter::{Requirement, Toleration};

pub const ROOT: &str = "root";
/// The queue that exists while no other does, and the one for a job that names none.
pub const DEFAULT_QUEUE: &str = "root.default";
/// The nodes that match no other partition.
pub const DEFAULT_PARTITION: &str = "default";
/// As a key of [`QueueConfig::partitions`], every partition that has no entry of its own.
pub const ANY_PARTITION: &str = "*";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Config {
    pub cluster: ClusterConfig,
    /// By path, such as `root.etl`.
    pub queues: BTreeMap<String, QueueConfig>,
    pub partitions: BTreeMap<String, PartitionConfig>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ClusterConfig {
    pub minimum_allocation: Amounts,
    /// By resource name.
    pub maximum_allocation: BTreeMap<String, i64>,
    pub calculator: CalculatorKind,
}

impl Default for ClusterConfig {
    fn default() -> Self {
        Self {
            minimum_allocation: Amounts::new(1024, 0),
            maximum_allocation: BTreeMap::new(),
            calculator: CalculatorKind::Dominant,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct QueueConfig {
    pub aliases: Vec<String>,
    /// On the default partition.
    pub quota: Quota,
    /// The other partitions that it may use. Without any, it may use its parent's.
    pub partitions: Option<BTreeMap<String, Quota>>,
    pub default_partition: Option<String>,
    pub default_driver_partition: Option<String>,
    /// `None` lets one user grow to the queue's maximum.
    pub user_limit_factor: Option<f64>,
    pub minimum_user_limit_percent: f64,
    pub max_parallel_apps: Option<usize>,
    pub maximum_applications: usize,
    pub ordering: Ordering,
}

impl Default for QueueConfig {
    fn default() -> Self {
        Self {
            aliases: Vec::new(),
            quota: Quota::default(),
            partitions: None,
            default_partition: None,
            default_driver_partition: None,
            user_limit_factor: None,
            minimum_user_limit_percent: 100.0,
            max_parallel_apps: None,
            maximum_applications: 10_000,
            ordering: Ordering::Fifo,
        }
    }
}

/// A queue's settings on one partition.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Quota {
    pub capacity: Option<Capacity>,
    /// Holds no weights.
    pub maximum: Option<Capacity>,
    /// A fraction. On a named partition it defaults to the queue's own.
    pub driver_share: Option<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Capacity {
    /// A percentage or weight of every resource.
    Uniform(Share),
    /// By resource name. In a guarantee, the others follow memory; in a maximum, they are unlimited.
    Vector(BTreeMap<String, Share>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Share {
    /// In the units of [`Amounts`].
    Absolute(i64),
    Percent(f64),
    Weight(f64),
}

/// The order of a leaf's applications.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ordering {
    Fifo,
    /// Least memory in use first.
    Fair,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PartitionConfig {
    pub selector: Vec<Requirement>,
    /// The taints that its nodes may have and still count towards its total.
    pub tolerations: Vec<Toleration>,
    /// Otherwise the default partition's executors may borrow it.
    pub exclusive: bool,
    pub placement: Placement,
    pub scales_to: Option<ScalesTo>,
}

impl Default for PartitionConfig {
    fn default() -> Self {
        Self {
            selector: Vec::new(),
            tolerations: Vec::new(),
            exclusive: true,
            placement: Placement::Spread,
            scales_to: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// On the node with the most free memory.
    Spread,
    /// On the node with the least that will do.
    Pack,
}

/// The size that an autoscaler would grow a partition to. A resource at zero is not bounded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScalesTo {
    pub total: Amounts,
    pub largest_node: Amounts,
}
