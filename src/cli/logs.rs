//! `bobbin logs`: the logs of an application's driver and executors, from the gateway or from their kubelets.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use futures::AsyncBufReadExt;
use itertools::Itertools;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ListParams, LogParams};
use kube::{Api, ResourceExt};

use super::output;
use super::remote::{self, Remote};
use super::target::{Objects, Target, split};
use crate::api::decode::Lenient;
use crate::api::labels::{APPLICATION, DRIVER, SPARK_ROLE, first_app_id};
use crate::gateway::log_of;
use crate::k8s::logs::main_container;
use crate::spark::agent::LogLine;
use crate::submit::console::print_log;
use crate::view::logs::{JobQuery, Log, LogQuery};

/// A connection that breaks after this long a silence was closed for being idle, and is opened again.
const IDLE: Duration = Duration::from_secs(50);

#[derive(Debug, clap::Args)]
pub struct Options {
    /// NAME or NAMESPACE/NAME of a SparkApplication or a driver pod, or a name or id from `list`
    app: String,
    /// Only the executor with this id of Spark's, such as 3, or only the `driver` [default: all]
    #[arg(short, long, value_name = "ID")]
    executor: Option<String>,
    /// Only this attempt, counted from 1 [default: all]
    #[arg(short, long, value_name = "NUMBER")]
    attempt: Option<u32>,
    /// Print one pod's log, by default the driver's, and go on until its container ends
    #[arg(short, long)]
    follow: bool,
    /// Only the last lines of each log
    #[arg(long, value_name = "LINES")]
    tail: Option<u32>,
    #[command(flatten)]
    remote: remote::Options,
}

/// One pod's log, and where it can be had.
pub struct Source {
    pub namespace: String,
    pub log: Log,
    is_kept: bool,
    pod: Option<Pod>,
}

pub async fn run(options: &Options) -> anyhow::Result<bool> {
    let remote = Remote::connect(&options.remote).await?;
    let (all, named) = match Target::find(&remote, &options.app).await {
        Ok(target) => (sources(&remote, &target).await, target.to_string()),
        Err(error) => (
            Ok(of_deleted(&remote, &options.app).await.ok_or(error)?),
            options.app.clone(),
        ),
    };
    let printed = async { print(&remote, &choose(all?, options)?, options).await };
    printed
        .await
        .with_context(|| format!("can't show the log of {named}"))
}

/// What the gateway has of an application that no longer exists. Of several with this name, it is the last.
pub async fn of_deleted(remote: &Remote, written: &str) -> Option<Vec<Source>> {
    let (namespace, name) = split(written);
    let namespace = namespace.unwrap_or(&remote.cluster.namespace);
    // Where there is a webhook, the id of plain pods is USER/QUEUE/ID.
    let kept = kept(remote, namespace, name.rsplit('/').next()?).await?;
    let last = kept
        .iter()
        .max_by_key(|log| log.created)?
        .attempt()
        .0
        .to_owned();
    Some(merge(
        namespace,
        kept.into_iter()
            .filter(|log| log.attempt().0 == last)
            .collect(),
        Vec::new(),
    ))
}

/// `None`, after a warning, if the gateway can't be asked.
async fn kept(remote: &Remote, namespace: &str, name: &str) -> Option<Vec<Log>> {
    let (namespace, name) = (namespace.to_owned(), name.to_owned());
    let kept = remote.get("logs", &JobQuery { namespace, name }).await;
    let kept = kept.context("only the logs of pods that still exist can be shown");
    kept.inspect_err(|error| output::say_error("warning", error))
        .ok()
}

