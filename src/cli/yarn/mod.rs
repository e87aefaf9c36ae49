//! `bobbin yarn`, which is also what the binary does when it is named `yarn`: the subcommands of
//! Hadoop's that scripts and workflow tools call.

mod reports;

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use clap::{ArgGroup, Parser};

use super::remote::{self, Remote};
use super::target::{Target, by_yarn_id};
use super::{logs, output};
use crate::submit::console::print_log;
use crate::view::overview::{ApplicationFilter, Cluster};
use crate::yarn;

/// Hadoop's command exits with -1.
const FAILED: u8 = 255;
/// How long `-kill` waits for the application to end, and how often it looks.
const KILL_TIMEOUT: Duration = Duration::from_mins(2);
const KILL_INTERVAL: Duration = Duration::from_millis(500);

/// YARN's command line, for applications and queues. An option takes one dash or two.
#[derive(Debug, Parser)]
#[command(name = "yarn")]
struct Line {
    #[command(flatten)]
    remote: remote::Options,
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// List, describe, kill or move applications
    #[command(visible_alias = "app")]
    Application(Applications),
    /// Describe a queue
    Queue {
        #[arg(long, value_name = "QUEUE")]
        status: String,
    },
    /// Print the logs of an application's pods
    Logs {
        #[arg(long = "applicationId", value_name = "ID")]
        id: String,
    },
}

#[derive(Debug, clap::Args)]
#[command(group = ArgGroup::new("action").required(true))]
struct Applications {
    #[arg(long, group = "action")]
    list: bool,
    /// ALL, or some of YARN's states
    #[arg(long = "appStates", value_delimiter = ',', requires = "list")]
    states: Vec<String>,
    #[arg(long = "appTypes", value_delimiter = ',', requires = "list")]
    types: Vec<String>,
    #[arg(long = "appTags", value_delimiter = ',', requires = "list")]
    tags: Vec<String>,
    #[arg(long, group = "action", value_name = "ID")]
    status: Option<String>,
    #[arg(long, group = "action", value_name = "ID", num_args = 1..)]
    kill: Vec<String>,
    #[arg(long, group = "action", value_name = "ID", requires = "queue")]
    movetoqueue: Option<String>,
    #[arg(long, requires = "movetoqueue")]
    queue: Option<String>,
}

pub fn run(words: impl IntoIterator<Item = OsString>) -> ExitCode {
    let two_dashes = |word: OsString| match word.to_str().and_then(|w| w.strip_prefix('-')) {
        Some(name) if name.len() > 1 && !name.starts_with('-') => format!("--{name}").into(),
        _ => word,
    };
    let words = words.into_iter().map(two_dashes);
    let line = Line::parse_from([OsString::from("yarn")].into_iter().chain(words));
    output::exit_or(remote::block_on(act(line)), FAILED)
}

async fn act(line: Line) -> anyhow::Result<()> {
    let remote = &Remote::connect(&line.remote).await?;
    match line.command {
        Command::Application(asked) => asked.run(remote).await,
        Command::Queue { status } => {
            let cluster: Cluster = remote.get("cluster", &()).await?;
            Ok(output::print(&reports::queue(&cluster.queues, &status)?)?)
        }
        Command::Logs { id } => print_logs(remote, &Target::find(remote, &id).await?).await,
    }
}

impl Applications {
    async fn run(&self, remote: &Remote) -> anyhow::Result<()> {
        if self.list {
            output::verbatim(&self.list(remote).await?)?;
        }
        if let Some(id) = &self.status {
            output::verbatim(&reports::application(&by_yarn_id(remote, id).await?))?;
        }
        if let Some((id, queue)) = self.movetoqueue.as_ref().zip(self.queue.as_ref())
            && let Some(target) = unfinished(remote, id).await?
        {
            output::print(&format!("Moving application {id} to queue {queue}\n"))?;
            target.move_to(queue).await?;
            output::print("Successfully completed move.\n")?;
        }
        let mut failed = 0;
        for id in &self.kill {
            if let Err(error) = kill(remote, id).await {
                output::say_error("error", &error);
                failed += 1;
            }
        }
        let all = self.kill.len();
        ensure!(failed == 0, "{failed} of {all} could not be killed");
        Ok(())
    }

    async fn list(&self, remote: &Remote) -> anyhow::Result<String> {
        let has = |list: &[String], word: &str| list.iter().any(|w| w.eq_ignore_ascii_case(word));
        let is_state = |word: &&String| {
            let mut known = yarn::STATES.iter().chain(&["ALL"]);
            known.any(|state| state.eq_ignore_ascii_case(word))
        };
        if let Some(word) = self.states.iter().find(|word| !is_state(word)) {
            let known = yarn::STATES.join(", ");
            bail!("-appStates has {word:?}; write ALL, or some of {known}");
        }
        let mut states = yarn::STATES.to_vec();
        states.retain(|state| match self.states.as_slice() {
            [] => ["SUBMITTED", "ACCEPTED", "RUNNING"].contains(state),
            asked => has(asked, "ALL") || has(asked, state),
        });
        let mut all = remote.applications(&ApplicationFilter::default()).await?;
        all.items.retain(|app| {
            states.contains(&app.yarn_state().0)
                && (self.types.is_empty() || has(&self.types, app.yarn_type()))
                && (self.tags.is_empty() || app.tags.iter().any(|tag| has(&self.tags, tag)))
        });
        Ok(reports::list(&self.types, &states, &self.tags, &all.items))
    }
}

/// `None`, after a message, if the application has ended.
async fn unfinished(remote: &Remote, id: &str) -> anyhow::Result<Option<Target>> {
    if by_yarn_id(remote, id).await?.has_ended() {
        output::print(&format!("Application {id} has already finished \n"))?;
        return Ok(None);
    }
    Ok(Some(Target::find(remote, id).await?))
}

/// Returns once it has ended, as Hadoop's does, so that a script may then start it again.
async fn kill(remote: &Remote, id: &str) -> anyhow::Result<()> {
    let Some(target) = unfinished(remote, id).await? else {
        return Ok(());
    };
    output::print(&format!("Killing application {id}\n"))?;
    target.kill().await?;
    let filter = ApplicationFilter {
        state: Some("LIVE".to_owned()),
        ..ApplicationFilter::named(id)
    };
    let ended = async {
        while remote.applications(&filter).await?.total > 0 {
            tokio::time::sleep(KILL_INTERVAL).await;
        }
        Ok(())
    };
    let ended = tokio::time::timeout(KILL_TIMEOUT, ended).await;
    ended.with_context(|| format!("{id} is being killed, but has yet to end"))?
}

async fn print_logs(remote: &Remote, target: &Target) -> anyhow::Result<()> {
    let mut printed = false;
    for source in logs::sources(remote, target).await? {
        let mut log = Vec::new();
        let keep = |line: &[u8]| {
            log.extend_from_slice(line);
            Ok(true)
        };
        match source.copy(remote, None, false, keep).await {
            Ok(_) => {
                let (header, footer) = reports::around_log(&source.log, log.len());
                output::print(&header)?;
                for line in log.split_inclusive(|&byte| byte == b'\n') {
                    print_log(line)?;
                }
                output::print(&footer)?;
                printed = true;
            }
            Err(error) => output::say_error("warning", &error),
        }
    }
    if !printed {
        bail!("{target} has no log that can be read");
    }
    Ok(())
}
