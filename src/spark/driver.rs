//! The parts of the driver pod that spark-submit would build. For executors, the driver does this.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{
    ContainerPort, EmptyDirVolumeSource, EnvVarSource, HostPathVolumeSource, LocalObjectReference,
    NFSVolumeSource, PersistentVolumeClaimVolumeSource, SecretKeySelector, SecretVolumeSource,
    Volume, VolumeMount,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use super::conf::{Conf, Setting};
use super::layers::PRIORITY;
use super::plan::{CONF_DIR, Identity, PROPERTIES};
use super::pod::{LOCAL_DIR, SparkPod};
use super::{Role, invalid};
use crate::api::application::SparkApplicationSpec;
use crate::api::terms::Refusal;
use crate::api::{field, labels};

const MASTER: &str = "spark.kubernetes.driver.master";
/// Every pod is told this, so it needs no DNS.
const API_SERVER: &str = "https://$(KUBERNETES_SERVICE_HOST):$(KUBERNETES_SERVICE_PORT)";
const VOLUMES: &str = "spark.kubernetes.driver.volumes.";

pub fn complete(
    pod: &mut SparkPod,
    job: &Identity,
    spec: &SparkApplicationSpec,
    user: &str,
    conf: &Conf,
) -> Result<(), Refusal> {
    pod.container.args = Some(arguments(spec, conf));
    pod.mount_config_map("bobbin-conf", &job.config_map(), CONF_DIR);
    let secrets = conf.text("spark.kubernetes.container.image.pullSecrets");
    pod.spec.image_pull_secrets = secrets.map(|names| {
        list(names)
            .map(|name| LocalObjectReference {
                name: name.to_owned(),
            })
            .collect()
    });
    standing(pod, job, spec, conf)?;
    ports(pod, conf)?;
    environment(pod, job, user, conf)?;
    for (i, (name, path)) in conf.under("spark.kubernetes.driver.secrets.").enumerate() {
        let secret = Some(SecretVolumeSource {
            secret_name: Some(name.to_owned()),
            ..Default::default()
        });
        pod.mount_at(
            Volume {
                name: format!("secret-{i}"),
                secret,
                ..Default::default()
            },
            &path.value,
        );
    }
    let volumes: BTreeSet<(&str, &str)> = conf
        .under(VOLUMES)
        .filter_map(|(key, _)| key.split('.').next().zip(key.split('.').nth(1)))
        .collect();
    for (kind, name) in volumes {
        volume(pod, kind, name, conf)?;
    }
    local_dirs(pod, conf)
}

/// Tells the scheduler what it must know of the application as a whole.
fn standing(
    pod: &mut SparkPod,
    job: &Identity,
    spec: &SparkApplicationSpec,
    conf: &Conf,
) -> Result<(), Refusal> {
    field::read_duration("spec", "lifetime", spec.lifetime.as_ref())
        .map_err(|error| invalid(format!("{error}.")))?;
    let priority = conf.read(PRIORITY, Setting::integer)?;
    let groups = (!job.groups.is_empty()).then(|| job.groups.join(","));
    for (key, value) in [
        (labels::PRIORITY, priority.map(|n| n.to_string())),
        (labels::LIFETIME, spec.lifetime.clone()),
        (labels::GROUPS, groups),
    ] {
        pod.annotations
            .extend(value.map(|value| (key.to_owned(), value)));
    }
    Ok(())
}

fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',')
        .map(str::trim)
        .filter(|item| !item.is_empty())
}

/// For the image's entrypoint, which runs spark-submit in client mode. The kubelet fills in `$(X)`.
fn arguments(spec: &SparkApplicationSpec, conf: &Conf) -> Vec<String> {
    let master = conf.text(MASTER).unwrap_or(API_SERVER);
    let mut args = vec![
        Role::Driver.to_string(),
        format!("--master=k8s://{master}"),
        format!("--conf={MASTER}={master}"),
        // Executors reach the driver at its pod's address, so it needs no Service.
        "--conf=spark.driver.host=$(SPARK_DRIVER_BIND_ADDRESS)".to_owned(),
        format!("--properties-file={CONF_DIR}/{PROPERTIES}"),
    ];
    for (flag, value) in [
        ("--proxy-user", &spec.proxy_user),
        ("--class", &spec.main_class),
    ] {
        args.extend(
            value
                .iter()
                .flat_map(|value| [flag.to_owned(), value.clone()]),
        );
    }
    args.push(spec.main_application_file.clone());
    args.extend_from_slice(&spec.arguments);
    args
}

