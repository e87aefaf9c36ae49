//! What a job would ask of the scheduler, for `plan`, `explain`, `simulate` and the webhook.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;

use super::plan;
use super::services::Services;
use crate::api::application::{RoleStatus, SparkApplicationSpec};
use crate::api::pod::{PodFacts, PodView};
use crate::api::terms::Terms;
use crate::spark::job::Identity;
use crate::spark::keys::{DYNAMIC, EXECUTOR_CORES, IDLE_TIMEOUT, MIN_EXECUTORS};
use crate::spark::properties::conf::{Conf, Setting};
use crate::spark::properties::{layers, scaling};
use crate::spark::{Options, Result, invalid};

/// The pods as the scheduler would read them, and how Spark would scale them.
pub struct Outline {
    pub driver: PodFacts,
    pub executor: PodFacts,
    pub driver_size: RoleStatus,
    pub executor_size: RoleStatus,
    pub scaling: Scaling,
    /// One sentence for each of the job's settings that its queue or Bobbin would change.
    pub replaced: Vec<String>,
}

/// Without dynamic allocation, `initial`, `least` and `most` are equal.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scaling {
    pub initial: usize,
    pub least: usize,
    pub most: Option<usize>,
    pub idle_timeout: Duration,
    /// How many tasks one executor runs at once.
    pub slots: usize,
    pub most_pending: usize,
}

/// Plans the job for a namespace that has the shuffle service.
pub fn outline(job: &Identity, spec: &SparkApplicationSpec, terms: &Terms) -> Result<Outline> {
    let options = &Options {
        shuffle_namespaces: vec![job.namespace.clone()],
        // Their claims suit every node, and are not known here.
        shuffle_roots: Vec::new(),
        shuffle_port: 7337,
        spark_service_account: "spark".to_owned(),
        spark_service_account_in: Vec::new(),
        spark_image: Some("spark".to_owned()),
        history_server: None,
        events_url: None,
    };
    let plan = plan(job, spec, terms, options)?;
    let mut conf = layers::merge(&job.namespace, spec, terms, options)?;
    scaling::configure_job(&mut conf, spec, terms)?;
    let mut replaced = plan.replaced;
    replaced.extend(spec.unknown_field_note());
    Ok(Outline {
        driver: facts(&plan.driver)?,
        executor: facts(&plan.executor)?,
        driver_size: plan.driver_size,
        executor_size: plan.executor_size,
        scaling: Scaling::read(&conf)?,
        replaced,
    })
}

/// Runs the controller's checks on a job, except those that need the API server.
pub fn validate(
    job: &Identity,
    spec: &SparkApplicationSpec,
    terms: &Terms,
    options: &Options,
) -> Result<()> {
    let plan = plan(job, spec, terms, options)?;
    let ui = spec.spark_ui_options.as_ref();
    Services::plan(job, ui, &plan.driver, &plan.conf).map(drop)
}

fn facts(pod: &Pod) -> Result<PodFacts> {
    let view: PodView = serde_json::from_value(serde_json::json!(pod))
        .map_err(|error| invalid(format!("The job's pod can't be read: {error}.")))?;
    let facts = view.into_facts();
    match facts.wait.as_ref().and_then(|wait| wait.obstacle.as_ref()) {
        Some(obstacle) => Err(obstacle.clone()),
        None => Ok(facts),
    }
}

impl Scaling {
    /// The defaults are Spark's.
    fn read(conf: &Conf) -> Result<Self> {
        let size = |count: i64| usize::try_from(count).unwrap_or_default();
        let initial = scaling::initial(conf)?;
        let least = if conf.is_on(DYNAMIC)? {
            conf.count(MIN_EXECUTORS)?.unwrap_or(0)
        } else {
            initial
        };
        let cores = conf.count(EXECUTOR_CORES)?.unwrap_or(1);
        let task_cpus = conf.count("spark.task.cpus")?.unwrap_or(1).max(1);
        let idle_timeout = conf.read(IDLE_TIMEOUT, Setting::seconds)?;
        let most_pending = conf.count("spark.kubernetes.allocation.maxPendingPods")?;
        Ok(Self {
            initial: size(initial),
            least: size(least),
            most: scaling::maximum(conf)?.map(size),
            idle_timeout: idle_timeout.unwrap_or(Duration::from_mins(1)),
            slots: size(cores / task_cpus),
            most_pending: most_pending.map_or(usize::MAX, size),
        })
    }
}
