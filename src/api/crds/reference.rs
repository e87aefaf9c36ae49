//! `docs/reference/resources.md`, written from the definitions' schemas.

use std::collections::VecDeque;
use std::fmt::Write;

use serde_json::{Map, Value};

const HEAD: &str = "\
<!-- Generated from the Rust types by `UPDATE_CRDS=1 cargo test --lib crds`. Do not edit. -->
# Field reference

The fields of [Queue](#queue), [NodePartition](#nodepartition), [SparkApplication](#sparkapplication),
[ScheduledSparkApplication](#scheduledsparkapplication) and [SparkConnect](#sparkconnect), as `kubectl explain` gives them.
In a field's name, `[]` stands for each item of a list and `*` for each key of a map. *Resources* are a map such as
`{memory: 4Gi, cpu: 2}`.
";

/// An object with more fields than this gets a table of its own.
const MOST_INLINE: usize = 7;

/// Types that need no rows, each known by a field that no other has.
const FAMILIAR: [(&str, &str); 4] = [
    ("vcores", "resources"),
    ("lastTransitionTime", "Condition"),
    ("matchExpressions", "LabelSelector"),
    ("tolerationSeconds", "Toleration"),
];

type Fields = Map<String, Value>;

pub fn page(crds: &[Value]) -> String {
    let (mut page, mut shown) = (HEAD.to_owned(), Vec::new());
    for crd in crds {
        let (spec, names) = (&crd["spec"], &crd["spec"]["names"]);
        let (kind, version) = (text(&names["kind"]), &spec["versions"][0]);
        let schema = &version["schema"]["openAPIV3Schema"];
        let _ = writeln!(
            page,
            "\n## {kind}\n\n`{}/{}`, {}, `{}` for short. {}",
            text(&spec["group"]),
            text(&version["name"]),
            match text(&spec["scope"]) {
                "Cluster" => "cluster-wide",
                _ => "in a namespace",
            },
            text(&names["shortNames"][0]),
            description(schema),
        );
        let mut tables = Tables {
            kind,
            page: &mut page,
            due: VecDeque::new(),
            shown: &mut shown,
        };
        for part in ["spec", "status"] {
            tables.write(part, &schema["properties"][part]);
        }
    }
    page
}

/// The tables of one kind.
struct Tables<'a, 'b> {
    kind: &'a str,
    page: &'b mut String,
    /// The objects whose tables are yet to come, by path.
    due: VecDeque<(String, &'a Value)>,
    /// The objects whose fields have rows, by kind and path.
    shown: &'b mut Vec<(&'a str, String, &'a Fields)>,
}

impl<'a> Tables<'a, '_> {
    /// The table of an object, and then those of the large objects in it.
    fn write(&mut self, path: &str, object: &'a Value) {
        self.due.push_back((path.to_owned(), object));
        while let Some((path, object)) = self.due.pop_front() {
            let mut rows = String::new();
            let likeness = self.rows(&path, "", object, &mut rows);
            let words = format!("{}{likeness}", description(object));
            let _ = writeln!(self.page, "\n### {} {path}\n\n{words}", self.kind);
            if !rows.is_empty() {
                let _ = write!(
                    self.page,
                    "\n| Field | Type | Meaning |\n|---|---|---|\n{rows}"
                );
            }
        }
    }

    /// Adds a row for each field, but for those that a like object has shown. Says which that is.
    fn rows(&mut self, path: &str, prefix: &str, object: &'a Value, rows: &mut String) -> String {
        let Some(fields) = fields(object) else {
            return String::new();
        };
        let own = |other: &Fields| -> Vec<_> {
            let differs = |(name, field): &(&String, &Value)| other.get(*name) != Some(field);
            fields.iter().filter(differs).collect()
        };
        let like = (self.shown.iter()).find(|(.., other)| own(other).len() * 2 < fields.len());
        let (likeness, own) = match like {
            Some((kind, path, other)) if *kind == self.kind => {
                (likeness(&format!("`{path}`"), other, fields), own(other))
            }
            Some((kind, path, other)) => (
                likeness(&format!("a {kind}'s `{path}`"), other, fields),
                own(other),
            ),
            None => (String::new(), fields.iter().collect()),
        };
        self.shown.push((self.kind, path.to_owned(), fields));
        let required = object["required"]
            .as_array()
            .filter(|_| path.starts_with("spec"));
        for (name, field) in own {
            let (inner, steps) = innermost(field);
            let (path, mut words) = (format!("{path}.{name}{steps}"), description(field));
            let mut below = String::new();
            if self::fields(inner).is_some_and(|fields| fields.len() > MOST_INLINE)
                && steps.is_empty()
            {
                let anchor = format!("{}-{}", self.kind, path.replace('.', ""));
                words = format!("[See below](#{})", anchor.to_lowercase());
                self.due.push_back((path, inner));
            } else {
                words += &self.rows(&path, &format!("{prefix}{name}{steps}."), inner, &mut below);
            }
            let must = required.is_some_and(|all| all.iter().any(|one| one == name));
            let (kind, must) = (type_of(field), if must { " (required)" } else { "" });
            let _ = write!(
                rows,
                "| `{prefix}{name}` | {kind}{must} | {words} |\n{below}"
            );
        }
        likeness
    }
}

fn likeness(path: &str, other: &Fields, fields: &Fields) -> String {
    let lacks = other.keys().filter(|name| !fields.contains_key(*name));
    let lacks: Vec<String> = lacks.map(|name| format!("`{name}`")).collect();
    let mut words = format!(" It has the fields of {path}");
    if !lacks.is_empty() {
        words = format!("{words}, without {}", lacks.join(", "));
    }
    words + "."
}

fn familiar(schema: &Value) -> Option<&'static str> {
    let has = |field: &str| schema["properties"].get(field).is_some();
    let found = FAMILIAR.iter().find(|(field, _)| has(field));
    found.map(|(_, name)| *name)
}

fn fields(schema: &Value) -> Option<&Fields> {
    let fields = schema["properties"].as_object();
    fields.filter(|_| familiar(schema).is_none())
}

/// What a list or a map holds, or else the schema itself; and the way there.
fn innermost(schema: &Value) -> (&Value, &'static str) {
    match (&schema["items"], &schema["additionalProperties"]) {
        (item @ Value::Object(_), _) => (item, "[]"),
        (_, value @ Value::Object(_)) => (value, ".*"),
        _ => (schema, ""),
    }
}

fn type_of(schema: &Value) -> String {
    if let Some(values) = schema["enum"].as_array() {
        let values = values.iter().filter_map(Value::as_str);
        return values
            .map(|value| format!("`{value}`"))
            .collect::<Vec<_>>()
            .join(", ");
    }
    let name = schema["type"].as_str().unwrap_or("integer or string");
    match (familiar(schema), innermost(schema)) {
        (Some(name), _) => name.to_owned(),
        (_, (item, "[]")) => format!("list of {}", type_of(item)),
        (_, (value, ".*")) => format!("map of {}", type_of(value)),
        _ => name.to_owned(),
    }
}

/// On one line, with nothing that Markdown would take for markup.
fn description(schema: &Value) -> String {
    let words = text(&schema["description"]).replace('\n', " ");
    (['*', '|', '<', '$'].iter()).fold(words, |words, c| words.replace(*c, &format!("\\{c}")))
}

fn text(value: &Value) -> &str {
    value.as_str().expect("every field has a description")
}
