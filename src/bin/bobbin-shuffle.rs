//! The shuffle service, which `bobbin shuffle` starts.

fn main() -> std::process::ExitCode {
    bobbin::run_shuffle()
}
