//! Prints the results of commands on stdout.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;

use crate::engine::escape_control_chars;

/// Prints `text` as a line, with its control characters escaped. It may quote a tool or a file,
/// whose escape sequences must not affect the user's terminal.
pub fn print_line(text: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", escape_control_chars(text))
}

/// Prints `text` as [`print_line`] does, and returns the exit code for success.
pub fn print_success(text: &str) -> Result<ExitCode> {
    print_line(text)?;
    Ok(ExitCode::SUCCESS)
}