fn ports(pod: &mut SparkPod, conf: &Conf) -> Result<(), Refusal> {
    let declared = pod.container.ports.get_or_insert_default();
    for (name, key) in [
        ("driver-rpc-port", "spark.driver.port"),
        ("blockmanager", "spark.driver.blockManager.port"),
        // The scheduler asks this port which executors are idle.
        ("spark-ui", "spark.ui.port"),
    ] {
        let number = conf.read(key, Setting::port)?.unwrap_or(4040);
        if number != 0
            && !declared
                .iter()
                .any(|port| port.name.as_deref() == Some(name))
        {
            declared.push(ContainerPort {
                name: Some(name.to_owned()),
                container_port: number.into(),
                ..Default::default()
            });
        }
    }
    Ok(())
}

fn environment(pod: &mut SparkPod, job: &Identity, user: &str, conf: &Conf) -> Result<(), Refusal> {
    for (name, setting) in conf.under(Role::Driver.env_prefix()) {
        pod.env(name, &setting.value);
    }
    for (name, setting) in conf.under("spark.kubernetes.driver.secretKeyRef.") {
        let (secret, key) = setting
            .value
            .split_once(':')
            .ok_or_else(|| setting.must_be("SECRET:KEY"))?;
        let secret_key_ref = Some(SecretKeySelector {
            name: secret.to_owned(),
            key: key.to_owned(),
            optional: None,
        });
        pod.env_from(
            name,
            EnvVarSource {
                secret_key_ref,
                ..Default::default()
            },
        );
    }
    if !pod.has_env("SPARK_USER") {
        pod.env("SPARK_USER", &user.replace('$', "$$"));
    }
    pod.env("SPARK_APPLICATION_ID", &job.id());
    pod.env_from_field("SPARK_DRIVER_BIND_ADDRESS", "status.podIP");
    Ok(())
}

/// Mounts a volume that `spark.kubernetes.driver.volumes.KIND.NAME.*` describes.
fn volume(pod: &mut SparkPod, kind: &str, name: &str, conf: &Conf) -> Result<(), Refusal> {
    let prefix = format!("{VOLUMES}{kind}.{name}");
    let optional = |key: &str| conf.text(&format!("{prefix}.{key}")).map(str::to_owned);
    let required = |key: &str| {
        optional(key).ok_or_else(|| invalid(format!("{prefix}.{key} is missing. Set it.")))
    };
    let mut volume = Volume {
        name: name.to_owned(),
        ..Default::default()
    };
    match kind {
        "hostPath" => {
            let (path, type_) = (required("options.path")?, optional("options.type"));
            volume.host_path = Some(HostPathVolumeSource { path, type_ });
        }
        "emptyDir" => {
            let size_limit = optional("options.sizeLimit").map(Quantity);
            volume.empty_dir = Some(EmptyDirVolumeSource {
                medium: optional("options.medium"),
                size_limit,
            });
        }
        "nfs" => {
            let (path, server) = (required("options.path")?, required("options.server")?);
            volume.nfs = Some(NFSVolumeSource {
                path,
                server,
                read_only: None,
            });
        }
        "persistentVolumeClaim" if required("options.claimName")? != "OnDemand" => {
            let claim_name = required("options.claimName")?;
            volume.persistent_volume_claim = Some(PersistentVolumeClaimVolumeSource {
                claim_name,
                read_only: None,
            });
        }
        _ => {
            return Err(invalid(format!(
                "{prefix} is not supported: it must be a hostPath, emptyDir, nfs or existing \
                 persistentVolumeClaim. Describe any other volume in spec.volumes."
            )));
        }
    }
    let mount = VolumeMount {
        mount_path: required("mount.path")?,
        sub_path: optional("mount.subPath"),
        sub_path_expr: optional("mount.subPathExpr"),
        read_only: conf.read(&format!("{prefix}.mount.readOnly"), Setting::flag)?,
        ..Default::default()
    };
    pod.mount(volume, mount);
    Ok(())
}

/// As Spark's `LocalDirsFeatureStep`: the job's own volumes, or else an emptyDir for each path.
fn local_dirs(pod: &mut SparkPod, conf: &Conf) -> Result<(), Refusal> {
    let mounts = pod.container.volume_mounts.iter().flatten();
    let own = mounts.filter(|mount| mount.name.starts_with(LOCAL_DIR));
    let mut paths: Vec<String> = own.map(|mount| mount.mount_path.clone()).collect();
    if paths.is_empty() {
        let medium = conf
            .is_on("spark.kubernetes.local.dirs.tmpfs")?
            .then(|| "Memory".to_owned());
        for (i, path) in list(
            conf.text("spark.local.dir")
                .unwrap_or("/var/data/spark-local"),
        )
        .enumerate()
        {
            let empty_dir = Some(EmptyDirVolumeSource {
                medium: medium.clone(),
                size_limit: None,
            });
            pod.mount_at(
                Volume {
                    name: format!("{LOCAL_DIR}{}", i + 1),
                    empty_dir,
                    ..Default::default()
                },
                path,
            );
            paths.push(path.to_owned());
        }
    }
    if !pod.has_env("SPARK_LOCAL_DIRS") {
        pod.env("SPARK_LOCAL_DIRS", &paths.join(","));
    }
    Ok(())
}
