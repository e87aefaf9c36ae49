//! A job's executors over time, in a bounded number of points.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;

use crate::api::application::{ExecutorCounts, ExecutorPoint};

const MOST_POINTS: usize = 40;

/// Adds a point if the counts have changed. Past the limit, the shortest stretch joins its neighbour.
pub fn record(points: &mut Vec<ExecutorPoint>, counts: ExecutorCounts, now: Timestamp) {
    let ExecutorCounts { pending, running } = counts;
    if points
        .last()
        .map_or((0, 0), |last| (last.pending, last.running))
        == (pending, running)
    {
        return;
    }
    points.push(ExecutorPoint {
        time: Time(now),
        pending,
        running,
    });
    if points.len() > MOST_POINTS {
        // The last point stays exact, since the next counts are compared with it.
        let length = |at: &usize| points[at + 2].time.0.duration_since(points[*at].time.0);
        let at = (0..points.len() - 2).min_by_key(length).unwrap_or_default();
        let joined = points.remove(at + 1);
        points[at].running = points[at].running.max(joined.running);
        points[at].pending = points[at].pending.max(joined.pending);
    }
}

#[cfg(test)]
#[test]
fn a_long_job_keeps_its_start_its_peak_and_its_end_in_evenly_spread_points() {
    let mut points = Vec::new();
    for second in 0..4000 {
        let running = if second == 1234 { 99 } else { 1 + second % 3 };
        let counts = ExecutorCounts {
            pending: 0,
            running,
        };
        record(
            &mut points,
            counts,
            Timestamp::from_second(second.into()).unwrap(),
        );
        record(&mut points, counts, Timestamp::MAX);
    }
    let times: Vec<i64> = points
        .iter()
        .map(|point| point.time.0.as_second())
        .collect();
    assert_eq!((times.len(), times[0], times[39]), (40, 0, 3999));
    assert!(
        times.windows(2).all(|pair| pair[1] - pair[0] < 300),
        "{times:?}"
    );
    assert_eq!(points.iter().filter(|point| point.running == 99).count(), 1);
}
