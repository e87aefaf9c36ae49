//! One list of applications, from the scheduler's and the SparkApplications.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::controllers::application::{self, ApplicationCache};
use crate::engine::{MIB, QueueReport, last_name};
use crate::view::overview::{Application, Overview};

pub fn complete(overview: &mut Overview, cache: &ApplicationCache) {
    let all = &mut overview.applications;
    // A live attempt sorts after leftover pods with the same id, so that it wins in `places`.
    all.sort_by_key(|app| (app.driver_pod.is_some(), !app.is_ending()));
    let places = all.iter().enumerate();
    let places: FxHashMap<_, _> = places
        .map(|(at, app)| ((app.namespace.clone(), app.id.clone()), at))
        .collect();
    for stored in cache.all() {
        let id = (stored.status.spark_application_id.clone()).unwrap_or_else(|| stored.job.id());
        let key = (stored.job.namespace.clone(), id);
        let at = places.get(&key).copied().unwrap_or(all.len());
        if at == all.len() {
            all.push(Application::default());
            (all[at].namespace, all[at].id) = key;
        }
        join(&mut all[at], &stored);
    }
    resolve_queue_paths(all, &overview.cluster.queues);
    make_names_unique(all);
    all.sort_by(|a, b| {
        (b.submitted, &a.namespace, &a.name).cmp(&(a.submitted, &b.namespace, &b.name))
    });
}

/// A job that the engine has yet to place has only the queue name in its spec, which may be a leaf's.
fn resolve_queue_paths(all: &mut [Application], queues: &[QueueReport]) {
    let mut leaves = FxHashMap::<&str, Option<&str>>::default();
    for queue in queues.iter().filter(|queue| queue.leaf) {
        let (path, entry) = (&*queue.path, leaves.entry(last_name(&queue.path)));
        entry.and_modify(|only| *only = None).or_insert(Some(path));
    }
    for app in all {
        if let Some(&Some(path)) = leaves.get(app.queue.as_str()) {
            path.clone_into(&mut app.queue);
        }
    }
}

/// Links and commands use the name, so plain pods whose name is shared go by their id or a pod's name.
fn make_names_unique(all: &mut [Application]) {
    let key = |app: &Application| (app.namespace.clone(), app.name.clone());
    let counts = all.iter().filter(|app| !app.is_ending()).counts_by(key);
    for app in all.iter_mut().filter(|app| app.kind == Application::PODS) {
        if counts.get(&key(app)).is_some_and(|&count| count > 1) {
            let id = Some(&app.id).filter(|id| **id != app.name);
            app.name = id.or(app.first_pod.as_ref()).unwrap_or(&app.id).clone();
        }
    }
}

/// Adds what only the SparkApplication knows. The scheduler's figures are the fresher.
fn join(app: &mut Application, stored: &application::Application) {
    let status = &stored.status;
    app.name.clone_from(&stored.job.name);
    Application::SPARK.clone_into(&mut app.kind);
    let state = status.state().map_or("SUBMITTED", |state| state.name());
    state.clone_into(&mut app.state);
    app.submitted = stored.created.as_millisecond();
    app.started = (app.started).or(status
        .start_time
        .as_ref()
        .map(|time| time.0.as_millisecond()));
    let finished = status.termination_time.as_ref();
    let finished = finished.filter(|_| status.has_ended());
    app.finished = finished.map(|time| time.0.as_millisecond());
    let asked = |field: &str| Some(stored.spec.as_ref()?[field].as_str()?.to_owned());
    if app.queue.is_empty() {
        app.queue = (status.queue.clone().or_else(|| asked("queue"))).unwrap_or_default();
        app.user = (status.user.clone().or_else(|| asked("user"))).unwrap_or_default();
    }
    if app.reason.is_none() || status.has_ended() {
        (app.reason, app.message) = status.reason_and_message();
        let without_log = app.message.as_deref().map(application::without_log_text);
        app.message_without_log = without_log.filter(|text| Some(text) != app.message.as_ref());
        app.waiting_pod = None;
    }
    let drivers = usize::from(app.driver_node.is_some());
    let executors = app.running_pods.saturating_sub(drivers);
    for (name, role, pods) in [
        ("Driver", &status.driver, drivers),
        ("Executor", &status.executor, executors),
    ] {
        let Some(role) = role else { continue };
        app.sizes.push(format!("{name}: {}", role.message));
        // Its pods request the rounded size, so the rounding is taken off to show what was asked for.
        let rounding = role.slack_mib.max(0).saturating_mul(MIB);
        let rounding = rounding.saturating_mul(pods.try_into().unwrap_or(0));
        app.requested.memory = (app.requested.memory - rounding).max(0);
    }
    let executors = status.executor.as_ref().map(|role| role.partition.clone());
    app.partition = executors.or(app.partition.take());
    if let Some(driver) = &status.driver_info {
        app.driver_pod = Some(driver.pod_name.clone());
        let service = driver.web_ui_service_name.as_ref().zip(driver.web_ui_port);
        let service = service.map(|(name, port)| format!("{name}.{}.svc:{port}", app.namespace));
        app.ui = service.or(app.ui.take()).filter(|_| !status.has_ended());
    }
    app.history.clone_from(&status.history_server_url);
    app.spark_name.clone_from(&stored.spark_name);
    app.tags.clone_from(&stored.tags);
}
