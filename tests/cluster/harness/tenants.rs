//! The chart's webhook, policies and roles, and ordinary users who meet them.

use std::fs;
use std::ops::Deref;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use kube::api::{ApiResource, DynamicObject, Patch, PatchParams, PostParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::GroupVersion;
use kube::{Api, Client, Config};
use serde_json::{Value, json};

use super::control_plane::{get, issue};
use super::process::free_ports;
use super::{Cluster, Kind, NAMESPACE, Object, Process, pod};

const RBAC: &str = "rbac.authorization.k8s.io/v1";
/// What `edit` is made of. No controller runs that would put it together.
const EDIT: [&str; 4] = [
    "system:aggregate-to-edit",
    "system:aggregate-to-view",
    "bobbin-edit",
    "bobbin-view",
];
const ADMISSION: &str = "mutatingwebhookconfigurations,validatingwebhookconfigurations,\
                         validatingadmissionpolicies,validatingadmissionpolicybindings";

const API_SERVICE: &str = "v1.operator.bobbin.dev";

static CHART: LazyLock<Vec<Object>> = LazyLock::new(|| chart(&[]));

fn chart(flags: &[&str]) -> Vec<Object> {
    let output = Command::new("helm")
        .args(["template", "bobbin", "--namespace=default", "--no-hooks"])
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("charts/bobbin"))
        .args([
            "--set=crds.install=false",
            "--set=shuffleService.enabled=false",
        ])
        .arg(format!("--set=jobNamespaces[0].name={NAMESPACE}"))
        .args(flags)
        .output()
        .expect("helm is on PATH");
    assert!(output.status.success(), "{output:?}");
    let text = String::from_utf8(output.stdout).expect("text");
    let documents: Vec<Value> = serde_saphyr::from_str_multiple(&text).expect("YAML");
    documents.into_iter().map(Object).collect()
}

/// A cluster on which the members of the group `tenants` may edit [`NAMESPACE`].
pub struct Tenants {
    cluster: Cluster,
    pub admin: User,
    chart: Vec<Object>,
    /// The TLS port at which the API server looks for the operator.
    pub port: u16,
}

impl Deref for Tenants {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

impl Tenants {
    /// Installs the chart, and waits for one replica to serve its webhook.
    pub async fn on(cluster: Cluster) -> Self {
        let tenants = Self::install(cluster, &[]).await;
        tenants.serve(&[]).await;
        tenants
    }

    /// Starts one more replica, which the API server doesn't know of, and gives its TLS port.
    pub fn spawn_another(&self, flags: &[&str]) -> (Process, u16) {
        let [port] = free_ports();
        let own = self.flags(port);
        let own: Vec<&str> = own.iter().map(String::as_str).collect();
        let line = [&["operator", "--listen=127.0.0.1:0"], &own[..], flags].concat();
        (self.bobbin("operator", &line), port)
    }

    /// Installs the chart with these further flags of Helm's, and starts no operator.
    pub async fn install(cluster: Cluster, flags: &[&str]) -> Self {
        let admin = User(cluster.client.clone());
        let [port] = free_ports();
        let tenants = Self {
            cluster,
            admin,
            chart: if flags.is_empty() {
                CHART.clone()
            } else {
                chart(flags)
            },
            port,
        };
        tenants.apply_chart().await;
        for role in EDIT {
            let name = role.replace(':', "-");
            let binding = Object::new(Kind(RBAC, "RoleBinding"), &name).merge(json!({
                "roleRef": {"kind": "ClusterRole", "name": role},
                "subjects": [{"kind": "Group", "name": "tenants"}],
            }));
            tenants.create(binding).await;
        }
        tenants
    }

    /// Applies the chart as Helm does, less its workloads, with its Service on loopback.
    pub async fn apply_chart(&self) {
        for object in self.chart.iter().filter(|o| o.kind().1 != "Deployment") {
            let mut object = object.clone();
            match object.kind().1 {
                "Service" => {
                    object.0["spec"] = json!({"type": "ExternalName", "externalName": "localhost"});
                }
                "APIService" => object.0["spec"]["service"]["port"] = self.port.into(),
                _ => {}
            }
            let namespace = object.0["metadata"]["namespace"].as_str();
            let (params, patch) = (PatchParams::apply("helm").force(), Patch::Apply(&object.0));
            let api = self.admin.api(object.kind(), namespace);
            api.patch(object.name(), &params, &patch).await.unwrap();
        }
    }

