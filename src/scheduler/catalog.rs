//! The Queues and NodePartitions as declared: the engine's configuration, and their status.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::{Value, json};
use tracing::warn;

use super::watch::Change;
use super::writes::{Kind, StatusWrite};
use crate::api::condition::conditions;
use crate::api::field::{Invalid, read_spec};
use crate::api::partition::{NodePartitionSpec, NodePartitionStatus};
use crate::api::queue::{QueueSpec, QueueStatus};
use crate::engine::{
    ClusterConfig, Config, Engine, Finding, PartitionConfig, QueueConfig, QueueReport,
};

/// A spec, and what it means to the engine.
pub trait Declaration: Sized {
    fn read(name: &str, spec: &Value) -> Result<Self, Invalid>;
}

pub struct DeclaredQueue {
    pub spec: QueueSpec,
    config: QueueConfig,
    cluster: Option<ClusterConfig>,
}

pub struct DeclaredPartition {
    pub spec: NodePartitionSpec,
    config: PartitionConfig,
}

impl Declaration for DeclaredQueue {
    fn read(name: &str, spec: &Value) -> Result<Self, Invalid> {
        let spec: QueueSpec = read_spec(spec)?;
        let (config, cluster) = spec.translate(name)?;
        Ok(Self {
            spec,
            config,
            cluster,
        })
    }
}

impl Declaration for DeclaredPartition {
    fn read(name: &str, spec: &Value) -> Result<Self, Invalid> {
        let spec: NodePartitionSpec = read_spec(spec)?;
        let config = spec.translate(name)?;
        Ok(Self { spec, config })
    }
}

struct Entry<T> {
    /// The UID and generation, which change when the spec does.
    version: (Option<String>, Option<i64>),
    declared: Result<T, Invalid>,
    status: Value,
}

/// All resources of one kind. A malformed one is kept, to be told so, and is otherwise left out.
pub struct Shelf<T>(BTreeMap<String, Entry<T>>);

impl<T> Default for Shelf<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Declaration> Shelf<T> {
    /// True if a spec has changed, come or gone.
    pub fn apply(&mut self, change: Change<DynamicObject>) -> bool {
        match change {
            Change::Lost => false,
            Change::Listed(objects) => {
                self.0.clear();
                for object in objects {
                    self.put(object);
                }
                true
            }
            Change::Applied(object) => self.put(object),
            Change::Deleted(object) => self.0.remove(&object.name_any()).is_some(),
        }
    }

    fn put(&mut self, mut object: DynamicObject) -> bool {
        let name = object.name_any();
        let version = (object.uid(), object.metadata.generation);
        let status = object
            .data
            .get_mut("status")
            .map(Value::take)
            .unwrap_or_default();
        if let Some(entry) = self
            .0
            .get_mut(&name)
            .filter(|entry| entry.version == version)
        {
            entry.status = status;
            return false;
        }
        let declared = T::read(&name, &object.data["spec"]);
        if let Err(error) = &declared {
            warn!(name, %error, "ignoring an invalid resource");
        }
        self.0.insert(
            name,
            Entry {
                version,
                declared,
                status,
            },
        );
        true
    }

    pub fn get(&self, name: &str) -> Option<&T> {
        self.0.get(name)?.declared.as_ref().ok()
    }

    fn valid(&self) -> impl Iterator<Item = (&String, &T)> {
        (self.0.iter()).filter_map(|(name, entry)| Some((name, entry.declared.as_ref().ok()?)))
    }
}

impl<T> Entry<T> {
    fn conditions(&self, failure: Option<Finding>, findings: &[Finding]) -> Vec<Condition> {
        let invalid = self.declared.as_ref().err().map(|error| Finding {
            reason: "InvalidSpec",
            message: format!("{error}. Until then, it counts as not declared."),
        });
        let previous: Vec<Condition> =
            serde_json::from_value(self.status["conditions"].clone()).unwrap_or_default();
        conditions(
            invalid.or(failure).as_ref(),
            findings,
            self.version.1,
            &previous,
        )
    }

    fn write(&self, kind: Kind, name: &str, status: Value) -> Option<StatusWrite> {
        (status != self.status).then(|| StatusWrite {
            kind,
            name: name.to_owned(),
            status,
        })
    }
}

#[derive(Default)]
pub struct Catalog {
    pub queues: Shelf<DeclaredQueue>,
    pub partitions: Shelf<DeclaredPartition>,
}

impl Catalog {
    pub fn config(&self) -> Config {
        let cluster = self
            .queues
            .valid()
            .find_map(|(_, queue)| queue.cluster.clone());
        Config {
            cluster: cluster.unwrap_or_default(),
            queues: self
                .queues
                .valid()
                .map(|(name, q)| (name.clone(), q.config.clone()))
                .collect(),
            partitions: self
                .partitions
                .valid()
                .map(|(name, p)| (name.clone(), p.config.clone()))
                .collect(),
        }
    }

    /// A write for each resource whose status is not what it should be.
    pub fn stale_statuses(&self, engine: &Engine, reports: &[QueueReport]) -> Vec<StatusWrite> {
        // A remnant may have the path of a queue that has since become a parent.
        let reports: BTreeMap<&str, &QueueReport> =
            reports.iter().rev().map(|r| (&*r.path, r)).collect();
        let queues = self.queues.0.iter().filter_map(|(name, entry)| {
            let report = reports.get(name.as_str()).copied();
            let orphaned = engine.orphaned_queues().get(name).map(|missing| Finding {
                reason: "ParentMissing",
                message: format!(
                    "There is no valid Queue {missing}, so this one takes no jobs. Create it."
                ),
            });
            let status = QueueStatus {
                conditions: entry.conditions(orphaned, report.map_or(&[], |r| &r.findings)),
                ..report.map(QueueStatus::from).unwrap_or_default()
            };
            entry.write(Kind::Queue, name, json!(status))
        });
        let reports = engine.partition_reports();
        let partitions = self.partitions.0.iter().filter_map(|(name, entry)| {
            let report = reports.iter().find(|report| *report.name == **name);
            let status = NodePartitionStatus {
                conditions: entry.conditions(None, report.map_or(&[], |r| &r.findings)),
                ..report.map(NodePartitionStatus::from).unwrap_or_default()
            };
            entry.write(Kind::NodePartition, name, json!(status))
        });
        partitions.chain(queues).collect()
    }
}
