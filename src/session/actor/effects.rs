//! Feeds inputs to the engine and executes its effects. No other part of the session layer sees the
//! engine's events.

use std::collections::VecDeque;

use super::Session;
use super::event_queue::{QueuedEvent, ReadyItem};
use super::phase::SessionPhase;
use super::startup::{create_restore_inputs, create_spawn_inputs};
use crate::engine::{Effect, EngineEvent, Input};
use crate::process::shell_shim::ShellShim;
use crate::session::event::{
    SessionRequest, TranscriptUpdate, Update, UserRequest, UserRequestKind,
};
use crate::session::runtime::run_blocking;
use crate::session::tool::{StartupLoader, Tool};
use crate::session::workspace_worker::ReviewMode;
use crate::storage::StoredEvent;
use crate::types::{
    Notice, PermissionDetails, ProcessExit, ShellCommand, ToolCallId, UserAnswer, UserResponse,
};

/// An effect that may have to await a blocking thread.
enum AsyncEffect {
    /// The message is for a one-shot tool.
    Restart(Option<String>),
    RequestPermission {
        call: ToolCallId,
        text: String,
        details: Box<PermissionDetails>,
    },
}

impl Session {
    /// Gives the engine `input`, and then each input that results from its effects.
    pub(super) async fn feed_engine(&mut self, input: Input<'_>) {
        if self.run_engine(input).await {
            Box::pin(self.check_trust_while_running()).await;
        }
    }

    /// Returns whether the tool may have changed files.
    async fn run_engine(&mut self, input: Input<'_>) -> bool {
        // The first input bypasses the queue, which then rarely allocates.
        let mut first_input = Some(input);
        let mut inputs = VecDeque::new();
        let mut may_have_changed_files = false;
        while let Some(input) = first_input.take().or_else(|| inputs.pop_front()) {
            let (effects, recorded_input) = self.runner.handle_input(input);
            for effect in effects {
                may_have_changed_files |= matches!(
                    effect,
                    Effect::Event(
                        EngineEvent::ToolCallFinished { .. } | EngineEvent::BackgroundWorkStarted
                    )
                );
                // These rare futures are boxed to keep the future of this function small.
                match self.execute_effect(effect, &mut inputs) {
                    None => {}
                    Some(AsyncEffect::Restart(message)) => {
                        for input in Box::pin(self.restart_tool(message)).await {
                            inputs.push_back(input);
                        }
                    }
                    Some(AsyncEffect::RequestPermission { call, text, details }) => {
                        let answer = Box::pin(self.request_permission(call, text, details)).await;
                        inputs.extend(answer.map(Input::Answer));
                    }
                }
            }
            if let Some(recorded_input) = recorded_input {
                self.runner.record_input(recorded_input);
            }
        }
        may_have_changed_files
    }

    /// Appends any result for the engine to `inputs`.
    fn execute_effect(
        &mut self,
        effect: Effect,
        inputs: &mut VecDeque<Input>,
    ) -> Option<AsyncEffect> {
        let Tool { process, command_builder, .. } = &mut self.tool;
        // While the shell shim runs a command, keys are meant for that command's terminal.
        let inner_terminal = command_builder.shell_shim.as_mut().and_then(ShellShim::terminal_mut);
        match effect {
            Effect::Start => return Some(AsyncEffect::Restart(None)),
            Effect::StartOneShot(message) => return Some(AsyncEffect::Restart(Some(message))),
            Effect::Event(event) => return self.handle_engine_event(event),
            Effect::RetractInput => {
                inputs.push_back(Input::InputRetracted(process.retract_input(inner_terminal)))
            }
            Effect::WriteKeys(keys) => process.write_keys(&keys, inner_terminal),
            Effect::SendJson(message) => {
                process.write_stdin(encode_json_line(&message).into_bytes())
            }
            Effect::FlushInput => process.flush_input(inner_terminal),
            Effect::SendSigwinch => process.send_sigwinch(),
            Effect::TerminateForegroundGroup => process.terminate_foreground_group(),
            Effect::Resize(row_count) => process.resize(row_count),
            Effect::Kill => {
                process.kill();
                self.tool.mark_stopped();
            }
            Effect::Shell(command) => {
                if let Some(shell_shim) = &mut command_builder.shell_shim {
                    shell_shim.send_command(command);
                }
            }
        }
        None
    }