/// Every log of an application, by attempt, with the driver's first.
pub async fn sources(remote: &Remote, target: &Target) -> anyhow::Result<Vec<Source>> {
    let (api, namespace) = (
        target.cluster.api::<Lenient<Pod>>(),
        &target.cluster.namespace,
    );
    let (selector, main) = match &target.objects {
        Objects::Job(job) => (
            ListParams::default().labels(&format!("{APPLICATION}={}", target.name)),
            job["status"]["driverInfo"]["podName"].as_str(),
        ),
        Objects::Pods(members) => (
            ListParams::default().fields("spec.schedulerName=bobbin"),
            Some(&*members[0].facts.name),
        ),
    };
    let pods = match (api.list(&selector).await, main) {
        // A user may have the right to one pod, and none to list them.
        (Err(kube::Error::Api(_)), Some(main)) => Vec::from_iter(api.get_opt(main).await?),
        (all, _) => all?.items,
    };
    let mut pods = pods.into_iter().map(|pod| pod.0).collect_vec();
    let (name, first) = match &target.objects {
        Objects::Job(job) => {
            let uid = job["metadata"]["uid"].as_str().unwrap_or_default();
            let first = first_app_id(uid);
            pods.retain(|pod| log_of(pod).attempt().0 == first);
            (target.name.clone(), first)
        }
        Objects::Pods(members) => {
            let names: HashSet<&str> = members.iter().map(|member| &*member.facts.name).collect();
            pods.retain(|pod| names.contains(&*pod.name_any()));
            let log = log_of(pods.first().context("its pods have just gone")?);
            (log.job.clone(), log.attempt().0.to_owned())
        }
    };
    let is_spark = matches!(target.objects, Objects::Job(_))
        || pods.iter().any(|pod| pod.labels().contains_key(SPARK_ROLE));
    let kept = if is_spark {
        kept(remote, namespace, &name).await
    } else {
        Some(Vec::new())
    };
    let (is_known, mut kept) = (kept.is_some(), kept.unwrap_or_default());
    kept.retain(|log| log.attempt().0 == first);
    if let (Objects::Job(job), true) = (&target.objects, kept.is_empty() && pods.is_empty()) {
        let status = &job["status"];
        let reason = (status["reason"].as_str())
            .map(|reason| format!(" ({reason})"))
            .unwrap_or_default();
        let state = status["applicationState"]["state"]
            .as_str()
            .unwrap_or("new");
        if status["driverInfo"].is_null() {
            bail!("it has not started: it is {state}{reason}, and has no driver");
        }
        anyhow::ensure!(is_known, "its pods have gone");
        bail!("its pods have gone, and no log of theirs is kept");
    }
    Ok(merge(namespace, kept, pods))
}

fn merge(namespace: &str, kept: Vec<Log>, pods: Vec<Pod>) -> Vec<Source> {
    let source = |log, is_kept, pod| Source {
        namespace: namespace.to_owned(),
        log,
        is_kept,
        pod,
    };
    let mut pods: std::collections::HashMap<_, _> = pods
        .into_iter()
        .map(|pod| (log_of(&pod).uid, pod))
        .collect();
    let mut all = kept
        .into_iter()
        .map(|log| (pods.remove(&log.uid), log))
        .map(|(pod, log)| source(log, true, pod))
        .collect_vec();
    all.extend(
        pods.into_values()
            .map(|pod| source(log_of(&pod), false, Some(pod))),
    );
    all.sort_by_key(|source| (source.log.order(), source.log.pod.clone()));
    all
}

/// Those that the options ask for.
fn choose(mut all: Vec<Source>, options: &Options) -> anyhow::Result<Vec<Source>> {
    let listed = |values: Vec<String>| match values.len() {
        0 => "none".to_owned(),
        1..=20 => values.join(", "),
        _ => values[..20].join(", ") + " and more",
    };
    if let Some(attempt) = options.attempt {
        let known = listed(
            all.iter()
                .map(|one| one.log.attempt().1.to_string())
                .dedup()
                .collect(),
        );
        all.retain(|one| one.log.attempt().1 == attempt);
        anyhow::ensure!(
            !all.is_empty(),
            "no log of attempt {attempt} is kept. Those with logs: {known}"
        );
    }
    let named = options.app.rsplit('/').next();
    if let Some(id) = &options.executor {
        let known = listed(
            all.iter()
                .map(|one| one.log.executor.clone())
                .unique()
                .collect(),
        );
        all.retain(|one| one.log.executor == *id);
        anyhow::ensure!(
            !all.is_empty(),
            "executor {id} has not been created, or its log is not kept. Those with logs: {known}"
        );
    } else if let Some(at) = all.iter().rposition(|one| {
        one.pod
            .as_ref()
            .and_then(|pod| pod.metadata.name.as_deref())
            == named
    }) {
        all = vec![all.swap_remove(at)];
    } else if options.follow && all.len() > 1 {
        let first = all[0].log.pod.clone();
        all.retain(|one| one.log.executor == DRIVER);
        anyhow::ensure!(
            !all.is_empty(),
            "it has no driver pod; name one of its pods, such as {first}, or use --executor"
        );
    }
    if options.follow {
        all.drain(..all.len() - 1);
    }
    Ok(all)
}

