//! The command line.

use std::process::ExitCode;

/// Runs the command that the process's arguments name.
#[must_use]
pub fn run() -> ExitCode {
    ExitCode::SUCCESS
}
