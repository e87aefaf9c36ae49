//! The SparkConnect resource, and the SparkApplication that runs its server.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Volume;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use serde_json::{Value, json};

use super::application::{Dependencies, DynamicAllocation, ExecutorSpec, RoleSpec, schema};
use super::labels::first_app_id;
use super::{apply, crd_enum, crd_object};

pub const PORT: u16 = 15002;
/// The property that makes a job such a server. The driver's agent ends it after this long.
pub const IDLE_TIMEOUT: &str = "spark.bobbin.connect.idleTimeout";
/// In the token's Secret.
pub const TOKEN_KEY: &str = "token";

/// The server: how large, and in which queue. Any edit restarts it, which ends its sessions.
#[apply(crd_object)]
#[derive(CustomResource)]
#[kube(
    group = "bobbin.dev",
    version = "v1alpha1",
    kind = "SparkConnect",
    namespaced,
    shortname = "bconn",
    category = "bobbin",
    status = "SparkConnectStatus",
    doc = "A Spark Connect server that runs in a queue, as the SparkApplication of the same name. It needs Spark 4.",
    printcolumn(name = "State", type_ = "string", json_path = ".status.state"),
    printcolumn(name = "Queue", type_ = "string", json_path = ".status.queue"),
    printcolumn(name = "User", type_ = "string", json_path = ".spec.user"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.reason"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    validation = Rule::new("self.metadata.name.matches('^[a-z][-a-z0-9]{0,55}$')")
        .message("metadata.name must start with a letter, and have no dot and at most 56 characters, since it names a Service")
)]
pub struct SparkConnectSpec {
    /// The queue to run in, as for a SparkApplication. The server is charged to it too.
    pub queue: Option<String>,
    /// Whose limits it counts against. The default is its sender.
    pub user: Option<String>,
    /// The NodePartition to run on. The default is the queue's defaultPartition.
    pub partition: Option<String>,
    /// How long the server may run no query before it stops, such as 30m. The default is 1h.
    #[schemars(transform = super::field::duration_rule)]
    pub idle_timeout: Option<String>,
    /// The version of Spark in the image, such as 4.1.2.
    pub spark_version: Option<String>,
    /// The Spark image. The default is the queue's, else the operator's.
    pub image: Option<String>,
    /// The names of Secrets with which to pull images.
    pub image_pull_secrets: Vec<String>,
    /// Spark properties, as for a SparkApplication.
    pub spark_conf: BTreeMap<String, String>,
    /// Hadoop properties, which become Spark properties with the prefix spark.hadoop.
    pub hadoop_conf: BTreeMap<String, String>,
    /// A ConfigMap of files such as core-site.xml, mounted as HADOOP_CONF_DIR.
    pub hadoop_config_map: Option<String>,
    /// Volumes, as in a pod, for the server and executors to mount.
    #[schemars(schema_with = "schema::objects")]
    pub volumes: Vec<Volume>,
    /// Files and packages that every session needs.
    pub deps: Option<Dependencies>,
    /// The server's size and pod. It is the job's driver.
    #[serde(default)]
    #[schemars(transform = schema::refuse_ingress("service", schema::object))]
    pub server: RoleSpec,
    /// The executors' number, size and pods.
    #[serde(default)]
    pub executor: ExecutorSpec,
    /// How the number of executors follows the work. It is on unless switched off.
    pub dynamic_allocation: Option<DynamicAllocation>,
}

/// Whether the server takes clients, and where.
#[apply(crd_object)]
pub struct SparkConnectStatus {
    /// Provisioning until it takes clients, and then Ready. Stopped after its idleTimeout, and Failed
    /// once it has no attempt left. To start it again, delete its SparkApplication.
    pub state: Option<ServerState>,
    /// In one word, what it waits for or why it failed.
    pub reason: Option<String>,
    /// The same in words. Its SparkApplication has more.
    pub message: Option<String>,
    /// The full path of its queue.
    pub queue: Option<String>,
    /// Where it runs.
    pub server: Option<ServerStatus>,
    /// The Secret whose key token a client must send.
    pub token_secret_name: Option<String>,
    /// How many executors are pending, and how many running.
    pub executors: BTreeMap<String, i32>,
    /// When the server last started.
    pub start_time: Option<Time>,
    /// The metadata.generation that this status is about.
    pub observed_generation: Option<i64>,
}

#[apply(crd_enum)]
pub enum ServerState {
    Provisioning,
    Ready,
    Stopped,
    Failed,
}

#[apply(crd_object)]
pub struct ServerStatus {
    /// The server's pod.
    pub pod_name: String,
    /// Its UID.
    #[serde(rename = "podUID")]
    pub pod_uid: String,
    /// Its address.
    pub pod_ip: Option<String>,
    /// The Service that leads to it, on port 15002.
    pub service_name: String,
}

/// The chart lets only the operator create a Secret with such a name.
pub fn token_secret(uid: &str) -> String {
    format!("{}-token", first_app_id(uid))
}

/// The spec of the SparkApplication for a stored SparkConnect, whose schema has been checked.
pub fn application_spec(spec: &Value, uid: &str) -> Value {
    let mut fields = spec.as_object().cloned().unwrap_or_default();
    let mut take = |name| fields.remove(name).filter(|value| !value.is_null());
    let (server, timeout) = (take("server"), take("idleTimeout"));
    let timeout = timeout.as_ref().and_then(Value::as_str).unwrap_or("1h");
    let timeout = super::field::duration(timeout).map_or_else(
        |_| timeout.to_owned(),
        |time| format!("{}s", time.as_secs().max(1)),
    );
    let mut job = json!({
        // Its users are mostly notebooks, whose Python workers need the larger overhead.
        "type": "Python",
        "driver": server.unwrap_or(json!({})),
        "restartPolicy": {"type": "OnFailure", "onFailureRetries": 3},
    });
    json_patch::merge(&mut job, &fields.into());
    // Any setting of dynamic allocation lifts the cap of two executors.
    if job["sparkConf"]["spark.dynamicAllocation.enabled"].is_null()
        && job["dynamicAllocation"]["enabled"].is_null()
    {
        json_patch::merge(&mut job, &json!({"dynamicAllocation": {"enabled": true}}));
    }
    let token = json!({"name": token_secret(uid), "key": TOKEN_KEY});
    let own = json!({
        "mainClass": "org.apache.spark.sql.connect.service.SparkConnectServer",
        "sparkConf": {IDLE_TIMEOUT: timeout, "spark.connect.grpc.binding.port": PORT.to_string()},
        "driver": {"envSecretKeyRefs": {"SPARK_CONNECT_AUTHENTICATE_TOKEN": token}},
    });
    json_patch::merge(&mut job, &own);
    job
}
