//! The query strings of the routes that list, and one page of what they select.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Application, is_within};
use crate::engine::{Amounts, CPU, MEMORY, NodeReport, UserReport};
use crate::yarn;

const MOST_HOLDERS: usize = 5;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Page<T> {
    /// How many were selected, on all pages.
    pub total: usize,
    pub items: Vec<T>,
}

impl<T> Page<T> {
    pub fn of(all: impl Iterator<Item = T>, offset: Option<usize>, limit: Option<usize>) -> Self {
        let all: Vec<T> = all.collect();
        let total = all.len();
        let items = all.into_iter().skip(offset.unwrap_or(0));
        let items = items.take(limit.unwrap_or(usize::MAX)).collect();
        Self { total, items }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ApplicationFilter {
    pub namespace: Option<String>,
    /// Its name, its id in Spark's form or YARN's, or its driver's name.
    pub name: Option<String>,
    /// A path or a last name, which stands for the queues below it too.
    pub queue: Option<String>,
    pub user: Option<String>,
    /// States, separated by commas. `LIVE` is any but `COMPLETED` and `FAILED`, and `WAITING` any
    /// of those that has a reason.
    pub state: Option<String>,
    /// A part of its namespace, name, id, user, queue or reason.
    pub search: Option<String>,
    pub offset: Option<usize>,
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UserFilter {
    pub queue: Option<String>,
    pub partition: Option<String>,
    pub search: Option<String>,
    pub offset: Option<usize>,
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NodeFilter {
    pub partition: Option<String>,
    pub search: Option<String>,
    pub offset: Option<usize>,
    pub limit: Option<usize>,
}

/// An empty value, as a form sends it, selects everything.
fn given(wanted: Option<&String>) -> Option<&str> {
    Some(wanted?.trim()).filter(|text| !text.is_empty())
}

fn passes(wanted: Option<&String>, test: impl FnOnce(&str) -> bool) -> bool {
    given(wanted).is_none_or(test)
}

fn in_queue(path: &str, queue: &str) -> bool {
    is_within(path, queue) || path.split('.').any(|name| name == queue)
}

/// Whether one of `texts` contains the search term, in any case.
fn mentions(search: Option<&String>, texts: &[&str]) -> bool {
    passes(search, |part| {
        let part = part.to_lowercase();
        texts.iter().any(|text| text.to_lowercase().contains(&part))
    })
}

impl ApplicationFilter {
    pub fn named(name: &str) -> Self {
        Self {
            name: Some(name.to_owned()),
            ..Self::default()
        }
    }

    pub fn namespace(&self) -> Option<&str> {
        given(self.namespace.as_ref())
    }

    pub fn select<'a>(&self, all: &'a [Application]) -> Page<&'a Application> {
        let search = self.search.as_ref();
        let selected = all.iter().filter(|app| {
            let reason = app.reason.as_deref().unwrap_or_default();
            let in_state = |state: &str| match state.trim().to_uppercase().as_str() {
                "LIVE" => !app.has_ended(),
                "WAITING" => app.is_waiting(),
                state => state == app.state,
            };
            let names = [Some(&app.name), Some(&app.id), app.driver_pod.as_ref()];
            let texts = [&app.namespace, &app.name, &app.id, &app.user, &app.queue];
            let texts = texts.map(String::as_str);
            passes(self.namespace.as_ref(), |name| name == app.namespace)
                && passes(self.name.as_ref(), |name| {
                    names.iter().flatten().any(|n| *n == name)
                        || (name.starts_with(yarn::ID_PREFIX) && name == app.yarn_id())
                })
                && passes(self.queue.as_ref(), |queue| in_queue(&app.queue, queue))
                && passes(self.user.as_ref(), |user| user == app.user)
                && passes(self.state.as_ref(), |list| list.split(',').any(in_state))
                && (mentions(search, &texts) || mentions(search, &[reason]))
        });
        Page::of(selected, self.offset, self.limit)
    }
}

impl UserFilter {
    /// By partition, then user: what the few who hold the most memory or CPU there hold, over all the selected queues.
    pub fn holders<'a>(
        &self,
        all: &'a [UserReport],
    ) -> BTreeMap<&'a str, BTreeMap<&'a str, Amounts>> {
        let mut sums = BTreeMap::<&str, BTreeMap<&str, Amounts>>::new();
        for user in self.select(all).items {
            sums.entry(&user.partition)
                .or_default()
                .entry(&user.name)
                .or_default()
                .add(&user.used);
        }
        for users in sums.values_mut() {
            let most = |resource| {
                users
                    .iter()
                    .k_largest_by_key(MOST_HOLDERS, move |(_, held)| held.get(resource))
                    .map(|(name, _)| *name)
            };
            let largest = most(MEMORY).chain(most(CPU)).collect_vec();
            users.retain(|name, _| largest.contains(name));
        }
        sums
    }

    pub fn select<'a>(&self, all: &'a [UserReport]) -> Page<&'a UserReport> {
        let selected = all.iter().filter(|user| {
            passes(self.queue.as_ref(), |queue| in_queue(&user.queue, queue))
                && passes(self.partition.as_ref(), |name| *name == *user.partition)
                && mentions(self.search.as_ref(), &[&user.name, &user.queue])
        });
        Page::of(selected, self.offset, self.limit)
    }
}

impl NodeFilter {
    pub fn select<'a>(&self, all: &'a [NodeReport]) -> Page<&'a NodeReport> {
        let selected = all.iter().filter(|node| {
            passes(self.partition.as_ref(), |name| *name == *node.partition)
                && mentions(self.search.as_ref(), &[&node.name, node.state.into()])
        });
        Page::of(selected, self.offset, self.limit)
    }
}
