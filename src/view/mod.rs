//! What people are shown. `overview` is a snapshot of the cluster, `declared` has its Queues and
//! NodePartitions, and `explain` uses both to say why a job waits. `logs` is what the gateway keeps.

pub mod declared;
pub mod explain;
pub mod logs;
pub mod overview;
