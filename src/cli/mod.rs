//! The command line: arguments in, text out, and the wiring of each process.
//!
//! Each command has a file of its name, except that `manage` has kill, move and priority. They share
//! `output` and `screen` for printing, `remote` for asking the operator, `target` for finding an
//! application, `tunnel` for a local port, and `daemon` for running until stopped.

mod conf;
mod connect;
mod daemon;
mod explain;
mod import;
mod list;
mod logs;
mod manage;
mod operator;
mod output;
mod plan;
mod remote;
mod screen;
mod session_secret;
mod shuffle;
mod simulate;
mod submit;
mod target;
mod top;
mod tunnel;
mod ui;
mod uninstall;
mod upgrade;
mod validate;
mod yarn;

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use itertools::Itertools;

use crate::k8s::kubeconfig::oidc;
use crate::{api, gateway, staging};
use daemon::Daemon;
pub use shuffle::serve as run_shuffle;

/// YARN's capacity scheduling for Spark on Kubernetes
#[derive(Debug, Parser)]
#[command(name = "bobbin", version)]
enum Command {
    /// Run the scheduler and the Spark controller against the current kubeconfig
    Operator(Daemon<Box<operator::Options>>),
    /// Serve this node's shuffle files, and remove those of ended applications
    #[command(disable_help_flag = true)]
    Shuffle {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        words: Vec<OsString>,
    },
    /// Hold the files that are too large to travel with their jobs
    StagingStore(Daemon<staging::Options>),
    /// Keep Spark pods' logs, and serve every Spark UI at one address
    Gateway(Daemon<Box<gateway::Options>>),
    /// Wait until no job uses Spark's own shuffle service, which an upgrade would take away
    BeforeUpgrade(Daemon<upgrade::Options>),
    /// Once a release's pods have stopped, take Bobbin's finalizers and marks off what stays
    AfterUninstall(Daemon<uninstall::Options>),
    /// Run a job from spark-submit's command line, and exit with its result
    #[command(disable_help_flag = true)]
    Submit {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        words: Vec<OsString>,
    },
    /// Run YARN's application, queue or logs command, with its options and its output
    #[command(disable_help_flag = true)]
    Yarn {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        words: Vec<OsString>,
    },
    /// Print the Spark properties that put a client-mode session's executors in a queue
    Conf(conf::Options),
    /// Say why an application, a pod or a queue waits, and what would let it run
    Explain(explain::Options),
    /// Show each partition's queues, and their users against their limits
    Top(top::Options),
    /// List applications
    List(list::Options),
    /// Print the logs of an application's driver and executors, even once their pods have gone
    Logs(logs::Options),
    /// Bring every job's Spark UI to a port of this machine
    Ui(ui::Options),
    /// Start or find your Spark Connect server in a queue, and print a URL for pyspark
    Connect(connect::Options),
    #[command(flatten)]
    Manage(manage::Command),
    /// Show what a job would be charged, and how many executors its queue allows
    Plan(plan::Options),
    /// Run a scenario on the real scheduling engine, with no cluster
    Simulate(simulate::Options),
    /// Check a folder of Queues and NodePartitions, with no cluster
    Validate(validate::Options),
    /// Print the Queues and NodePartitions for a YARN site's configuration
    Import(import::Options),
    /// Print the CustomResourceDefinitions
    Crds,
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
}

/// Runs the command that the process's arguments name.
#[must_use]
pub fn run() -> ExitCode {
    let mut words = std::env::args_os();
    let program = words.next().unwrap_or_default();
    if let Some(code) = act_as_credential_plugin() {
        return code;
    }
    let mut cli = Command::command();
    match Path::new(&program).file_name().and_then(OsStr::to_str) {
        // Cloudera's names too, which Airflow allows.
        Some("spark-submit" | "spark2-submit" | "spark3-submit") => return submit::run(words),
        Some("yarn") => return yarn::run(words),
        Some("kubectl-bobbin") => cli = cli.bin_name("kubectl bobbin"),
        _ => {}
    }
    let command = Command::from_arg_matches(&cli.get_matches());
    match command.unwrap_or_else(|error| error.exit()) {
        Command::Operator(daemon) => daemon.run_until(operator::run),
        Command::Shuffle { words } => output::exit_or(Err(shuffle::exec(words)), 1),
        Command::StagingStore(daemon) => daemon.run(staging::run),
        Command::Gateway(daemon) => daemon.run_until(async |client, options, stop| {
            Ok(gateway::run(client, *options, stop).await?)
        }),
        Command::BeforeUpgrade(daemon) => daemon.run(upgrade::run),
        Command::AfterUninstall(daemon) => daemon.run(uninstall::run),
        Command::Explain(options) => ask(explain::run(&options)),
        Command::Top(options) => ask(top::run(&options)),
        Command::List(options) => ask(list::run(&options)),
        Command::Logs(options) => ask(logs::run(&options)),
        Command::Ui(options) => ask(ui::run(&options)),
        Command::Connect(options) => ask(connect::run(&options)),
        Command::Manage(command) => ask(manage::run(&command)),
        Command::Plan(options) => output::exit(plan::run(&options)),
        Command::Simulate(options) => output::exit(simulate::run(&options)),
        Command::Validate(options) => output::exit(validate::run(&options)),
        Command::Import(options) => output::exit(import::run(&options)),
        Command::Submit { words } => submit::run(words),
        Command::Yarn { words } => yarn::run(words),
        Command::Conf(options) => output::exit(conf::run(&options)),
        Command::Crds => output::exit_or(crds(), 1),
        Command::Completions { shell } => output::exit_or(completions(shell), 1),
    }
}

/// Renews an OIDC token, if that is what this program has started itself for.
fn act_as_credential_plugin() -> Option<ExitCode> {
    let [flag, path, user] = std::env::args_os().skip(1).collect_array()?;
    (flag == oidc::PLUGIN).then(|| {
        ask(async {
            let credential = oidc::credential(Path::new(&path), &user.to_string_lossy()).await?;
            output::data(&credential.to_string())?;
            Ok(true)
        })
    })
}

/// Runs a command that talks to a cluster.
fn ask(command: impl Future<Output = anyhow::Result<bool>>) -> ExitCode {
    output::exit(remote::block_on(command))
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "bobbin", &mut script);
    Ok(output::data(&String::from_utf8(script)?)?)
}

fn crds() -> anyhow::Result<()> {
    for (_, yaml) in api::crds::render()? {
        output::data(&format!("---\n{yaml}"))?;
    }
    Ok(())
}
