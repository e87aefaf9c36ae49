//! The scheduling loop. Binds come first; reasons and status take what they leave.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kube::Client;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tracing::warn;

use super::metrics::Metrics;
use super::state::{Event, State};
use super::writes::{Bind, Error, ReasonWrite, StatusWrite};
use super::{BACKLOG, Handle};
use crate::api::pod::{Uid, Verdict};

/// Binds in flight. Deciding no further ahead lets a newcomer take its rightful place in a backlog.
const BINDS: usize = 64;
/// Other writes in flight, and how many while binds are using all of theirs.
const NOTES: usize = 8;
const NOTES_WHEN_BUSY: usize = 1;
/// The least time between two looks at waiting reasons, and at status.
const REASON_PAUSE: Duration = Duration::from_millis(250);
const STATUS_PAUSE: Duration = Duration::from_secs(1);

enum Note {
    Reason(ReasonWrite),
    Status(StatusWrite),
    Event(Arc<Bind>),
}

/// Work that follows changes, but no more often than its pause allows.
struct Chore {
    pause: Duration,
    not_before: Instant,
    needed: bool,
}

impl Chore {
    fn new(pause: Duration) -> Self {
        Self {
            pause,
            not_before: Instant::now(),
            needed: false,
        }
    }

    fn due(&self) -> Option<Instant> {
        self.needed.then_some(self.not_before)
    }

    fn take(&mut self, now: Instant) -> bool {
        let due = self.due().is_some_and(|due| due <= now);
        if due {
            (self.needed, self.not_before) = (false, now + self.pause);
        }
        due
    }
}

pub struct Cycle {
    client: Client,
    metrics: Metrics,
    binds: JoinSet<(Arc<Bind>, Result<(), Error>)>,
    notes: JoinSet<(Note, Result<(), Error>)>,
    reasons: Chore,
    statuses: Chore,
    stale_reasons: Vec<(Uid, Arc<Verdict>)>,
    stale_statuses: Vec<StatusWrite>,
    events: VecDeque<Arc<Bind>>,
    /// Reasons and statuses take turns.
    status_next: bool,
    /// No note is sent before this, after one has failed.
    hush: Option<Instant>,
}

impl Cycle {
    pub fn new(client: Client, metrics: Metrics) -> Self {
        Self {
            client,
            metrics,
            binds: JoinSet::new(),
            notes: JoinSet::new(),
            reasons: Chore::new(REASON_PAUSE),
            statuses: Chore::new(STATUS_PAUSE),
            stale_reasons: Vec::new(),
            stale_statuses: Vec::new(),
            events: VecDeque::new(),
            status_next: false,
            hush: None,
        }
    }

    pub async fn run(mut self, handle: Arc<Handle>, mut events: mpsc::Receiver<Event>) {
        let mut batch = Vec::new();
        let mut answers = (0, 0);
        loop {
            let alarm = {
                let mut state = handle.lock();
                if !batch.is_empty() {
                    batch.drain(..).for_each(|event| state.apply(event));
                    self.changed();
                }
                state.settle();
                let alarm = state
                    .is_synced()
                    .then(|| self.turn(&mut state, Instant::now()));
                let now = (state.declarations, state.engine.revision());
                if std::mem::replace(&mut answers, now) != now {
                    handle.changes.send_replace(());
                }
                alarm.flatten()
            };
            tokio::select! {
                count = events.recv_many(&mut batch, BACKLOG) => if count == 0 { return },
                Some(Ok(done)) = self.binds.join_next() => self.bind_ended(&handle, done),
                Some(Ok(done)) = self.notes.join_next() => self.note_ended(&handle, done),
                () = tokio::time::sleep_until(alarm.unwrap_or_else(Instant::now).into()), if alarm.is_some() => {}
            }
            while let Some(Ok(done)) = self.binds.try_join_next() {
                self.bind_ended(&handle, done);
            }
        }
    }

    fn changed(&mut self) {
        self.reasons.needed = true;
        self.statuses.needed = true;
    }

