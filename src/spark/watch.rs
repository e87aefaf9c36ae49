//! The controller's loop: three watches feed one index, and each job that changed takes a step.
//!
//! kube's `Controller` would keep whole pods, and would not run for a job that has been deleted.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt::Debug;
use std::future::ready;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, Stream, StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::Namespace;
use kube::core::PartialObjectMeta;
use kube::runtime::watcher::Event;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, Resource, ResourceExt};
use prometheus::{IntCounterVec, IntGaugeVec, Opts, Registry};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep_until};

use super::pod::APPLICATION;
use super::reconcile::{Context, Step};
use super::record::{Application, Key, PodRecord, StoredApplication, StoredPod};
use super::{Options, Role};
use crate::api::labels;
use crate::api::terms::QueueDirectory;

const STEPS_AT_ONCE: usize = 16;
/// How long changes gather before a step. These bound the rate of status writes.
const DRIVER_DELAY: Duration = Duration::from_millis(200);
const EXECUTOR_DELAY: Duration = Duration::from_secs(1);

/// Runs SparkApplications, for ever. Fails only if its metrics are already registered.
pub async fn run(
    client: Client,
    queues: Arc<dyn QueueDirectory>,
    options: Options,
    registry: &Registry,
) -> prometheus::Result<()> {
    let opted_in = format!("{}=enabled", labels::SHUFFLE_SERVICE);
    let mut applications = pin!(changes::<StoredApplication, _>(
        &client,
        "",
        Application::from
    ));
    let mut pods = pin!(changes(&client, APPLICATION, StoredPod::into_record));
    let mut namespaces = pin!(changes(
        &client,
        &opted_in,
        |ns: PartialObjectMeta<Namespace>| ns.name_any()
    ));
    let mut terms = queues.changes();
    let context = Arc::new(Context {
        client: client.clone(),
        queues,
        options,
    });
    let mut index = Index::new(registry)?;
    let mut steps: FuturesUnordered<BoxFuture<'_, (Step, kube::Result<()>)>> =
        FuturesUnordered::new();

    // Nothing is decided until all three have been listed.
    let listed = tokio::join!(applications.next(), pods.next(), namespaces.next());
    if let (Some(applications), Some(pods), Some(namespaces)) = listed {
        index.applications_changed(applications);
        index.pods_changed(pods);
        index.namespaces_changed(namespaces);
    }

    loop {
        while steps.len() < STEPS_AT_ONCE
            && let Some(mut step) = index.next_step(&context)
        {
            steps.push(
                async move {
                    let result = step.run().await;
                    (step, result)
                }
                .boxed(),
            );
        }
        let next = index
            .due
            .first()
            .map(|(at, _)| *at)
            .filter(|_| steps.len() < STEPS_AT_ONCE);
        tokio::select! {
            Some(change) = applications.next() => index.applications_changed(change),
            Some(change) = pods.next() => index.pods_changed(change),
            Some(change) = namespaces.next() => index.namespaces_changed(change),
            Ok(()) = terms.changed() => index.wake_unsubmitted(),
            Some((step, result)) = steps.next() => index.finish(step, result),
            () = sleep_until(next.unwrap_or_else(Instant::now)), if next.is_some() => {}
        }
    }
}

enum Change<T> {
    Put(T),
    Delete(T),
    /// Everything that exists. A watch's first change is always this.
    Replace(Vec<T>),
}

/// Watches a kind in all namespaces, and keeps only `slim` of each object, also while listing.
fn changes<K, T>(
    client: &Client,
    selector: &str,
    slim: fn(K) -> T,
) -> impl Stream<Item = Change<T>> + use<K, T>
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let mut listed = Vec::new();
    watcher(
        Api::<K>::all(client.clone()),
        watcher::Config::default().labels(selector),
    )
    .try_filter_map(move |event| {
        let mut change = None;
        match event {
            Event::Init => listed.clear(),
            Event::InitApply(object) => listed.push(slim(object)),
            Event::InitDone => change = Some(Change::Replace(std::mem::take(&mut listed))),
            Event::Apply(object) => change = Some(Change::Put(slim(object))),
            Event::Delete(object) => change = Some(Change::Delete(slim(object))),
        }
        ready(Ok(change))
    })
    // After the filter, since every attempt to list starts with an event, which would reset it.
    .default_backoff()
    .filter_map(|change| {
        let log = |error| {
            let error = format!("{:#}", anyhow::Error::from(error));
            tracing::warn!(kind = %K::kind(&()), error, "watch failed; retrying");
        };
        ready(change.map_err(log).ok())
    })
}

