//! Reading the accounts: Queue and NodePartition status, and the charges left on pods.

use super::{Cluster, Kind, Object};

/// A memory quantity in whole MiB. An absent one is zero.
pub fn mebibytes(quantity: &str) -> u64 {
    let digits = quantity.trim_end_matches(char::is_alphabetic);
    let shift = match &quantity[digits.len()..] {
        "" if digits.is_empty() => return 0,
        "" => 0,
        "Ki" => 10,
        "Mi" => 20,
        "Gi" => 30,
        "Ti" => 40,
        unit => panic!("unexpected unit {unit} in {quantity}"),
    };
    (digits.parse::<u64>().expect("a whole number") << shift) >> 20
}

impl Object {
    /// How much of `resource` a pod's Binding says it is charged, or `""`.
    pub fn charge(&self, resource: &str) -> &str {
        let mut parts = self.annotation("bobbin.dev/charge").split(',');
        let amount = parts.find_map(|part| part.strip_prefix(resource)?.strip_prefix('='));
        amount.unwrap_or_default()
    }
}

impl Cluster {
    /// Waits until a queue's status has `mib` of memory under `figure`, such as `default/used`.
    pub async fn queue_memory(&self, queue: &str, figure: &str, mib: u64) -> Object {
        let pointer = format!("/status/partitions/{figure}");
        self.memory(Kind::QUEUE, queue, &pointer, mib).await
    }

    /// Waits until a partition's status has `mib` of memory under `figure`, such as `total`.
    pub async fn partition_memory(&self, partition: &str, figure: &str, mib: u64) -> Object {
        let pointer = format!("/status/{figure}");
        self.memory(Kind::PARTITION, partition, &pointer, mib).await
    }

    async fn memory(&self, kind: Kind<'_>, name: &str, pointer: &str, mib: u64) -> Object {
        let what = format!("to have {mib} MiB at {pointer}");
        self.until(kind, name, &what, |object| {
            let memory = object.text(&format!("{pointer}/memory"));
            object.0["status"].is_object() && mebibytes(memory) == mib
        })
        .await
    }
}
