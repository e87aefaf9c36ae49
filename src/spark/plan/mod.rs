//! Builds every object that a job needs from its spec and its queue's terms, as spark-submit would.
//!
//! `services` plans the driver's Services. `session` plans only executors, for a driver in client
//! mode. `outline` summarises a plan for the commands that run no job.

pub mod outline;
pub mod services;
pub mod session;

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{ConfigMap, Pod, Secret};
use kube::api::ObjectMeta;
use serde_json::{Value, json};

use crate::api::application::{
    Language, RoleStatus, ShuffleStatus, SparkApplicationSpec, restore_newer_fields,
};
use crate::api::labels;
use crate::api::shuffle::SECRET_SUFFIX;
use crate::api::terms::{Job, Terms};
use crate::spark::credentials::references::{Credentials, redacted_names};
use crate::spark::job::{CONF_DIR, Identity, PROPERTIES};
use crate::spark::keys::{QUEUE, REDACTION};
use crate::spark::pod::template;
use crate::spark::properties::conf::Conf;
use crate::spark::properties::{layers, scaling};
use crate::spark::steps::{
    common, driver, executor, executor_loss, gang, injection, kerberos, localization, monitoring,
    shuffle,
};
use crate::spark::{Options, Result, Role, agent, given, language, sizing};

const TEMPLATE: &str = "executor.json";

#[derive(Debug)]
pub struct Plan {
    pub driver: Pod,
    /// The executors' template, which is also in the ConfigMap.
    pub executor: Pod,
    pub config_map: ConfigMap,
    /// Holds the credentials found in the spec and the queue's properties. It has no owner yet.
    pub secret: Option<Secret>,
    pub driver_size: RoleStatus,
    pub executor_size: RoleStatus,
    pub shuffle: ShuffleStatus,
    /// One sentence for each of the job's settings that its queue or Bobbin changed.
    pub replaced: Vec<String>,
    /// The properties that are in the ConfigMap.
    pub conf: Conf,
    /// The driver's and the executors' pod as raw JSON from the spec.
    written: [Value; 2],
}

impl Plan {
    /// The driver as it is sent, with the fields that are newer than our types.
    pub fn driver_json(&self) -> Value {
        with_newer_fields(&self.driver, &self.written[0])
    }

    pub fn executor_json(&self) -> Value {
        with_newer_fields(&self.executor, &self.written[1])
    }
}

fn with_newer_fields(pod: &Pod, written: &Value) -> Value {
    let mut pod = json!(pod);
    restore_newer_fields(written, &mut pod);
    pod
}

/// The job as the queue tree sees it: its user, and the queue and partitions that it asks for.
pub fn question<'a>(job: &'a Identity, spec: &'a SparkApplicationSpec) -> Job<'a> {
    let partition = spec.partition.as_deref();
    // Spark on Kubernetes ignores this property. A job migrated from YARN relies on it.
    let yarn_queue = spec.spark_conf.get(QUEUE);
    let moved_to = (job.overrides.as_ref()).and_then(|overrides| overrides.queue.as_deref());
    Job {
        moved: moved_to.is_some(),
        namespace: &job.namespace,
        user: spec.user.as_deref(),
        groups: &job.groups,
        queue: (moved_to.or(spec.queue.as_deref()))
            .or(batch_queue(spec))
            .or(yarn_queue.map(String::as_str)),
        driver_partition: spec.driver.role.partition.as_deref().or(partition),
        executor_partition: spec.executor.role.partition.as_deref().or(partition),
    }
}

fn batch_queue(spec: &SparkApplicationSpec) -> Option<&str> {
    given(spec.batch_scheduler_options.as_ref()?.queue.as_ref())
}