    /// Converts `event` to the session's output. The engine has no I/O, so its paths are resolved
    /// here, and the scans for its edits start here.
    fn handle_engine_event(&mut self, event: EngineEvent) -> Option<AsyncEffect> {
        match event {
            EngineEvent::Message { reply, text } => {
                self.events.push(TranscriptUpdate::Message { reply, text })
            }
            EngineEvent::Thought { reply, text } => {
                self.events.push(TranscriptUpdate::Thought { reply, text })
            }
            EngineEvent::EditBlock { reply, text, is_complete } => {
                let event = StoredEvent::EditBlock { reply, text: text.into(), is_complete };
                self.events.push(QueuedEvent::SaveOnly(event));
            }
            EngineEvent::Notice { severity, text } => self.events.push(Notice { severity, text }),
            EngineEvent::Plan { entries } => self.events.push(TranscriptUpdate::Plan { entries }),
            EngineEvent::StateChanged(state) => {
                self.events.push(Update::StateChanged(Box::new(state)))
            }

            EngineEvent::ToolCall { call, mut title, kind, mut path } => {
                if let Some(path) = &mut path {
                    self.edits.paths.shorten_title(&mut title, path);
                    self.edits.paths.make_absolute(path);
                    self.edits.observe_call(call, kind, path, self.get_review_mode());
                }
                self.events.push(TranscriptUpdate::ToolCall { call, title, kind, path });
            }
            EngineEvent::ToolCallStarted { call, title } => {
                self.events.push(TranscriptUpdate::ToolCallStarted { call, title })
            }
            EngineEvent::ToolCallOutput { call, text } => {
                self.events.push(TranscriptUpdate::ToolCallOutput { call, text })
            }
            EngineEvent::ToolCallOutputReset { call } => {
                self.events.push(TranscriptUpdate::ToolCallOutputReset { call })
            }
            EngineEvent::ToolCallFinished { call, is_success, exit_code } => {
                self.edits.remove_pending_edit(call);
                self.client_terminal_call.take_if(|terminal_call| *terminal_call == call);
                self.events.push(TranscriptUpdate::ToolCallFinished {
                    call,
                    is_success,
                    exit_code,
                });
            }

            EngineEvent::FileEdited { call, path, reported } => {
                self.edits.queue_edit(call, path, reported, &mut self.events)
            }
            EngineEvent::EditText { path, reported } => {
                self.edits.queue_edit_text(path, *reported, &mut self.events)
            }
            EngineEvent::UnverifiedEdit { call, path, text, reported } => {
                self.edits.queue_unverified_edit(call, path, text, reported, &mut self.events)
            }
            EngineEvent::Committed { id } => self.edits.turn_edits.commits.push(id),

            EngineEvent::PermissionRequest { call, text, details } => {
                return Some(AsyncEffect::RequestPermission { call, text, details });
            }
            EngineEvent::ElicitationRequest { call, text, options, checked } => {
                let kind = UserRequestKind::Elicitation { text, options, checked };
                self.events.push(UserRequest { call, kind });
            }
            EngineEvent::ElicitationCancelled { call } => {
                self.events.push(Update::RequestCancelled { call })
            }
            EngineEvent::ClientTerminalRequest { call } => {
                self.client_terminal_call = Some(call);
                if let Some(command) =
                    self.tool.command_builder.shell_shim.as_ref().and_then(get_requested_command)
                {
                    self.events.push(QueuedEvent::Request(SessionRequest::ClientTerminal {
                        call,
                        command,
                    }));
                }
            }

            EngineEvent::BackgroundWorkStarted => {
                self.edits.queue_snapshot(&mut self.events);
                self.events.push(Update::BackgroundWorkStarted);
            }
            EngineEvent::BackgroundWorkFinished => {
                self.edits.queue_workspace_scan(ReviewMode::Off, &mut self.events);
                // A prompt may have been prepared meanwhile, and that scan consumes its snapshot.
                self.edits.queue_snapshot(&mut self.events);
                self.events.push_item(ReadyItem::BackgroundWorkBoundary);
            }
            EngineEvent::PromptNotSent => {
                if let SessionPhase::Running { clears_conversation } = &mut self.phase {
                    *clears_conversation = false;
                }
                self.events.push(QueuedEvent::SaveOnly(StoredEvent::PromptNotSent));
            }
            EngineEvent::TurnEnded { outcome } => {
                if matches!(self.phase, SessionPhase::Running { clears_conversation: true }) {
                    self.tool.clear_history();
                }
                self.edits.queue_workspace_scan(self.get_review_mode(), &mut self.events);
                self.finish_turn(outcome);
            }
        }
        None
    }

