//! What a pod needs of a node.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::PodAffinityTerm;

use super::view::{Container, PodView};
use crate::api::{quantity, selector};
use crate::engine::{Amounts, HostPort, NodeFilter, Requirement};

/// A running pod's required anti-affinity: the pods that may not come near it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Aversion {
    /// `None` may be any.
    namespaces: Option<Vec<String>>,
    selector: Vec<Requirement>,
    /// Near means on its node, rather than in some wider domain.
    pub node_only: bool,
}

impl Aversion {
    pub fn covers(&self, namespace: &str, labels: &BTreeMap<String, String>) -> bool {
        (self.namespaces.as_ref()).is_none_or(|listed| listed.iter().any(|n| n == namespace))
            && self.selector.iter().all(|r| r.holds("", labels))
    }
}

impl Container {
    fn is_sidecar(&self) -> bool {
        self.restart_policy == "Always"
    }
}

impl PodView {
    /// As the kubelet computes it.
    pub(super) fn request(&self) -> Amounts {
        let mut running = Amounts::default();
        let mut starting = Amounts::default();
        for container in &self.spec.init_containers {
            // Each init container runs beside the sidecars that come before it.
            let mut peak = self.container_request(container);
            peak.add(&running);
            starting.raise_to(&peak);
            if container.is_sidecar() {
                running = peak;
            }
        }
        for container in &self.spec.containers {
            running.add(&self.container_request(container));
        }
        running.raise_to(&starting);
        let pod_level = &self.spec.resources.requests;
        let amounts = quantity::amounts(pod_level);
        for resource in pod_level.keys() {
            running.set(resource, amounts.get(resource));
        }
        running.add(&quantity::amounts(&self.spec.overhead));
        running
    }

    /// While a container is being resized, it takes the larger of its two sizes.
    fn container_request(&self, container: &Container) -> Amounts {
        let mut request = quantity::amounts(&container.resources.requests);
        let mut statuses = self
            .status
            .containers
            .iter()
            .chain(&self.status.init_containers);
        if let Some(status) = statuses.find(|status| status.name == container.name) {
            request.raise_to(&quantity::amounts(&status.resources.requests));
            request.raise_to(&quantity::amounts(&status.allocated_resources));
        }
        request
    }

    pub(super) fn ports(&self) -> Vec<HostPort> {
        let sidecars = self.spec.init_containers.iter().filter(|c| c.is_sidecar());
        let ports = self
            .spec
            .containers
            .iter()
            .chain(sidecars)
            .flat_map(|c| &c.ports);
        let host_port = |port: &k8s_openapi::api::core::v1::ContainerPort| {
            Some(HostPort {
                port: port.host_port.filter(|&port| port > 0)?,
                protocol: port.protocol.clone().unwrap_or_else(|| "TCP".to_owned()),
                address: port
                    .host_ip
                    .clone()
                    .filter(|ip| !ip.is_empty() && ip != "0.0.0.0"),
            })
        };
        ports.filter_map(host_port).collect()
    }

    pub(super) fn filter(&self, needs_shuffle_service: bool) -> NodeFilter {
        let node_affinity = self
            .spec
            .affinity
            .as_ref()
            .and_then(|a| a.node_affinity.as_ref());
        let required = node_affinity.and_then(|a| {
            a.required_during_scheduling_ignored_during_execution
                .as_ref()
        });
        NodeFilter {
            selector: selector::equalities(Some(&self.spec.node_selector)).collect(),
            affinity: required.map(selector::node_terms),
            tolerations: self
                .spec
                .tolerations
                .iter()
                .filter_map(selector::toleration)
                .collect(),
            needs_shuffle_service,
        }
    }

    fn anti_affinity(&self) -> impl Iterator<Item = &PodAffinityTerm> {
        let anti = self
            .spec
            .affinity
            .iter()
            .filter_map(|a| a.pod_anti_affinity.as_ref());
        anti.flat_map(|a| {
            a.required_during_scheduling_ignored_during_execution
                .iter()
                .flatten()
        })
    }

    pub(super) fn aversions(&self, namespace: &str) -> Vec<Aversion> {
        let aversion = |term: &PodAffinityTerm| {
            let listed = term.namespaces.clone().filter(|listed| !listed.is_empty());
            Some(Aversion {
                node_only: term.topology_key == "kubernetes.io/hostname",
                namespaces: (term.namespace_selector.is_none())
                    .then(|| listed.unwrap_or_else(|| vec![namespace.to_owned()])),
                selector: selector::labels(term.label_selector.as_ref()?).ok()?,
            })
        };
        self.anti_affinity().filter_map(aversion).collect()
    }

    /// The field of a hard constraint that Bobbin can't honour, and what to do about it.
    pub(super) fn unsupported(&self) -> Option<(&'static str, &'static str)> {
        let spec = &self.spec;
        let affinity = spec.affinity.iter().filter_map(|a| a.pod_affinity.as_ref());
        let mut affinity = affinity.flat_map(|a| {
            a.required_during_scheduling_ignored_during_execution
                .iter()
                .flatten()
        });
        let claims =
            |v: &super::view::Volume| v.persistent_volume_claim.is_some() || v.ephemeral.is_some();
        let mut spread = spec.topology_spread_constraints.iter();
        if affinity.next().is_some() {
            Some(("a required spec.affinity.podAffinity", "Make it preferred"))
        } else if self.anti_affinity().next().is_some() {
            Some((
                "a required spec.affinity.podAntiAffinity",
                "Make it preferred",
            ))
        } else if spread.any(|c| c.when_unsatisfiable == "DoNotSchedule") {
            Some((
                "spec.topologySpreadConstraints with DoNotSchedule",
                "Use ScheduleAnyway",
            ))
        } else if spec.volumes.iter().any(claims) {
            Some((
                "a persistentVolumeClaim or ephemeral volume in spec.volumes",
                "Use another kind of volume",
            ))
        } else if !spec.resource_claims.is_empty() {
            Some((
                "spec.resourceClaims",
                "Request the device as an extended resource",
            ))
        } else {
            None
        }
    }
}
