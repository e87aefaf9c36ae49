//! What the driver pod and the executors' template have in common.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{
    Capabilities, ConfigMapVolumeSource, Container, ContainerPort, EnvVar, EnvVarSource,
    ObjectFieldSelector, Pod, PodSpec, SeccompProfile, SecurityContext, Volume, VolumeMount,
};
use kube::api::ObjectMeta;

use super::conf::Conf;
use super::plan::Identity;
use super::{Role, invalid};
use crate::api::application::{RoleSpec, SparkApplicationSpec};
use crate::api::labels;
use crate::api::terms::{Refusal, Terms};

/// The label, with the SparkApplication's name, on its driver and executors.
pub const APPLICATION: &str = "bobbin.dev/spark-application";
/// Spark keeps scratch and shuffle files in the volumes whose names start with this.
pub const LOCAL_DIR: &str = "spark-local-dir-";
/// The stock image names its user, and `runAsNonRoot` can only verify a number.
const SPARK_UID: i64 = 185;

/// A pod in the making, with Spark's container held apart from the others.
pub struct SparkPod {
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub spec: PodSpec,
    pub container: Container,
}

impl SparkPod {
    pub fn new(
        role: Role,
        job: &Identity,
        spec: &SparkApplicationSpec,
        terms: &Terms,
        conf: &mut Conf,
    ) -> Result<Self, Refusal> {
        let (own, role_terms) = match role {
            Role::Driver => (&spec.driver.role, &terms.driver),
            Role::Executor => (&spec.executor.role, &terms.executor),
        };
        let mut pod = Self {
            labels: job.labels.clone(),
            annotations: metadata(conf, role, "annotation")?,
            spec: pod_spec(role, own, conf),
            container: container(role, own, conf)?,
        };
        pod.labels.retain(|key, _| !is_reserved(key));
        pod.labels.extend(metadata(conf, role, "label")?);
        for (key, value) in [
            (APPLICATION, job.name.clone()),
            (labels::SPARK_APP, job.id()),
            (labels::SPARK_ROLE, role.to_string()),
            ("spark-app-name", job.name.clone()),
        ] {
            pod.labels.insert(key.to_owned(), value);
        }
        let version = spec.spark_version.clone();
        pod.labels
            .extend(version.map(|version| ("spark-version".to_owned(), version)));
        // Annotations, since a queue's path and a user's name need not be valid label values.
        for (key, value) in [
            (labels::QUEUE, &terms.queue),
            (labels::USER, &terms.user),
            (labels::PARTITION, &role_terms.partition),
        ] {
            pod.annotations.insert(key.to_owned(), value.clone());
        }

        let tolerations = own.tolerations.iter().chain(&role_terms.tolerations);
        pod.spec.tolerations = some(&tolerations.cloned().collect::<Vec<_>>());
        if own.host_network == Some(true) {
            pod.use_host_network();
        }
        pod.spec.volumes = some(&volumes(role, own, spec, conf)?);
        for (i, map) in own.config_maps.iter().enumerate() {
            pod.mount_config_map(&format!("config-map-{i}"), &map.name, &map.path);
        }
        if let Some(name) = &spec.spark_config_map {
            pod.mount_config_map("spark-config-map", name, "/etc/spark/conf");
            // Executors are given a copy of the driver's directory by Spark itself.
            if role == Role::Driver {
                pod.env("SPARK_CONF_DIR", "/etc/spark/conf");
            }
        }
        if let Some(name) = conf.text("spark.kubernetes.hadoop.configMapName") {
            pod.mount_config_map("hadoop-config-map", name, "/etc/hadoop/conf");
            pod.env("HADOOP_CONF_DIR", "/etc/hadoop/conf");
        }
        Ok(pod)
    }

    pub fn use_host_network(&mut self) {
        self.spec.host_network = Some(true);
        self.spec.dns_policy = Some("ClusterFirstWithHostNet".to_owned());
    }

    /// Sets a variable, in place of any of that name.
    pub fn set_env(&mut self, variable: EnvVar) {
        let env = self.container.env.get_or_insert_default();
        env.retain(|old| old.name != variable.name);
        // First, so that the job's own variables can refer to it.
        env.insert(0, variable);
    }

