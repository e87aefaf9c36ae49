//! Imports point one way.

use std::fs;
use std::path::Path;

use regex::Regex;
use walkdir::WalkDir;

/// Each module may use only those before it. The engine is a crate, so Cargo holds it to the same.
const LAYERS: &[&str] = &[
    "engine",
    "table",
    "api",
    "spark",
    "yarn",
    "k8s::backoff",
    "k8s::errors",
    "k8s::events",
    "k8s::metrics",
    "k8s::access",
    "k8s::logs",
    "k8s::kubeconfig",
    "k8s::watch",
    "k8s::Clients",
    "k8s::leader",
    "k8s::serving",
    "view::logs",
    "view::overview",
    "view::declared",
    "view::explain",
    "controllers::scheduler",
    "controllers::application",
    "controllers::owners",
    "controllers::webhook",
    "gateway",
    "shuffle",
    "staging",
    "offline::files",
    "offline::site",
    "offline::guarantees",
    "offline::import",
    "offline::plan",
    "offline::simulate",
    "web",
    "submit",
    "cli",
];

/// The same order inside the engine, where only the cycle may know every component.
const ENGINE: &[&str] = &[
    "model",
    "queues",
    "placement",
    "quota",
    "reservations",
    "preemption",
    "diagnostics",
    "cycle",
];

fn layer(layers: &[&str], module: &str) -> Option<usize> {
    let is_within = |layer: &&str| format!("{module}::").starts_with(&format!("{layer}::"));
    layers.iter().position(is_within)
}

/// The paths that a file names from the crate's root, with one level of braces opened.
fn imports(source: &str) -> Vec<String> {
    let path = Regex::new(r"\bcrate::((?:\w+::)*)(?:\{([^;]*)\}|(\w+))").unwrap();
    let mut found = Vec::new();
    for parts in path.captures_iter(source) {
        let names = parts.get(2).or(parts.get(3)).unwrap().as_str().split(',');
        let names = names.map(str::trim).filter(|name| !name.is_empty());
        found.extend(names.map(|name| format!("{}{name}", &parts[1])));
    }
    found
}

#[test]
fn a_module_uses_only_the_layers_below_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut checked, mut upward) = (0, Vec::new());
    for entry in WalkDir::new(&root) {
        let file = entry.unwrap().into_path();
        let name = file.strip_prefix(&root).unwrap().to_str().unwrap();
        let Some(module) = name.strip_suffix(".rs").map(|name| name.replace('/', "::")) else {
            continue;
        };
        let imports = imports(&fs::read_to_string(&file).unwrap());
        if module.starts_with("engine::tests::") || imports.is_empty() {
            continue;
        }
        let (layers, module) = match module.strip_prefix("engine::") {
            Some(component) => (ENGINE, component),
            None => (LAYERS, module.as_str()),
        };
        let own = layer(layers, module).unwrap_or_else(|| panic!("{name} is in no layer"));
        checked += imports.len();
        let is_upward = |path: &&String| layer(layers, path).is_none_or(|used| used > own);
        let wrong = imports.iter().filter(is_upward);
        upward.extend(wrong.map(|path| format!("{name} uses {path}")));
    }
    assert!(checked > 1000, "only {checked} imports were found");
    assert!(upward.is_empty(), "{upward:#?}");
}
