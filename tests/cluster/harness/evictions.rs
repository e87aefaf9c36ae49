//! Seeing evictions, and standing in their way.

use serde_json::json;

use super::{Cluster, Kind, Object, queue};

/// The root queue, with no wait before preemption, and these preemption settings in YAML.
pub fn impatient_root(settings: &str) -> Object {
    queue("root", "cluster: {preemption: {waitBeforeKill: 0s}}")
        .spec(&format!("cluster: {{preemption: {{{settings}}}}}"))
}

impl Object {
    pub fn is_terminating(&self) -> bool {
        !self.text("/metadata/deletionTimestamp").is_empty()
    }
}

impl Cluster {
    /// The names of the bound pods that are being deleted, in order.
    pub async fn leaving(&self) -> Vec<String> {
        let bound = self.items(Kind::POD, "fieldSelector=spec.nodeName!=").await;
        let leaving = bound.into_iter().map(Object).filter(Object::is_terminating);
        leaving.map(|pod| pod.name().to_owned()).collect()
    }

    /// Waits until `count` pods are being deleted, sees that no more follow, and names them.
    pub async fn evicted(&self, count: usize) -> Vec<String> {
        let probe = async || self.leaving().await.len();
        self.eventually_eq("the number of evicted pods", count, probe)
            .await;
        // The engine ticks more often than reasons are written, so it does between these two.
        self.catch_up().await;
        self.catch_up().await;
        let victims = self.leaving().await;
        assert_eq!(victims.len(), count, "{victims:?}");
        victims
    }

    /// Gives an application's pods a disruption budget, named after it, that lets none of them go.
    pub async fn guard(&self, app: &str) {
        let pods = self.bound_pods(&format!("bobbin.dev/app={app}")).await;
        for pod in &pods {
            self.set_ready(pod, true).await;
        }
        let spec =
            format!("{{maxUnavailable: 0, selector: {{matchLabels: {{bobbin.dev/app: {app}}}}}}}");
        self.create(Object::new(Kind::BUDGET, app).spec(&spec))
            .await;
        let status = json!({
            "observedGeneration": 1, "disruptionsAllowed": 0,
            "currentHealthy": pods.len(), "desiredHealthy": pods.len(), "expectedPods": pods.len(),
        });
        self.patch_status(Kind::BUDGET, app, status).await;
    }

    /// Waits until the metrics have this line.
    pub async fn metric(&self, line: &str) {
        self.eventually(line, async || {
            let metrics = self.operator_get("/metrics").await?;
            metrics
                .lines()
                .any(|l| l == line)
                .then_some(())
                .ok_or(metrics)
        })
        .await;
    }
}