    /// Sends what can be sent, and says when there will next be something to do.
    fn turn(&mut self, state: &mut State, now: Instant) -> Option<Instant> {
        let State {
            engine,
            ledger,
            catalog,
            ..
        } = state;
        if ledger.next_retry().is_some_and(|due| due <= now) {
            self.changed();
        }
        let mut binds = ledger.retry(engine, now);
        let room = BINDS.saturating_sub(self.binds.len() + binds.len());
        binds.extend(
            engine
                .schedule(room)
                .into_iter()
                .filter_map(|d| ledger.bind(d)),
        );
        for bind in binds {
            self.changed();
            let client = self.client.clone();
            self.binds.spawn(async move {
                let result = bind.send(&client).await;
                (bind, result)
            });
        }

        if self.reasons.take(now) {
            let review = ledger.review(engine);
            self.metrics.set_waiting(&review.counts);
            self.stale_reasons = review.stale;
        }
        // A round of statuses ends before the next begins, or the last in it might never be written.
        let round_over = self.stale_statuses.is_empty();
        if round_over && self.statuses.take(now) {
            let reports = engine.queue_reports();
            self.metrics.set_queues(&reports);
            self.stale_statuses = catalog.stale_statuses(engine, &reports);
        }
        self.send_notes(state, now);
        let statuses = self
            .statuses
            .due()
            .filter(|_| self.stale_statuses.is_empty());
        let alarms = [
            state.ledger.next_retry(),
            self.reasons.due(),
            statuses,
            self.hush,
        ];
        alarms.into_iter().flatten().min()
    }

    fn send_notes(&mut self, state: &State, now: Instant) {
        self.hush = self.hush.filter(|&until| until > now);
        let most = if self.binds.len() < BINDS {
            NOTES
        } else {
            NOTES_WHEN_BUSY
        };
        while self.hush.is_none()
            && self.notes.len() < most
            && let Some(note) = self.next_note(state)
        {
            let client = self.client.clone();
            self.notes.spawn(async move {
                let result = match &note {
                    Note::Reason(write) => write.send(&client).await,
                    Note::Status(write) => write.send(&client).await,
                    Note::Event(bind) => {
                        let why = bind.redirect.as_deref().unwrap_or_default();
                        bind.pod.event(&client, "PartitionChosen", why).await
                    }
                };
                (note, result)
            });
        }
    }

    fn next_note(&mut self, state: &State) -> Option<Note> {
        self.status_next = !self.status_next;
        if self.status_next
            && let Some(write) = self.stale_statuses.pop()
        {
            return Some(Note::Status(write));
        }
        let mut reasons = std::iter::from_fn(|| self.stale_reasons.pop());
        (self.events.pop_front().map(Note::Event))
            .or_else(|| {
                reasons
                    .find_map(|(uid, verdict)| state.ledger.reason_write(&uid, verdict))
                    .map(Note::Reason)
            })
            .or_else(|| self.stale_statuses.pop().map(Note::Status))
    }

    fn bind_ended(&mut self, handle: &Handle, (bind, result): (Arc<Bind>, Result<(), Error>)) {
        self.metrics.wrote("binding", &result);
        match result {
            Ok(()) => self.events.extend(bind.redirect.is_some().then_some(bind)),
            Err(error) => {
                let State { engine, ledger, .. } = &mut *handle.lock();
                ledger.bind_failed(engine, &bind, &error, Instant::now());
                self.changed();
            }
        }
    }

    fn note_ended(&mut self, handle: &Handle, (note, result): (Note, Result<(), Error>)) {
        let kind = match &note {
            Note::Reason(_) => "reason",
            Note::Status(_) => "status",
            Note::Event(_) => "event",
        };
        self.metrics.wrote(kind, &result);
        match (note, result) {
            (Note::Reason(write), Ok(())) => handle.lock().ledger.reason_written(&write),
            (_, Ok(())) => {}
            (_, Err(Error::Outdated(_))) => self.changed(),
            (_, Err(error)) => {
                warn!(kind, %error, "a write failed");
                // One object's refusal says nothing of the server's health, so it delays no other.
                let ailing = matches!(error, Error::Uncertain(_));
                self.hush = self.hush.or(ailing.then(|| Instant::now() + STATUS_PAUSE));
                self.changed();
            }
        }
    }
}
