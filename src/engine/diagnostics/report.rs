//! Queues and partitions, as status, metrics and the page report them.
//!
//! These types and `UserReport` are also the JSON of `/api/v1`, so a field is only ever added.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::findings::{check_settings, check_sum};
use super::shown;
use crate::model::{
    Amounts, DEFAULT_ID, DEFAULT_PARTITION, PartitionId, QueueId, ROOT_ID, Reason, ReasonCode,
    Resources, StatusReason, UNBOUNDED,
};
use crate::placement::Partition;
use crate::queues::Origin;
use crate::quota::Cluster;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct QueueReport {
    pub path: Arc<str>,
    /// It is no longer a declared leaf, and only finishes the work that it had.
    #[serde(skip)]
    pub remnant: bool,
    pub leaf: bool,
    /// A job created it, from its parent's template.
    pub automatic: bool,
    pub state: QueueState,
    /// These four count what is below it too.
    pub active_apps: usize,
    /// Admitted, but held by `max_parallel_apps` or a driver limit.
    pub waiting_apps: usize,
    /// The engine leaves these two to its caller, which also has pods that it holds back.
    pub running_pods: usize,
    pub waiting_pods: usize,
    /// The partitions that it may use or does.
    pub partitions: BTreeMap<Arc<str>, QueueUsage>,
    /// Present on a leaf, after `add_leaf_limits`.
    pub policy: Option<QueuePolicy>,
    #[serde(flatten, with = "warnings")]
    pub findings: Vec<StatusReason>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
pub enum QueueState {
    #[default]
    Running,
    /// Stopped, with applications still to finish.
    Draining,
    Stopped,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct QueueUsage {
    pub guaranteed: Amounts,
    pub maximum: Amounts,
    pub used: Amounts,
    /// Room that is kept for containers that have yet to take it.
    pub reserved: Amounts,
    pub pending: Amounts,
    /// After `add_leaf_limits`, the charges of a leaf's active drivers, and their limit.
    pub drivers: Amounts,
    pub driver_limit: Amounts,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct QueuePolicy {
    /// `Fifo`, `Fair` or `SizeBasedFair`.
    pub ordering: String,
    pub user_limit_factor: Option<f64>,
    pub minimum_user_limit_percent: f64,
    pub maximum_applications: usize,
    pub max_parallel_apps: Option<usize>,
    pub default_partition: Option<String>,
    pub default_priority: i32,
    pub preemptable: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PartitionReport {
    pub name: Arc<str>,
    /// Those that count towards the total.
    pub nodes: usize,
    /// Nodes that its selector matches, but that are not ready, cordoned or tainted.
    pub unusable_nodes: usize,
    pub exclusive: bool,
    /// What its nodes have today. Its queues' shares are of `scales_to`, if that is set.
    pub total: Amounts,
    pub scales_to: Option<Amounts>,
    pub used: Amounts,
    pub pending: Amounts,
    #[serde(flatten, with = "warnings")]
    pub findings: Vec<StatusReason>,
}

/// In a report's JSON, the findings' messages and reasons are two lists in the same order.
mod warnings {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::{ReasonCode, StatusReason};

    #[derive(Default, Serialize, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Lists<T> {
        warnings: Vec<T>,
        warning_reasons: Vec<T>,
    }

    pub fn serialize<S: Serializer>(all: &[StatusReason], to: S) -> Result<S::Ok, S::Error> {
        let lists = Lists {
            warnings: all.iter().map(|one| one.message.as_str()).collect(),
            warning_reasons: all.iter().map(|one| one.reason.as_ref()).collect(),
        };
        lists.serialize(to)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Vec<StatusReason>, D::Error> {
        let lists = Lists::<String>::deserialize(from)?;
        // A message is kept even if the server gave no reason for it.
        let reasons = lists.warning_reasons.iter().map(String::as_str);
        let reasons = reasons.chain(std::iter::repeat("Unknown"));
        let pairs = reasons.map(ReasonCode::from).zip(lists.warnings);
        Ok(pairs.map(|(reason, text)| reason.with(text)).collect())
    }
}

/// The last part of a queue's path.
pub fn last_name(path: &str) -> &str {
    path.rsplit_once('.').map_or(path, |(_, name)| name)
}

impl QueueUsage {
    /// What YARN reports as used.
    pub fn used_or_reserved(&self) -> Amounts {
        let mut used = self.used.clone();
        used.add(&self.reserved);
        used
    }
}

impl QueueReport {
    /// Whether `name` is its path or the last part of it.
    pub fn is_named(&self, name: &str) -> bool {
        *self.path == *name || last_name(&self.path) == name
    }

    pub fn parent(&self) -> Option<&str> {
        Some(self.path.rsplit_once('.')?.0)
    }

    /// All zero on a partition that it has no part in.
    pub fn usage(&self, partition: &str) -> QueueUsage {
        self.partitions.get(partition).cloned().unwrap_or_default()
    }

    /// It, or a queue below it, has applications or their leftovers.
    pub fn is_busy(&self) -> bool {
        self.active_apps + self.waiting_apps > 0
            || self.partitions.values().any(|usage| usage.used.memory > 0)
    }
}

/// Parents come before their children.
pub fn queue_reports(cluster: &Cluster) -> Vec<QueueReport> {
    let mut reports: Vec<_> = (cluster.queues.ids().map(|id| queue_report(cluster, id))).collect();
    for id in cluster.queues.ids().rev() {
        let (queue, report) = (&cluster.queues[id], &mut reports[id]);
        if report.state == QueueState::Stopped && report.is_busy() {
            report.state = QueueState::Draining;
        }
        if let Some(parent) = queue.parent {
            reports[parent].active_apps += reports[id].active_apps;
            reports[parent].waiting_apps += reports[id].waiting_apps;
        }
        for finding in live_partitions(cluster).filter_map(|p| check_sum(cluster, id, p)) {
            for &concerned in queue.children.iter().chain([&id]) {
                reports[concerned].findings.push(finding.clone());
            }
        }
    }
    reports
}

fn queue_report(cluster: &Cluster, id: QueueId) -> QueueReport {
    let (queue, counts) = (&cluster.queues[id], cluster.counts(id));
    let usage = |(p, partition): (_, &Partition)| {
        let account = cluster.account(id, p);
        let listed = (queue.may_use(p) && partition.config.is_some()) || account.used.memory() > 0;
        // A resource that `scales_to` leaves unbounded has no meaningful share, so it is left out.
        let stated = (partition.scales_to()).map(|s| cluster.nodes.dimensions().vector(&s.total));
        let bound = |bound: Resources| {
            let endless = |d| stated.is_some_and(|size| size[d] == 0) && bound[d] > UNBOUNDED;
            cluster.amounts(bound.without(endless))
        };
        let usage = || QueueUsage {
            guaranteed: bound(account.bounds.guaranteed),
            maximum: bound(account.bounds.maximum),
            used: cluster.amounts(account.used - account.held.all),
            reserved: cluster.amounts(account.held.all),
            pending: cluster.amounts(account.pending),
            ..QueueUsage::default()
        };
        listed.then(|| (Arc::clone(&partition.name), usage()))
    };
    let partitions = cluster.nodes.partitions().iter().enumerate();
    QueueReport {
        path: Arc::clone(&queue.path),
        remnant: queue.origin == Origin::Remnant,
        leaf: cluster.queues.is_leaf(id),
        automatic: queue.origin == Origin::Automatic,
        state: if queue.config.stopped || queue.origin == Origin::Remnant {
            QueueState::Stopped
        } else {
            QueueState::Running
        },
        active_apps: counts.active,
        waiting_apps: counts.admitted - counts.active,
        partitions: partitions.filter_map(usage).collect(),
        findings: check_settings(cluster, id),
        ..QueueReport::default()
    }
}

/// Adds what only people are shown, so that statuses and metrics don't pay for it.
pub fn add_leaf_limits(cluster: &Cluster, report: &mut QueueReport) {
    let Some(id) = cluster.queues.find(&report.path).filter(|_| report.leaf) else {
        return;
    };
    for (p, partition) in cluster.nodes.partitions().iter().enumerate() {
        let usage = report.partitions.get_mut(&partition.name);
        // The path of a remnant may now be a parent's.
        if let Some(usage) = usage.filter(|_| cluster.queues.is_leaf(id)) {
            usage.drivers = cluster.amounts(cluster.account(id, p).drivers);
            usage.driver_limit = shown(cluster, cluster.limits(p).queue_driver_limit(id));
        }
    }
    let config = &cluster.queues[id].config;
    report.policy = Some(QueuePolicy {
        ordering: format!("{:?}", config.ordering),
        user_limit_factor: config.user_limit_factor,
        minimum_user_limit_percent: config.minimum_user_limit_percent,
        maximum_applications: config.maximum_applications,
        max_parallel_apps: config.max_parallel_apps,
        default_partition: config.default_partition.clone(),
        default_priority: config.default_application_priority,
        preemptable: config.disable_preemption != Some(true),
    });
}

pub fn partition_reports(cluster: &Cluster) -> Vec<PartitionReport> {
    let nodes = &cluster.nodes;
    let mut members = vec![0; nodes.partitions().len()];
    let mut overlaps: BTreeMap<(PartitionId, PartitionId), usize> = BTreeMap::new();
    for node in nodes.iter() {
        members[node.partition] += 1;
        for loser in nodes.selecting(node).skip(1) {
            *overlaps.entry((loser, node.partition)).or_default() += 1;
        }
    }
    let report = |id| {
        let (partition, account) = (nodes.partition(id), cluster.account(ROOT_ID, id));
        let unusable_nodes = members[id] - partition.nodes;
        let mut findings = Vec::new();
        let mut find = |reason, message| findings.push(StatusReason { reason, message });
        for (&(loser, winner), count) in overlaps.iter().filter(|((a, b), _)| id == *a || id == *b)
        {
            let (first, second) = (nodes.partition_name(winner), nodes.partition_name(loser));
            let message = format!(
                "{count} nodes match both {first} and {second}, and belong to {first}. Narrow one \
                 spec.nodeSelector."
            );
            find(ReasonCode::OverlappingSelectors, message);
        }
        // Where every node has a label, the default partition is meant to be empty.
        if partition.nodes == 0
            && !nodes.is_elastic(id)
            && (id != DEFAULT_ID || is_default_awaited(cluster))
        {
            let message = format!(
                "No node counts towards it; {unusable_nodes} are not ready, cordoned or tainted. \
                 Check spec.nodeSelector and spec.tolerations."
            );
            find(ReasonCode::EmptyPartition, message);
        }
        PartitionReport {
            name: Arc::clone(&partition.name),
            nodes: partition.nodes,
            unusable_nodes,
            exclusive: !partition.is_shared(),
            findings,
            total: cluster.amounts(cluster.present_size(id)),
            scales_to: partition.scales_to().map(|full| full.total.clone()),
            used: cluster.amounts(account.used - account.held.all),
            pending: cluster.amounts(account.pending),
        }
    };
    live_partitions(cluster).map(report).collect()
}

fn is_default_awaited(cluster: &Cluster) -> bool {
    let mut refused = (cluster.asks.values()).filter_map(|ask| ask.route.as_ref()?.as_ref().err());
    refused.any(|reason| matches!(&**reason, Reason::Partition { partition, .. } if **partition == *DEFAULT_PARTITION) && reason.is_for_lack_of_nodes())
}

fn live_partitions(cluster: &Cluster) -> impl Iterator<Item = PartitionId> {
    (cluster.nodes.partition_ids()).filter(|&p| cluster.nodes.partition(p).config.is_some())
}
