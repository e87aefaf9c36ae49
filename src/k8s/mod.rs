//! What the controllers and the commands need of Kubernetes.
//!
//! `kubeconfig` finds the cluster, `watch` follows its objects, and `leader` holds the Lease. `serving`
//! is the operator's ports and TLS, and `access` asks who a caller is and what they may do. `backoff`,
//! `errors`, `events`, `logs` and `metrics` are small parts that every controller uses.

pub mod access;
pub mod backoff;
pub mod errors;
pub mod events;
pub mod kubeconfig;
pub mod leader;
pub mod logs;
pub mod metrics;
pub mod serving;
pub mod watch;

use kube::{Client, Config};

/// Two clients of one cluster.
#[derive(Clone)]
pub struct Clients {
    pub retrying: Client,
    /// Sends each request once. kube would retry a 429 for minutes, while another victim would do.
    pub once: Client,
}

impl Clients {
    pub fn new(retrying: Client, mut config: Config) -> kube::Result<Self> {
        config.default_retry = false;
        let once = Client::try_from(config)?;
        Ok(Self { retrying, once })
    }
}
