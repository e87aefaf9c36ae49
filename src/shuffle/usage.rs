//! Measures what each application keeps on the node, and stops the one that is filling a disk.
//!
//! To stop one, the service closes its directories to writing and empties them, which takes no API
//! server. The operator then learns of it from the node's report, and ends the job with that reason.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use itertools::Itertools;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Patch, PatchParams};
use kube::{Api, Client};
use serde_json::json;
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tracing::warn;
use walkdir::WalkDir;
use walkdir::os::unix::MetadataExt as _;

use super::Error;
use super::disk::{self, Root, Roots};
use crate::api::decode::Metadata;
use crate::api::labels::COMPONENT;
use crate::api::shuffle::{AppKey, REPORT_COMPONENT, REPORT_KEY, Report, Usage};
use crate::k8s::errors::describe;

/// How often free space is read. Files are counted that often only while it is low.
const CHECK: Duration = Duration::from_millis(500);
/// While shuffle files take less of a disk than this, something else has filled it, most often images,
/// which the kubelet removes by itself.
const BLAMELESS_PERCENT: u64 = 10;
/// The mode of a stopped application's directories, by which a restart remembers it.
const STOPPED: u32 = 0o555;
/// A full disk is not kept waiting for the API server any longer.
const REPORT_TIMEOUT: Duration = Duration::from_secs(2);
/// A deleted file takes room while it is open. So for this long after a stop, while the application's
/// pods end, what it held counts as free, and nobody else is blamed for it.
const ENDING: Duration = Duration::from_mins(1);
/// No job needs directories this deep, and counting stops there.
const DEEPEST: usize = 200;
/// The largest are reported, so that they fit in a ConfigMap.
const MOST_REPORTED: usize = 1000;

#[derive(Clone, Debug, clap::Args)]
#[group(id = "usage")]
pub struct Options {
    /// Stop the application that holds most of a disk when less of that disk is free; 0 stops none
    #[arg(long, value_name = "PERCENT", default_value_t = 16, value_parser = clap::value_parser!(u64).range(..100))]
    minimum_free_percent: u64,
    /// The service's own pod, to report disk use in a ConfigMap of that name [default: no report]
    #[arg(long, value_name = "NAME", requires = "pod_uid")]
    pod_name: Option<String>,
    /// That pod's UID, so that the report goes with it
    #[arg(long, value_name = "UID")]
    pod_uid: Option<String>,
}

/// A disk's bytes.
#[derive(Clone, Copy)]
struct Space {
    free: u64,
    total: u64,
}

impl Space {
    fn of(root: &Root) -> Option<Self> {
        let disk = rustix::fs::statvfs(&root.path).ok()?;
        Some(Self {
            free: disk.f_bavail * disk.f_frsize,
            total: disk.f_blocks * disk.f_frsize,
        })
    }

    fn is_below(self, percent: u64) -> bool {
        self.free < self.total / 100 * percent
    }

    /// The application to stop, of those that hold these bytes of the disk.
    fn culprit<K>(self, percent: u64, held: &BTreeMap<K, u64>) -> Option<&K> {
        let is_to_blame = held.values().sum::<u64>() >= self.total / 100 * BLAMELESS_PERCENT;
        let (largest, _) = held.iter().max_by_key(|(_, bytes)| **bytes)?;
        (self.is_below(percent) && is_to_blame).then_some(largest)
    }
}

struct Stop {
    /// The index of the root that it was filling.
    root: usize,
    /// What it held of each root.
    held: Vec<u64>,
    at: Instant,
}

pub struct Meter {
    roots: Arc<Roots>,
    with_executors: watch::Receiver<BTreeSet<AppKey>>,
    options: Options,
    stopped: BTreeMap<AppKey, Stop>,
}

impl Meter {
    pub fn new(
        roots: Arc<Roots>,
        with_executors: watch::Receiver<BTreeSet<AppKey>>,
        options: Options,
    ) -> Self {
        let stopped = BTreeMap::new();
        Self {
            roots,
            with_executors,
            options,
            stopped,
        }
    }

