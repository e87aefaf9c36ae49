//! Spark's rules: the properties, sizes and pods that a job gets. Nothing here does I/O.
//!
//! Start at `plan::plan`, which turns a job and its queue's terms into the objects to create.
//! Each row uses only the rows above it.
//!
//! | Module | Holds |
//! |---|---|
//! | `keys`, `objects` | Names of Spark properties, and constructors for parts of a pod |
//! | `job`, `options` | A job's names and ids, and the operator's flags |
//! | `credentials` | Recognising credentials, and replacing them with references to a Secret |
//! | `properties` | Merging, checking and defaulting a job's Spark properties |
//! | `pod` | The pod that is being built, its template and its volumes |
//! | `sizing` | What each pod requests |
//! | `usage` | What the pods used, and the sizes that would have done |
//! | `steps` | What is added to the pods, one feature to a file |
//! | `agent` | The Java agent in the driver, and its instructions |
//! | `plan` | The order of all that, for a job, a client-mode session or a dry run |
//!
//! ARCHITECTURE.md lists the files to change for a new SparkApplication field.

pub mod agent;
pub mod credentials;
mod job;
pub mod keys;
pub mod objects;
mod options;
pub mod plan;
pub mod pod;
mod properties;
mod sizing;
mod steps;
#[cfg(test)]
pub mod tests;
pub mod usage;

pub use credentials::references::{Credentials, has_reference, redacted_names};
pub use credentials::{is_credential, without_user_information};
pub use job::{APPLICATION, Identity, config_map_name};
pub use objects::literal;
pub use options::Options;
pub use plan::outline::{Outline, Scaling, outline, validate};
pub use plan::session::{DRIVER_SECRET, Session, properties_file, session};
pub use plan::{question, services};
pub use properties::conf::{list, size_unit};
pub use properties::layers::unsupported;
pub use properties::renamed::{READ_WITHOUT_YARN, current_name, kubernetes_name, yarn_list};
pub use properties::required_scaling::check_overrides;
pub use steps::kerberos::KRB5_CONF;
pub use steps::localization::{url_file_name, with_working_directory};
pub use steps::shuffle;

use std::path::Path;

use crate::api::application::{Language, RoleSpec, SparkApplicationSpec};
use crate::api::terms::{RoleTerms, Terms};
use crate::engine::{ReasonCode, StatusReason};

pub type Result<T, E = StatusReason> = std::result::Result<T, E>;

/// It is displayed as in Spark's property names and labels, and in the spec.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    Driver,
    Executor,
}

impl Role {
    pub const BOTH: [Self; 2] = [Self::Driver, Self::Executor];

    /// The fields that `spec.driver` and `spec.executor` have in common.
    pub fn fields(self, spec: &SparkApplicationSpec) -> &RoleSpec {
        match self {
            Self::Driver => &spec.driver.role,
            Self::Executor => &spec.executor.role,
        }
    }

    pub fn fields_mut(self, spec: &mut SparkApplicationSpec) -> &mut RoleSpec {
        match self {
            Self::Driver => &mut spec.driver.role,
            Self::Executor => &mut spec.executor.role,
        }
    }

    fn terms(self, terms: &Terms) -> &RoleTerms {
        match self {
            Self::Driver => &terms.driver,
            Self::Executor => &terms.executor,
        }
    }

    /// The name of Spark's own container.
    pub fn container(self) -> &'static str {
        match self {
            Self::Driver => "spark-kubernetes-driver",
            Self::Executor => "spark-kubernetes-executor",
        }
    }

    /// The prefix of the properties that set the role's environment variables.
    fn env_prefix(self) -> &'static str {
        match self {
            Self::Driver => keys::DRIVER_ENV,
            Self::Executor => keys::EXECUTOR_ENV,
        }
    }
}

/// The language of a script. spark-submit goes by the file's name, whatever `type` says.
fn script(spec: &SparkApplicationSpec) -> Option<Language> {
    match Path::new(&spec.main_application_file).extension()?.to_str() {
        Some("py") => Some(Language::Python),
        Some("R" | "r") => Some(Language::R),
        _ => None,
    }
}

fn language(spec: &SparkApplicationSpec) -> Language {
    script(spec).unwrap_or(spec.language)
}

/// A hash for names and ids. Those are stored, so it must be the same in every version.
pub fn stable_hash(text: &str) -> u64 {
    let mut hasher = fnv::FnvHasher::default();
    std::hash::Hasher::write(&mut hasher, text.as_bytes());
    std::hash::Hasher::finish(&hasher)
}

/// [`stable_hash`] as sixteen hexadecimal digits.
pub fn digest(text: &str) -> String {
    format!("{:016x}", stable_hash(text))
}

/// A field's text, unless it is empty. Helm charts write empty fields, and Kubeflow's operator
/// treats them as unset.
pub fn given(field: Option<&String>) -> Option<&str> {
    field.map(String::as_str).filter(|text| !text.is_empty())
}

/// A refusal for a bad value in the job's spec, or in its queue's Spark properties.
pub fn invalid(message: String) -> StatusReason {
    ReasonCode::InvalidSpec.with(message)
}
