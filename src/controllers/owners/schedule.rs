//! Starts a schedule's runs, and deletes its old ones.
//!
//! A run is named by the time at which it is due, and `status.nextRun` moves on only once the run
//! exists. So a leader that takes over at any point finds that run, or creates it.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde::Deserialize;
use serde_json::Value;

use super::{Owner, Pass};
use crate::api::application::State;
use crate::api::labels::OWNER;
use crate::api::schedule::{Concurrency, ScheduleState, ScheduleStatus, Timetable};
use crate::k8s::errors::describe;

/// After an outage, each run of this last stretch is started. One run stands for all that were due before it.
const CATCH_UP: Duration = Duration::from_mins(10);
const MOST_NAMED: usize = 100;

pub async fn reconcile(owner: Owner<'_>) -> kube::Result<Pass> {
    let (spec, old) = (&owner.object.data["spec"], owner.status::<ScheduleStatus>());
    let mut status = ScheduleStatus {
        past_successful_run_names: prune(
            &owner,
            &old,
            State::Completed,
            "successfulRunHistoryLimit",
        )
        .await,
        past_failed_run_names: prune(&owner, &old, State::Failed, "failedRunHistoryLimit").await,
        schedule_state: Some(ScheduleState::Scheduled),
        ..old.clone()
    };
    let timetable = match Timetable::read(spec) {
        Ok(timetable) => timetable,
        Err(error) => {
            (status.schedule_state, status.next_run) =
                (Some(ScheduleState::FailedValidation), None);
            status.reason = Some(error.to_string());
            return owner.report(&status).await.map(|()| Pass::Done);
        }
    };
    let written = ["schedule", "timeZone"].map(|field| spec[field].as_str().unwrap_or_default());
    status.observed_schedule = Some(written.join(" ").trim().to_owned());
    let (oldest, mut pass) = (owner.now - CATCH_UP, Pass::Done);
    match old.next_run.as_ref().map(|time| time.0) {
        _ if spec["suspend"] == true => (status.next_run, status.reason) = (None, None),
        Some(due) if status.observed_schedule == old.observed_schedule => {
            if due <= owner.now {
                pass = start(&owner, &timetable, due, &mut status).await?;
            }
        }
        // It is new, resumed or changed. A new one may have waited for an operator.
        _ => {
            let created =
                (owner.object.creation_timestamp()).filter(|_| old.schedule_state.is_none());
            let from = created.map_or(owner.now, |time| time.0.max(oldest));
            // An edit must not bring back a time that has had its run.
            let from = old.last_run.map_or(from, |last| last.0.max(from));
            (status.next_run, status.reason) = (timetable.after(from).map(Time), None);
        }
    }
    owner.report(&status).await.map(|()| pass)
}

async fn start(
    owner: &Owner<'_>,
    timetable: &Timetable,
    due: Timestamp,
    status: &mut ScheduleStatus,
) -> kube::Result<Pass> {
    owner.confirm_unchanged().await?;
    let spec = &owner.object.data["spec"];
    let policy = Concurrency::deserialize(&spec["concurrencyPolicy"]).unwrap_or_default();
    let name = format!("{}-{}", owner.object.name_any(), due.as_second());
    let mut running =
        (owner.jobs.iter()).filter(|app| !app.status.has_ended() && app.job.name != name);
    let mut next = timetable.after(due.max(owner.now - CATCH_UP));
    if policy != Concurrency::Allow {
        // The watch may not yet have brought the last run.
        if let Some(last) = &status.last_run_name
            && owner.jobs.iter().all(|app| app.job.name != *last)
            && let Some(job) = owner.job_api().get_metadata_opt(last).await?
            && job.labels().get(OWNER) == Some(&owner.uid())
        {
            return Ok(Pass::Done);
        }
        // Just after a change of leader, a job's status may not yet say that its driver has ended.
        for earlier in running
            .clone()
            .filter(|app| matches!(app.status.state(), Some(State::Submitted | State::Running)))
        {
            let driver = owner.driver(earlier).await?;
            if driver.is_some_and(|pod| {
                matches!(
                    pod.data["status"]["phase"].as_str(),
                    Some("Succeeded" | "Failed")
                )
            }) {
                return Ok(Pass::Done);
            }
        }
        // Runs that are made up for would only skip or replace each other.
        while let Some(time) = next.filter(|time| *time <= owner.now) {
            next = timetable.after(time);
        }
    }
    if policy == Concurrency::Forbid
        && let Some(earlier) = running.next()
    {
        status.reason = Some(format!(
            "The run of {due} was skipped, as {} had not ended.",
            earlier.job.name
        ));
        status.next_run = next.map(Time);
        return Ok(Pass::Done);
    }
    if policy == Concurrency::Replace {
        for earlier in running {
            owner.delete_job(earlier).await?;
        }
    }
    let mut job = spec["template"].clone();
    // An earlier run's driver stays for its log, and would be in the way.
    if let Some(Value::String(pod)) = job.pointer_mut("/driver/podName") {
        *pod = format!("{pod}-{}", due.as_second());
    }
    let refusal = owner.create_job(&name, &job, None).await?;
    status.reason = refusal.map(|why| format!("The run of {due} can't start yet. {why}"));
    if status.reason.is_none() {
        tracing::info!(
            namespace = owner.object.namespace(),
            name,
            "started a scheduled run"
        );
        (status.last_run, status.last_run_name) = (Some(Time(due)), Some(name));
        status.next_run = next.map(Time);
    }
    Ok(if status.reason.is_some() {
        Pass::Refused
    } else {
        Pass::Done
    })
}

/// Deletes the runs in this state that are past its limit, and names the others.
async fn prune(
    owner: &Owner<'_>,
    status: &ScheduleStatus,
    state: State,
    field: &str,
) -> Vec<String> {
    let limit = usize::deserialize(&owner.object.data["spec"][field]).unwrap_or(1);
    // One that the status has yet to name would be created again.
    let last = status.last_run_name.as_ref();
    let mut ended = (owner.jobs.iter())
        .filter(|app| app.status.state() == Some(state) && Some(&app.job.name) <= last);
    let mut kept: Vec<String> = (ended.by_ref().take(limit))
        .map(|app| app.job.name.clone())
        .collect();
    for app in ended.filter(|app| !app.is_ignored) {
        // An old run that can't be deleted holds up no new one.
        if let Err(error) = owner.delete_job(app).await {
            let (namespace, name, error) = (&app.job.namespace, &app.job.name, describe(&error));
            tracing::warn!(namespace, name, error, "an old run is not deleted");
        }
    }
    kept.truncate(MOST_NAMED);
    kept
}
