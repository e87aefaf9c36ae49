//! `bobbin simulate`: a scenario, run offline on the real engine.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::output;
use crate::offline::files::{self, Declared, Document};
use crate::offline::simulate::{self, Scenario};

#[derive(Debug, clap::Args)]
pub struct Options {
    /// Files or folders with one Scenario, and Queues and NodePartitions; - is standard input. A
    /// resource replaces one of the same name from an earlier argument
    #[arg(value_name = "FILE", required = true)]
    paths: Vec<PathBuf>,
    /// The form of the report
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    /// A timeline on one self-contained page
    Html,
}

/// True if the scenario was valid, and ran within the simulator's limits.
pub fn run(options: &Options) -> anyhow::Result<bool> {
    let (mut documents, mut problems) = (Vec::new(), Vec::new());
    for path in &options.paths {
        apply(&mut documents, files::read(path, &mut problems)?);
    }
    files::blanks(&documents).for_each(output::warning);
    let declared = Declared::new(&mut documents, &mut problems);
    let scenario = Scenario::among(&documents, &mut problems);
    let (Some(scenario), true) = (scenario, problems.is_empty()) else {
        problems.iter().for_each(output::error);
        return Ok(false);
    };
    for other in documents
        .iter()
        .filter(|d| files::JOBS.iter().any(|kind| d.is(kind)))
    {
        let what = format!("{}: {} {}", other.file, other.kind(), other.name());
        let fix = "to run it, put its job's spec under spark in one of the Scenario's applications";
        output::note(format!("{what} is passed over; {fix}"));
    }
    let report = simulate::run(&scenario, declared);
    output::print(&match options.output {
        Format::Table => simulate::text(&report),
        Format::Json => output::json(&report)?,
        Format::Html => simulate::page(&report),
    })?;
    if report.is_cut_short() {
        output::error(&report.message);
    }
    Ok(!report.is_cut_short())
}

/// Adds the later documents, which replace earlier ones of the same name, as `kubectl apply` would.
fn apply(documents: &mut Vec<Document>, later: Vec<Document>) {
    let newer: BTreeMap<_, _> = later
        .iter()
        .map(|d| ((d.api_version(), d.kind(), d.name()), &d.file))
        .collect();
    documents.retain(|old| {
        let (kind, name, earlier) = (old.kind(), old.name(), &old.file);
        let file = newer.get(&(old.api_version(), kind, name));
        if let Some(file) = file.filter(|_| old.api_version() == files::API_VERSION) {
            output::note(format!(
                "{kind} {name} of {file} replaces that of {earlier}"
            ));
        }
        file.is_none()
    });
    documents.extend(later);
}
