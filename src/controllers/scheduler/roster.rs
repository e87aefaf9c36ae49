//! The live drivers, which the webhook reads for each executor without a request or a wait for the loop.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::api::pod::{Life, PodFacts, Uid};
use crate::k8s::watch::Change;

type Drivers = FxHashMap<Uid, PodFacts>;

/// Its clones share their drivers.
#[derive(Clone, Default)]
pub struct Roster(Arc<Mutex<Drivers>>);

fn is_live_driver(pod: &PodFacts) -> bool {
    pod.demand.driver && pod.life == Life::Alive
}

impl Roster {
    pub fn get(&self, uid: &str) -> Option<PodFacts> {
        self.0.lock().get(uid).cloned()
    }

    pub fn apply(&self, change: &Change<PodFacts>) {
        let entry = |pod: &PodFacts| (Arc::clone(&pod.uid), pod.clone());
        match change {
            Change::Lost | Change::Resumed => {}
            Change::Listed(pods) => {
                let live = pods.iter().filter(|pod| is_live_driver(pod));
                *self.0.lock() = live.map(entry).collect();
            }
            Change::Applied(pod) if is_live_driver(pod) => self.0.lock().extend([entry(pod)]),
            Change::Applied(pod) | Change::Deleted(pod) => drop(self.0.lock().remove(&pod.uid)),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::pod::PodView;

    fn pod(uid: &str, role: &str, phase: &str) -> PodFacts {
        let pod = json!({
            "metadata": {"uid": uid, "labels": {"spark-role": role}},
            "spec": {"schedulerName": "bobbin"},
            "status": {"phase": phase},
        });
        serde_json::from_value::<PodView>(pod).unwrap().into_facts()
    }

    #[test]
    fn a_driver_is_known_until_it_ends_is_deleted_or_is_missing_from_a_list() {
        let (roster, driver) = (Roster::default(), pod("d", "driver", "Running"));
        for end in [
            Change::Applied(pod("d", "driver", "Failed")),
            Change::Deleted(driver.clone()),
            Change::Listed(vec![pod("e", "executor", "Running")]),
        ] {
            roster.apply(&Change::Applied(driver.clone()));
            assert!(roster.get("d").is_some());
            roster.apply(&end);
            assert!(roster.get("d").is_none() && roster.get("e").is_none());
        }
        roster.apply(&Change::Listed(vec![driver]));
        assert!(roster.get("d").is_some());
    }
}
