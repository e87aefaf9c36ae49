//! The properties by which Spark tells an executor that was preempted from one that crashed.
//!
//! Spark 3.5 and 4.x hold a lost executor's tasks until its pod says why (`ExecutorPodsSnapshot`).
//! A deleted pod counts against neither the tasks nor the job, but only once its phase is no longer
//! Running. Until then it is judged by its containers, and SIGTERM's exit code makes it a failure.

use super::Role;
use super::conf::Conf;
use super::scaling;
use crate::api::application::{RoleSpec, Shuffle};
use crate::api::terms::Refusal;

const CONTAINER: &str = "spark.kubernetes.executor.podTemplateContainerName";
/// No container can have this name. Spark then builds on the template's first, and says so.
const NO_CONTAINER: &str = "(left unnamed by Bobbin, so that preemption is no failure)";
const MAX_FAILURES: &str = "spark.executor.maxNumFailures";

pub fn configure(conf: &mut Conf, executor: &RoleSpec, shuffle: Shuffle) -> Result<(), Refusal> {
    let mut init_containers = executor.init_containers.iter();
    if executor.sidecars.is_empty() && init_containers.all(|c| c.restart_policy.is_none()) {
        conf.pin(CONTAINER, &Role::Executor.container());
    } else {
        // A sidecar keeps the pod Running after Spark's container has ended. With no container to
        // watch, Spark goes by the pod's phase alone, and the controller ends a pod that crashed.
        conf.pin(CONTAINER, &NO_CONTAINER);
        conf.pin("spark.kubernetes.executor.checkAllContainers", &false);
    }
    if shuffle == Shuffle::Tracking {
        // An executor takes its shuffle output with it, and each loss costs its readers an
        // attempt, whatever the cause. Spark's default is 4.
        conf.suggest("spark.stage.maxConsecutiveAttempts", &100);
    }
    // Spark allows twice the maximum, so with none it would replace crashing executors for ever.
    if scaling::is_unbounded(conf)? && conf.get(MAX_FAILURES).is_none() {
        conf.suggest(MAX_FAILURES, &100);
        conf.suggest("spark.executor.failuresValidityInterval", &"30min");
    }
    Ok(())
}
