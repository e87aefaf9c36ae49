//! A job's ids, and the names of the objects that are made for it.

use std::collections::BTreeMap;

use kube::Resource;
use kube::api::ObjectMeta;
use serde_json::json;

use crate::api::application::SparkApplication;
use crate::api::labels;
pub use crate::api::labels::APPLICATION;
use crate::engine::Overrides;
use crate::spark::digest;
use crate::spark::objects::from_json;

/// Where the driver mounts its ConfigMap. The image's own configuration stays in view.
pub const CONF_DIR: &str = "/opt/bobbin/conf";
pub const PROPERTIES: &str = "spark.properties";

/// What the plan needs of a SparkApplication's metadata.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Identity {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub labels: BTreeMap<String, String>,
    /// The user's groups, the primary one first.
    pub groups: Vec<String>,
    /// How many of its drivers have been discarded.
    pub reruns: i32,
    /// The driver pod's name, if it is not NAME-driver.
    pub driver_name: Option<String>,
    /// What an administrator has changed since the job was submitted, such as its queue.
    pub overrides: Option<Box<Overrides>>,
}

impl Identity {
    /// The `spark.app.id`. It follows from what is stored, so a restarted operator knows the job's pods.
    pub fn id(&self) -> String {
        self.id_after(self.reruns)
    }

    /// The id of the attempt that follows this many others.
    pub fn id_after(&self, reruns: i32) -> String {
        let first = labels::first_app_id(&self.uid);
        match reruns {
            0 => first,
            n => format!("{first}-{n}"),
        }
    }

    pub fn driver(&self) -> String {
        (self.driver_name.clone()).unwrap_or_else(|| format!("{}-driver", self.name))
    }

    /// A new, random name. The operator can't replace a Secret that an interrupted submission left,
    /// because it has no right to delete Secrets: that right would let it read them.
    pub(super) fn new_secret(&self) -> String {
        format!("{}-{:08x}", self.id(), fastrand::u32(..))
    }

    pub fn config_map(&self) -> String {
        config_map_name(&self.id())
    }

    /// Spark allows 47 characters, and makes the executors' host names from them.
    pub(super) fn executor_prefix(&self) -> String {
        let name: String = self.name.replace('.', "-").chars().take(38).collect();
        // An earlier attempt's executors may still be stopping.
        let unique = match self.reruns {
            0 => self.uid.clone(),
            _ => digest(&self.id()),
        };
        format!("{name}-{unique:.8}")
    }

    /// Metadata for an object that the SparkApplication owns.
    pub fn owning(&self, name: &str) -> ObjectMeta {
        from_json(json!({
            "name": name,
            "namespace": self.namespace,
            "labels": {APPLICATION: self.name},
            "ownerReferences": [{
                "apiVersion": SparkApplication::api_version(&()),
                "kind": SparkApplication::kind(&()),
                "name": self.name,
                "uid": self.uid,
                "controller": true,
            }],
        }))
    }
}

pub fn config_map_name(id: &str) -> String {
    format!("{id}-conf")
}
