//! What the gateway keeps and serves, as the page and the commands are told of it.

use serde::{Deserialize, Serialize};

use crate::api::labels::{APP_ID_PREFIX, DRIVER};

/// The header of a part of a log that is not its last. It has the next request's `from`.
pub const NEXT: &str = "bobbin-next";
/// The protocol of the gateway's tunnel, in an `Upgrade` header: a connection to its port for UIs.
pub const TUNNEL: &str = "bobbin-ui";

/// One pod's log.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Log {
    /// The SparkApplication's name, or else `id`.
    pub job: String,
    /// The attempt's `spark.app.id`.
    pub id: String,
    /// `driver`, or an executor's id.
    pub executor: String,
    /// When the pod was created, in seconds since the Unix epoch.
    pub created: i64,
    /// The start of the pod's UID.
    pub uid: String,
    /// These two are cut to 63 characters.
    pub pod: String,
    pub node: String,
}

impl Log {
    /// The id of its job's first attempt, and the number of this one, from 1.
    pub fn attempt(&self) -> (&str, u32) {
        let later = self
            .id
            .strip_prefix(APP_ID_PREFIX)
            .and_then(|rest| rest.split_once('-'));
        match later.and_then(|(first, reruns)| Some((first.len(), reruns.parse::<u32>().ok()?))) {
            Some((length, reruns)) => (
                &self.id[..APP_ID_PREFIX.len() + length],
                reruns.saturating_add(1),
            ),
            None => (&self.id, 1),
        }
    }

    /// By attempt, with the driver before its executors.
    pub fn order(&self) -> impl Ord + use<> {
        (
            self.attempt().1,
            self.executor != DRIVER,
            self.executor.len(),
            self.executor.clone(),
            self.created,
        )
    }
}

/// The query string of `/api/v1/logs`, and of `/api/v1/ui`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JobQuery {
    pub namespace: String,
    /// A SparkApplication's name, or an attempt's id. For the UI it is the id.
    pub name: String,
}

/// The query string of `/api/v1/log`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LogQuery {
    pub namespace: String,
    pub job: String,
    pub uid: String,
    pub from: Option<u32>,
    /// Only this many lines, from the end.
    pub tail: Option<u32>,
}

/// The way to one application's Spark UI.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct UiLink {
    /// Where browsers find the gateway, and the path there.
    pub origin: String,
    pub path: String,
    /// The API server's path for the gateway's tunnel.
    pub tunnel: String,
}
