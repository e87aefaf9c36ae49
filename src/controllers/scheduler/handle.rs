//! How the rest of the operator reads the scheduler's state, which the loop's task alone owns.
//!
//! After each turn the loop publishes a [`Snapshot`]: the queues and partitions, and how far the
//! watches have come. Reading that never waits for the loop. Whatever depends on pods or on single
//! nodes changes too fast to be copied on every turn, so it is sent to the loop as a query, and
//! answered between two turns.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot, watch};

use super::roster::Roster;
use super::state::{Message, State};
use crate::api::pod::PodFacts;
use crate::api::terms::{Job, Terms};
use crate::engine::{
    AppSpec, DEFAULT_QUEUE, Demand, Engine, Outline, OutlineVersion, QueueReport, ROOT, ReasonCode,
    StatusReason, lineage,
};
use crate::view::declared::Declared;

/// What the loop published after its last turn.
#[derive(Default)]
pub struct Snapshot {
    declared: Arc<Declared>,
    /// Only readers lock it. The loop replaces it whole.
    outline: Arc<Mutex<Outline>>,
    outline_version: OutlineVersion,
    /// Changes whenever an earlier answer about queues may have gone out of date.
    version: (u64, u64),
    synced: bool,
    may_decide: bool,
    can_take_pods: bool,
}

/// The way to the scheduler, for the other controllers and the page.
pub struct Handle {
    snapshot: watch::Sender<Snapshot>,
    /// Each caller waits for its answer, which bounds the length.
    queries: mpsc::UnboundedSender<Message>,
    roster: Roster,
}

fn starting() -> StatusReason {
    ReasonCode::SchedulerStarting.with("The scheduler has yet to read the cluster.")
}

impl Handle {
    pub(super) fn new(queries: mpsc::UnboundedSender<Message>, roster: Roster) -> Self {
        let snapshot = watch::Sender::default();
        Self {
            snapshot,
            queries,
            roster,
        }
    }

    /// Replaces the snapshot, and wakes those who wait only if its version has changed.
    pub(super) fn publish(&self, state: &State) {
        let outline_version = state.engine.outline_version();
        let old = self.snapshot.borrow();
        let current = (old.outline_version == outline_version).then(|| Arc::clone(&old.outline));
        drop(old);
        let new = Snapshot {
            declared: Arc::clone(&state.declared),
            outline: current.unwrap_or_else(|| Arc::new(Mutex::new(state.engine.outline()))),
            outline_version,
            version: (state.declarations, state.engine.revision()),
            synced: state.is_synced(),
            may_decide: state.may_decide(),
            can_take_pods: state.can_take_pods(),
        };
        (self.snapshot).send_if_modified(|old| std::mem::replace(old, new).version != old.version);
    }

    /// Marked as changed whenever an earlier answer about queues may have gone out of date.
    pub fn changes(&self) -> watch::Receiver<Snapshot> {
        self.snapshot.subscribe()
    }

    pub fn is_synced(&self) -> bool {
        self.snapshot.borrow().synced
    }

    /// Waits until every watch has caught up.
    pub async fn caught_up(&self) {
        let _ = self.changes().wait_for(|now| now.synced).await;
    }

    /// Waits until this replica leads, with all that the last leader knew.
    pub async fn in_charge(&self) {
        let _ = self.changes().wait_for(|now| now.may_decide).await;
    }

    pub(super) async fn ready_for_pods(&self) {
        let _ = self.changes().wait_for(|now| now.can_take_pods).await;
    }

    fn declared(&self) -> Arc<Declared> {
        Arc::clone(&self.snapshot.borrow().declared)
    }

    /// Whether an admin declared the queue. An auto-created one may be named after a user.
    pub fn is_declared(&self, queue: &str) -> bool {
        [ROOT, DEFAULT_QUEUE].contains(&queue) || self.declared().queue(queue).is_some()
    }

    /// The nearest queue at or above this one that has `maximumShuffleDisk`, and that in bytes.
    pub fn shuffle_disk_limit(&self, queue: &str) -> Option<(String, i64)> {
        let declared = self.declared();
        let limit = |path: &str| declared.queue(path)?.shuffle_disk_limit().ok()?;
        lineage(queue).find_map(|path| Some((path.to_owned(), limit(path)?)))
    }

    /// How many Queue resources there are, valid or not.
    pub fn queue_count(&self) -> usize {
        self.declared().queue_count
    }

    /// Whether any partition has `scalesTo`.
    pub fn is_autoscaled(&self) -> bool {
        self.declared().is_autoscaled()
    }

    fn read<T>(&self, ask: impl FnOnce(&mut Outline, &Declared) -> T) -> T {
        let now = self.snapshot.borrow();
        let (outline, declared) = (Arc::clone(&now.outline), Arc::clone(&now.declared));
        drop(now);
        let mut outline = outline.lock();
        ask(&mut outline, &declared)
    }

    fn require_synced(&self) -> Result<(), StatusReason> {
        self.is_synced().then_some(()).ok_or_else(starting)
    }

