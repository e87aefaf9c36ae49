//! Resources read from files, for the commands that work without a cluster.
//!
//! `read` turns paths into documents. `declared` takes the Queues and NodePartitions among them,
//! once `schema` has checked them as the API server would.

mod declared;
mod job;
mod read;
mod schema;

use std::fmt;

use serde::Serialize;
use serde_json::Value;

use crate::api::field::Invalid;
use crate::api::owner::{SCHEDULE, SERVER};
pub use declared::Declared;
pub use job::Job;
pub use read::{ReadError, Unreadable, bytes, has_extension, plain_properties, read};

pub const API_VERSION: &str = "bobbin.dev/v1alpha1";
pub const QUEUE: &str = "Queue";
pub const PARTITION: &str = "NodePartition";
pub const SCENARIO: &str = "Scenario";
const APPLICATION: &str = "SparkApplication";
pub const JOBS: [&str; 3] = [APPLICATION, SCHEDULE, SERVER];
const KINDS: [&str; 6] = [QUEUE, PARTITION, SCENARIO, APPLICATION, SCHEDULE, SERVER];

/// One YAML document, or one item of a list.
#[derive(Clone, Debug)]
pub struct Document {
    pub file: String,
    /// Null stands for a blank file.
    pub value: Value,
}

/// Something wrong with a file, or worth a warning.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Problem {
    pub file: Option<String>,
    /// Such as `Queue root.etl`.
    pub resource: Option<String>,
    pub field: Option<String>,
    pub reason: String,
    /// The value, and the fix.
    pub message: String,
}

impl Document {
    pub fn kind(&self) -> &str {
        text(&self.value["kind"])
    }

    pub fn api_version(&self) -> &str {
        text(&self.value["apiVersion"])
    }

    pub fn name(&self) -> &str {
        text(&self.value["metadata"]["name"])
    }

    pub fn is(&self, kind: &str) -> bool {
        self.api_version() == API_VERSION && self.kind() == kind
    }

    pub fn problem(&self, reason: &str, invalid: Invalid) -> Problem {
        let resource = format!("{} {}", self.kind(), self.name());
        Problem {
            file: Some(self.file.clone()),
            resource: Some(resource.trim().to_owned()).filter(|text| !text.is_empty()),
            field: Some(invalid.field).filter(|field| !field.is_empty()),
            reason: reason.to_owned(),
            message: invalid.problem,
        }
    }

    /// Other projects have a Queue too, so a document is passed over unless it is ours. A typo in
    /// its `apiVersion` or `kind` must not make it look like somebody else's.
    fn mistyped(&self) -> Option<Invalid> {
        let (version, kind) = (self.api_version(), self.kind());
        let group = |version: &str| version.split('/').next().unwrap_or_default().to_owned();
        let near = strsim::damerau_levenshtein(&group(version), &group(API_VERSION)) <= 2;
        let groupless = !version.contains('.') && KINDS.contains(&kind);
        if version != API_VERSION && (near || groupless) {
            let problem = format!("{version:?} is not served; write {API_VERSION}");
            return Some(Invalid::new("apiVersion", problem));
        }
        let kinds = KINDS.join(", ");
        let problem = format!("{kind:?} is no kind of {API_VERSION}; write one of {kinds}");
        (version == API_VERSION && !KINDS.contains(&kind)).then(|| Invalid::new("kind", problem))
    }
}

impl Problem {
    /// A problem that concerns no single resource.
    pub fn general(file: Option<&str>, reason: &str, message: impl fmt::Display) -> Self {
        Self {
            file: file.map(str::to_owned),
            resource: None,
            field: None,
            reason: reason.to_owned(),
            message: message.to_string(),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = [&self.file, &self.resource, &self.field];
        for place in places.into_iter().flatten() {
            write!(f, "{place}: ")?;
        }
        f.write_str(&self.message)
    }
}

/// A warning for each blank file, which is what a failed export leaves.
pub fn blanks(documents: &[Document]) -> impl Iterator<Item = Problem> {
    let blanks = documents.iter().filter(|document| document.value.is_null());
    let message = "it is empty; fill it, or remove it";
    blanks.map(move |blank| Problem::general(Some(&blank.file), "EmptyFile", message))
}

/// Empty for any value but a string.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A value as a message quotes it: on one line, and short.
pub fn quote(value: &Value) -> String {
    let text = value.to_string();
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}
