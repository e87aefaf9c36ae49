//! The parts of the driver pod that spark-submit would build. For executors, the driver does this.

use k8s_openapi::api::core::v1::{EnvVar, LocalObjectReference};
use serde_json::json;

use super::{command, common, hadoop};
use crate::api::application::Language;
use crate::api::pod::overrides;
use crate::api::{connect, field, labels};
use crate::spark::job::CONF_DIR;
use crate::spark::keys::PULL_SECRETS;
use crate::spark::objects::from_json;
use crate::spark::pod::{SparkPod, described_volumes, volumes};
use crate::spark::properties::conf::{Conf, Setting};
use crate::spark::{Result, Role, invalid, objects, script};

pub fn complete(pod: &mut SparkPod, conf: &mut Conf) -> Result<()> {
    let arguments = command::arguments(pod, conf)?;
    pod.container.args.get_or_insert_default().extend(arguments);
    pod.mount_config_map("bobbin-conf", &pod.job.config_map(), CONF_DIR);
    for name in conf.items(PULL_SECRETS) {
        let name = name.to_owned();
        (pod.spec.image_pull_secrets.get_or_insert_default()).push(LocalObjectReference { name });
    }
    annotate(pod, conf)?;
    ports(pod, conf)?;
    environment(pod, conf)?;
    hadoop::identify(pod, conf);
    if script(pod.app) == Some(Language::Python) {
        interpreters(pod, conf);
    }
    volumes::secrets(pod, conf);
    for (volume, mount) in described_volumes::read(Role::Driver, &pod.job.id(), conf)? {
        pod.spec.volumes.get_or_insert_default().push(volume);
        (pod.container.volume_mounts.get_or_insert_default()).push(mount);
    }
    volumes::local_dirs(pod, conf)?;
    volumes::check_mounts(pod, conf)
}

/// Tells the scheduler what it must know of the application as a whole.
fn annotate(pod: &mut SparkPod, conf: &Conf) -> Result<()> {
    field::read_duration("spec", "lifetime", pod.app.lifetime.as_ref())
        .map_err(|error| invalid(format!("{error}.")))?;
    common::annotate_priority_and_groups(pod, conf)?;
    if let Some(lifetime) = &pod.app.lifetime {
        pod.annotate(labels::LIFETIME, lifetime);
    }
    let overrides = pod.job.overrides.as_deref().map(overrides::annotations);
    pod.annotations.extend(overrides.unwrap_or_default());
    Ok(())
}

fn ports(pod: &mut SparkPod, conf: &Conf) -> Result<()> {
    let declared = pod.container.ports.get_or_insert_default();
    for (name, key) in [
        ("driver-rpc-port", "spark.driver.port"),
        ("blockmanager", "spark.driver.blockManager.port"),
        // The scheduler asks this port which executors are idle.
        (labels::UI_PORT, "spark.ui.port"),
    ] {
        let number = conf.read(key, Setting::port)?.unwrap_or(4040);
        if number != 0 && declared.iter().all(|p| p.name.as_deref() != Some(name)) {
            declared.push(from_json(json!({"name": name, "containerPort": number})));
        }
    }
    if conf.get(connect::IDLE_TIMEOUT).is_some() {
        let probe = json!({"tcpSocket": {"port": connect::PORT}, "periodSeconds": 2});
        pod.container
            .readiness_probe
            .get_or_insert(from_json(probe));
    }
    Ok(())
}

fn environment(pod: &mut SparkPod, conf: &Conf) -> Result<()> {
    for (name, setting) in conf.under(Role::Driver.env_prefix()) {
        pod.env(name, &setting.value);
    }
    for (name, setting) in conf.under("spark.kubernetes.driver.secretKeyRef.") {
        pod.set_env(secret_variable(name, setting)?);
    }
    pod.env("SPARK_APPLICATION_ID", &pod.job.id());
    pod.env_from_field("SPARK_DRIVER_BIND_ADDRESS", "status.podIP");
    // Executors reach the driver at its pod's address, so it needs no Service. Spark derives
    // spark.driver.host from this, and adds the brackets that it demands of an IPv6 address there.
    pod.env_from_field("SPARK_LOCAL_HOSTNAME", "status.podIP");
    Ok(())
}

fn interpreters(pod: &mut SparkPod, conf: &Conf) {
    let python = conf.text("spark.pyspark.python");
    let in_driver = conf.text("spark.pyspark.driver.python").or(python);
    for (name, path) in [
        ("PYSPARK_PYTHON", python),
        ("PYSPARK_DRIVER_PYTHON", in_driver),
    ] {
        if let Some(path) = path.filter(|_| !pod.has_env(name)) {
            pod.env(name, path);
        }
    }
}

/// The variable that a `secretKeyRef` property describes.
pub fn secret_variable(name: &str, setting: &Setting) -> Result<EnvVar> {
    // The message doesn't quote the value, since it may be the credential itself.
    let malformed = || setting.invalid("must be SECRET:KEY.");
    let (secret, key) = setting.value.split_once(':').ok_or_else(malformed)?;
    Ok(objects::secret_variable(name, secret, key))
}
