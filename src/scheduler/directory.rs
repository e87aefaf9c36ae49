//! The scheduler's answers to the Spark controller.

use tokio::sync::watch;

use super::Handle;
use super::state::State;
use crate::api::terms::{Job, QueueDirectory, Refusal, Terms};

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
        let State {
            engine, catalog, ..
        } = &mut *state;
        Terms::ask(
            engine,
            job,
            |path| catalog.queues.get(path).map(|queue| &queue.spec),
            |name| {
                catalog
                    .partitions
                    .get(name)
                    .map(|partition| &partition.spec)
            },
        )
    }

    fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }
}
