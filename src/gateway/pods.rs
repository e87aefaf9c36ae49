//! The Spark pods of the job namespaces. Each one that has started has a collector.

use std::collections::{HashMap, HashSet};
use std::net::{IpAddr, SocketAddr};
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, Client, ResourceExt};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;

use super::collector::{Collector, Phase};
use super::rate::Rate;
use super::store::Store;
use crate::api::labels::{
    APPLICATION, DRIVER, SCHEDULER, SPARK_APP, SPARK_EXECUTOR, SPARK_ROLE, UI_PORT,
};
use crate::k8s::logs::main_container;
use crate::k8s::watch::{Change, Watch};
use crate::view::logs::Log;

/// A restart finds every ended driver again, and those wait their turn so that new pods need not.
static ENDED_AT_ONCE: Semaphore = Semaphore::const_new(8);
/// Well within a pod's grace period.
pub const LAST_WRITES: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct SparkPod {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub container: String,
    pub log: Log,
    /// `None` until its container has started.
    pub phase: Option<Phase>,
    /// When its container ended, in seconds since the Unix epoch.
    ended: Option<i64>,
    /// A running driver's Spark UI.
    pub ui: Option<SocketAddr>,
}

/// How a pod's log is known. Any text in it is a name or a label's value, so it has no comma or slash.
pub fn log_of(pod: &Pod) -> Log {
    let label = |key| {
        pod.labels()
            .get(key)
            .filter(|value| !value.is_empty())
            .cloned()
    };
    let short = |text: &str, length| text.chars().take(length).collect();
    let id = label(SPARK_APP).unwrap_or_else(|| short(&pod.name_any(), 63));
    let executor = label(SPARK_EXECUTOR).filter(|id| id.parse::<u32>().is_ok());
    Log {
        job: label(APPLICATION).unwrap_or_else(|| id.clone()),
        id,
        executor: match label(SPARK_ROLE) {
            Some(role) if role == DRIVER => role,
            _ => short(executor.as_deref().unwrap_or("unknown"), 10),
        },
        created: pod
            .creation_timestamp()
            .map_or(0, |time| time.0.as_second()),
        uid: short(&pod.uid().unwrap_or_default(), 13),
        pod: short(&pod.name_any(), 63),
        node: short(
            pod.spec
                .as_ref()
                .and_then(|spec| spec.node_name.as_deref())
                .unwrap_or_default(),
            63,
        ),
    }
}

impl SparkPod {
    pub(super) fn of(pod: Pod) -> Self {
        let (log, main) = (log_of(&pod), main_container(&pod));
        let state = main.and_then(|(_, status)| status?.state.as_ref());
        let phase = match state.map(|state| (state.running.is_some(), state.terminated.is_some())) {
            Some((_, true)) => Some(Phase::Ended),
            Some((true, _)) if pod.metadata.deletion_timestamp.is_some() => {
                Some(Phase::Terminating)
            }
            Some((true, _)) => Some(Phase::Running),
            _ => None,
        };
        // On the node's network, the pod could name any of the node's ports as its UI.
        let is_own = pod
            .spec
            .as_ref()
            .is_some_and(|spec| spec.host_network != Some(true));
        let ui = || {
            let address: IpAddr = pod.status.as_ref()?.pod_ip.as_ref()?.parse().ok()?;
            let port = main?
                .0
                .ports
                .iter()
                .flatten()
                .find(|port| port.name.as_deref() == Some(UI_PORT))?;
            Some(SocketAddr::new(
                address,
                port.container_port.try_into().ok()?,
            ))
        };
        Self {
            ended: state.and_then(|state| {
                Some(
                    state
                        .terminated
                        .as_ref()?
                        .finished_at
                        .as_ref()?
                        .0
                        .as_second(),
                )
            }),
            ui: ui().filter(|_| is_own && log.executor == DRIVER && phase == Some(Phase::Running)),
            container: main
                .map(|(container, _)| container.name.clone())
                .unwrap_or_default(),
            namespace: pod.metadata.namespace.unwrap_or_default(),
            name: pod.metadata.name.unwrap_or_default(),
            uid: pod.metadata.uid.unwrap_or_default(),
            log,
            phase,
        }
    }
}

struct Followed {
    pod: SparkPod,
    phase: watch::Sender<Phase>,
    rate: Arc<Rate>,
}

#[derive(Default)]
struct State {
    /// By UID.
    pods: HashMap<String, Followed>,
    /// By namespace and job.
    rates: HashMap<(String, String), Weak<Rate>>,
    collectors: JoinSet<()>,
}

