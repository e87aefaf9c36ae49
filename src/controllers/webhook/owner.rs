//! Schedules and Spark Connect servers. The operator creates their jobs unchecked, under their stamp,
//! so each is reviewed as the SparkApplication that it would become.

use serde_json::{Value, json};

use super::review::{Result, Review};
use crate::api::schedule::Timetable;
use crate::api::{connect, stamp};

pub const SCHEDULE: &str = "ScheduledSparkApplication";
pub const SERVER: &str = "SparkConnect";

fn as_application(owner: &Value) -> Value {
    let spec = match owner["kind"].as_str() {
        Some(SCHEDULE) => owner["spec"]["template"].clone(),
        // A new object has no UID yet, and this one is only compared.
        _ => connect::application_spec(&owner["spec"], ""),
    };
    json!({"metadata": owner["metadata"], "spec": spec})
}

impl Review {
    /// Makes this a review of the owner's job, and gives the owner.
    fn turn_to_application(&mut self) -> Value {
        self.old = self.old.as_ref().map(as_application);
        let job = as_application(&self.object);
        std::mem::replace(&mut self.object, job)
    }

    pub fn stamp_owner(&mut self) -> Result<()> {
        let mut owner = self.turn_to_application();
        self.stamp_application()?;
        stamp::restore(&mut owner, &self.object);
        let place = if owner["kind"] == SCHEDULE {
            "/spec/template"
        } else {
            "/spec"
        };
        if let Some(Value::Object(spec)) = owner.pointer_mut(place)
            && let Some(user) = self.object["spec"].get("user")
        {
            spec.insert("user".to_owned(), user.clone());
        }
        self.object = owner;
        Ok(())
    }

    pub async fn validate_owner(&mut self) -> Result<()> {
        // To have a job run at other times is to submit it.
        let spec = &self.object["spec"];
        let timing = ["schedule", "timeZone", "concurrencyPolicy"];
        self.old
            .take_if(|old| timing.iter().any(|field| old["spec"][field] != spec[field]));
        let owner = self.turn_to_application();
        if owner["kind"] == SCHEDULE {
            Timetable::read(&owner["spec"])?;
        }
        self.validate_application().await?;
        self.object = owner;
        Ok(())
    }
}