/// False if a log could not be read.
async fn print(remote: &Remote, all: &[Source], options: &Options) -> anyhow::Result<bool> {
    if let [only] = all {
        return only
            .copy(remote, options.tail, options.follow, print_log)
            .await
            .map(|_| true);
    }
    let (mut printed, mut is_whole) = (0, true);
    for source in all {
        let Log {
            executor,
            pod,
            node,
            ..
        } = &source.log;
        // A pod that has yet to start has no log to miss.
        if let Some(Err(why)) = source
            .pod
            .as_ref()
            .filter(|_| !source.is_kept)
            .map(log_params)
        {
            output::say_error("note", &why);
            continue;
        }
        let role = executor.parse::<u32>().map_or_else(
            |_| executor.replace("unknown", "pod"),
            |id| format!("executor {id}"),
        );
        output::print(&format!(
            "==> attempt {}, {role}: {pod} on {node} <==\n",
            source.log.attempt().1
        ))?;
        printed += 1;
        match source.copy(remote, options.tail, false, print_log).await {
            Ok(true) => {}
            Ok(false) => break,
            Err(error) => {
                output::say_error("error", &error);
                is_whole = false;
            }
        }
    }
    anyhow::ensure!(printed > 0, "none of its pods has started");
    Ok(is_whole)
}

impl Source {
    /// Gives each line to `take`, until that returns false. So does this then.
    pub async fn copy(
        &self,
        remote: &Remote,
        tail: Option<u32>,
        follow: bool,
        mut take: impl FnMut(&[u8]) -> std::io::Result<bool>,
    ) -> anyhow::Result<bool> {
        // The gateway has what the kubelet has rotated away, but it follows nothing.
        if let Some(pod) = self.pod.as_ref().filter(|_| follow || !self.is_kept) {
            let params = LogParams {
                follow,
                tail_lines: tail.map(i64::from),
                ..log_params(pod)?
            };
            let (pods, name) = (
                Api::namespaced(remote.cluster.client.clone(), &self.namespace),
                pod.name_any(),
            );
            return (from_kubelet(&pods, &name, params, take).await)
                .with_context(|| format!("can't read pod {name}"));
        }
        let (namespace, job, uid) = (
            self.namespace.clone(),
            self.log.job.clone(),
            self.log.uid.clone(),
        );
        let mut query = LogQuery {
            namespace,
            job,
            uid,
            from: None,
            tail,
        };
        loop {
            let text;
            (text, query.from) = remote.log(&query).await?;
            for line in text.split_inclusive(|&byte| byte == b'\n') {
                if !take(line)? {
                    return Ok(false);
                }
            }
            if query.from.is_none() {
                return Ok(true);
            }
        }
    }
}

/// Asks for the log of the pod's main container, once that has started.
fn log_params(pod: &Pod) -> anyhow::Result<LogParams> {
    let (name, status) = (pod.name_any(), pod.status.clone().unwrap_or_default());
    let (container, own) = main_container(pod).context("it has no container")?;
    let state = own.and_then(|own| own.state.clone()).unwrap_or_default();
    let restarts = own.is_some_and(|own| own.restart_count > 0);
    if state.running.is_some() || state.terminated.is_some() || restarts {
        return Ok(LogParams {
            container: Some(container.name.clone()),
            ..LogParams::default()
        });
    }
    let mut conditions = status.conditions.into_iter().flatten();
    let held = conditions.find(|c| c.type_ == "PodScheduled" && c.status == "False");
    let (reason, message) = (held.map(|held| (held.reason, held.message)))
        .or(state.waiting.map(|waits| (waits.reason, waits.message)))
        .unwrap_or((status.reason, status.message));
    let reason = reason.or(status.phase).unwrap_or_default();
    let message = message.map(|text| format!(": {text}")).unwrap_or_default();
    bail!("pod {name} has not started ({reason}){message}")
}

async fn from_kubelet(
    pods: &Api<Lenient<Pod>>,
    name: &str,
    mut params: LogParams,
    mut take: impl FnMut(&[u8]) -> std::io::Result<bool>,
) -> anyhow::Result<bool> {
    let mut line = Vec::new();
    loop {
        let mut stream = std::pin::pin!(pods.log_stream(name, &params).await?);
        let mut heard = Instant::now();
        loop {
            line.clear();
            match stream.read_until(b'\n', &mut line).await {
                Ok(0) => return Ok(true),
                Ok(_) => heard = Instant::now(),
                Err(_) if params.follow && heard.elapsed() > IDLE => break,
                Err(error) => return Err(error).context("the connection has dropped"),
            }
            if !take(&LogLine::of(&line).text())? {
                return Ok(false);
            }
        }
        // Resume from the middle of the silence, so that no line is lost or repeated.
        (params.tail_lines, params.since_seconds) = (None, (IDLE.as_secs() / 2).try_into().ok());
    }
}
