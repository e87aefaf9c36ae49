//! Watches, decoded off the scheduler's own task.

use std::fmt::Debug;
use std::future::ready;
use std::pin::pin;

use futures::{StreamExt, TryStreamExt};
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
    let (mut listed, mut complete) = (Vec::new(), false);
    let changes = watcher::watcher(api, watcher::Config::default()).try_filter_map(move |event| {
        ready(Ok(match event {
            Event::Init => {
                listed.clear();
                std::mem::take(&mut complete).then_some(Change::Lost)
            }
            Event::InitApply(object) => {
                listed.push(reduce(object));
                None
            }
            Event::InitDone => {
                complete = true;
                Some(Change::Listed(std::mem::take(&mut listed)))
            }
            Event::Apply(object) => Some(Change::Applied(reduce(object))),
            Event::Delete(object) => Some(Change::Deleted(reduce(object))),
        }))
    });
    // After the filter, since every attempt to list starts with an event, which would reset it.
    let mut changes = pin!(changes.default_backoff());
    while let Some(change) = changes.next().await {
        let change = match change {
            Ok(change) => change,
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
