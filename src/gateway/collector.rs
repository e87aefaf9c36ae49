//! Copies one pod's log to the store as it is written, each line once.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};
use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::api::LogParams;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tracing::{debug, warn};

use super::pods::SparkPod;
use super::rate::Rate;
use super::store::{Open, Store};
use crate::k8s::backoff::Backoff;
use crate::k8s::errors::describe;
use crate::k8s::logs::{Cursor, stamped};
use crate::spark::agent::LogLine;

/// A chunk is stored once it is this large, or has had news for this long.
const FULL: usize = 256 << 10;
const UNSAVED: Duration = Duration::from_secs(30);
/// A smaller one goes on being filled, so that a quiet log is not thousands of objects.
const SMALL: usize = 32 << 10;
/// A longer line is taken in pieces.
const PIECE: usize = 64 << 10;
/// After this long a silence, the connection is opened again in case it has dropped.
const SILENCE: Duration = Duration::from_mins(5);
const LAST_SILENCE: Duration = Duration::from_secs(30);
const RETRY: Backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(30));
/// How often to ask for the rest of a log once its container has ended.
const LAST_TRIES: u32 = 5;
/// How often to try the store for a pod that has gone: for about ten minutes.
const LAST_STORE_TRIES: u32 = 25;
/// A log that is past its rate is left alone for this long, and then read from its last few lines.
const REST: Duration = Duration::from_secs(5);
const LAST_LINES: i64 = 500;
const TOO_FAST: &[u8] =
    b"Bobbin: a part of this log is left out here, as it was written too fast.\n";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Running,
    Terminating,
    Ended,
    Gone,
}

/// Why a connection has ended.
enum Outcome {
    /// The kubelet had no more to send.
    Closed,
    TooFast,
    Broken,
    /// The gateway stops, or the pod has gone.
    Over,
}

pub struct Collector {
    api: Api<Pod>,
    store: Arc<Store>,
    pod: SparkPod,
    /// Its sender is dropped when the pod has gone, and when the gateway stops.
    phase: watch::Receiver<Phase>,
    rates: [Arc<Rate>; 2],
    cursor: Cursor,
    /// Reading stopped for the rate, and it is not yet known whether that has left any line out.
    is_cut: bool,
    chunk: Open,
    save_at: Option<Instant>,
}

impl Collector {
    pub fn new(
        api: Api<Pod>,
        store: Arc<Store>,
        pod: SparkPod,
        phase: watch::Receiver<Phase>,
        job_rate: Arc<Rate>,
    ) -> Self {
        let (cursor, is_cut, chunk, save_at) = Default::default();
        let rates = [Arc::new(Rate::of_pod()), job_rate];
        Self {
            api,
            store,
            pod,
            phase,
            rates,
            cursor,
            is_cut,
            chunk,
            save_at,
        }
    }

    pub async fn run(mut self) {
        let (namespace, log) = (self.pod.namespace.clone(), self.pod.log.clone());
        let Some((last, cursor, text)) = self.retrying(|| self.store.end(&namespace, &log)).await
        else {
            return;
        };
        self.cursor = serde_json::from_slice(&cursor).unwrap_or_default();
        // The gateway that this one replaces may yet add to a small chunk, so both must write the same one.
        self.go_on_from(last, text);
        self.store
            .show(&namespace, &log, Some(Arc::clone(&self.chunk)));
        let (mut is_first, mut skips, mut failures) = (true, false, 0);
        loop {
            let had_ended = *self.phase.borrow_and_update() >= Phase::Ended;
            let outcome = self
                .connect(std::mem::take(&mut is_first), had_ended, skips)
                .await;
            self.save_if_due().await;
            if std::mem::take(&mut self.cursor.progress) {
                (failures, skips) = (0, false);
            }
            let pause = match outcome {
                Ok(Outcome::Over) => break,
                // Only a reply that began after the container ended is known to reach the log's end.
                Ok(Outcome::Closed) if had_ended => break,
                Ok(Outcome::TooFast) => {
                    (skips, self.cursor.has_gaps) = (true, true);
                    REST
                }
                other => {
                    if let Err(error) = other {
                        debug!(
                            namespace,
                            pod = self.pod.name,
                            error = describe(&error),
                            "cannot read a log"
                        );
                    }
                    failures += 1;
                    if had_ended && failures >= LAST_TRIES {
                        warn!(
                            namespace,
                            pod = self.pod.name,
                            "the end of a log could not be read"
                        );
                        break;
                    }
                    RETRY.delay(failures - 1)
                }
            };
            // A pod that ends is about to go, and its log with it.
            if let Ok(Err(_)) = timeout(pause, self.phase.changed()).await {
                break;
            }
        }
        self.mark_cut();
        self.save().await;
        self.store.show(&namespace, &log, None);
    }

