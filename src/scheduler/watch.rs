//! Watches, decoded off the scheduler's own task.

use std::fmt::Debug;

use futures::StreamExt;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Resource};
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;
use tracing::warn;

#[derive(Debug)]
pub enum Change<T> {
    /// The watch is starting over, so what is known of this kind may be out of date.
    Lost,
    /// Everything of this kind.
    Listed(Vec<T>),
    Applied(T),
    Deleted(T),
}

/// Sends every change, reduced by `reduce` as it arrives, until the receiver goes.
pub async fn follow<K, T, M>(
    api: Api<K>,
    reduce: fn(K) -> T,
    wrap: fn(Change<T>) -> M,
    sender: mpsc::Sender<M>,
) where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let path = api.resource_url().to_owned();
    let mut events = watcher::watcher(api, watcher::Config::default())
        .default_backoff()
        .boxed();
    let mut listed = Vec::new();
    while let Some(event) = events.next().await {
        let change = match event {
            Ok(Event::Init) => {
                listed.clear();
                Change::Lost
            }
            Ok(Event::InitApply(object)) => {
                listed.push(reduce(object));
                continue;
            }
            Ok(Event::InitDone) => Change::Listed(std::mem::take(&mut listed)),
            Ok(Event::Apply(object)) => Change::Applied(reduce(object)),
            Ok(Event::Delete(object)) => Change::Deleted(reduce(object)),
            Err(watcher::Error::InitialListFailed(kube::Error::Api(status)))
                if status.code == 404 =>
            {
                warn!(
                    path,
                    "the resource is not installed; apply the output of `bobbin crds`"
                );
                continue;
            }
            Err(error) => {
                let error = format!("{:#}", anyhow::Error::from(error));
                warn!(path, error, "watch failed; retrying");
                continue;
            }
        };
        if sender.send(wrap(change)).await.is_err() {
            return;
        }
    }
}
