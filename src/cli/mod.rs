//! The command line: parses the arguments, and dispatches to the module of the subcommand.
//!
//! The binary also runs as the supervisor, the shell shim and the editor stub, which are detected
//! here before any parsing. [`crate::process`] describes all three.

mod chat;
mod check;
mod completions;
mod coverage;
mod explain;
mod list;
mod listen;
mod man;
mod new;
mod output;
mod profile_generator;
mod record;
mod replay;
mod runtime;
mod schema;
mod serve;
mod setup;
mod tool_args;
mod trust;

use std::ffi::OsString;
use std::io;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{CommandFactory, Parser, Subcommand};
use tool_args::ToolArgs;

use crate::engine::escape_control_chars;
use crate::os::{reset_signals, take_env_variable};
use crate::process::{editor_stub, shell_shim, supervisor};

const EXAMPLES: &str = "\
Examples:
  acp-wrap chat -- python3                Try a program in this terminal
  acp-wrap setup zed --profile aider      Print the settings that add aider to Zed
  acp-wrap --profile aider                Serve aider on stdio (your editor runs this)
  acp-wrap -- opsctl shell                Serve a program that has no profile
  acp-wrap --profile aider --listen 8080  Serve aider to web and remote clients";

/// Turns a terminal program into an Agent Client Protocol (ACP) agent.
///
/// ACP is how editors such as Zed talk to coding agents. acp-wrap runs your program (the "tool"),
/// types your messages into it, and sends its replies, questions and edits to the editor.
///
/// A "profile" is a TOML file that says how to start a tool and how to read its output. Many are
/// built in (see `acp-wrap list`), and many programs work without one.
///
/// With no COMMAND, acp-wrap serves ACP on stdin and stdout, which is how an editor runs it.
#[derive(Parser)]
#[command(verbatim_doc_comment)]
#[command(version, args_conflicts_with_subcommands = true, arg_required_else_help = true)]
#[command(after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Option<CliCommand>,
    #[command(flatten)]
    serve: serve::ServeArgs,
}

#[derive(Subcommand)]
enum CliCommand {
    /// Talk to a tool in this terminal, as an editor would
    #[command(after_help = chat::HELP)]
    Chat(ToolArgs),
    /// Write a profile for a program, by watching you use it
    #[command(after_help = new::HELP)]
    New(new::NewArgs),
    /// Check a profile for mistakes
    #[command(after_help = check::HELP)]
    Check(check::Check),
    /// Chat with a tool, and save a recording of all that it prints
    #[command(after_help = record::HELP)]
    Record(record::RecordArgs),
    /// Show what an editor would get from a recording, without running the tool
    #[command(after_help = replay::HELP)]
    Replay(replay::ReplayArgs),
    /// List the profiles, and whether each one's tool is installed
    List,
    /// List or withdraw the approvals that you have saved for project directories
    #[command(after_help = trust::HELP)]
    Trust(trust::TrustArgs),
    /// Print the settings that add a tool to your editor
    #[command(after_help = setup::HELP)]
    Setup(setup::SetupArgs),
    /// Print the JSON Schema for profile files
    #[command(after_help = schema::HELP)]
    Schema,
    /// Print the man page
    #[command(after_help = man::HELP)]
    Man,
    /// Print a tab-completion script for a shell
    #[command(after_help = completions::HELP)]
    Completions {
        /// The shell that you use
        shell: clap_complete::Shell,
    },
}

pub fn main() -> ExitCode {
    run(std::env::args_os().collect()).unwrap_or_else(|error| {
        // As in `acp-wrap replay FILE | head`, which is not an error to report.
        let is_broken_pipe = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
        if !error.root_cause().downcast_ref().is_some_and(is_broken_pipe) {
            eprintln!("acp-wrap: {}", escape_control_chars(&format!("{error:#}")));
        }
        ExitCode::FAILURE
    })
}

fn run(args: Vec<OsString>) -> Result<ExitCode> {
    if editor_stub::is_invoked(&args) {
        bail!(editor_stub::ERROR_MESSAGE);
    }
    if let Some(result) = shell_shim::run_if_invoked(&args) {
        return Ok(result?);
    }
    if let Some(result) = supervisor::run_if_invoked(&args) {
        // The supervisor outlives the main process, which may have been killed while it had
        // temporarily replaced a file's content.
        crate::storage::file_backup::restore_abandoned_backups();
        // The supervisor's stderr is the tool's terminal, so an error is not printed.
        return Ok(result.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS));
    }
    reset_signals();
    // This comes first for every command, so that no tool inherits the token.
    let token = take_env_variable(listen::TOKEN_VARIABLE);
    let cli = Cli::parse_from(args);
    runtime::init_logging();
    match cli.command {
        None => cli.serve.run(token),
        Some(CliCommand::Chat(tool)) => chat::run(tool.load_chat_config()?),
        Some(CliCommand::New(args)) => args.run(),
        Some(CliCommand::Check(args)) => args.run(),
        Some(CliCommand::Record(args)) => args.run(),
        Some(CliCommand::Replay(args)) => args.run(),
        Some(CliCommand::List) => list::run(),
        Some(CliCommand::Trust(args)) => args.run(),
        Some(CliCommand::Setup(args)) => args.run(),
        Some(CliCommand::Schema) => schema::run(),
        Some(CliCommand::Man) => man::run(Cli::command(), EXAMPLES),
        Some(CliCommand::Completions { shell }) => completions::run(shell, Cli::command()),
    }
}