    /// Runs for ever.
    pub async fn run(
        mut self,
        client: Client,
        node: String,
        interval: Duration,
    ) -> Result<(), Error> {
        let (mut due, mut sent) = (Instant::now(), None::<Report>);
        let stops = |report: &Report| {
            report
                .applications
                .iter()
                .filter(|usage| usage.filled.is_some())
                .cloned()
                .collect_vec()
        };
        loop {
            let begun = Instant::now();
            let mut disks = self.roots.0.iter().filter_map(Space::of);
            if due <= begun || disks.any(|disk| disk.is_below(self.options.minimum_free_percent)) {
                let applications;
                (applications, self) = spawn_blocking(move || (self.measure(), self)).await?;
                let report = Report {
                    node: node.clone(),
                    applications,
                };
                let is_urgent = sent.as_ref().map(stops).unwrap_or_default() != stops(&report);
                if due <= begun || is_urgent {
                    due = begun + interval;
                    // First, so that the job's status has the cause before its tasks miss their files.
                    if sent.as_ref() != Some(&report) && self.send(&client, &report).await {
                        sent = Some(report);
                    }
                }
                self = spawn_blocking(move || self.empty_stopped()).await?;
            }
            tokio::time::sleep(CHECK.min(interval).max(begun.elapsed())).await;
        }
    }

    /// Counts every application's files, and stops at most one application for each disk.
    fn measure(&mut self) -> Vec<Usage> {
        let roots = Arc::clone(&self.roots);
        let (mut held, mut closed) = (BTreeMap::<AppKey, Vec<u64>>::new(), Vec::new());
        for (index, root) in roots.0.iter().enumerate() {
            let whole = Space::of(root).map_or(0, |disk| disk.total);
            for (application, _) in root.applications().unwrap_or_default() {
                let path = root.path_of(&application);
                if fs::metadata(&path).is_ok_and(|own| own.mode() & 0o777 == STOPPED) {
                    closed.push((application.clone(), index));
                }
                let own = held.entry(application).or_insert(vec![0; roots.0.len()]);
                own[index] = size_of(&path).unwrap_or(whole);
            }
        }
        self.stopped
            .retain(|application, _| held.contains_key(application));
        for (application, root) in closed {
            let (held, at) = (held[&application].clone(), Instant::now());
            self.stopped
                .entry(application)
                .or_insert(Stop { root, held, at });
        }
        self.stop_culprits(&held, &roots.0.iter().map(Space::of).collect_vec());

        let usage = |(application, held): (AppKey, Vec<u64>)| {
            let stop = self.stopped.get(&application);
            let bytes = stop.map_or(held.iter().sum(), |stop| stop.held[stop.root]);
            Usage {
                application,
                mib: bytes.div_ceil(1 << 20).try_into().unwrap_or(u32::MAX),
                filled: stop.map(|stop| roots.0[stop.root].path.display().to_string()),
            }
        };
        let all = held.into_iter().map(usage);
        all.k_largest_by_key(MOST_REPORTED, |usage| (usage.filled.is_some(), usage.mib))
            .collect()
    }

    /// `held` has each application's bytes on each of the `disks`.
    fn stop_culprits(&mut self, held: &BTreeMap<AppKey, Vec<u64>>, disks: &[Option<Space>]) {
        let running = self.with_executors.borrow().clone();
        for (root, disk) in disks.iter().enumerate() {
            let Some(mut disk) = *disk else { continue };
            let mut others = BTreeMap::new();
            for (application, own) in held {
                match self.stopped.get(application) {
                    Some(stop) if stop.at.elapsed() < ENDING && running.contains(application) => {
                        disk.free += own[root].max(stop.held[root]);
                    }
                    Some(_) => disk.free += own[root],
                    None => drop(others.insert(application, own[root])),
                }
            }
            if let Some(&application) = disk.culprit(self.options.minimum_free_percent, &others) {
                let (held, at) = (held[application].clone(), Instant::now());
                warn!(%application, bytes = held[root], "stopping the application that fills a disk");
                self.stopped
                    .insert(application.clone(), Stop { root, held, at });
            }
        }
    }

    /// It is done again at each measurement, since a process that runs as root can still write.
    fn empty_stopped(self) -> Self {
        for (root, application) in self.roots.0.iter().cartesian_product(self.stopped.keys()) {
            let Ok(directory) = root.directory(application) else {
                continue;
            };
            let closed =
                fs::set_permissions(root.path_of(application), Permissions::from_mode(STOPPED));
            if let Err(error) = closed.and(disk::empty(&directory)) {
                warn!(%application, %error, "cannot remove a stopped application's files; retrying");
            }
        }
        self
    }

