//! `bobbin shuffle`, which becomes the program `bobbin-shuffle`.
//!
//! The service runs on every node. As a part of `bobbin` it would take twice the memory, since the kernel
//! maps the code around each page that runs.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use clap::Parser;

use super::daemon::Daemon;
use crate::shuffle;

/// Serve this node's shuffle files, and remove those of ended applications
#[derive(Parser)]
#[command(bin_name = "bobbin shuffle")]
struct Line {
    #[command(flatten)]
    daemon: Daemon<shuffle::Options>,
}

/// Replaces this process with the `bobbin-shuffle` beside it. It returns only if that fails.
pub fn exec(words: Vec<OsString>) -> anyhow::Error {
    let program = match std::env::current_exe().and_then(std::fs::canonicalize) {
        Ok(own) => own.with_file_name("bobbin-shuffle"),
        Err(error) => return anyhow::Error::from(error).context("cannot find this program's path"),
    };
    anyhow::Error::from(Command::new(&program).args(words).exec()).context(format!(
        "cannot run {}; install it beside bobbin, from the same build",
        program.display()
    ))
}

/// Runs the shuffle service with the process's arguments.
#[must_use]
pub fn serve() -> ExitCode {
    super::act_as_credential_plugin().unwrap_or_else(|| Line::parse().daemon.run(shuffle::run))
}
