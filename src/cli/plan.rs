//! `bobbin plan`: what a job would be charged, and how many executors it could have.

use std::path::PathBuf;

use anyhow::{Context, bail};
use kube::Client;

use super::output::{self, Format};
use super::remote::block_on;
use crate::api::field;
use crate::engine::{DEFAULT_PARTITION, MEMORY};
use crate::k8s::kubeconfig;
use crate::offline::files;
use crate::offline::plan::Outcome;
use crate::offline::site::{Site, Size};

#[derive(Debug, clap::Args)]
pub struct Options {
    /// A file with a SparkApplication, Bobbin's or Kubeflow's, a schedule or a SparkConnect; - is standard input
    #[arg(short, long, value_name = "FILE")]
    filename: PathBuf,
    /// Which job, if the file has several
    #[arg(long)]
    name: Option<String>,
    /// The namespace of a job that names none [default: the context's, or default]
    #[arg(short, long)]
    namespace: Option<String>,
    /// Read Queues and NodePartitions from this file or folder, and use no cluster
    #[arg(long, value_name = "FILE")]
    queues: Vec<PathBuf>,
    /// A partition's total, such as memory=400Gi,cpu=96 or spark:memory=1Ti
    #[arg(long, value_name = "[PARTITION:]AMOUNTS", value_parser = size, requires = "queues")]
    size: Vec<(String, Size)>,
    /// The form of the report
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

/// True unless the job would be refused.
pub fn run(options: &Options) -> anyhow::Result<bool> {
    if options.filename == *"-" && options.queues.iter().any(|path| path == "-") {
        bail!("standard input can be read only once; name a file for -f or for --queues");
    }
    let job = files::Job::read(&options.filename, options.name.as_deref())?;
    let (site, namespace) = if options.queues.is_empty() {
        let live = block_on(live());
        live.context("can't read the cluster's queues (to plan without it, pass --queues FILE)")?
    } else {
        let mut site = Site::from_files(&options.queues)?;
        for (partition, size) in &options.size {
            site.set_size(partition, size.clone()).context("--size")?;
        }
        (site, "default".to_owned())
    };
    let outcome = Outcome::of(job, options.namespace.as_ref().unwrap_or(&namespace), &site);
    options.output.print(&outcome)?;
    Ok(matches!(outcome, Outcome::Planned(_)))
}

/// With the context's namespace.
async fn live() -> anyhow::Result<(Site, String)> {
    let client = Client::try_from(kubeconfig::load(None).await?)?;
    let mut site = Site::from_cluster(&client).await?;
    if !site.read_nodes(&client).await? {
        let note = "you may not list nodes, so the pods were not checked against their sizes";
        output::note(note);
    }
    Ok((site, client.default_namespace().to_owned()))
}

fn size(text: &str) -> anyhow::Result<(String, Size)> {
    let (partition, amounts) = text.split_once(':').unwrap_or((DEFAULT_PARTITION, text));
    let mut size = Size::new();
    for part in amounts.split(',') {
        let Some((resource, text)) = part.split_once('=') else {
            bail!("{part:?} has no resource; write memory=400Gi,cpu=96");
        };
        let amount = field::amount(resource.trim(), text.trim())?;
        size.insert(resource.trim().to_owned(), amount);
    }
    if !size.contains_key(MEMORY) {
        bail!("it has no memory; write memory=400Gi,cpu=96");
    }
    Ok((partition.trim().to_owned(), size))
}
