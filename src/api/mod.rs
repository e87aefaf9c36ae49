//! The custom resources, their validation, and their translation to the engine's types.
//!
//! - `queue`, `partition`, `application`, `schedule` and `connect` are the resources, and `crds` renders
//!   their definitions. `field`, `quantity` and `limits` read and check the values in them, and `owner`
//!   gives the job that a schedule or a server would create.
//! - `pod`, `node`, `storage`, `devices` and `selector` translate Kubernetes' own objects, which
//!   `decode` reads even where a field is malformed.
//! - `labels` and `stamp` are the labels and annotations that Bobbin reads and writes, and `shuffle` the
//!   names that it shares with each node's shuffle service.
//! - `terms` is what a job is told of its queue before its pods are built, and `autoscaler` is what
//!   those pods carry for a node autoscaler.

pub mod application;
mod autoscaler;
pub mod clock;
pub mod condition;
pub mod connect;
pub mod crds;
pub mod decode;
pub mod devices;
pub mod field;
pub mod labels;
pub mod limits;
pub mod node;
pub mod owner;
pub mod partition;
pub mod pod;
pub mod quantity;
pub mod queue;
pub mod schedule;
pub mod selector;
pub mod shuffle;
pub mod stamp;
pub mod storage;
pub mod terms;

use macro_rules_attribute::{apply, attribute_alias};

attribute_alias! {
    // An object in one of our resources. As in Kubernetes' own, its fields are in camelCase, and one
    // that is unset or empty is left out.
    #[apply(crd_object)] =
        #[serde_with::apply(
            Option => #[serde(skip_serializing_if = "Option::is_none")],
            Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")],
            BTreeMap => #[serde(default, skip_serializing_if = "BTreeMap::is_empty")],
        )]
        #[derive(Clone, Debug, Default, PartialEq)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "camelCase")];
    // A choice among names in one of our resources.
    #[apply(crd_enum)] =
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)];
}
#[cfg(test)]
mod tests;
