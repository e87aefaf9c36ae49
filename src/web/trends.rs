//! What each queue has used and wanted in the last hours. Every replica keeps its own, in memory.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::controllers::scheduler::Handle;
use crate::engine::{Amounts, MIB, QueueReport};

const KEPT_MINUTES: u32 = 6 * 60;
const BETWEEN_SAMPLES: Duration = Duration::from_secs(10);

/// The MiB and millicores that were used, and then those that were pending.
type Figures = [u32; 4];
/// Minutes since the Unix epoch, each with its largest sample. One that is left out is as the one before it.
type Series = VecDeque<(u32, Figures)>;

/// A queue and a partition.
type Key = (Arc<str>, Arc<str>);

/// A queue that has been idle throughout has no series.
#[derive(Default)]
pub struct Trends(Mutex<BTreeMap<Key, Series>>);

impl Trends {
    /// Samples for ever.
    pub async fn follow(&self, scheduler: &Handle) {
        loop {
            tokio::time::sleep(BETWEEN_SAMPLES).await;
            if let Some(queues) = scheduler.queue_reports().await {
                self.add(
                    &queues,
                    (Timestamp::now().as_second() / 60).try_into().unwrap_or(0),
                );
            }
        }
    }

    fn add(&self, queues: &[QueueReport], minute: u32) {
        let mut all = self.0.lock();
        let mut samples = BTreeMap::new();
        for queue in queues {
            for (partition, usage) in queue
                .partitions
                .iter()
                .filter(|(_, own)| own.used.memory + own.pending.memory > 0)
            {
                let figures = [
                    usage.used.memory / MIB,
                    usage.used.cpu,
                    usage.pending.memory / MIB,
                    usage.pending.cpu,
                ];
                let key = (Arc::clone(&queue.path), Arc::clone(partition));
                all.entry(key.clone()).or_default();
                samples.insert(
                    key,
                    figures.map(|figure| u32::try_from(figure).unwrap_or(u32::MAX)),
                );
            }
        }
        all.retain(|key, series| {
            let sample = samples.get(key).copied().unwrap_or_default();
            match series.back_mut() {
                Some((last, most)) if *last >= minute => {
                    *most = std::array::from_fn(|at| most[at].max(sample[at]));
                }
                Some((_, before)) if *before == sample => {}
                _ => series.push_back((minute, sample)),
            }
            while series
                .get(1)
                .is_some_and(|(second, _)| second + KEPT_MINUTES <= minute)
            {
                series.pop_front();
            }
            series
                .iter()
                .any(|(_, figures)| *figures != Figures::default())
        });
    }

    /// By partition: the points, the oldest first.
    pub fn of(&self, queue: &str) -> BTreeMap<Arc<str>, Vec<Value>> {
        let point = |&(minute, figures): &(u32, Figures)| {
            let [used, pending] =
                [0, 2].map(|at| Amounts::new(figures[at].into(), figures[at + 1].into()));
            json!({"time": i64::from(minute) * 60_000, "used": used, "pending": pending})
        };
        let all = self.0.lock();
        let own = all.iter().filter(|((path, _), _)| **path == *queue);
        own.map(|((_, partition), series)| {
            (Arc::clone(partition), series.iter().map(point).collect())
        })
        .collect()
    }
}

#[cfg(test)]
#[test]
fn a_minute_has_its_peak_and_a_queue_that_has_been_idle_for_six_hours_takes_no_memory() {
    let trends = Trends::default();
    let sample = |minute, mib| {
        let usage = crate::engine::QueueUsage {
            used: Amounts::new(mib, 0),
            ..Default::default()
        };
        let partitions = [("default".into(), usage)].into();
        trends.add(
            &[QueueReport {
                path: "root".into(),
                partitions,
                ..Default::default()
            }],
            minute,
        );
        let points = trends.of("root").remove("default").unwrap_or_default();
        let figure = |point: &Value, at, unit| point.pointer(at).unwrap().as_i64().unwrap() / unit;
        points
            .iter()
            .map(|point| {
                (
                    figure(point, "/time", 60_000),
                    figure(point, "/used/memory", MIB),
                )
            })
            .collect::<Vec<_>>()
    };
    for (minute, mib) in [(1, 0), (2, 5), (2, 9), (2, 1), (3, 1), (4, 1)] {
        sample(minute, mib);
    }
    assert_eq!(sample(5, 0), [(2, 9), (3, 1), (5, 0)]);
    assert_eq!(sample(364, 0), [(3, 1), (5, 0)]);
    assert_eq!(sample(365, 0), []);
}
