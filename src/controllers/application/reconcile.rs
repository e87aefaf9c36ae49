//! One step for one job: do what `lifecycle` says is next, and remove the pods that nothing needs.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use kube::api::{LogParams, Patch, PatchParams};
use serde_json::json;

use super::lifecycle::{self, Next};
use super::progress::{Progress, cause_suffix};
use super::record::{PodRecord, Stage};
use super::requests::{unchanged, unless_gone};
use super::step::Step;
use super::stored::Application;
use super::{logs, losses, shuffle_disk};
use crate::api::application::{DriverInfo, ExecutorLoss, State};
use crate::api::decode::Lenient;
use crate::api::labels;
use crate::api::pod::overrides;
use crate::spark::{Role, agent};

const LOG_TIMEOUT: Duration = Duration::from_secs(5);
/// A deadline may be `Timestamp::MAX`, which is too far off for a timer.
const LONGEST_SLEEP: Duration = Duration::from_hours(24);

impl Step {
    pub async fn run(&mut self) -> kube::Result<()> {
        self.delete_orphans().await?;
        self.force_delete_lost().await?;
        let Some(app) = self.application.clone().filter(|app| !app.is_ignored) else {
            return Ok(());
        };
        if app.job.overrides.is_some() && app.has_new_spec() {
            return self.clear_admin_annotations(&app).await;
        }
        // In whole seconds, as the API server stores it.
        let now = Timestamp::from_second(self.clock.now().as_second()).unwrap_or_default();
        let mut next = lifecycle::next(&app, !self.pods.is_empty(), now);
        if self.has_lost_its_client(&app).await
            && !self.pods_of(&app, Role::Driver).any(|pod| pod.has_ended())
        {
            next = lifecycle::abandoned(&app, now);
        }
        match next {
            Next::Submit => self.submit(&app, now).await?,
            Next::Follow => self.follow(&app, now).await?,
            Next::Become(status) => self.report(&app, *status).await?,
            Next::Delete => {
                let unedited = unchanged(&app.job.uid, Some(app.version.clone()));
                return unless_gone(self.job_api().delete(&app.job.name, &unedited).await);
            }
        }
        let app = self.application.clone().unwrap_or(app);
        if let Some(next_deadline) = lifecycle::next_deadline(&app, now) {
            let sleep = self.clock.now().duration_until(next_deadline).try_into();
            self.requeue_in(LONGEST_SLEEP.min(sleep.unwrap_or_default()));
        }
        let is_over = app.status.has_ended() || app.status.state() == Some(State::Failing);
        // A step that follows at once would see the same pods, and delete them twice.
        if is_over && self.requeue_after != Some(Duration::ZERO) {
            self.clean_up(&app).await?;
        }
        Ok(())
    }

    /// The present attempt's.
    pub fn pods_of(&self, app: &Application, role: Role) -> impl Iterator<Item = &Arc<PodRecord>> {
        let id = app.job.id();
        (self.pods.iter()).filter(move |pod| pod.id == id && pod.role == role)
    }

    /// A change of the spec removes the annotations that kill a job, move it or set its priority.
    /// Needed only without the webhook, which removes them as part of the edit.
    async fn clear_admin_annotations(&self, app: &Application) -> kube::Result<()> {
        let mut patch = json!({"metadata": {"resourceVersion": app.version}});
        for key in labels::ORDERS {
            patch["metadata"]["annotations"][key] = json!(null);
        }
        let (api, params) = (self.job_api(), PatchParams::default());
        (api.patch(&app.job.name, &params, &Patch::Merge(patch))).await?;
        Ok(())
    }

    async fn follow(&mut self, app: &Application, now: Timestamp) -> kube::Result<()> {
        let mut status = app.status.clone();
        self.read_crash_logs().await;
        for loss in &self.losses {
            losses::record_loss(&mut status.executor_losses, loss);
        }
        let named = status.driver_info.clone().unwrap_or_default();
        let mut driver = self.driver(&named).await?;
        // The scheduler reads a kill, a move or a new priority from the driver pod.
        if let (Some(driver), Some(given)) = (&driver, &app.job.overrides)
            && !driver.terminating
            && !driver.has_ended()
            && driver.overrides.as_ref() != Some(given)
        {
            let annotations = json!(overrides::annotations(given));
            self.annotate(driver, annotations).await?;
        }
        let start_by = lifecycle::start_by(app);
        let overdue = start_by.is_some_and(|time| time <= now);
        if let Some(waiting) = driver.clone().filter(|pod| pod.is_waiting()) {
            if overdue {
                driver = self.delete_if_waiting(&waiting).await?;
            } else if !app.policy.suspend {
                self.release(&waiting, start_by).await?;
            }
        }

        if let Some(pod) = &driver
            && let Some(measured) = &pod.measured
        {
            status.usage = Some(measured.beside(
                status.driver.as_ref(),
                status.executor.as_ref(),
                pod.stage.failure().is_none(),
            ));
        }
        let crashed = self.crashed.as_deref().filter(|pod| pod.id == app.job.id());
        let mut progress = Progress::of(driver.as_deref(), self.pods_of(app, Role::Executor))
            .with_executor_crash(crashed, &status.executor_losses);
        match &mut progress {
            // The deletion may be this step's, or that of one which was cut short.
            Progress::Failed(_)
                if overdue
                    && driver.is_none_or(|pod| pod.terminating && pod.stage != Stage::Running) =>
            {
                progress = lifecycle::timed_out(app);
            }
            Progress::Failed(failure) => {
                if let Some(tail) = &failure.log {
                    let message = &failure.why.message;
                    failure.why.message = self.with_cause(message, &named.pod_name, tail).await;
                }
            }
            Progress::Running(..) if status.state() != Some(State::Running) => {
                let named = status.driver_info.insert(named);
                self.create_ui_service(app, named).await?;
            }
            _ => {}
        }
        if let Some(shuffle) = &mut status.shuffle {
            let queue = status.queue.as_deref().unwrap_or_default();
            let limit = self.context.queues.shuffle_disk_limit(queue);
            progress = shuffle_disk::judge(progress, shuffle, self.disk_use.as_ref(), limit);
        }

        let status = lifecycle::after(app, status, progress.cause_first(), now);
        let runs = status.state() == Some(State::Running);
        self.report(app, status).await?;
        if runs {
            self.stop_sidecars(app).await?;
        }
        Ok(())
    }

