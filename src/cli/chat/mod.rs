//! `acp-wrap chat`: a small ACP client for a terminal or a script.

pub mod acp_client;
mod input_reader;
mod renderer;

use std::process::ExitCode;

use acp_client::{ChatClient, ChatEvent, TurnResult, run_chat_client};
use anyhow::{Context, Result, ensure};
use futures::{Stream, StreamExt};
use input_reader::InputReader;
use renderer::ChatRenderer;
use tokio::sync::mpsc;

use super::runtime::block_on;
use crate::session::AgentConfig;
use crate::types::UserResponse;

pub const HELP: &str = "\
Each line is a message. End a line with \\ to continue it. Ctrl-C cancels the tool's work,
Ctrl-D leaves, and :help lists more commands. With piped input, the line after a message
answers the tool's question, if it asks one.

Examples:
  acp-wrap chat --profile NAME                     Use a profile from `acp-wrap list`
  acp-wrap chat --profile NAME -- --verbose        Pass arguments to the tool
  acp-wrap chat -- sqlite3 shop.db                 Use a program that has no profile
  echo 'print(6 * 7)' | acp-wrap chat -- python3   Send a message from a script";

/// The exit status that shells give to a program that Ctrl-C has ended.
const INTERRUPTED_EXIT_CODE: u8 = 130;
const UNSENT_ERROR: &str = "the message was not sent, because the tool is not at a known prompt. \
Run chat in a terminal to answer it, or describe its prompt or question in a profile.";

/// What `:help` prints after the session's config options and slash commands.
const CHAT_COMMANDS_HELP: &str = "\
:sessions          List the saved sessions of this directory
:load [ID]         Continue a saved session; without ID, the latest
:new               Start a new session
:delete ID         Delete a saved session";

/// The outcome of handling one message, which determines what is still to be printed.
enum MessageOutcome {
    Lines(Vec<String>),
    Help,
    Cancelled,
    Unsent,
}

/// Executes `message` if it is one of chat's own commands, and otherwise sends it to the agent.
async fn handle_message(client: &ChatClient, message: String) -> Result<MessageOutcome> {
    // A prefix of the id is enough.
    let find_session_id = async |id_prefix: &str| {
        let ids = client.list_sessions().await?.into_iter().map(|[id, ..]| id);
        let mut ids = ids.filter(|id| id.starts_with(id_prefix));
        let id = ids
            .next()
            .with_context(|| format!("this directory has no saved session {id_prefix}"))?;
        let is_ambiguous = !id_prefix.is_empty() && ids.next().is_some();
        ensure!(!is_ambiguous, "several sessions start with {id_prefix}. Give more of the id.");
        Ok(id)
    };
    match message.split_whitespace().take(3).collect::<Vec<_>>()[..] {
        [":help"] | [":mode" | ":model" | ":approvals"] => {
            // The session's slash commands arrive as an update. Any request serves to wait for
            // that, since its response comes later.
            return client.list_sessions().await.map(|_| MessageOutcome::Help);
        }
        [":sessions"] => {
            return Ok(MessageOutcome::Lines(
                client.list_sessions().await?.iter().map(|row| row.join("  ")).collect(),
            ));
        }
        [":new"] => client.switch_session(None).await?,
        [":load"] => client.switch_session(Some(find_session_id("").await?)).await?,
        [":load", id] => client.switch_session(Some(find_session_id(id).await?)).await?,
        [":delete", id] => client.delete_session(find_session_id(id).await?).await?,
        [name @ (":mode" | ":model" | ":approvals"), id] => {
            client.set_config_option(&name[1..], id).await?
        }
        _ => match client.send_prompt(message.clone()).await? {
            TurnResult::Completed => {}
            TurnResult::Cancelled => return Ok(MessageOutcome::Cancelled),
            TurnResult::PromptNotSent => return Ok(MessageOutcome::Unsent),
        },
    }
    Ok(MessageOutcome::Lines(Vec::new()))
}

pub fn run(config: AgentConfig) -> Result<ExitCode> {
    let name = config.profile.name.clone();
    let cwd = std::env::current_dir().context("cannot find the current directory")?;
    block_on(run_chat_client(config, cwd, async |client, events| {
        let interrupts = Box::pin(futures::stream::unfold((), async |()| {
            tokio::signal::ctrl_c().await.ok().zip(Some(()))
        }));
        let (input, renderer) = (InputReader::new(), ChatRenderer::new());
        ChatLoop { events, input, renderer, interrupts }.run(&client, &name).await
    }))
}

struct ChatLoop<S> {
    events: mpsc::Receiver<ChatEvent>,
    input: InputReader,
    renderer: ChatRenderer,
    interrupts: S,
}

impl<S: Stream<Item = ()> + Unpin> ChatLoop<S> {
    /// A script fails if any of its turns did. It stops at Ctrl-C, and at a message that was not
    /// sent.
    async fn run(mut self, client: &ChatClient, name: &str) -> Result<ExitCode> {
        let mut exit_code = ExitCode::SUCCESS;
        let is_interactive = self.input.is_interactive;
        loop {
            if is_interactive {
                self.renderer.print_prompt(&format!("{name}> "))?;
            }
            let message = tokio::select! {
                biased;
                _ = self.interrupts.next() => return Ok(INTERRUPTED_EXIT_CODE.into()),
                message = self.input.read_message() => message?,
            };
            let Some(message) = message else { return Ok(exit_code) };
            if message.trim().is_empty() {
                continue;
            }
            let outcome =
                self.render_until_complete(client, handle_message(client, message)).await?;
            self.renderer.end_line()?;
            match outcome {
                Ok(MessageOutcome::Lines(lines)) => self.renderer.print_lines(&lines)?,
                Ok(MessageOutcome::Help) => self.renderer.print_help(CHAT_COMMANDS_HELP)?,
                Ok(MessageOutcome::Cancelled) if is_interactive => {
                    self.renderer.print_notice("Cancelled")?
                }
                Ok(MessageOutcome::Cancelled) => return Ok(INTERRUPTED_EXIT_CODE.into()),
                Ok(MessageOutcome::Unsent) if is_interactive => {}
                // The script's next line would answer something that its author has not seen.
                Ok(MessageOutcome::Unsent) => {
                    self.renderer.print_error(UNSENT_ERROR)?;
                    return Ok(ExitCode::FAILURE);
                }
                Err(error) => {
                    self.renderer.print_error(&error.to_string())?;
                    if !is_interactive {
                        exit_code = ExitCode::FAILURE;
                    }
                }
            }
        }
    }

    /// Shows the agent's updates, and answers its questions, until `future` completes.
    async fn render_until_complete<T>(
        &mut self,
        client: &ChatClient,
        future: impl Future<Output = T>,
    ) -> Result<T> {
        let mut turn = std::pin::pin!(future);
        let mut question = None;
        loop {
            let default = self.renderer.default_response.clone();
            let response = tokio::select! {
                biased;
                _ = self.interrupts.next() => {
                    client.cancel_turn()?;
                    UserResponse::Cancel
                }
                Some(event) = self.events.recv() => {
                    // When the agent cancels a question, the question's tool call fails.
                    if matches!(event, ChatEvent::ToolCallFailed) {
                        question = None;
                    }
                    if let Some(new_question) = self.renderer.render_event(event)? {
                        question = Some(new_question);
                    }
                    continue;
                }
                outcome = &mut turn => return Ok(outcome),
                response = self.input.read_response(default), if question.is_some() => response?,
            };
            if let Some(answer) = question.take() {
                self.renderer.print_response(&response, self.input.is_interactive)?;
                answer(response);
            }
        }
    }
}
