//! Whole jobs, from a spec in YAML to their pods, with worked numbers.

mod credentials;
mod gang;
mod hadoop;
mod kubeflow;
mod pods;
mod properties;
mod services;
mod shuffle;
mod sizes;
mod spot;
mod templates;

use std::collections::BTreeMap;

use java_properties::PropertiesIter;
use serde_json::{Value, json};

use super::Options;
use super::job::{Identity, PROPERTIES};
use super::plan::{Plan, plan};
use crate::api::application::SparkApplicationSpec;
use crate::api::terms::{RoleTerms, Terms};
use crate::engine::{Amounts, Source, StatusReason};

const ID: &str = "bobbin-0123456789ab";

pub fn yaml<T: serde::de::DeserializeOwned>(text: &str) -> T {
    serde_saphyr::from_str(text).unwrap()
}

/// The item of a list that has this name.
fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    let found = list
        .as_array()
        .unwrap()
        .iter()
        .find(|item| item["name"] == name);
    found.unwrap_or_else(|| panic!("no {name} in {list}"))
}

/// A queue and a cluster to plan against.
pub struct Setup {
    terms: Terms,
    installed: bool,
    roots: Vec<String>,
    groups: Vec<String>,
}

impl Setup {
    /// With a minimum allocation of `step` MiB, and no shuffle service.
    fn step(step: i64) -> Self {
        let mut role = RoleTerms {
            partition: "default".into(),
            ..Default::default()
        };
        role.allocation.minimum = Amounts::new(step, 0);
        let terms = Terms {
            queue: "root.etl".into(),
            user: "ana".into(),
            driver: role.clone(),
            executor: role,
            ..Default::default()
        };
        Self {
            terms,
            installed: false,
            roots: vec!["/var/lib/bobbin/shuffle/".into()],
            groups: Vec::new(),
        }
    }

    fn new() -> Self {
        Self::step(1024)
    }

    pub fn with_shuffle_service() -> Self {
        Self {
            installed: true,
            ..Self::new()
        }
    }

    fn maximum(mut self, resource: &str, amount: i64, source: &Source) -> Self {
        self.terms.driver.allocation.limit(resource, amount, source);
        self.terms
            .executor
            .allocation
            .limit(resource, amount, source);
        self
    }

    fn defaults(mut self, properties: &str) -> Self {
        self.terms.spark_defaults = yaml(properties);
        self
    }

    fn overrides(mut self, properties: &str) -> Self {
        self.terms.spark_overrides = yaml(properties);
        self
    }

    pub fn options(&self) -> Options {
        Options {
            shuffle_namespaces: self.installed.then(|| "jobs".into()).into_iter().collect(),
            shuffle_roots: self.roots.clone(),
            shuffle_port: 7337,
            spark_service_account: "spark".into(),
            spark_service_account_in: Vec::new(),
            spark_image: Some("spark:4".into()),
            history_server: None,
            events_url: None,
        }
    }

    /// Plans a JVM job that has these fields too.
    fn try_plan(&self, fields: &str) -> Result<Plan, StatusReason> {
        let mut spec = json!({"type": "Scala", "mainApplicationFile": "local:///job.jar"});
        for (field, value) in yaml::<BTreeMap<String, Value>>(fields) {
            spec[field] = value;
        }
        spec.as_object_mut()
            .unwrap()
            .retain(|_, value| !value.is_null());
        let job = Identity {
            namespace: "jobs".into(),
            name: "pi".into(),
            uid: "01234567-89ab".into(),
            labels: yaml(
                "{team: etl, bobbin.dev/queue: other, bobbin.dev/priority: '9', kueue.x-k8s.io/queue-name: q}",
            ),
            groups: self.groups.clone(),
            ..Identity::default()
        };
        plan(
            &job,
            &SparkApplicationSpec::parse(&spec).unwrap(),
            &self.terms,
            &self.options(),
        )
    }

    pub fn plan(&self, fields: &str) -> Plan {
        self.try_plan(fields).unwrap()
    }

    fn refusal(&self, fields: &str) -> String {
        let refusal = self.try_plan(fields).unwrap_err();
        assert!(!refusal.reason.is_transient());
        format!("{}: {}", refusal.reason, refusal.message)
    }
}

impl Plan {
    /// As the driver reads them.
    fn properties(&self) -> BTreeMap<String, String> {
        let file = &self.config_map.data.as_ref().unwrap()[PROPERTIES];
        let mut properties = BTreeMap::new();
        PropertiesIter::new_with_encoding(file.as_bytes(), encoding_rs::UTF_8)
            .read_into(|key, value| drop(properties.insert(key, value)))
            .unwrap();
        properties
    }

    /// The driver and the executors' template.
    fn pods(&self) -> (Value, Value) {
        let template = &self.config_map.data.as_ref().unwrap()["executor.json"];
        (self.driver_json(), serde_json::from_str(template).unwrap())
    }
}
