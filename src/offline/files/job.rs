//! The one job in a file, checked as on a cluster: a SparkApplication, a schedule or a Spark Connect server.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use kube::CustomResourceExt;
use serde_json::Value;

use super::schema::Schema;
use super::{API_VERSION, APPLICATION, Document, Problem, ReadError, read, text};
use crate::api::application::{SparkApplication, SparkApplicationSpec};
use crate::api::connect::SparkConnect;
use crate::api::field::BadValue;
use crate::api::owner::{SCHEDULE, SERVER, as_application};
use crate::api::schedule::{ScheduledSparkApplication, Timetable};
use crate::api::{labels, pod};
use crate::spark::Identity;

/// Such a manifest needs only its `apiVersion` changed, so it can be planned as it is.
const KUBEFLOW: &str = "sparkoperator.k8s.io/v1beta2";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("{0}")]
    Invalid(Box<Problem>),
    #[error(
        "{0} has no {APPLICATION} of {API_VERSION} or {KUBEFLOW}, and no {SCHEDULE} or {SERVER} of the first"
    )]
    NoJob(PathBuf),
    #[error("{0} has several jobs; choose one of {1} with --name")]
    SeveralJobs(PathBuf, String),
    #[error("{0} has no job {1:?}; choose one of {2}")]
    UnknownName(PathBuf, String, String),
}

pub struct Job {
    /// Its namespace is empty if it names none.
    pub identity: Identity,
    /// The error is why the API server or the operator would refuse it.
    pub spec: Result<SparkApplicationSpec, BadValue>,
}

impl Job {
    pub fn read(path: &Path, name: Option<&str>) -> Result<Self, Error> {
        let mut problems = Vec::new();
        let mut all = read(path, &mut problems)?;
        if let Some(problem) = problems.into_iter().next() {
            return Err(Error::Invalid(Box::new(problem)));
        }
        let versions = [API_VERSION, KUBEFLOW];
        let is_job = |d: &Document| d.kind() == APPLICATION && versions.contains(&d.api_version());
        all.retain(|d| is_job(d) || d.is(SCHEDULE) || d.is(SERVER));
        let names: Vec<&str> = all.iter().map(Document::name).collect();
        let (path, listed) = (path.to_owned(), names.join(", "));
        let at = match (name, names.len()) {
            (_, 0) => return Err(Error::NoJob(path)),
            (None, 1) => 0,
            (None, _) => return Err(Error::SeveralJobs(path, listed)),
            (Some(name), _) => (names.iter().position(|n| *n == name))
                .ok_or_else(|| Error::UnknownName(path, name.to_owned(), listed))?,
        };
        Ok(Self::new(all.swap_remove(at).value))
    }

    fn new(mut value: Value) -> Self {
        let metadata = &mut value["metadata"];
        if metadata["name"].is_null()
            && let Some(prefix) = metadata["generateName"].as_str()
        {
            metadata["name"] = format!("{prefix}xxxxx").into();
        }
        let kind = text(&value["kind"]).to_owned();
        let crd = match &*kind {
            SCHEDULE => ScheduledSparkApplication::crd(),
            SERVER => SparkConnect::crd(),
            _ => SparkApplication::crd(),
        };
        let mut found = Schema::of(&crd).check(&mut value);
        if found.is_empty() && kind == SCHEDULE {
            found.extend(Timetable::read(&value["spec"]).err());
        }
        if found.is_empty() && kind != APPLICATION {
            value = as_application(&value);
        }
        let metadata = &value["metadata"];
        let identity = Identity {
            namespace: text(&metadata["namespace"]).to_owned(),
            name: text(&metadata["name"]).to_owned(),
            groups: pod::groups(text(&metadata["annotations"][labels::GROUPS])),
            ..Identity::default()
        };
        let spec = if found.is_empty() {
            SparkApplicationSpec::parse(&value["spec"]).map_err(|error| BadValue(error.to_string()))
        } else {
            Err(BadValue(found.iter().join(". ") + "."))
        };
        Self { identity, spec }
    }
}