    async fn connect(
        &mut self,
        is_first: bool,
        had_ended: bool,
        skips: bool,
    ) -> kube::Result<Outcome> {
        let params = LogParams {
            container: Some(self.pod.container.clone()),
            follow: !had_ended,
            timestamps: true,
            since_time: self.cursor.resume(),
            tail_lines: skips.then_some(LAST_LINES),
            // However long its last lines are, an ended log then comes to an end.
            limit_bytes: (skips && had_ended).then_some(4 << 20),
            ..LogParams::default()
        };
        let (api, SparkPod { name, uid, .. }) = (self.api.clone(), self.pod.clone());
        let open = async {
            // A log is asked for by name, and the next attempt's driver has the same.
            if (!is_first || had_ended)
                && api
                    .get_metadata_opt(&name)
                    .await?
                    .is_none_or(|pod| pod.metadata.uid != Some(uid))
            {
                return Ok(None);
            }
            api.log_stream(&name, &params).await.map(Some)
        };
        Ok(match timeout(LAST_SILENCE, open).await.ok().transpose()? {
            Some(Some(stream)) => self.read(stream, !(skips && had_ended)).await,
            Some(None) => Outcome::Over,
            None => Outcome::Broken,
        })
    }

    async fn read(&mut self, stream: impl AsyncBufRead, is_limited: bool) -> Outcome {
        let (mut stream, mut line, mut heard) = (pin!(stream), Vec::new(), Instant::now());
        // Within a line that comes in pieces: whether that line is new.
        let mut keeps_rest = None;
        let mut phase = self.phase.clone();
        let mut is_followed = true;
        loop {
            let is_over = *phase.borrow() >= Phase::Ended;
            let silent_at = heard + if is_over { LAST_SILENCE } else { SILENCE };
            let mut piece = (&mut stream).take((PIECE - line.len()) as u64);
            tokio::select! {
                biased;
                changed = phase.changed(), if is_followed => {
                    is_followed = changed.is_ok();
                    if is_followed || *phase.borrow() == Phase::Gone {
                        continue;
                    }
                    return Outcome::Over;
                }
                read = piece.read_until(b'\n', &mut line) => if read.is_err() {
                    return Outcome::Broken;
                },
                () = sleep_until(self.save_at.map_or(silent_at, |time| time.min(silent_at))) => {
                    self.save_if_due().await;
                    if silent_at <= Instant::now() {
                        return Outcome::Broken;
                    }
                    continue;
                }
            }
            heard = Instant::now();
            let is_whole = line.ends_with(b"\n");
            let is_last = !is_whole && line.len() < PIECE;
            let text = match keeps_rest {
                Some(keeps) => Some(&line[..]).filter(|_| keeps),
                // The kubelet's own complaints have no time, and would be stored with each try.
                None => stamped(&line).and_then(|parts| {
                    let new = self.cursor.admit_stamped(parts);
                    // Nothing is missing if the last lines begin with one that has been read.
                    self.is_cut &= new.is_some();
                    new
                }),
            };
            keeps_rest = (!is_whole).then_some(text.is_some());
            if let Some(text) = text {
                self.mark_cut();
                self.append(&LogLine::of(text).text());
            }
            let overdrawn = self.rates.iter().map(|rate| rate.take(line.len())).max();
            let is_too_fast = is_limited && !is_last && overdrawn > Some(Duration::ZERO);
            self.is_cut |= is_too_fast;
            if (is_last || is_too_fast) && keeps_rest == Some(true) {
                self.append(b"\n");
                self.mark_cut();
            }
            self.save_if_due().await;
            if is_last || is_too_fast {
                return if is_last {
                    Outcome::Closed
                } else {
                    Outcome::TooFast
                };
            }
            line.clear();
        }
    }

    fn mark_cut(&mut self) {
        if std::mem::take(&mut self.is_cut) {
            self.append(TOO_FAST);
        }
    }

    fn append(&mut self, text: &[u8]) {
        self.chunk.lock().1.extend_from_slice(text);
        self.save_at.get_or_insert_with(|| Instant::now() + UNSAVED);
    }