    pub fn has_env(&self, name: &str) -> bool {
        self.container
            .env
            .iter()
            .flatten()
            .any(|variable| variable.name == name)
    }

    pub fn env(&mut self, name: &str, value: &str) {
        self.set_env(EnvVar {
            name: name.to_owned(),
            value: Some(value.to_owned()),
            value_from: None,
        });
    }

    pub fn env_from(&mut self, name: &str, source: EnvVarSource) {
        self.set_env(EnvVar {
            name: name.to_owned(),
            value: None,
            value_from: Some(source),
        });
    }

    pub fn env_from_field(&mut self, name: &str, path: &str) {
        let field_ref = Some(ObjectFieldSelector {
            field_path: path.to_owned(),
            api_version: None,
        });
        self.env_from(
            name,
            EnvVarSource {
                field_ref,
                ..Default::default()
            },
        );
    }

    /// Adds `volume`, and mounts it in Spark's container.
    pub fn mount(&mut self, volume: Volume, mount: VolumeMount) {
        let mount = VolumeMount {
            name: volume.name.clone(),
            ..mount
        };
        self.container
            .volume_mounts
            .get_or_insert_default()
            .push(mount);
        self.spec.volumes.get_or_insert_default().push(volume);
    }

    pub fn mount_at(&mut self, volume: Volume, path: &str) {
        self.mount(
            volume,
            VolumeMount {
                mount_path: path.to_owned(),
                ..Default::default()
            },
        );
    }

    pub fn mount_config_map(&mut self, volume: &str, name: &str, path: &str) {
        let config_map = Some(ConfigMapVolumeSource {
            name: name.to_owned(),
            ..Default::default()
        });
        self.mount_at(
            Volume {
                name: volume.to_owned(),
                config_map,
                ..Default::default()
            },
            path,
        );
    }

    pub fn finish(mut self, metadata: ObjectMeta) -> Pod {
        self.spec.containers.insert(0, self.container);
        Pod {
            metadata: ObjectMeta {
                labels: Some(self.labels),
                annotations: Some(self.annotations),
                ..metadata
            },
            spec: Some(self.spec),
            status: None,
        }
    }
}

fn some<T: Clone>(items: &[T]) -> Option<Vec<T>> {
    (!items.is_empty()).then(|| items.to_vec())
}

/// Whether a label or annotation is one by which pods are scheduled and charged.
fn is_reserved(key: &str) -> bool {
    key.starts_with("bobbin.dev/")
        || [labels::SPARK_APP, labels::SPARK_ROLE, "spark-exec-id"].contains(&key)
}

/// The job's labels or annotations for a role.
fn metadata(conf: &Conf, role: Role, kind: &str) -> Result<BTreeMap<String, String>, Refusal> {
    let prefix = format!("spark.kubernetes.{role}.{kind}.");
    if let Some((key, setting)) = conf.under(&prefix).find(|(key, _)| is_reserved(key)) {
        return Err(invalid(format!(
            "{} sets the {kind} {key}, which is reserved. Remove it; to place the job, use \
             spec.queue, spec.user, spec.partition, spec.priority and spec.lifetime.",
            setting.place
        )));
    }
    Ok(conf.map_under(&prefix))
}

fn pod_spec(role: Role, own: &RoleSpec, conf: &Conf) -> PodSpec {
    let mut node_selector = conf.map_under("spark.kubernetes.node.selector.");
    node_selector.extend(conf.map_under(&format!("spark.kubernetes.{role}.node.selector.")));
    let account = |role| {
        conf.text(&format!(
            "spark.kubernetes.authenticate.{role}.serviceAccountName"
        ))
    };
    PodSpec {
        scheduler_name: Some(labels::SCHEDULER.to_owned()),
        restart_policy: Some("Never".to_owned()),
        service_account_name: account(role).or(account(Role::Driver)).map(str::to_owned),
        node_selector: (!node_selector.is_empty()).then_some(node_selector),
        affinity: own.affinity.clone(),
        security_context: own.pod_security_context.clone(),
        containers: own.sidecars.clone(),
        init_containers: some(&own.init_containers),
        dns_config: own.dns_config.clone(),
        host_aliases: some(&own.host_aliases),
        termination_grace_period_seconds: own.termination_grace_period_seconds,
        share_process_namespace: own.share_process_namespace,
        priority_class_name: own.priority_class_name.clone(),
        ..Default::default()
    }
}

