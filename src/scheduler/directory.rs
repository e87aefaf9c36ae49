//! The scheduler's answers to the Spark controller.

use tokio::sync::watch;

use super::Handle;
use super::state::State;
use crate::api::terms::{Job, QueueDirectory, Refusal, RoleTerms, Terms};
use crate::engine::{AppSpec, Demand, Preview};

impl QueueDirectory for Handle {
    fn terms(&self, job: &Job<'_>) -> Result<Terms, Refusal> {
        let mut state = self.lock();
        if !state.is_synced() {
            return Err(Refusal {
                reason: "SchedulerStarting",
                message: "The scheduler has yet to read the cluster.".to_owned(),
                passing: true,
            });
        }
        let spec = AppSpec {
            queue: job.queue.map(str::to_owned),
            user: job.user.unwrap_or(job.namespace).to_owned(),
            groups: job.groups.to_vec(),
            namespace: job.namespace.to_owned(),
            ..AppSpec::default()
        };
        let mut preview = |partition: Option<&str>, driver| {
            let demand = Demand {
                partition: partition.map(str::to_owned),
                driver,
                ..Demand::default()
            };
            (state.engine.preview(&spec, &demand)).map_err(|reason| Refusal {
                reason: reason.code(),
                message: reason.to_string(),
                passing: reason.is_for_lack_of_nodes(),
            })
        };
        let driver = preview(job.driver_partition, true)?;
        let executor = preview(job.executor_partition, false)?;
        let mut terms = Terms {
            queue: driver.queue.to_string(),
            user: spec.user.clone(),
            redirect: driver.redirect.clone().or(executor.redirect.clone()),
            driver: state.role_terms(driver),
            executor: state.role_terms(executor),
            ..Terms::default()
        };
        let paths =
            std::iter::successors(Some(&*terms.queue), |path| Some(path.rsplit_once('.')?.0));
        for queue in paths.filter_map(|path| state.catalog.queues.get(path)) {
            for (key, value) in &queue.spec.spark_defaults {
                terms
                    .spark_defaults
                    .entry(key.clone())
                    .or_insert_with(|| value.clone());
            }
            terms
                .spark_overrides
                .extend(queue.spec.spark_overrides.clone());
        }
        Ok(terms)
    }

    fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }
}

impl State {
    fn role_terms(&self, preview: Preview) -> RoleTerms {
        let declared = self.catalog.partitions.get(&preview.partition);
        RoleTerms {
            partition: preview.partition.to_string(),
            tolerations: declared
                .map(|p| p.spec.tolerations.clone())
                .unwrap_or_default(),
            allocation: preview.allocation,
        }
    }
}