pub fn plan(
    job: &Identity,
    spec: &SparkApplicationSpec,
    terms: &Terms,
    options: &Options,
) -> Result<Plan> {
    // 1. Settle the properties, which the templates add to.
    let conf = &mut layers::merge(&job.namespace, spec, terms, options)?;
    let written = Role::BOTH.map(|role| template::written(role, &spec.written, conf));
    if (spec.queue.as_deref().zip(batch_queue(spec))).is_some_and(|(own, other)| own != other) {
        conf.note_replaced("spec.batchSchedulerOptions.queue", "spec.queue");
    }
    let mut driver = template::merge(Role::Driver, job, spec, terms, conf)?;
    let mut executor = template::merge(Role::Executor, job, spec, terms, conf)?;
    let names = conf.text(REDACTION).and_then(redacted_names);
    let mut credentials = Credentials::new(job.new_secret(), names);
    let metrics = monitoring::configure([&mut driver, &mut executor], conf);
    kerberos::check(spec, conf)?;
    pin(conf, job, language(spec));
    scaling::configure_job(conf, spec, terms)?;
    let secret_name = format!("{}.{:016x}{SECRET_SUFFIX}", job.id(), fastrand::u64(..));
    let shuffle = shuffle::choose(&executor, options, secret_name, conf)?;
    executor_loss::configure(&executor, shuffle.mode, conf)?;
    let instructions = agent::Instructions::new(conf, terms, options)?;

    // 2. Size the pods.
    let driver_size = sizing::size(&driver, conf)?;
    let executor_size = sizing::size(&executor, conf)?;

    // 3. Complete the executors' template, and then the driver, which describes them to the scheduler.
    common::complete(&mut executor, conf)?;
    executor.container.resources = Some(executor_size.resources.clone());
    if let Some(name) = &shuffle.secret_name {
        shuffle::attach(&mut executor, options, &job.id(), name);
    }
    metrics.mount(&mut executor, credentials.secret_name());
    let script = localization::prepare(&mut executor, conf);
    executor::complete(&mut executor, conf)?;
    let mut executor = executor.finish(ObjectMeta::default());

    common::complete(&mut driver, conf)?;
    driver.container.resources = Some(driver_size.resources);
    if let Some(name) = &shuffle.secret_name {
        shuffle::mount_secret(&mut driver, name);
    }
    metrics.mount(&mut driver, credentials.secret_name());
    let script = localization::prepare(&mut driver, conf).or(script);
    driver::complete(&mut driver, conf)?;
    let instructions = instructions.install(&mut driver, &executor_size, conf)?;
    let requests = [&driver_size.request, &executor_size.request];
    let least = gang::least_for_resources(&driver, requests, conf)?;
    gang::annotate(&mut driver, &executor, least, conf)?;
    let mut driver = driver.finish(job.owning(&job.driver()));

    // 4. Move credentials to a Secret, and put the other files in the ConfigMap.
    injection::inject([&mut driver, &mut executor], conf, &mut credentials)?;

    let (mut files, private) = if metrics.hold_credential() {
        (BTreeMap::new(), metrics.0)
    } else {
        (metrics.0, BTreeMap::new())
    };
    files.extend(script.into_iter().chain([instructions]));
    files.insert(PROPERTIES.to_owned(), conf.to_properties()?);
    let template = with_newer_fields(&executor, &written[1]);
    files.insert(TEMPLATE.to_owned(), template.to_string());
    Ok(Plan {
        driver,
        executor,
        written,
        secret: credentials.into_secret(private),
        config_map: ConfigMap {
            metadata: job.owning(&job.config_map()),
            data: Some(files),
            // The kubelet need not watch an immutable ConfigMap.
            immutable: Some(true),
            binary_data: Some([agent::jar()].into()),
        },
        driver_size: driver_size.status,
        executor_size: executor_size.status,
        shuffle,
        replaced: std::mem::take(&mut conf.replaced),
        conf: std::mem::take(conf),
    })
}

/// The properties that tie the executors to this job and this scheduler.
fn pin(conf: &mut Conf, job: &Identity, language: Language) {
    conf.suggest("spark.app.name", &job.name);
    let prefix = job.executor_prefix();
    conf.suggest("spark.kubernetes.executor.podNamePrefix", &prefix);
    let resource_type = match language {
        Language::Python => "python",
        Language::R => "r",
        Language::Java | Language::Scala => "java",
    };
    conf.pin("spark.app.id", &job.id());
    conf.pin("spark.kubernetes.namespace", &job.namespace);
    conf.pin("spark.kubernetes.driver.pod.name", &job.driver());
    conf.pin("spark.kubernetes.submitInDriver", &true);
    conf.pin("spark.kubernetes.resource.type", &resource_type);
    conf.pin("spark.kubernetes.allocation.pods.allocator", &"direct");
    for scope in ["kubernetes", "kubernetes.driver", "kubernetes.executor"] {
        conf.pin(&format!("spark.{scope}.scheduler.name"), &labels::SCHEDULER);
    }
    let template = format!("{CONF_DIR}/{TEMPLATE}");
    conf.pin("spark.kubernetes.executor.podTemplateFile", &template);
    // The driver's arguments set these. Pinning them first reports any value of the job's.
    for name in ["master", "driver.host", "driver.bindAddress"] {
        let key = format!("spark.{name}");
        conf.pin(&key, &"which the driver pod works out");
        conf.remove(&key);
    }
}
