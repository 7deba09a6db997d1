//! `acp-wrap completions`: prints a tab-completion script.

use std::process::ExitCode;

use anyhow::Result;
use clap_complete::Shell;

use super::output::print_success;

pub const HELP: &str = "\
Example, for ~/.bashrc:
  source <(acp-wrap completions bash)";

pub fn run(shell: Shell, mut command: clap::Command) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "acp-wrap", &mut script);
    // For bash, clap_complete encodes the dash in `acp-wrap` in two different ways. Unless they
    // are made the same, nothing after a subcommand is completed.
    print_success(&String::from_utf8(script)?.replace("acp__subcmd__wrap", "acp__wrap"))
}