    /// As [`Outline::queue_of`]. It creates no queue.
    pub fn queue_of(&self, job: &Job<'_>) -> Result<String, StatusReason> {
        Ok((self.read(|outline, _| outline.queue_of(&job.app()))?).to_string())
    }

    /// Whether the queue or an ancestor lists them as administrators.
    pub fn administers(&self, who: &AppSpec, queue: &str) -> bool {
        self.read(|outline, _| outline.engine.administers(who, queue))
    }

    /// As [`Self::terms`], for a job that may never be stored, so it creates no queue.
    pub fn dry_run_terms(&self, job: &Job<'_>) -> Result<Terms, StatusReason> {
        self.require_synced()?;
        self.read(|outline, declared| outline.dry_run(|engine| declared.terms(engine, job)))
    }

    /// What the job's queue offers it. It waits for the loop only to have that queue created.
    pub async fn terms(self: &Arc<Self>, job: &Job<'_>) -> Result<Terms, StatusReason> {
        self.require_synced()?;
        let existing = |outline: &mut Outline, declared: &Declared| {
            outline.engine.dry_run(|engine| declared.terms(engine, job))
        };
        if let Some(terms) = self.read(existing) {
            return terms;
        }
        let (app, handle) = (job.app(), Arc::clone(self));
        let created = self.ask_if_synced(move |state| {
            let _ = state.engine.preview(&app, &Demand::default());
            handle.publish(state);
        });
        created.await?;
        // If the loop could not create it, a copy fails in the same way.
        self.read(|outline, declared| {
            let terms = existing(outline, declared);
            terms.unwrap_or_else(|| declared.terms(&mut outline.engine.clone(), job))
        })
    }

    /// The reply is dropped only if the loop has ended, and then the process is ending too.
    fn send<T: Send + 'static>(
        &self,
        query: impl FnOnce(&mut State) -> T + Send + 'static,
    ) -> oneshot::Receiver<T> {
        let (reply, answer) = oneshot::channel();
        let _ = (self.queries).send(Box::new(move |state| drop(reply.send(query(state)))));
        answer
    }

    /// For a thread of `spawn_blocking`. It panics in an async task.
    pub(super) fn ask_blocking<T: Send + 'static>(
        &self,
        query: impl FnOnce(&mut State) -> Option<T> + Send + 'static,
    ) -> Option<T> {
        self.send(query).blocking_recv().ok().flatten()
    }

    async fn ask_if_synced<T: Send + 'static>(
        &self,
        query: impl FnOnce(&mut State) -> T + Send + 'static,
    ) -> Result<T, StatusReason> {
        let answer = self.send(|state| state.is_synced().then(|| query(state)));
        answer.await.ok().flatten().ok_or_else(starting)
    }

    /// `None` while the watches are behind.
    pub async fn queue_reports(&self) -> Option<Vec<QueueReport>> {
        self.ask_if_synced(|state| state.engine.queue_reports())
            .await
            .ok()
    }

    /// The live driver with this UID. `None` too if the watch has yet to show it, or is behind.
    pub fn driver(&self, uid: &str) -> Option<PodFacts> {
        self.roster.get(uid).filter(|_| self.is_synced())
    }

    /// The path of the queue that the application of the pod with this UID is in now.
    pub async fn queue_holding(&self, pod: &str) -> Option<String> {
        let pod = pod.to_owned();
        let answer = self.send(move |state| {
            let container = state.pods.container_of(&pod)?;
            Some(state.engine.queue_holding(container)?.to_string())
        });
        answer.await.ok()?
    }

    /// The path of the queue that an application has been moved to, by the engine's name for it.
    pub async fn moved_to(&self, application: &str) -> Option<String> {
        let name = application.to_owned();
        let answer = self.send(move |state| state.engine.moved_to(&name).map(str::to_owned));
        answer.await.ok()?
    }

    /// The path of `queue`, if it would take an application of `owner` that uses these partitions,
    /// and has the pod with this UID. It creates no queue.
    pub async fn check_move(
        &self,
        owner: &AppSpec,
        queue: &str,
        partitions: &[String],
        pod: Option<&str>,
    ) -> Result<String, StatusReason> {
        self.require_synced()?;
        let mut used = partitions.to_vec();
        if let Some(pod) = pod.map(str::to_owned) {
            let (app, target) = (owner.clone(), queue.to_owned());
            let answer = self.ask_if_synced(move |State { engine, pods, .. }| {
                let container = pods.container_of(&pod);
                let path = engine.dry_run(|e| e.check_move(&app, &target, &used, container));
                used.extend(
                    container
                        .into_iter()
                        .flat_map(|id| engine.partitions_held(id)),
                );
                (path, used)
            });
            match answer.await? {
                (Some(path), _) => return Ok(path?.to_string()),
                (None, all) => used = all,
            }
        }
        let check = |engine: &mut Engine| engine.check_move(owner, queue, &used, None);
        Ok(self.read(|outline, _| outline.dry_run(check))?.to_string())
    }
}
