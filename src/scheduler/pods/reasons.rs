//! Which waiting pods don't yet show why they wait.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Ledger, Waiting};
use crate::api::pod::{Uid, Verdict};
use crate::engine::Engine;
use crate::scheduler::writes::ReasonWrite;

#[derive(Default)]
pub struct Review {
    /// The pods whose condition gives another reason, the most telling last.
    pub stale: Vec<(Uid, Arc<Verdict>)>,
    /// How many pods wait for each reason.
    pub counts: BTreeMap<&'static str, i64>,
}

impl Waiting {
    fn shows(&self, reason: &str) -> bool {
        self.wait.shown.as_deref() == Some(reason)
    }
}

impl Ledger {
    fn waiting(&self, uid: &Uid) -> Option<&Waiting> {
        self.pods.get(uid)?.waiting.as_deref()
    }

    pub fn review(&self, engine: &Engine) -> Review {
        let mut counts = BTreeMap::new();
        let mut stale = Vec::new();
        for (reason, containers) in engine.waiting() {
            let code = reason.code();
            let message = || reason.to_string();
            let verdict = LazyCell::new(|| {
                Arc::new(Verdict {
                    reason: code,
                    message: message(),
                })
            });
            let count = counts.entry(code).or_default();
            for (place, uid) in containers
                .filter_map(|id| self.submitted.get(id))
                .enumerate()
            {
                *count += 1;
                if self
                    .waiting(uid)
                    .is_some_and(|waiting| !waiting.shows(code))
                {
                    stale.push((place, Arc::clone(uid), Arc::clone(&verdict)));
                }
            }
        }
        for uid in &self.held {
            // The API server itself says so of a gated pod.
            let Some(waiting) = self.waiting(uid).filter(|waiting| !waiting.wait.gated) else {
                continue;
            };
            let Some(verdict) = self
                .obstacle(waiting)
                .map(Arc::new)
                .or(waiting.failure.clone())
            else {
                continue;
            };
            *counts.entry(verdict.reason).or_default() += 1;
            if !waiting.shows(verdict.reason) {
                stale.push((0, Arc::clone(uid), verdict));
            }
        }
        // One pod of every group is told before the second of any, so a large job delays no other.
        stale.sort_by_key(|(place, ..)| std::cmp::Reverse(*place));
        let stale = stale
            .into_iter()
            .map(|(_, uid, verdict)| (uid, verdict))
            .collect();
        Review { stale, counts }
    }

    /// `None` if the pod has moved on since it was reviewed.
    pub fn reason_write(&self, uid: &Uid, verdict: Arc<Verdict>) -> Option<ReasonWrite> {
        let waiting = self
            .waiting(uid)
            .filter(|waiting| !waiting.shows(verdict.reason))?;
        (waiting.bind.is_none() || waiting.failure.is_some()).then(|| ReasonWrite {
            pod: waiting.pod.clone(),
            version: waiting.wait.version.clone(),
            first: waiting.wait.shown.is_none(),
            verdict,
        })
    }

    pub fn reason_written(&mut self, write: &ReasonWrite) {
        if let Some(waiting) = self.waiting_mut(&write.pod.uid) {
            waiting.wait.shown = Some(write.verdict.reason.to_owned());
        }
    }
}
