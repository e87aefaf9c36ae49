//! The scheduler's Prometheus metrics.

use std::collections::BTreeMap;

use prometheus::{GaugeVec, IntCounterVec, IntGaugeVec, Opts, Registry};

use super::writes::Error;
use crate::engine::{CPU, Cause, QueueReport};

pub struct Metrics {
    writes: IntCounterVec,
    evictions: IntCounterVec,
    waiting: IntGaugeVec,
    /// Guaranteed, maximum, used, reserved and pending.
    queues: Vec<GaugeVec>,
}

impl Metrics {
    pub fn new(registry: &Registry) -> prometheus::Result<Self> {
        let help = "Writes to the API server, by kind (binding, eviction, reason, status, event) and outcome.";
        let writes = IntCounterVec::new(
            Opts::new("bobbin_scheduler_writes_total", help),
            &["kind", "outcome"],
        )?;
        registry.register(Box::new(writes.clone()))?;
        writes.with_label_values(&["binding", "ok"]).reset();
        let help = "Pods picked for eviction, by reason and outcome (evicted, refused, observed).";
        let evictions = IntCounterVec::new(
            Opts::new("bobbin_evictions_total", help),
            &["reason", "outcome"],
        )?;
        registry.register(Box::new(evictions.clone()))?;
        evictions
            .with_label_values(&["Preempted", "evicted"])
            .reset();
        let waiting = IntGaugeVec::new(
            Opts::new("bobbin_waiting_pods", "Pods that wait, by reason."),
            &["reason"],
        )?;
        registry.register(Box::new(waiting.clone()))?;
        let queues = ["guaranteed", "maximum", "used", "reserved", "pending"].map(|what| {
            let help =
                format!("The queue's {what} amount of a resource, in bytes, cores or devices.");
            let opts = Opts::new(format!("bobbin_queue_{what}"), help);
            let gauge = GaugeVec::new(opts, &["queue", "partition", "resource"])?;
            registry.register(Box::new(gauge.clone()))?;
            Ok(gauge)
        });
        let queues = queues.into_iter().collect::<prometheus::Result<_>>()?;
        Ok(Self {
            writes,
            evictions,
            waiting,
            queues,
        })
    }

    pub fn wrote(&self, kind: &str, result: &Result<(), Error>) {
        let outcome = match result {
            Ok(()) => "ok",
            Err(Error::Refused(_)) => "refused",
            Err(Error::Outdated(_)) => "outdated",
            Err(Error::Uncertain(_)) => "error",
        };
        self.writes.with_label_values(&[kind, outcome]).inc();
    }

    pub fn evicted(&self, cause: &Cause, outcome: &str) {
        self.evictions
            .with_label_values(&[cause.code(), outcome])
            .inc();
    }

    pub fn set_waiting(&self, counts: &BTreeMap<&'static str, i64>) {
        self.waiting.reset();
        for (reason, &count) in counts {
            self.waiting.with_label_values(&[reason]).set(count);
        }
    }

    #[expect(clippy::cast_precision_loss, reason = "Prometheus has only floats")]
    pub fn set_queues(&self, reports: &[QueueReport]) {
        self.queues.iter().for_each(GaugeVec::reset);
        // A remnant may share its path with a parent, whose sums include it, and so comes first.
        for report in reports.iter().rev() {
            for (partition, usage) in &report.partitions {
                let amounts = [
                    &usage.guaranteed,
                    &usage.maximum,
                    &usage.used,
                    &usage.reserved,
                    &usage.pending,
                ];
                for (gauge, amounts) in self.queues.iter().zip(amounts) {
                    for (resource, amount) in amounts.iter() {
                        let unit = if resource == CPU { 1000.0 } else { 1.0 };
                        let labels = [&*report.path, partition, resource];
                        gauge.with_label_values(&labels).set(amount as f64 / unit);
                    }
                }
            }
        }
    }
}
