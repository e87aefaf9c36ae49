//! The `bobbin` command.

fn main() -> std::process::ExitCode {
    bobbin::run()
}
