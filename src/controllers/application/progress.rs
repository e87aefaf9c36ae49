//! Where a job stands, given its pods. Pure: the caller writes the status if it differs.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;

use super::record::{Failure, PodRecord, Stage};
use super::{logs, timeline};
use crate::api::application::{
    ApplicationState, ExecutorCounts, ExecutorLoss, SparkApplicationStatus as Status, State,
    WAITING,
};
use crate::engine::{ReasonCode, StatusReason};
use crate::spark::credentials::{redact, without_user_information};

/// Messages quote logs and users' text, and status must stay small.
const LONGEST_MESSAGE: usize = 1000;

/// `SparkExitCode.EXCEED_MAX_EXECUTOR_FAILURES`.
const TOO_MANY_EXECUTOR_FAILURES: i32 = 11;

const DELETED: &str = "The driver pod was deleted before the job ended.";
/// The message for a driver that was deleted while no operator watched.
pub const RESULT_UNKNOWN: &str = "The driver pod was deleted while the operator was not watching, so \
                                  the job's result is unknown: it may have completed.";

#[derive(Debug, PartialEq)]
pub enum Progress {
    Submitted(Option<StatusReason>),
    Running(Option<StatusReason>, ExecutorCounts),
    Completed,
    Failed(Failure),
}

impl Progress {
    pub fn failed(reason: ReasonCode, message: impl Into<String>) -> Self {
        Self::Failed(Failure {
            why: reason.with(message),
            code: None,
            log: None,
            disrupted: false,
        })
    }

    /// `driver` is the last that was seen of the job's driver pod, if it was.
    pub fn of<'a>(
        driver: Option<&PodRecord>,
        executors: impl Iterator<Item = &'a Arc<PodRecord>>,
    ) -> Self {
        let deleted = |message| Self::failed(ReasonCode::DriverDeleted, message);
        let Some(driver) = driver else {
            return deleted(RESULT_UNKNOWN);
        };
        let mut progress = match &driver.stage {
            // Whatever a driver's exit code says on being evicted, its job did not run to its end.
            _ if let Some(why) = driver.evicted.as_ref().filter(|_| driver.terminating) => {
                let message = format!("The driver was evicted. {}", why.message);
                Self::failed(why.reason.clone(), message)
            }
            Stage::Ended { failure, .. } => match failure.as_deref() {
                None => Self::Completed,
                // An exit code after a deletion is only the signal's, but an eviction says who did it.
                Some(failure) if driver.terminating && failure.log.is_some() => deleted(DELETED),
                Some(failure) => Self::Failed(failure.clone()),
            },
            _ if driver.terminating => deleted(DELETED),
            // YARN rejects such an application; it does not queue it.
            Stage::Pending(Some(why)) if why.reason == ReasonCode::MaxApplications => {
                Self::failed(why.reason.clone(), &why.message)
            }
            Stage::Pending(why) => Self::Submitted(why.as_ref().map(|why| about("Driver", why))),
            Stage::Gated => Self::Submitted(None),
            Stage::Starting(node) => {
                Self::Submitted(Some(ReasonCode::DriverStarting.with(format!(
                    "The driver is starting on node {node}. If this lasts, as when a volume is \
                     missing, kubectl describe pod {} says why.",
                    driver.name
                ))))
            }
            Stage::Running => Self::running(executors),
        };
        if let Self::Failed(failure) = &mut progress {
            failure.disrupted = driver.disrupted;
        }
        progress
    }

    /// If the driver exited because too many executors failed, quotes `crash`, the last of them to be
    /// seen. If that has no log text, it quotes the latest of the `losses` that has.
    pub fn with_executor_crash(self, crash: Option<&PodRecord>, losses: &[ExecutorLoss]) -> Self {
        let (Self::Failed(own), Some(pod)) = (&self, crash) else {
            return self;
        };
        let (Some(Failure { why, log, .. }), Some(TOO_MANY_EXECUTOR_FAILURES)) =
            (pod.crash(), own.code)
        else {
            return self;
        };
        let words = log.as_deref().map(logs::root_cause);
        let quoted = (losses.iter()).rfind(|loss| logs::log_start(&loss.message).is_some());
        let suffix = words.as_deref().map(cause_suffix).unwrap_or_default();
        let (name, message) = match quoted.filter(|_| words.as_deref() == Some("")) {
            Some(loss) => (&loss.pod_name, loss.message.clone()),
            None => (&pod.name, format!("{}{suffix}", why.message)),
        };
        let message = format!(
            "More executors failed than spark.executor.maxNumFailures allows. One was {name}. {message}"
        );
        Self::failed(ReasonCode::ExecutorsFailed, message)
    }

    /// Puts the cause that a failure's message quotes from a log before the rest.
    pub fn cause_first(mut self) -> Self {
        if let Self::Failed(failure) = &mut self
            && let Some(at) = logs::log_start(&failure.why.message)
        {
            let (exit, cause) = failure.why.message.split_at(at);
            // Together these stay below `LONGEST_MESSAGE`, which would cut the last line off.
            let (cause, exit) = (truncate_to(cause[1..].trim(), 650), truncate_to(exit, 300));
            failure.why.message = format!("{}{cause}\n{}.", logs::CAUSE, exit.replace('\n', " "));
        }
        self
    }

    /// Counts the executors, and takes the commonest reason of those that wait.
    fn running<'a>(executors: impl Iterator<Item = &'a Arc<PodRecord>>) -> Self {
        let mut counts = ExecutorCounts::default();
        let mut reasons: BTreeMap<&str, (usize, &StatusReason)> = BTreeMap::new();
        for executor in executors.filter(|pod| !pod.terminating) {
            match &executor.stage {
                Stage::Running => counts.running += 1,
                Stage::Ended { .. } => {}
                Stage::Gated | Stage::Starting(_) | Stage::Pending(None) => counts.pending += 1,
                Stage::Pending(Some(why)) => {
                    counts.pending += 1;
                    reasons.entry(why.reason.as_ref()).or_insert((0, why)).0 += 1;
                }
            }
        }
        let commonest = reasons.into_values().max_by_key(|(count, _)| *count);
        let why = commonest.map(|(_, why)| about("Executors", why));
        Self::Running(why, counts)
    }

    /// Writes this into `status`. Times move only when something else does.
    pub fn record(self, status: &mut Status, now: Timestamp) {
        match self {
            Self::Submitted(why) => set_state(status, State::Submitted, why, now),
            Self::Running(why, counts) => {
                set_state(status, State::Running, why, now);
                status.executors = Some(counts);
                status.start_time.get_or_insert(Time(now));
            }
            Self::Completed => set_state(status, State::Completed, None, now),
            Self::Failed(failure) => set_state(status, State::Failed, Some(failure.why), now),
        }
        timeline::record(
            &mut status.executor_history,
            status.executors.unwrap_or_default(),
            now,
        );
    }
}

