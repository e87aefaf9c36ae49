//! The driver's Services, and the link to the History Server.
//!
//! A Service belongs to one driver pod and selects only that.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{ContainerPort, Pod, Service};
use serde_json::{Value, json};

use crate::api::application::UiOptions;
use crate::api::labels;
use crate::api::labels::UI_PORT;
use crate::spark::credentials::without_user_information;
use crate::spark::job::{APPLICATION, Identity};
use crate::spark::keys::HISTORY_SERVER;
use crate::spark::objects::from_json;
use crate::spark::properties::conf::Conf;
use crate::spark::{Result, digest, invalid};

/// The value of [`labels::COMPONENT`] on these Services.
pub const COMPONENT: &str = "driver-service";
const LONGEST_URL: usize = 500;

/// Prefixes of the annotations for which well-known controllers publish a Service or issue a Secret.
const PRIVILEGED: [&str; 9] = [
    "cloud.google.com/neg",
    "external-dns.alpha.kubernetes.io/",
    "getambassador.io/",
    "io.cilium/",
    "service.alpha.openshift.io/",
    // AWS's controller builds a load balancer for a Service of any type.
    "service.beta.kubernetes.io/",
    "service.beta.openshift.io/",
    "service.cilium.io/",
    "tailscale.com/",
];

/// The Services that a job is to have.
#[derive(Debug)]
pub struct Services {
    /// The port of the UI's Service, unless the UI is off.
    pub ui_port: Option<i32>,
    pub headless: Option<Service>,
    /// The Services that the job's spec customises, each with the field that does so.
    pub customised: Vec<(&'static str, Service)>,
}

impl Services {
    pub fn plan(
        job: &Identity,
        options: Option<&UiOptions>,
        driver: &Pod,
        conf: &Conf,
    ) -> Result<Self> {
        let spark = driver.spec.iter().filter_map(|s| s.containers.first());
        let ports: Vec<&ContainerPort> = spark.flat_map(|c| c.ports.iter().flatten()).collect();
        let has_ui = !conf.is_off("spark.ui.enabled")?;
        let ui_port = (ports.iter())
            .find(|port| has_ui && port.name.as_deref() == Some(UI_PORT))
            .map(|own| options.map_or(own.container_port, |o| o.service_port.unwrap_or(4040)));

        let [labels, annotations] = ["label", "annotation"]
            .map(|kind| conf.map_under(&format!("spark.kubernetes.driver.service.{kind}.")));
        let asked = options.iter().flat_map(|o| o.service_labels.keys());
        if let Some(key) = (asked.chain(labels.keys())).find(|key| key.starts_with("bobbin.dev/")) {
            return Err(invalid(format!(
                "serviceLabels sets the label {key}, which is reserved. Remove it."
            )));
        }
        let headless = (!labels.is_empty() || !annotations.is_empty()).then(|| {
            let named = ports.iter().filter(|port| port.name.is_some());
            let ports: Vec<_> = named
                .map(|p| json!({"name": p.name, "port": p.container_port, "protocol": p.protocol}))
                .collect();
            let spec = json!({"clusterIP": "None", "ports": ports});
            service(job, "driver-svc", labels, &annotations, spec)
        });
        let ui = (options.zip(ui_port)).map(|(options, port)| ui(job, options, port));
        let mut customised = Vec::from_iter(ui.map(|ui| ("spec.sparkUIOptions", ui)));
        customised.extend(headless.clone().map(|service| ("spec.driver", service)));
        Ok(Self {
            ui_port,
            headless,
            customised,
        })
    }
}

pub fn ui(job: &Identity, options: &UiOptions, port: i32) -> Service {
    let name = options.service_port_name.as_deref();
    let name = name.unwrap_or("spark-driver-ui-port");
    let port = json!({"name": name, "port": port, "targetPort": UI_PORT});
    let spec = json!({"type": options.service_type, "ports": [port]});
    let (labels, annotations) = (&options.service_labels, &options.service_annotations);
    service(job, "ui-svc", labels.clone(), annotations, spec)
}

fn service(
    job: &Identity,
    suffix: &str,
    mut labels: BTreeMap<String, String>,
    annotations: &BTreeMap<String, String>,
    mut spec: Value,
) -> Service {
    labels.insert(APPLICATION.to_owned(), job.name.clone());
    labels.insert(labels::COMPONENT.to_owned(), COMPONENT.to_owned());
    spec["selector"] = json!({labels::SPARK_APP: job.id(), labels::SPARK_ROLE: labels::DRIVER});
    from_json(json!({
        "metadata": {"name": name(&job.name, suffix), "labels": labels, "annotations": annotations},
        "spec": spec,
    }))
}

/// A Service's name has at most 63 characters, starts with a letter, and has no dots. A job's need not.
fn name(job: &str, suffix: &str) -> String {
    let plain = format!("{job}-{suffix}");
    let lettered = job.starts_with(char::is_alphabetic);
    if lettered && plain.len() <= 63 && !job.contains('.') {
        return plain;
    }
    let stem = format!("{}{job}", if lettered { "" } else { "spark-" }).replace('.', "-");
    let room = 63 - "-12345678-".len() - suffix.len();
    format!("{stem:.room$}-{:.8}-{suffix}", digest(job))
}

/// The first setting by which a Service would be exposed outside the cluster or given a Secret.
pub fn privileged_setting(service: &Service) -> Option<String> {
    let kind = service.spec.as_ref()?.type_.as_deref();
    if let Some(kind) = kind.filter(|&kind| kind != "ClusterIP") {
        return Some(format!("serviceType: {kind}"));
    }
    let mut keys = service.metadata.annotations.iter().flat_map(BTreeMap::keys);
    let key = keys.find(|key| PRIVILEGED.iter().any(|prefix| key.starts_with(prefix)))?;
    Some(format!("serviceAnnotations: {key}"))
}

/// An attempt's page on the History Server. YARN's property may have no scheme, or a `${variable}`
/// that only a Hadoop configuration could fill in.
pub fn history_url(conf: &Conf, site: Option<&http::Uri>, id: &str) -> Option<String> {
    let own = conf.text(HISTORY_SERVER);
    let site = site.map(|uri| without_user_information(&uri.to_string()));
    own.into_iter().chain(site.as_deref()).find_map(|address| {
        let mut url = format!("{}/history/{id}", address.trim_end_matches('/'));
        if !address.contains("://") {
            url.insert_str(0, "http://");
        }
        let parsed: http::Uri = url.parse().ok()?;
        let is_web = matches!(parsed.scheme_str(), Some("http" | "https"));
        let has_host = parsed.host().is_some_and(|host| !host.is_empty());
        (is_web && has_host && url.len() <= LONGEST_URL).then_some(url)
    })
}
