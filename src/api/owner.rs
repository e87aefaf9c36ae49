//! The two kinds that create SparkApplications.

use serde_json::{Value, json};

use super::connect;

pub const SCHEDULE: &str = "ScheduledSparkApplication";
pub const SERVER: &str = "SparkConnect";

/// The job of a schedule or a server, for checking. It has its owner's metadata.
pub fn as_application(owner: &Value) -> Value {
    let spec = match owner["kind"].as_str() {
        Some(SCHEDULE) => owner["spec"]["template"].clone(),
        // A new object has no UID yet, and this one is only compared.
        _ => connect::application_spec(&owner["spec"], ""),
    };
    json!({"metadata": owner["metadata"], "spec": spec})
}