/// All that goes by one job's name. It lasts while the job or any of its pods does.
#[derive(Default)]
struct Entry {
    application: Option<Arc<Application>>,
    first_seen: Option<Instant>,
    pods: BTreeMap<String, Arc<PodRecord>>,
    departed: Option<Arc<PodRecord>>,
    crashed: Option<Arc<PodRecord>>,
    /// When its next step is due. It is in `Index::due` exactly when this is set and it is not busy.
    due: Option<Instant>,
    busy: bool,
    /// Failed steps in a row.
    failures: u32,
}

struct Index {
    entries: HashMap<Key, Entry>,
    due: BTreeSet<(Instant, Key)>,
    opted_in: HashSet<String>,
    by_state: IntGaugeVec,
    steps: IntCounterVec,
}

impl Index {
    fn new(registry: &Registry) -> prometheus::Result<Self> {
        let by_state = Opts::new("bobbin_spark_applications", "SparkApplications, by state");
        let by_state = IntGaugeVec::new(by_state, &["state"])?;
        let steps = Opts::new(
            "bobbin_spark_reconciles_total",
            "Reconciliations of SparkApplications, by outcome",
        );
        let steps = IntCounterVec::new(steps, &["outcome"])?;
        registry.register(Box::new(by_state.clone()))?;
        registry.register(Box::new(steps.clone()))?;
        Ok(Self {
            entries: HashMap::new(),
            due: BTreeSet::new(),
            opted_in: HashSet::new(),
            by_state,
            steps,
        })
    }

    fn wake(&mut self, key: &Key, delay: Duration) {
        let at = Instant::now() + delay;
        let entry = self.entries.entry(key.clone()).or_default();
        if entry.due.is_some_and(|due| due <= at) {
            return;
        }
        if let Some(old) = entry.due.replace(at) {
            self.due.remove(&(old, key.clone()));
        }
        if !entry.busy {
            self.due.insert((at, key.clone()));
        }
    }

    fn wake_unsubmitted(&mut self) {
        let mut waiting: Vec<Arc<Application>> = self
            .entries
            .values()
            .filter_map(|entry| entry.application.clone().filter(|app| app.spec.is_some()))
            .collect();
        waiting.sort_by_key(|app| app.created);
        for app in waiting {
            self.wake(&app.key(), DRIVER_DELAY);
        }
    }

    fn set_application(&mut self, key: &Key, new: Option<Arc<Application>>) {
        let entry = self.entries.entry(key.clone()).or_default();
        let old = std::mem::replace(&mut entry.application, new.clone());
        if old.as_ref().map(|app| &app.job.uid) != new.as_ref().map(|app| &app.job.uid) {
            entry.first_seen = Some(Instant::now());
        }
        for (app, change) in [(old, -1), (new, 1)] {
            if let Some(state) = app.and_then(|app| app.status.state()) {
                self.by_state
                    .with_label_values(&[format!("{state:?}").to_uppercase()])
                    .add(change);
            }
        }
    }

    fn application(&self, key: &Key) -> Option<&Arc<Application>> {
        self.entries.get(key)?.application.as_ref()
    }

    fn applications_changed(&mut self, change: Change<Application>) {
        match change {
            Change::Put(app) => {
                let key = app.key();
                // Our own writes are in the index before the watch brings them.
                if !self
                    .application(&key)
                    .is_some_and(|known| app.is_known_from(known))
                {
                    self.set_application(&key, Some(Arc::new(app)));
                    self.wake(&key, Duration::ZERO);
                }
            }
            Change::Delete(app) => self.forget_application(&app.key()),
            Change::Replace(mut all) => {
                let listed: HashSet<Key> = all.iter().map(Application::key).collect();
                let gone: Vec<Key> = self
                    .entries
                    .keys()
                    .filter(|key| !listed.contains(key))
                    .cloned()
                    .collect();
                for key in gone {
                    self.forget_application(&key);
                }
                // Jobs that came while the operator was down reach their queues in order.
                all.sort_by_key(|app| app.created);
                for app in all {
                    self.applications_changed(Change::Put(app));
                }
            }
        }
    }