    /// The chart's flags for TLS and the webhook.
    pub fn flags(&self, port: u16) -> Vec<String> {
        let deployment =
            (self.chart.iter()).find(|o| o.kind().1 == "Deployment" && o.name() == "bobbin");
        let all = &deployment.unwrap().0["spec"]["template"]["spec"]["containers"][0]["args"];
        let mut flags: Vec<String> = serde_json::from_value(all.clone()).unwrap();
        flags.retain(|f| f.starts_with("--admission") || f.starts_with("--tls-secret"));
        flags.push(format!("--tls-listen=127.0.0.1:{port}"));
        flags
    }

    /// Starts the operator, and waits until the API server has found it.
    pub async fn serve_api(&self, flags: &[&str]) {
        let own = self.flags(self.port);
        let own: Vec<&str> = own.iter().map(String::as_str).collect();
        self.start_operator(&[&own[..], flags].concat()).await;
        self.route_to(self.port).await;
    }

    /// Points the APIService at the replica with this TLS port.
    pub async fn route_to(&self, port: u16) {
        let kind = Kind("apiregistration.k8s.io/v1", "APIService");
        let api = self.admin.api(kind, None);
        self.eventually("the APIService to be available", async || {
            // An ExternalName has no endpoints, whose change would have the API server check again.
            let nudge = fastrand::u64(..).to_string();
            let patch = json!({"metadata": {"annotations": {"nudge": nudge}}, "spec": {"service": {"port": port}}});
            reply(api.patch(API_SERVICE, &PatchParams::default(), &Patch::Merge(patch)).await)?;
            self.admin.get("/apis/operator.bobbin.dev/v1").await
        })
        .await;
    }

    /// As [`Self::serve_api`], and waits until the API server heeds the webhook and the policies.
    pub async fn serve(&self, flags: &[&str]) {
        self.serve_api(flags).await;
        let operator = self.user(super::OPERATOR, &[]).await;
        self.eventually("the webhook and the policies", async || {
            let probe = pod("probe", "1Mi", "1m");
            let bound = operator.rehearse(&probe.clone().spec("nodeName: n1")).await;
            let invalid = probe.label("bobbin.dev/priority", "x");
            match (bound, self.admin.rehearse(&invalid).await) {
                (Err(policy), Err(webhook))
                    if policy.contains("may not set nodeName")
                        && webhook.contains("InvalidPod") =>
                {
                    Ok(())
                }
                other => Err(format!("{other:?}")),
            }
        })
        .await;
    }

    /// A tenant with these further groups. [`Cluster::bobbin`] can run as them too.
    pub async fn tenant(&self, name: &str, groups: &[&str]) -> User {
        self.user(name, &[groups, &["tenants"]].concat()).await
    }

    pub async fn user(&self, name: &str, groups: &[&str]) -> User {
        self.login(name, |user| {
            user["as"] = name.into();
            user["as-groups"] = groups.into();
        })
        .await
    }

    /// Whoever has the token that the kubelet would mount in this pod.
    pub async fn inside(&self, pod: &Object) -> User {
        let account = pod.text("/spec/serviceAccountName");
        let bound = ["--bound-object-kind=Pod", "--bound-object-name", pod.name()];
        let token = self.kubectl(&[&["create", "token", account][..], &bound].concat());
        let login = |user: &mut Value| user["token"] = token.trim().into();
        self.login(pod.name(), login).await
    }

    /// Signs a client certificate, and gives the path of its files, less `.crt` and `.key`.
    pub fn certificate(&self, name: &str, subject: &str, authority: &str) -> String {
        let kubeconfig = self.plane.kubeconfig(name);
        let mut openssl = issue(name, subject, authority);
        let output = openssl.current_dir(kubeconfig.parent().unwrap()).output();
        assert!(output.as_ref().unwrap().status.success(), "{output:?}");
        kubeconfig.with_file_name(name).display().to_string()
    }

    /// Writes a kubeconfig, whose `user` starts as the admin's.
    pub async fn login(&self, name: &str, change: impl FnOnce(&mut Value)) -> User {
        let admin = fs::read_to_string(self.plane.kubeconfig("admin")).unwrap();
        let mut file: Value = serde_saphyr::from_str(&admin).unwrap();
        change(&mut file["users"][0]["user"]);
        // The harness has its own `operator` and `guest`.
        assert!(!["admin", "operator", "guest"].contains(&name));
        fs::write(self.plane.kubeconfig(name), file.to_string()).unwrap();
        let file = Kubeconfig::read_from(self.plane.kubeconfig(name)).unwrap();
        let config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await;
        let mut config = config.expect("a valid kubeconfig");
        config.proxy_url = None;
        User(Client::try_from(config).expect("a client"))
    }