#[derive(Default)]
pub struct Registry(Mutex<State>);

impl Registry {
    /// Follows one namespace, for ever.
    pub async fn follow(&self, client: &Client, namespace: &str, store: &Arc<Store>) {
        let api = Api::<Pod>::namespaced(client.clone(), namespace);
        let pods = Watch::new(api.clone())
            .labels(SPARK_ROLE)
            .fields(&format!("spec.schedulerName={SCHEDULER}"));
        let mut changes = pin!(pods.salvaging(|_, _| {}).changes(SparkPod::of));
        while let Some(change) = changes.next().await {
            let state = &mut *self.0.lock();
            while state.collectors.try_join_next().is_some() {}
            match change {
                Change::Lost | Change::Resumed => {}
                Change::Applied(pod) => state.apply(pod, false, &api, store),
                Change::Deleted(pod) => state.remove(&pod.uid),
                Change::Listed(all) => {
                    let listed: HashSet<&String> = all.iter().map(|pod| &pod.uid).collect();
                    let own = state.pods.iter().filter(|(uid, one)| {
                        one.pod.namespace == namespace && !listed.contains(uid)
                    });
                    for uid in own.map(|(uid, _)| uid.clone()).collect::<Vec<_>>() {
                        state.remove(&uid);
                    }
                    for pod in all {
                        state.apply(pod, true, &api, store);
                    }
                }
            }
        }
    }

    /// Has every collector store what it has, and waits for that.
    pub async fn stop(&self) {
        let collectors = {
            let mut state = self.0.lock();
            state.pods.clear();
            std::mem::take(&mut state.collectors)
        };
        let _ = tokio::time::timeout(LAST_WRITES, collectors.join_all()).await;
    }

    /// The application's driver. The oldest counts, as another pod could copy its labels.
    pub fn driver_of(&self, namespace: &str, id: &str) -> Option<SparkPod> {
        let state = self.0.lock();
        let all = state.pods.values().map(|one| &one.pod);
        let drivers = all.filter(|pod| {
            pod.namespace == namespace && pod.log.id == id && pod.log.executor == DRIVER
        });
        drivers.min_by_key(|pod| pod.log.created).cloned()
    }

    /// The driver with this UID, and its job's rate.
    pub fn driver(&self, uid: &str) -> Option<(SparkPod, Arc<Rate>)> {
        let state = self.0.lock();
        let known = state
            .pods
            .get(uid)
            .filter(|one| one.pod.log.executor == DRIVER)?;
        Some((known.pod.clone(), Arc::clone(&known.rate)))
    }
}

impl State {
    fn apply(&mut self, pod: SparkPod, is_listed: bool, api: &Api<Pod>, store: &Arc<Store>) {
        // A log that the limits have since removed must not come back.
        let is_old = is_listed && pod.ended.is_some_and(|time| time < store.read_until);
        let Some(phase) = pod.phase.filter(|_| !is_old) else {
            return;
        };
        if let Some(known) = self.pods.get_mut(&pod.uid) {
            known
                .phase
                .send_if_modified(|old| std::mem::replace(old, phase) != phase);
            // Its labels may change, and its log keeps its name.
            (known.pod.phase, known.pod.ui) = (pod.phase, pod.ui);
            return;
        }
        let shared = self
            .rates
            .entry((pod.namespace.clone(), pod.log.job.clone()))
            .or_default();
        let rate = shared.upgrade().unwrap_or_else(|| Arc::new(Rate::of_job()));
        *shared = Arc::downgrade(&rate);
        let (sender, phases) = watch::channel(phase);
        let collector = Collector::new(
            api.clone(),
            Arc::clone(store),
            pod.clone(),
            phases,
            Arc::clone(&rate),
        );
        self.collectors.spawn(async move {
            let waits = (is_listed && phase == Phase::Ended).then(|| ENDED_AT_ONCE.acquire());
            let _turn = futures::future::OptionFuture::from(waits).await;
            Box::pin(collector.run()).await;
        });
        self.pods.insert(
            pod.uid.clone(),
            Followed {
                pod,
                phase: sender,
                rate,
            },
        );
    }

    fn remove(&mut self, uid: &str) {
        if let Some(gone) = self.pods.remove(uid) {
            gone.phase.send_replace(Phase::Gone);
        }
        if self.rates.len() > 2 * self.pods.len() {
            self.rates.retain(|_, rate| rate.strong_count() > 0);
        }
    }
}