    /// Whether it was stored.
    async fn send(&self, client: &Client, report: &Report) -> bool {
        let (Some(name), Some(uid)) = (&self.options.pod_name, &self.options.pod_uid) else {
            return true;
        };
        let patch = Patch::Apply(json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {
                "name": name,
                "labels": {COMPONENT: REPORT_COMPONENT},
                "ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": name, "uid": uid}],
            },
            "data": {REPORT_KEY: json!(report).to_string()},
        }));
        let api = Api::<Metadata<ConfigMap>>::default_namespaced(client.clone());
        let params = PatchParams::apply("bobbin-shuffle").force();
        let error =
            match tokio::time::timeout(REPORT_TIMEOUT, api.patch(name, &params, &patch)).await {
                Ok(Ok(_)) => return true,
                Ok(Err(error)) => describe(&error),
                Err(late) => late.to_string(),
            };
        warn!(error, "cannot report disk use; retrying");
        false
    }
}

/// The room that the files at and below `path` take, unless some are nested out of reach. Those that go
/// meanwhile count for nothing.
fn size_of(path: &Path) -> Option<u64> {
    let mut bytes = 0;
    for entry in WalkDir::new(path)
        .follow_root_links(false)
        .into_iter()
        .flatten()
    {
        // Linux opens no path of 4096 bytes, and a name has up to 255.
        if entry.depth() > DEEPEST || entry.path().as_os_str().len() > 3800 {
            return None;
        }
        bytes += entry.metadata().map_or(0, |own| own.blocks() * 512);
    }
    Some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_holder_is_stopped_unless_there_is_room_or_something_else_took_it() {
        for (free, percent, held, stopped) in [
            (159, 16, [300, 400], Some("b")),
            (160, 16, [300, 400], None),
            (0, 0, [300, 400], None),
            (0, 16, [60, 40], Some("a")),
            (0, 16, [59, 40], None),
        ] {
            let held = BTreeMap::from([("a", held[0]), ("b", held[1])]);
            let culprit = Space { free, total: 1000 }.culprit(percent, &held);
            assert_eq!(culprit.copied(), stopped, "{free} free, {held:?}");
        }
    }

    #[test]
    fn nobody_else_is_stopped_for_the_room_that_a_stopped_application_is_giving_back() {
        let [filler, other] = ["filler", "other"].map(|id| AppKey {
            namespace: "etl".into(),
            id: id.into(),
        });
        let (_sender, running) = watch::channel([filler.clone()].into());
        let options = Options {
            minimum_free_percent: 16,
            pod_name: None,
            pod_uid: None,
        };
        let mut meter = Meter::new(Arc::new(Roots(Vec::new())), running, options);
        let disks = [Some(Space {
            free: 100,
            total: 1000,
        }); 2];
        // On both disks at once, and then with its files deleted but still open.
        for bytes in [600, 0] {
            let held = [
                (filler.clone(), vec![bytes; 2]),
                (other.clone(), vec![300; 2]),
            ]
            .into();
            meter.stop_culprits(&held, &disks);
            assert!(meter.stopped.keys().eq([&filler]));
        }
        meter.stopped.get_mut(&filler).unwrap().at -= ENDING;
        meter.stop_culprits(
            &[(filler, vec![0; 2]), (other.clone(), vec![300; 2])].into(),
            &disks,
        );
        assert!(meter.stopped.contains_key(&other));
    }

    #[test]
    fn a_tree_of_any_depth_is_noticed_and_can_be_removed() {
        let top = tempfile::tempdir().unwrap();
        let open =
            || cap_std::fs::Dir::open_ambient_dir(&top, cap_std::ambient_authority()).unwrap();
        let mut directory = open();
        for _ in 0..20_000 {
            directory.create_dir("d").unwrap();
            directory = directory.open_dir("d").unwrap();
        }
        directory.write("file", "rows").unwrap();
        assert_eq!(size_of(top.path()), None);
        disk::empty(&open()).unwrap();
        assert_eq!(fs::read_dir(&top).unwrap().count(), 0);
    }
}
