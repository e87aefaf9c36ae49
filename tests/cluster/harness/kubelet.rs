//! What a kubelet would do, when a test says so.

use futures::{StreamExt, stream};
use serde_json::json;

use super::api::IN_FLIGHT;
use super::{Cluster, Kind};

impl Cluster {
    /// Reports a pod's phase alone.
    pub async fn set_phase(&self, pod: &str, phase: &str) {
        let status = json!({"phase": phase});
        self.patch_status(Kind::POD, pod, status).await;
    }

    /// Reports a pod as running, and as ready or not.
    pub async fn set_ready(&self, pod: &str, ready: bool) {
        let ready = if ready { "True" } else { "False" };
        let conditions = json!([
            {"type": "PodScheduled", "status": "True"},
            {"type": "Ready", "status": ready},
        ]);
        let status = json!({"phase": "Running", "conditions": conditions});
        self.patch_status(Kind::POD, pod, status).await;
    }

    /// Deletes a pod, or finishes its deletion, as its kubelet does once the containers stop.
    pub async fn remove(&self, pod: &str) {
        let now = json!({"gracePeriodSeconds": 0});
        self.delete_with(Kind::POD, pod, now).await;
    }

    pub async fn remove_all(&self, pods: &[String]) {
        stream::iter(pods)
            .for_each_concurrent(IN_FLIGHT, |pod| self.remove(pod))
            .await;
    }

    /// Finishes the deletion of every pod that is terminating now.
    pub async fn finish_deletions(&self) {
        let mut pods = self.list(Kind::POD, "").await;
        pods.retain(super::Object::is_terminating);
        // One may have gone since, and the next attempt's driver has the same name.
        let finish = async |pod: &super::Object| {
            let same = json!({"uid": pod.text("/metadata/uid")});
            let now = json!({"gracePeriodSeconds": 0, "preconditions": same});
            self.delete_with(Kind::POD, &pod.key(), now).await;
        };
        stream::iter(&pods)
            .for_each_concurrent(IN_FLIGHT, finish)
            .await;
    }
}
