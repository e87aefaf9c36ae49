//! The annotations in which a Binding records what its pod was charged.

use std::collections::BTreeMap;

use crate::api::{labels, quantity};
use crate::engine::{Amounts, Record};

const BORROWER: &str = "borrower";

/// The engine's name for an application. Namespaces can't share one, whatever their pods claim.
pub(super) fn qualify(namespace: &str, app: &str) -> String {
    format!("{namespace}/{app}")
}

pub fn annotations(record: &Record, driver: bool) -> BTreeMap<&'static str, String> {
    let charge: Vec<String> = (record.charge.iter())
        .map(|(resource, amount)| format!("{resource}={}", quantity::format(resource, amount)))
        .collect();
    let role = match (driver, record.borrowed) {
        (true, _) => labels::DRIVER,
        (false, true) => BORROWER,
        (false, false) => labels::EXECUTOR,
    };
    let app = record.app.split_once('/').map_or("", |(_, app)| app);
    BTreeMap::from([
        (labels::CHARGED_QUEUE, record.queue.to_string()),
        (labels::CHARGED_USER, record.user.clone()),
        (labels::CHARGED_PARTITION, record.partition.to_string()),
        (labels::CHARGED_APP, app.to_owned()),
        (labels::CHARGED_AS, role.to_owned()),
        (labels::CHARGE, charge.join(",")),
    ])
}

/// The record, and whether it is a driver's. `None` unless it is whole.
pub(super) fn read(
    namespace: &str,
    annotations: &BTreeMap<String, String>,
) -> Option<(Record, bool)> {
    let text = |key: &str| {
        annotations
            .get(key)
            .map(String::as_str)
            .filter(|text| text.len() <= super::MAX_NAME)
    };
    let mut charge = Amounts::default();
    for part in text(labels::CHARGE)?.split(',') {
        let (resource, amount) = part.split_once('=')?;
        charge.set(resource, quantity::parse(resource, amount).ok()?);
    }
    let role = text(labels::CHARGED_AS)?;
    let record = Record {
        app: qualify(namespace, text(labels::CHARGED_APP)?),
        queue: text(labels::CHARGED_QUEUE)?.into(),
        user: text(labels::CHARGED_USER)?.to_owned(),
        partition: text(labels::CHARGED_PARTITION)?.into(),
        charge,
        borrowed: role == BORROWER,
    };
    Some((record, role == labels::DRIVER))
}
