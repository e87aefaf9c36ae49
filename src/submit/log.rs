//! A driver's log on standard output, each line once, whatever happens to the connection.
//!
//! The retry loop is our own, with a fixed pause: it counts tries only once the job has ended, and
//! starts again whenever a line arrives.

use std::mem;
use std::time::Duration;

use futures::AsyncBufReadExt;
use k8s_openapi::api::core::v1::Pod;
use kube::api::LogParams;
use kube::{Api, ResourceExt};
use tokio::sync::watch::Receiver;

use super::{Streams, warn_of};
use crate::api::decode::Lenient;
use crate::k8s::logs::Cursor;
use crate::spark::Role;

const PAUSE: Duration = Duration::from_secs(1);
/// How often to ask for the rest of a log, once the job has ended or moved on.
const LAST_TRIES: u32 = 3;
/// Once the driver has ended, a stream that is silent for this long is taken to have dropped.
const LAST_SILENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Driver {
    pub name: String,
    pub uid: String,
}

#[derive(Clone, Debug, Default)]
pub struct Target {
    /// The latest attempt's driver.
    pub driver: Option<Driver>,
    /// No other driver will follow this one.
    pub last: bool,
}

/// Prints the log of each driver in turn.
pub async fn print(
    pods: Api<Lenient<Pod>>,
    mut targets: Receiver<Target>,
    mut streams: Streams,
) -> Streams {
    let mut printed = None;
    loop {
        let news = targets.wait_for(|target| target.last || target.driver != printed);
        let driver = news.await.ok().and_then(|target| target.driver.clone());
        let Some(driver) = driver.filter(|driver| printed.as_ref() != Some(driver)) else {
            return streams;
        };
        streams.exit_code = None;
        let reader = Reader {
            pods: &pods,
            driver: printed.insert(driver),
            targets: &targets,
            cursor: Cursor::default(),
            streams: &mut streams,
        };
        reader.run().await;
    }
}

struct Reader<'a> {
    pods: &'a Api<Lenient<Pod>>,
    driver: &'a Driver,
    targets: &'a Receiver<Target>,
    cursor: Cursor,
    streams: &'a mut Streams,
}

impl Reader<'_> {
    async fn run(mut self) {
        let (mut tries, mut warned) = (0, false);
        while tries < LAST_TRIES {
            tries += u32::from(self.is_over(&self.targets.borrow()));
            match self.read().await {
                Ok(true) => return,
                // Lines that were read show that an earlier fault has passed.
                Err(_) if mem::take(&mut self.cursor.progress) => (tries, warned) = (0, false),
                Err(error) if !mem::replace(&mut warned, true) => {
                    warn_of("can't read the driver's log for now", &*error);
                }
                Ok(false) | Err(_) => {}
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    fn is_over(&self, target: &Target) -> bool {
        target.last || target.driver.as_ref() != Some(self.driver)
    }

    /// Prints what one connection gives. True if the log has no more.
    async fn read(&mut self) -> anyhow::Result<bool> {
        let pod = self.pods.get_opt(&self.driver.name).await?;
        let Some(pod) = pod.filter(|pod| pod.uid().as_ref() == Some(&self.driver.uid)) else {
            return Ok(true);
        };
        let statuses = pod.status.iter().flat_map(|s| &s.container_statuses);
        let container = Role::Driver.container();
        let spark = statuses.flatten().find(|status| status.name == container);
        let state = spark.and_then(|s| s.state.clone()).unwrap_or_default();
        let ended = state.terminated.is_some();
        self.streams.exit_code = state.terminated.as_ref().map(|end| end.exit_code);
        // A container that never ran has no log to miss.
        self.streams.is_whole = state.terminated.is_some_and(|end| end.started_at.is_none());
        if state.running.is_none() && !ended {
            return Ok(self.is_over(&self.targets.borrow()));
        }
        let params = LogParams {
            container: Some(container.to_owned()),
            follow: !ended,
            timestamps: true,
            since_time: self.cursor.resume(),
            ..Default::default()
        };
        let mut stream = std::pin::pin!(self.pods.log_stream(&self.driver.name, &params).await?);
        let (mut line, mut targets) = (Vec::new(), self.targets.clone());
        loop {
            line.clear();
            let silence = async {
                drop(targets.wait_for(|target| self.is_over(target)).await);
                tokio::time::sleep(LAST_SILENCE).await;
            };
            tokio::select! {
                read = stream.read_until(b'\n', &mut line) => read?,
                () = silence => anyhow::bail!("its node has stopped answering"),
            };
            // Only a reply that began after the container ended is known to reach the log's end.
            let whole = line.ends_with(b"\n");
            if (whole || ended)
                && let Some(text) = self.cursor.admit(&line)
            {
                let end: &[u8] = if whole || text.is_empty() { b"" } else { b"\n" };
                // A closed pipe, as with `| head`, affects neither the job nor the exit code.
                let _ = self.streams.print(&[text, end].concat());
            }
            if !whole {
                self.streams.is_whole = ended;
                return Ok(ended);
            }
        }
    }
}