/// A pod's reason, as its job gives it.
fn about(pods: &str, why: &StatusReason) -> StatusReason {
    (why.reason.clone()).with(format!("{pods}: {}", why.message))
}

/// Puts a job in `state`, with no executors. `why` is why it failed, or else what it waits for.
pub fn set_state(status: &mut Status, state: State, why: Option<StatusReason>, now: Timestamp) {
    status.reason = why.as_ref().map(|why| why.reason.to_string());
    let (failure, waiting) = match state {
        State::Failed => (why, None),
        _ => (None, why),
    };
    status.application_state = Some(ApplicationState {
        state,
        error_message: failure.map(|why| truncate(&why.message)),
    });
    status.executors = Some(ExecutorCounts::default());
    if state.has_ended() {
        status.termination_time.get_or_insert(Time(now));
        if let Some(driver) = &mut status.driver_info {
            (driver.web_ui_service_name, driver.web_ui_address) = (None, None);
            driver.web_ui_port = None;
        }
    }
    set_waiting(status, waiting.as_ref(), now);
}

pub fn set_waiting(status: &mut Status, why: Option<&StatusReason>, now: Timestamp) {
    let (truth, reason, message) = match why {
        Some(why) => ("True", why.reason.as_ref(), truncate(&why.message)),
        None => ("False", "NotWaiting", String::new()),
    };
    let old = status.conditions.iter().position(|c| c.type_ == WAITING);
    let old = old.map(|i| status.conditions.remove(i));
    let same = old.filter(|old| old.status == truth);
    let condition = Condition {
        type_: WAITING.to_owned(),
        status: truth.to_owned(),
        reason: reason.to_owned(),
        message,
        last_transition_time: same.map_or(Time(now), |old| old.last_transition_time),
        observed_generation: None,
    };
    status.conditions.insert(0, condition);
}

/// Takes the credentials out of all that a status quotes, whenever that was written.
pub fn redact_status(status: &mut Status) {
    let error = (status.application_state.iter_mut()).filter_map(|s| s.error_message.as_mut());
    let messages = error
        .chain(status.conditions.iter_mut().map(|c| &mut c.message))
        .chain(status.previous_attempt.iter_mut().map(|a| &mut a.message))
        .chain(status.executor_losses.iter_mut().map(|l| &mut l.message));
    for message in messages {
        *message = redact(message);
    }
    if let Some(url) = &mut status.history_server_url {
        *url = without_user_information(url);
    }
}

/// What follows an exit code in a message.
pub fn cause_suffix(cause: &str) -> String {
    match cause {
        "" => ".".to_owned(),
        cause => format!(": {cause}"),
    }
}

pub fn truncate(message: &str) -> String {
    truncate_to(message, LONGEST_MESSAGE)
}

/// Redacts first, since part of a credential may no longer look like one.
pub fn truncate_to(message: &str, characters: usize) -> String {
    let message = redact(message);
    match message.char_indices().nth(characters) {
        Some((end, _)) => format!("{}...", &message[..end]),
        None => message,
    }
}