    fn forget_application(&mut self, key: &Key) {
        self.set_application(key, None);
        self.wake(key, Duration::ZERO);
    }

    fn pods_changed(&mut self, change: Change<(Key, PodRecord)>) {
        let delay = |role| {
            if role == Role::Driver {
                DRIVER_DELAY
            } else {
                EXECUTOR_DELAY
            }
        };
        match change {
            Change::Put((key, pod)) => {
                let entry = self.entries.entry(key.clone()).or_default();
                if entry.pods.get(&pod.name).is_none_or(|known| **known != pod) {
                    let pod = Arc::new(pod);
                    let old = entry.pods.insert(pod.name.clone(), pod.clone());
                    // The first report has the cause; a later one may only say that we stopped it.
                    if pod.crash().is_some() && old.is_none_or(|old| old.crash().is_none()) {
                        entry.crashed = Some(pod.clone());
                    }
                    self.wake(&key, delay(pod.role));
                }
            }
            Change::Delete((key, pod)) => {
                self.wake(&key, delay(pod.role));
                let entry = self.entries.entry(key).or_default();
                entry.pods.remove(&pod.name);
                if pod.role == Role::Driver {
                    // A driver that succeeded just before it was deleted keeps its result.
                    entry.departed = Some(Arc::new(PodRecord {
                        terminating: true,
                        ..pod
                    }));
                }
            }
            Change::Replace(all) => {
                let keys: Vec<Key> = self.entries.keys().cloned().collect();
                for key in keys {
                    self.entries.entry(key.clone()).or_default().pods.clear();
                    self.wake(&key, DRIVER_DELAY);
                }
                for pod in all {
                    self.pods_changed(Change::Put(pod));
                }
            }
        }
    }

    fn namespaces_changed(&mut self, change: Change<String>) {
        match change {
            Change::Put(name) => drop(self.opted_in.insert(name)),
            Change::Delete(name) => drop(self.opted_in.remove(&name)),
            Change::Replace(all) => self.opted_in = all.into_iter().collect(),
        }
    }

    fn next_step(&mut self, context: &Arc<Context>) -> Option<Step> {
        self.due.first().filter(|(at, _)| *at <= Instant::now())?;
        let (_, key) = self.due.pop_first()?;
        let entry = self.entries.entry(key.clone()).or_default();
        entry.due = None;
        entry.busy = true;
        Some(Step {
            context: context.clone(),
            application: entry.application.clone(),
            pods: entry.pods.values().cloned().collect(),
            departed: entry.departed.clone(),
            crashed: entry.crashed.clone(),
            opted_in: self.opted_in.contains(&key.0),
            age: entry
                .first_seen
                .map(|seen| seen.elapsed())
                .unwrap_or_default(),
            again: None,
            key,
        })
    }

    fn finish(&mut self, step: Step, result: kube::Result<()>) {
        let Step {
            key,
            application,
            mut again,
            ..
        } = step;
        if let Some(written) = application
            && self
                .application(&key)
                .is_some_and(|known| known.is_known_from(&written))
        {
            self.set_application(&key, Some(written));
        }
        let entry = self.entries.entry(key.clone()).or_default();
        entry.busy = false;
        entry.failures = if result.is_ok() {
            0
        } else {
            entry.failures + 1
        };
        let outcome = match result {
            Ok(()) => "ok",
            // The job has changed or gone, and the watch is about to say so.
            Err(kube::Error::Api(status)) if status.is_conflict() || status.is_not_found() => {
                "stale"
            }
            Err(error) => {
                tracing::warn!(namespace = key.0, name = key.1, %error, "reconciling failed; retrying");
                "error"
            }
        };
        self.steps.with_label_values(&[outcome]).inc();
        if entry.failures > 0 {
            again = Some(Duration::from_millis(125 << entry.failures.min(8)));
        }
        if let Some(due) = entry.due {
            self.due.insert((due, key.clone()));
        } else if again.is_none() && entry.application.is_none() && entry.pods.is_empty() {
            self.entries.remove(&key);
        }
        if let Some(delay) = again {
            self.wake(&key, delay);
        }
    }
}
