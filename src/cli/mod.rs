//! The command line: each command parses its arguments, calls the library and prints.

/// Runs the `swegrade` command with this process's arguments.
pub fn main() -> std::process::ExitCode {
    std::process::ExitCode::SUCCESS
}
