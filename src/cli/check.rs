//! `acp-wrap check`: validates a profile, and tests whether its tool reaches its prompt.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::coverage::report_unmatched_rules;
use super::output::{print_line, print_success};
use super::runtime::block_on;
use super::tool_args::ToolArgs;
use crate::engine::{EngineStatus, InputKindSummary};
use crate::session::{AgentConfig, ClientSupport, SessionManager, SessionParams, find_program};
use crate::storage::SessionKey;

const STATUS_POLL_INTERVAL: Duration = Duration::from_millis(10);

pub const HELP: &str = "\
Examples:
  acp-wrap check --profile ops.toml           Check the file, and run nothing
  acp-wrap check --profile ops.toml --start   Also see whether the tool reaches its prompt
  acp-wrap check --profile ops.toml fixtures  Also list the rules that match in no recording";

#[derive(clap::Args)]
pub struct Check {
    /// Recordings, or directories of them. Lists the profile's rules and questions that never match
    #[arg(value_name = "RECORDING", requires = "profile")]
    recordings: Vec<PathBuf>,
    /// Also start the tool in this directory, and wait for its prompt. Nothing is typed into it
    #[arg(long)]
    start: bool,
    /// How long --start waits for the prompt
    #[arg(long, value_name = "SECONDS", default_value_t = 30, requires = "start")]
    timeout: u64,
    #[command(flatten)]
    tool: ToolArgs,
}

impl Check {
    pub fn run(self) -> Result<ExitCode> {
        let config = Arc::new(self.tool.load_config()?);
        let (profile, cwd) = (&config.profile, std::env::current_dir()?);
        if let Some(name) = self.tool.profile.first() {
            print_line(&format!("The profile {name} is valid."))?;
            if !self.recordings.is_empty() {
                print_line(&report_unmatched_rules(profile, name, &self.recordings)?)?;
            }
        }
        match find_program(profile, &cwd) {
            Err(error) if self.start => Err(error),
            Err(_) => print_success(&format!("`{}` is not installed here.", profile.command[0])),
            Ok(_) if !self.start => Ok(ExitCode::SUCCESS),
            Ok(path) if profile.driver.is_one_shot() => print_success(&format!(
                "{} runs once per turn, so there is no prompt to wait for.",
                path.display()
            )),
            Ok(_) => block_on(check_startup(config, cwd, Duration::from_secs(self.timeout))),
        }
    }
}

/// Starts the tool, and reports its status once it waits for input, exits or exceeds `timeout`.
async fn check_startup(
    config: Arc<AgentConfig>,
    cwd: PathBuf,
    timeout: Duration,
) -> Result<ExitCode> {
    let params = SessionParams { id: SessionKey::new_v4(), cwd, ..SessionParams::default() };
    let session = SessionManager::global().create_session(config.clone(), params).await?.handle;
    let started_at = Instant::now();
    // The session stops reading the tool's output while its events are not received.
    let mut events = session.attach(ClientSupport::default()).await;
    tokio::spawn(async move { while events.recv().await.is_some() {} });
    let (screen, status) = loop {
        let (screen, status) = session.get_screen().await?;
        if !matches!(status, EngineStatus::Working) || started_at.elapsed() >= timeout {
            break (screen, status);
        }
        tokio::time::sleep(STATUS_POLL_INTERVAL).await;
    };
    let elapsed_seconds = started_at.elapsed().as_secs_f32();
    let report = format!("after {elapsed_seconds:.2} s, `{}` {status}.", config.profile.name);
    session.close().await;
    if let EngineStatus::Waiting { input_kind: InputKindSummary::Message, .. }
    | EngineStatus::ReportedWaiting(InputKindSummary::Message) = status
    {
        return print_success(&format!("Started: {report}"));
    }
    let rows: Vec<_> = screen.text.lines().map(|row| format!("  | {}", row.trim_end())).collect();
    let ready_pattern = config.profile.driver.ready();
    let pattern_hint = if ready_pattern.is_never() {
        String::new()
    } else {
        format!(" `ready` is '{}'.", ready_pattern.as_str())
    };
    let screen_hint = if rows.is_empty() {
        " It has printed nothing.".into()
    } else {
        format!(" Its screen:\n{}", rows.join("\n"))
    };
    bail!("not ready: {report}{pattern_hint}{screen_hint}")
}