    async fn save_if_due(&mut self) {
        if self.chunk.lock().1.len() >= FULL
            || self.save_at.is_some_and(|time| time <= Instant::now())
        {
            self.save().await;
        }
    }

    /// Nothing more is read until this has succeeded.
    async fn save(&mut self) {
        if self.save_at.take().is_none() {
            return;
        }
        let (number, text) = self.chunk.lock().clone();
        let (id, cursor) = (
            (self.pod.namespace.clone(), self.pod.log.clone(), number),
            serde_json::json!(self.cursor).to_string(),
        );
        let saved = self.retrying(|| self.store.put(&id, &cursor, &text)).await;
        match saved {
            Some(()) => self.go_on_from(number, text),
            None => *self.chunk.lock() = (number + 1, Vec::new()),
        }
    }

    /// Fills this stored chunk further if it is small, and else begins the next.
    fn go_on_from(&self, number: u32, text: Vec<u8>) {
        *self.chunk.lock() = if text.len() < SMALL {
            (number, text)
        } else {
            (number.saturating_add(1), Vec::new())
        };
    }

    /// It gives up only a while after the pod has gone, or every pod of an outage would stay in memory.
    async fn retrying<T, F: Future<Output = object_store::Result<T>>>(
        &self,
        action: impl Fn() -> F,
    ) -> Option<T> {
        let (
            SparkPod {
                namespace,
                name,
                log,
                ..
            },
            mut failures,
        ) = (&self.pod, 0);
        let done = loop {
            match action().await {
                Ok(done) => break Some(done),
                Err(error) => warn!(namespace, pod = name, %error, "cannot use the store"),
            }
            self.store.set_stalled(log, true);
            if failures >= LAST_STORE_TRIES && *self.phase.borrow() == Phase::Gone {
                break None;
            }
            sleep(RETRY.delay(failures)).await;
            failures += 1;
        };
        self.store.set_stalled(log, false);
        done
    }
}

#[cfg(test)]
mod tests {
    use axum::body::Body;
    use object_store::memory::InMemory;
    use serde_json::json;

    use super::super::tests::{limits, whole};
    use super::*;

    /// What two gateways in turn keep of an ended pod's lines, while its job is past its rate.
    async fn kept(lines: usize) -> [String; 2] {
        let pod = json!({"metadata": {"name": "flood", "namespace": "etl", "uid": "1"}});
        let described = SparkPod::of(serde_json::from_value(pod.clone()).unwrap());
        let kubelet = tower::service_fn(move |request: http::Request<_>| {
            let uri = request.uri().to_string();
            let last = if uri.contains("tailLines=500") {
                500
            } else {
                lines
            };
            let log = (lines.saturating_sub(last)..lines)
                .map(|n| format!("2027-01-01T00:00:00.{n:09}Z {n}\n"));
            let body = if uri.contains("/log?") {
                log.collect()
            } else {
                pod.to_string()
            };
            std::future::ready(http::Response::builder().body(Body::from(body)))
        });
        let api = Api::default_namespaced(kube::Client::new(kubelet, "etl"));
        let store = Store::open(Arc::new(InMemory::new()), limits(1 << 20, 1 << 20));
        let (store, rate) = (Arc::new(store.await.unwrap()), Arc::new(Rate::of_job()));
        rate.take(usize::MAX);
        let (news, phase) = watch::channel(Phase::Ended);
        // News of the pod cuts a rest short.
        tokio::spawn(async move {
            while news.send(Phase::Ended).is_ok() {
                sleep(Duration::from_millis(10)).await;
            }
        });
        let collect = async || {
            let (pod, rate) = (described.clone(), Arc::clone(&rate));
            let collector =
                Collector::new(api.clone(), Arc::clone(&store), pod, phase.clone(), rate);
            collector.run().await;
            String::from_utf8(whole(&store, &described.log).await).unwrap()
        };
        [collect().await, collect().await]
    }

    #[tokio::test]
    async fn a_gap_is_marked_only_where_lines_are_left_out() {
        let text = |numbers: std::ops::Range<usize>| {
            numbers.map(|n| n.to_string() + "\n").collect::<String>()
        };
        let with_gap = ["0\n", str::from_utf8(TOO_FAST).unwrap(), &text(100..600)].concat();
        assert_eq!(kept(600).await, [&*with_gap; 2]);
        assert_eq!(kept(400).await, [&*text(0..400); 2]);
    }
}
