//! What it takes to evict a pod of ours, and to tell whether that would cost any work.

use std::net::SocketAddr;
use std::time::Duration;

use super::view::PodView;
use crate::api::{clock, labels};
use crate::engine::Time;

/// The API server's default for `terminationGracePeriodSeconds`.
const GRACE: i64 = 30;
const UI_PORT: (&str, i32) = (labels::UI_PORT, 4040);

#[derive(Clone, Debug)]
pub struct EvictionInfo {
    /// How long it asks to be given to shut down or, once it is being deleted, has been given.
    pub grace: Duration,
    pub bound_at: Option<Time>,
    /// Spark's id for its application, and its part in that.
    pub spark: Option<(String, SparkPart)>,
}

#[derive(Clone, Debug)]
pub enum SparkPart {
    /// With the address of its REST API.
    Driver(SocketAddr),
    /// With Spark's id for it.
    Executor(String),
}

impl PodView {
    pub(super) fn eviction_info(&self, driver: bool) -> EvictionInfo {
        let seconds = |seconds: i64| Duration::from_secs(seconds.try_into().unwrap_or(0));
        let bound = self.scheduled().filter(|c| c.status == "True");
        let bound_at = bound.and_then(|condition| condition.since.as_ref());
        let part = if driver {
            self.ui_address().map(SparkPart::Driver)
        } else {
            (self.label(labels::SPARK_EXECUTOR)).map(|id| SparkPart::Executor(id.to_owned()))
        };
        let own = self.spec.termination_grace_period_seconds.unwrap_or(GRACE);
        EvictionInfo {
            grace: seconds(self.metadata.deletion_grace_period_seconds.unwrap_or(own)),
            bound_at: bound_at.map(|time| clock::engine_time(time.0)),
            spark: self.label(labels::SPARK_APP).map(str::to_owned).zip(part),
        }
    }

    fn ui_address(&self) -> Option<SocketAddr> {
        let (name, default) = UI_PORT;
        let mut ports = self.spec.containers.iter().flat_map(|c| &c.ports);
        let named = ports.find(|port| port.name.as_deref() == Some(name));
        let port = named.map_or(default, |port| port.container_port);
        let ip = self.status.pod_ip.parse().ok()?;
        Some(SocketAddr::new(ip, port.try_into().ok()?))
    }
}
