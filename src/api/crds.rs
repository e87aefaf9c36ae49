//! The CustomResourceDefinitions, generated from the types.

#[cfg(test)]
mod reference;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSONSchemaProps, JSONSchemaPropsOrArray, JSONSchemaPropsOrBool,
};
use kube::CustomResourceExt;

use super::application::SparkApplication;
use super::connect::SparkConnect;
use super::partition::NodePartition;
use super::queue::Queue;
use super::schedule::ScheduledSparkApplication;

/// Each definition as YAML, with its plural name.
pub fn render() -> Result<Vec<(String, String)>, serde_saphyr::ser::Error> {
    let mut crds = [
        Queue::crd(),
        NodePartition::crd(),
        SparkApplication::crd(),
        ScheduledSparkApplication::crd(),
        SparkConnect::crd(),
    ];
    // Root and the default partition may be declared with no spec at all.
    for schema in crds[..2].iter_mut().flat_map(schemas) {
        schema.required = None;
    }
    crds.iter_mut().flat_map(schemas).for_each(bound_integers);
    let render = |crd: &CustomResourceDefinition| {
        let yaml = serde_saphyr::to_string(crd)?;
        let header = "# Generated from the Rust types by `bobbin crds`. Do not edit.";
        Ok((crd.spec.names.plural.clone(), format!("{header}\n{yaml}")))
    };
    crds.iter().map(render).collect()
}

fn schemas(crd: &mut CustomResourceDefinition) -> impl Iterator<Item = &mut JSONSchemaProps> {
    let versions = crd.spec.versions.iter_mut();
    versions.filter_map(|version| version.schema.as_mut()?.open_api_v3_schema.as_mut())
}

/// The API server ignores `format: int32`. It does refuse an integer beyond 64 bits.
fn bound_integers(schema: &mut JSONSchemaProps) {
    // `IntOrString` holds 32 bits too.
    let is_either = schema.x_kubernetes_int_or_string == Some(true);
    if is_either || schema.format.as_deref() == Some("int32") {
        schema.maximum.get_or_insert(i32::MAX.into());
        // A rule sets the minimum of a count, with advice.
        if is_either || schema.x_kubernetes_validations.is_none() {
            schema.minimum.get_or_insert(i32::MIN.into());
        }
    }
    let fields = schema.properties.iter_mut().flatten();
    fields.for_each(|(_, field)| bound_integers(field));
    if let Some(JSONSchemaPropsOrArray::Schema(item)) = &mut schema.items {
        bound_integers(item);
    }
    if let Some(JSONSchemaPropsOrBool::Schema(value)) = &mut schema.additional_properties {
        bound_integers(value);
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use serde_json::{Value, json};

    use super::{NodePartition, Queue, ScheduledSparkApplication, SparkApplication, SparkConnect};

    /// For each integer in `schema`, values with only that set, to its least and to its most.
    #[expect(clippy::cast_possible_truncation, reason = "the bounds are whole")]
    fn extremes(schema: &Value) -> Vec<Value> {
        if schema["type"] == "integer" || schema["x-kubernetes-int-or-string"] == true {
            let bound = |side: &str| schema[side].as_f64().map(|bound| bound as i64);
            let is_count = schema["x-kubernetes-validations"][0]["rule"] == "self >= 0";
            let least = bound("minimum").or(is_count.then_some(0));
            return vec![
                json!(least.unwrap_or(i64::MIN)),
                json!(bound("maximum").unwrap_or(i64::MAX)),
            ];
        }
        let mut found = Vec::new();
        let fields = schema["properties"].as_object().into_iter().flatten();
        let values = schema.get("additionalProperties").map(|inner| ("a", inner));
        for (name, inner) in fields.map(|(name, inner)| (&**name, inner)).chain(values) {
            found.extend(
                extremes(inner)
                    .into_iter()
                    .map(|value| json!({name: value})),
            );
        }
        let items = schema.get("items").into_iter().flat_map(extremes);
        found.extend(items.map(|item| json!([item])));
        found
    }

    #[test]
    fn every_integer_that_a_schema_allows_fits_its_rust_type() {
        let readers: [fn(Value) -> Option<serde_json::Error>; 5] = [
            |value| serde_json::from_value::<Queue>(value).err(),
            |value| serde_json::from_value::<NodePartition>(value).err(),
            |value| serde_json::from_value::<SparkApplication>(value).err(),
            |value| serde_json::from_value::<ScheduledSparkApplication>(value).err(),
            |value| serde_json::from_value::<SparkConnect>(value).err(),
        ];
        for ((_, yaml), read) in super::render().unwrap().into_iter().zip(readers) {
            let crd: Value = serde_saphyr::from_str(&yaml).unwrap();
            let objects = extremes(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]);
            assert!(!objects.is_empty());
            for object in objects {
                // A field is missed only after those that are there have been read.
                let error = read(object.clone()).map(|error| error.to_string());
                let fault = error.filter(|error| !error.starts_with("missing field"));
                assert_eq!(fault, None, "{object}");
            }
        }
    }

    fn assert_current(name: &str, text: &str) {
        let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(name);
        if std::env::var_os("UPDATE_CRDS").is_some() {
            std::fs::write(&file, text).unwrap();
        }
        assert!(
            std::fs::read_to_string(&file).is_ok_and(|stored| stored == text),
            "{name} is stale; run UPDATE_CRDS=1 cargo test --lib crds"
        );
    }

    #[test]
    fn the_files_are_current_and_small_enough_for_kubectl_apply() {
        for (plural, yaml) in super::render().unwrap() {
            assert_current(&format!("crds/{plural}.yaml"), &yaml);
            assert!(yaml.len() < 256 << 10, "{plural} has {} bytes", yaml.len());
        }
    }

    #[test]
    fn the_field_reference_is_current() {
        let crds = super::render().unwrap().into_iter();
        let crds = crds.map(|(_, yaml)| serde_saphyr::from_str(&yaml).unwrap());
        let page = super::reference::page(&crds.collect::<Vec<_>>());
        assert_current("docs/reference/resources.md", &page);
    }
}