    /// Runs these controllers, each as its own service account, until the result is dropped.
    #[must_use]
    pub fn controllers(&self, names: &str) -> Process {
        let mut command = Command::new("kube-controller-manager");
        command.args(["--kubeconfig=admin.kubeconfig", "--leader-elect=false"]);
        command.args(["--secure-port=0", "--use-service-account-credentials"]);
        command.arg(format!("--controllers={names}"));
        self.plane.spawn(command)
    }

    /// Whether `kubectl ARGS` succeeds for a user who has logged in, and all that it prints.
    pub fn kubectl_as(&self, user: &str, args: &str) -> (bool, String) {
        let kubeconfig = self.plane.kubeconfig(user);
        let mut command = Command::new("kubectl");
        command.env_remove("HTTPS_PROXY").env_remove("https_proxy");
        command.current_dir(kubeconfig.parent().unwrap());
        command.arg("--kubeconfig").arg(kubeconfig);
        command.arg("--cache-dir=kubectl");
        let output = command.args(args.split_whitespace()).output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        (output.status.success(), text)
    }
}

impl Drop for Tenants {
    /// The API server reloads its policies once a second, which the next test would not wait for.
    fn drop(&mut self) {
        self.kubectl_as("admin", &format!("delete apiservice {API_SERVICE}"));
        self.kubectl_as("admin", &format!("delete --all {ADMISSION}"));
        let probe = r#"run probe --image=none --dry-run=server
            --overrides={"spec":{"schedulerName":"bobbin","nodeName":"n"}}"#;
        let deadline = Instant::now() + Duration::from_secs(20);
        while !self.kubectl_as("admin", probe).0 && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(200));
        }
    }
}

/// Someone's requests. Each gives the object as stored, or the API server's refusal.
pub struct User(pub Client);

type Reply = Result<Object, String>;

impl User {
    pub async fn get(&self, path: &str) -> Result<String, String> {
        get(&self.0, path).await
    }

    pub async fn create(&self, object: &Object) -> Reply {
        self.post(object, false).await
    }

    /// As [`Self::create`], in a dry run.
    pub async fn rehearse(&self, object: &Object) -> Reply {
        self.post(object, true).await
    }

    /// Sends a JSON merge patch, written as YAML.
    pub async fn patch(&self, object: &Object, yaml: &str) -> Reply {
        let patch = Patch::<Value>::Merge(serde_saphyr::from_str(yaml).expect("YAML"));
        let (api, params) = (self.api_of(object), PatchParams::default());
        reply(api.patch(object.name(), &params, &patch).await)
    }

    /// Resizes a pod in place, by a strategic merge patch of its spec.
    pub async fn resize(&self, pod: &Object, yaml: &str) -> Reply {
        let spec: Value = serde_saphyr::from_str(yaml).expect("YAML");
        let (patch, params) = (
            Patch::Strategic(json!({"spec": spec})),
            PatchParams::default(),
        );
        let api = self.api_of(pod);
        reply(
            api.patch_subresource("resize", pod.name(), &params, &patch)
                .await,
        )
    }

    async fn post(&self, object: &Object, dry_run: bool) -> Reply {
        let params = PostParams {
            dry_run,
            field_manager: None,
        };
        let body = serde_json::from_value(object.0.clone()).expect("an object");
        reply(self.api_of(object).create(&params, &body).await)
    }

    fn api_of(&self, object: &Object) -> Api<DynamicObject> {
        let kind = object.kind();
        let is_global = ["Queue", "NodePartition", "SelfSubjectAccessReview"].contains(&kind.1);
        self.api(kind, (!is_global).then(|| object.namespace_name()))
    }

    fn api(&self, Kind(version, kind): Kind<'_>, namespace: Option<&str>) -> Api<DynamicObject> {
        let group: GroupVersion = version.parse().expect("an apiVersion");
        let resource = ApiResource::from_gvk(&group.with_kind(kind));
        match namespace {
            Some(namespace) => Api::namespaced_with(self.0.clone(), namespace, &resource),
            None => Api::all_with(self.0.clone(), &resource),
        }
    }

    /// Whether RBAC allows what these `resourceAttributes`, in YAML, describe.
    pub async fn may(&self, attributes: &str) -> bool {
        let review = Object::new(
            Kind("authorization.k8s.io/v1", "SelfSubjectAccessReview"),
            "",
        );
        let review = review.spec(&format!("resourceAttributes: {{{attributes}}}"));
        self.create(&review).await.unwrap().0["status"]["allowed"] == true
    }
}

fn reply(result: kube::Result<DynamicObject>) -> Reply {
    match result {
        Ok(object) => Ok(Object(json!(object))),
        Err(kube::Error::Api(status)) => Err(status.message),
        Err(error) => panic!("no answer: {error:?}"),
    }
}