fn container(role: Role, own: &RoleSpec, conf: &mut Conf) -> Result<Container, Refusal> {
    let key = format!("spark.kubernetes.{role}.container.image");
    let image = conf.either(&key, "spark.kubernetes.container.image");
    let Some(image) = image
        .map(|s| s.value.trim().to_owned())
        .filter(|image| !image.is_empty())
    else {
        return Err(invalid(format!(
            "The {role} has no image. Set spec.image, or spark.kubernetes.container.image in the \
             queue's sparkDefaults."
        )));
    };
    conf.resolve(&key, &image);
    let pull_policy = conf.text("spark.kubernetes.container.image.pullPolicy");
    let ports = own.ports.iter().map(|port| ContainerPort {
        name: Some(port.name.clone()),
        container_port: port.number,
        protocol: port.protocol.clone(),
        ..Default::default()
    });
    Ok(Container {
        name: role.container().to_owned(),
        image: Some(image),
        image_pull_policy: Some(pull_policy.unwrap_or("IfNotPresent").to_owned()),
        env: some(&own.env),
        env_from: some(&own.env_from),
        volume_mounts: some(&own.volume_mounts),
        ports: some(&ports.collect::<Vec<_>>()),
        lifecycle: own.lifecycle.clone(),
        security_context: Some(security_context(own)),
        termination_message_policy: Some("FallbackToLogsOnError".to_owned()),
        ..Default::default()
    })
}

/// Fills what the job leaves unsaid with what the restricted Pod Security level asks for. The
/// defaults are on Spark's container, not the pod, since init containers often need root.
fn security_context(own: &RoleSpec) -> SecurityContext {
    let pod = own.pod_security_context.clone().unwrap_or_default();
    let mut context = own.security_context.clone().unwrap_or_default();
    let uid = *context
        .run_as_user
        .get_or_insert(pod.run_as_user.unwrap_or(SPARK_UID));
    context
        .run_as_non_root
        .get_or_insert(pod.run_as_non_root.unwrap_or(uid != 0));
    if pod.seccomp_profile.is_none() {
        context.seccomp_profile.get_or_insert(SeccompProfile {
            type_: "RuntimeDefault".to_owned(),
            localhost_profile: None,
        });
    }
    // A job that asks for root or privilege means to use it.
    if uid != 0 && context.privileged != Some(true) && context.capabilities.is_none() {
        context.allow_privilege_escalation.get_or_insert(false);
        context.capabilities = Some(Capabilities {
            drop: Some(vec!["ALL".to_owned()]),
            add: None,
        });
    }
    context
}

/// Those of `spec.volumes` that a container of the role uses.
fn volumes(
    role: Role,
    own: &RoleSpec,
    spec: &SparkApplicationSpec,
    conf: &Conf,
) -> Result<Vec<Volume>, Refusal> {
    let others = || own.sidecars.iter().chain(&own.init_containers);
    let mounts = others()
        .flat_map(|c| c.volume_mounts.iter().flatten())
        .chain(&own.volume_mounts);
    let devices = others().flat_map(|c| c.volume_devices.iter().flatten());
    let used: Vec<&String> = mounts
        .map(|m| &m.name)
        .chain(devices.map(|d| &d.name))
        .collect();
    for name in &used {
        let mut in_properties = conf.under(&format!("spark.kubernetes.{role}.volumes."));
        if !spec.volumes.iter().any(|volume| volume.name == **name)
            && !in_properties.any(|(key, _)| key.split('.').nth(1) == Some(name))
        {
            return Err(invalid(format!(
                "spec.{role} mounts the volume {name:?}, which spec.volumes lacks. Add it there."
            )));
        }
    }
    Ok(spec
        .volumes
        .iter()
        .filter(|volume| used.contains(&&volume.name))
        .cloned()
        .collect())
}
