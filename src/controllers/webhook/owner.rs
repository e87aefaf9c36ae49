//! Schedules and Spark Connect servers. The operator creates their jobs unchecked, under their stamp,
//! so each is reviewed as the SparkApplication that it would become.

use serde_json::Value;

use super::review::{Result, Review};
use crate::api::owner::{SCHEDULE, as_application};
use crate::api::schedule::Timetable;
use crate::api::stamp;

impl Review {
    /// Makes this a review of the owner's job, and gives the owner.
    fn turn_to_application(&mut self) -> Value {
        let timing = |owner: &Value| {
            ["schedule", "timeZone", "concurrencyPolicy"].map(|field| owner["spec"][field].clone())
        };
        self.is_retimed =
            (self.old.as_ref()).is_some_and(|old| timing(old) != timing(&self.object));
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
        let owner = self.turn_to_application();
        if owner["kind"] == SCHEDULE {
            Timetable::read(&owner["spec"])?;
        }
        self.validate_application().await?;
        self.object = owner;
        Ok(())
    }
}