    /// Returns the answer if the request is approved in advance. Otherwise the user is asked.
    async fn request_permission(
        &mut self,
        call: ToolCallId,
        text: String,
        details: Box<PermissionDetails>,
    ) -> Option<UserAnswer> {
        let (policy, dependencies) =
            (self.publisher.approval_policy(), self.trust.list_dependencies());
        let paths = &mut self.edits.paths;
        let Some(details) =
            self.permissions.check_request(policy, call, details, dependencies, paths).await
        else {
            return Some(UserAnswer { call, choice: UserResponse::Allow });
        };
        self.events.push(UserRequest { call, kind: UserRequestKind::Permission { text, details } });
        None
    }

    /// Returns the inputs that describe the new process. A failure is reported as an exit.
    async fn restart_tool(&mut self, message: Option<String>) -> Vec<Input<'static>> {
        let report_failure = |cause: String| vec![Input::Exited(ProcessExit::Other(cause))];
        if !self.trust.authorize_restart().await {
            return report_failure(
                "was not started, because its settings in this directory have changed".into(),
            );
        }
        let state = self.runner.engine.tool_state();
        let loader = StartupLoader::new(self.profile.clone(), &self.tool.command_builder);
        let read_conversation =
            self.publisher.persistence.create_conversation_reader(self.profile.clone());
        let load = move || (loader.load(&state, read_conversation), state);
        // A one-shot tool restarts in every turn, so it switches threads only to read the session.
        let reads_session = self
            .profile
            .restore
            .as_ref()
            .is_some_and(|restore| restore.uses_history_preamble || restore.history.is_some());
        let (startup_data, state) = if self.profile.driver.is_one_shot() && !reads_session {
            load()
        } else {
            run_blocking(load).await
        };
        match self.tool.respawn(startup_data, &state, message) {
            Ok(restore_method) => {
                self.events.extend(restore_method.notice());
                let mut inputs =
                    create_restore_inputs(state, restore_method, &mut self.edits.paths);
                inputs.extend(create_spawn_inputs(&self.profile, &self.tool));
                inputs
            }
            Err(error) => report_failure(format!("could not be started: {error:#}")),
        }
    }

    /// If the running tool could load unapproved settings, pauses it and asks the user. Where that
    /// is not possible, kills it.
    pub(super) async fn check_trust_while_running(&mut self) {
        if !self.tool.is_running() {
            return;
        }
        let configs = self.trust.find_unapproved_while_running().await;
        if configs.is_empty() {
            return;
        }
        if self.runner.engine.is_in_turn() && !self.prompts.is_closed() && self.tool.process.pause()
        {
            let call = self.edits.allocate_call_id();
            self.trust.open_request(call, configs, true, &mut self.events);
        } else {
            self.kill_untrusted_tool("its settings in this directory changed").await;
        }
    }

    /// The tool cannot run its exit hooks, because their scripts may be what has changed.
    pub(super) async fn kill_untrusted_tool(&mut self, reason: &str) {
        if self.tool.is_running() {
            self.tool.mark_stopped();
            self.tool.process.kill_immediately();
            let exit = ProcessExit::Other(format!("was stopped, because {reason}"));
            self.run_engine(Input::Exited(exit)).await;
        }
    }
}

/// The command that the tool has passed to the shell shim.
fn get_requested_command(shell_shim: &ShellShim) -> Option<ShellCommand> {
    let start = shell_shim.current_invocation()?;
    Some(ShellCommand {
        shell: shell_shim.real_shell.clone(),
        command: start.command.clone(),
        cwd: start.cwd.clone(),
    })
}

/// JSON allows U+0085, U+2028 and U+2029 in a string, but the line readers of Node and Python split
/// at them, so they are escaped.
fn encode_json_line(message: &serde_json::Value) -> String {
    let escape = |line: String, c: char| line.replace(c, &format!("\\u{:04x}", u32::from(c)));
    ['\u{85}', '\u{2028}', '\u{2029}'].into_iter().fold(format!("{message}\n"), escape)
}
