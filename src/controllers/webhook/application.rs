//! SparkApplications. An edit that runs a job again is a new submission, under the job's own user.

use serde::Deserialize;

use super::review::{Denial, Result, Review};
use crate::api::application::SparkApplicationSpec;
use crate::api::labels;
use crate::api::stamp::{self, annotate, annotation, text};
use crate::controllers::application::{Application, StoredApplication, apply_classes, spec_hash};
use crate::engine::ReasonCode;
use crate::spark;

impl Review {
    pub fn is_submission(&self) -> bool {
        let hash = |job: &serde_json::Value| spec_hash(&job["spec"]);
        // To have a job run at other times is to submit it.
        self.is_retimed || (self.old.as_ref()).is_none_or(|old| hash(old) != hash(&self.object))
    }

    /// Says whose the job is. [`Self::validate_application`] decides whether it may be.
    pub fn stamp_application(&mut self) -> Result<()> {
        let (author, job) = (&self.author, &mut self.object);
        if !job["spec"].is_object() {
            return Ok(());
        }
        if annotation(job, labels::PRESUMED_USER).is_some() {
            annotate(job, labels::PRESUMED_USER, None);
            job["spec"]["user"] = author.user.clone().into();
        }
        // A job from before the webhook has no owner until it is next run.
        let owner = (self.old.as_ref()).and_then(|old| {
            text(&old["spec"]["user"]).filter(|&user| Some(user) == annotation(old, labels::USER))
        });
        if let Some(owner) = owner {
            let named = [text(&job["spec"]["user"]), annotation(job, labels::USER)];
            if let Some(other) = named.iter().flatten().find(|&&user| user != owner) {
                return Err(Denial::Forbidden(format!(
                    "The job belongs to {owner}, and can't be given to {other}. Delete it, and create \
                     it anew."
                )));
            }
            job["spec"]["user"] = owner.into();
        }

        if self.is_submission() {
            let job = &mut self.object;
            let user = text(&job["spec"]["user"]).or(annotation(job, labels::USER));
            let groups = annotation(job, labels::GROUPS)
                .or_else(|| annotation(self.old.as_ref()?, labels::GROUPS));
            let stamp = author.naming(user, groups);
            stamp.write(job);
            job["spec"]["user"] = stamp.user.into();
        }
        // Asked again, since stamping can undo the edit, and then nothing would validate the new stamp.
        if let Some(old) = self.old.as_ref().filter(|_| !self.is_submission()) {
            stamp::restore(&mut self.object, old);
        }
        self.keep_admin_annotations();
        Ok(())
    }

    /// Takes the controller's steps, as far as they create nothing.
    pub async fn validate_application(&mut self) -> Result<()> {
        if !self.is_submission() {
            return Ok(());
        }
        let job = Application::from(StoredApplication::deserialize(&self.object)?).job;
        let spec = SparkApplicationSpec::parse(&self.object["spec"]);
        let mut spec = spec.map_err(|error| spark::invalid(error.to_string()))?;
        apply_classes(&self.webhook.client, &mut spec).await?;
        let question = spark::question(&job, &spec);
        self.check_impersonation(&question).await?;

        let options = &self.webhook.spark;
        let dry_run = || async {
            let terms = self.webhook.queues.dry_run_terms(&question)?;
            spark::validate(&job, &spec, &terms, options).map(|()| terms)
        };
        let answer = self.ask_queues(dry_run, ReasonCode::is_transient).await;
        // An auto-created queue can draw the job to where the declared ones alone would not.
        if let Some(terms) = self.warn_or_deny(answer, ReasonCode::is_transient)? {
            self.check_submit_as(&terms.user, &terms.queue).await?;
        }
        Ok(())
    }
}
