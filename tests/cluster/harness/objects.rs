//! Made-up objects, as JSON: the tests share no type with the product.

use std::fmt;

use serde_json::{Value, json};

use super::{Kind, NAMESPACE};

/// An object to create, or one read back.
#[derive(Clone, PartialEq)]
pub struct Object(pub Value);

/// A ready node with room for 110 pods, and no address.
pub fn node(name: &str, memory: &str, cpu: &str) -> Object {
    let room = json!({"memory": memory, "cpu": cpu, "pods": "110"});
    Object::new(Kind::NODE, name)
        .label("kubernetes.io/hostname", name)
        .merge(json!({"status": {
            "capacity": room,
            "allocatable": room,
            "conditions": [{"type": "Ready", "status": "True"}],
        }}))
}

/// Like nodes, named `PREFIX-0` and so on, and labelled `pool=PREFIX`.
pub fn nodes(prefix: &str, count: usize, memory: &str, cpu: &str) -> impl Iterator<Item = Object> {
    (0..count).map(move |i| node(&format!("{prefix}-{i}"), memory, cpu).label("pool", prefix))
}

/// A pod for Bobbin to schedule, with one container that requests this much.
pub fn pod(name: &str, memory: &str, cpu: &str) -> Object {
    Object::new(Kind::POD, name).merge(json!({"spec": {
        "schedulerName": "bobbin",
        "restartPolicy": "Never",
        "containers": [{
            "name": "main",
            "image": "none",
            "resources": {"requests": {"memory": memory, "cpu": cpu}},
        }],
    }}))
}

/// The driver of the Spark application `app`, named `APP-driver`.
pub fn driver(app: &str, memory: &str, cpu: &str) -> Object {
    pod(&format!("{app}-driver"), memory, cpu)
        .label("spark-app-selector", app)
        .label("spark-role", "driver")
}

/// An executor as Spark makes it, named `APP-exec-ID`: with the labels of `driver`, which must have
/// been created, and owned by it.
pub fn executor(driver: &Object, id: usize, memory: &str, cpu: &str) -> Object {
    let app = driver.text("/metadata/labels/spark-app-selector");
    let uid = driver.text("/metadata/uid");
    pod(&format!("{app}-exec-{id}"), memory, cpu)
        .namespace(driver.namespace_name())
        .merge(json!({"metadata": {
            "labels": driver.0["metadata"]["labels"],
            "ownerReferences": [{
                "apiVersion": "v1", "kind": "Pod", "name": driver.name(), "uid": uid,
                "controller": true,
            }],
        }}))
        .label("spark-role", "executor")
}

/// Executors numbered from 1 to `count`.
pub fn executors(
    driver: &Object,
    count: usize,
    memory: &str,
    cpu: &str,
) -> impl Iterator<Item = Object> {
    (1..=count).map(move |id| executor(driver, id, memory, cpu))
}

/// A queue, with its `spec` in YAML.
pub fn queue(path: &str, spec: &str) -> Object {
    Object::new(Kind::QUEUE, path).spec(spec)
}

/// A partition of the nodes labelled `pool=NAME`.
pub fn partition(name: &str) -> Object {
    let spec = json!({"nodeSelector": {"matchLabels": {"pool": name}}});
    Object::new(Kind::PARTITION, name).merge(json!({"spec": spec}))
}

/// Like pods, named `APP-0` and so on, of one application that has no driver.
pub fn pods(app: &str, count: usize, memory: &str, cpu: &str) -> impl Iterator<Item = Object> {
    (0..count).map(move |i| pod(&format!("{app}-{i}"), memory, cpu).label("bobbin.dev/app", app))
}

/// Building.
impl Object {
    pub fn new(Kind(version, kind): Kind<'_>, name: &str) -> Self {
        Self(json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}}))
    }

    /// Merges maps by key and lists by position; anything else is replaced.
    pub fn merge(mut self, patch: Value) -> Self {
        merge(&mut self.0, patch);
        self
    }

    /// As [`Self::merge`], from YAML.
    pub fn with(self, yaml: &str) -> Self {
        self.merge(serde_saphyr::from_str(yaml).expect("YAML"))
    }

    /// Merges YAML into `spec`.
    pub fn spec(self, yaml: &str) -> Self {
        let spec: Value = serde_saphyr::from_str(yaml).expect("YAML");
        self.merge(json!({"spec": spec}))
    }

    pub fn namespace(self, namespace: &str) -> Self {
        self.merge(json!({"metadata": {"namespace": namespace}}))
    }

    pub fn label(self, key: &str, value: &str) -> Self {
        self.merge(json!({"metadata": {"labels": {key: value}}}))
    }

    pub fn annotate(self, key: &str, value: &str) -> Self {
        self.merge(json!({"metadata": {"annotations": {key: value}}}))
    }

    pub fn queue(self, queue: &str) -> Self {
        self.label("bobbin.dev/queue", queue)
    }

    pub fn user(self, user: &str) -> Self {
        self.label("bobbin.dev/user", user)
    }

    pub fn partition(self, partition: &str) -> Self {
        self.label("bobbin.dev/partition", partition)
    }
}

/// Reading.
impl Object {
    /// The string at a JSON pointer, or `""`.
    pub fn text(&self, pointer: &str) -> &str {
        let value = self.0.pointer(pointer);
        value.and_then(Value::as_str).unwrap_or_default()
    }

    pub fn kind(&self) -> Kind<'_> {
        Kind(self.text("/apiVersion"), self.text("/kind"))
    }

    pub fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    pub fn namespace_name(&self) -> &str {
        let namespace = self.0["metadata"]["namespace"].as_str();
        namespace.unwrap_or(NAMESPACE)
    }

    /// `namespace/name`.
    pub fn key(&self) -> String {
        format!("{}/{}", self.namespace_name(), self.name())
    }

    /// An annotation's value, or `""`.
    pub fn annotation(&self, key: &str) -> &str {
        let value = self.0["metadata"]["annotations"][key].as_str();
        value.unwrap_or_default()
    }

    /// The node that a pod is bound to.
    pub fn node(&self) -> Option<&str> {
        self.0["spec"]["nodeName"].as_str()
    }

    pub fn conditions(&self) -> &[Value] {
        let conditions = self.0["status"]["conditions"].as_array();
        conditions.map(Vec::as_slice).unwrap_or_default()
    }

    /// The condition of this type, or null.
    pub fn condition(&self, kind: &str) -> &Value {
        let found = self.conditions().iter().find(|c| c["type"] == kind);
        found.unwrap_or(&Value::Null)
    }

    pub fn condition_message(&self, kind: &str) -> &str {
        self.condition(kind)["message"].as_str().unwrap_or_default()
    }

    /// Why a pod is not scheduled, once that has been said.
    pub fn waiting_reason(&self) -> Option<&str> {
        let condition = self.condition("PodScheduled");
        let reason = condition["reason"].as_str();
        reason.filter(|_| condition["status"] == "False")
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut object = self.0.clone();
        if let Some(metadata) = object["metadata"].as_object_mut() {
            metadata.remove("managedFields");
        }
        write!(formatter, "{object}")
    }
}

fn merge(target: &mut Value, patch: Value) {
    match (target, patch) {
        (Value::Object(target), Value::Object(patch)) => {
            for (key, value) in patch {
                merge(target.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(target), Value::Array(patch)) => {
            target.resize(target.len().max(patch.len()), Value::Null);
            for (target, value) in target.iter_mut().zip(patch) {
                merge(target, value);
            }
        }
        (target, patch) => *target = patch,
    }
}