    /// The last that was seen of the pod that the status names.
    async fn driver(&self, named: &DriverInfo) -> kube::Result<Option<Arc<PodRecord>>> {
        let mut known = self.pods.iter().chain(&self.deleted_driver);
        if let Some(driver) = known.find(|pod| pod.uid == named.pod_uid) {
            return Ok(Some(driver.clone()));
        }
        // The watch may simply not have reached it yet.
        let live = self.live_pod(&named.pod_name).await?;
        Ok(live.filter(|pod| pod.uid == named.pod_uid).map(Arc::new))
    }

    /// Lets a waiting driver be scheduled, until `start_by`. The scheduler keeps to that by itself,
    /// since after an outage it would bind the driver before any step could delete it.
    async fn release(&self, driver: &PodRecord, start_by: Option<Timestamp>) -> kube::Result<()> {
        if driver.start_by != start_by {
            let annotations = json!({labels::START_BY: start_by.map(|time| time.to_string())});
            self.annotate(driver, annotations).await?;
        }
        if driver.stage == Stage::Gated {
            self.lift_gate(driver).await?;
        }
        Ok(())
    }

    /// Deletes a driver unless it has started after all, and gives what is left of it. A bind or a
    /// start that gets in between makes the deletion, and so the step, fail.
    async fn delete_if_waiting(&self, driver: &PodRecord) -> kube::Result<Option<Arc<PodRecord>>> {
        let api = self.pod_api();
        let Some(Lenient(live)) = api.get_opt(&driver.name).await? else {
            return Ok(None);
        };
        let params = unchanged(&driver.uid, live.metadata.resource_version.clone());
        let live = Some(live.into_record().1).filter(|pod| pod.uid == driver.uid);
        if live.as_ref().is_some_and(PodRecord::is_waiting) {
            api.delete(&driver.name, &params).await?;
            return Ok(None);
        }
        Ok(live.map(Arc::new))
    }

    /// Completes the message of a driver's exit. `tail` is the container's termination message, which is
    /// empty unless the job arranges for one.
    async fn with_cause(&self, exit: &str, driver: &str, tail: &str) -> String {
        if let Some(exception) = logs::exception(tail) {
            return format!("{exit}{}", cause_suffix(&exception));
        }
        let log = self.log_tail(driver, Role::Driver).await;
        let cause = logs::root_cause(if log.is_empty() { tail } else { &log });
        let origin = logs::executor_with(&cause, &log)
            .map(|id| format!("It began in a task on executor {id}. "));
        format!(
            "{}{exit}{}",
            origin.unwrap_or_default(),
            cause_suffix(&cause)
        )
    }

    /// The kubelet could copy a log to its pod's status, but there it is unredacted, and readable by
    /// those who may not read logs. So the log is read here, before Spark deletes the pod.
    async fn read_crash_logs(&mut self) {
        let mut losses = std::mem::take(&mut self.losses);
        let unexplained = losses.iter_mut().filter(|l| losses::lacks_cause(l));
        join_all(unexplained.map(|loss| self.read_crash_log(loss))).await;
        self.losses = losses;
    }

    async fn read_crash_log(&self, loss: &mut ExecutorLoss) {
        let log = self.log_tail(&loss.pod_name, Role::Executor).await;
        losses::add_cause(loss, &log);
    }

    /// Empty if the log can't be read.
    async fn log_tail(&self, pod: &str, role: Role) -> String {
        let params = LogParams {
            container: Some(role.container().to_owned()),
            tail_lines: Some(500),
            limit_bytes: Some(1 << 20),
            ..Default::default()
        };
        let log = tokio::time::timeout(LOG_TIMEOUT, self.api::<Pod>().logs(pod, &params)).await;
        let log = log.ok().and_then(Result::ok).unwrap_or_default();
        String::from_utf8_lossy(&agent::unmarked(log.as_bytes())).into_owned()
    }
}
