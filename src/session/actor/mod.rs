//! A session's task: one event loop that waits for the client, the tool and the workspace worker.
//!
//! [`Session`] only connects components that own the state. It has three entry points: the loop
//! here, client commands in `commands`, and the engine's effects in `effects`. Output flows from
//! `event_queue` through `publisher` to the client.

mod commands;
mod edit_tracker;
mod effects;
mod engine_runner;
mod event_queue;
mod permission_gate;
mod phase;
mod prompt_queue;
mod publisher;
mod startup;
mod trust_gate;
mod turn_review;

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;

use anyhow::Result;
use edit_tracker::EditTracker;
use engine_runner::EngineRunner;
use event_queue::{EventQueue, ReadyItem};
use permission_gate::PermissionGate;
use phase::{PreparedPrompt, SessionPhase};
use prompt_queue::{ActivePrompt, PromptQueue};
use publisher::EventPublisher;
pub use startup::{SessionOrigin, SessionStartup, start_session};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, WaitForCancellationFuture};
use trust_gate::TrustGate;
use turn_review::{ReviewStep, begin_review, skip_review};

use super::command::SessionCommand;
use super::event::Update;
use super::runtime::sleep_until;
use super::tool::Tool;
use super::workspace_worker::{ReviewMode, WorkspaceChanges};
use crate::engine::Input;
use crate::process::ProcessEvent;
use crate::process::shell_shim::{ShellShim, ShimReport};
use crate::profile::Profile;
use crate::types::{ConfigOption, ProcessExit, TerminalSample, ToolCallId, TurnOutcome};

const READ_BUFFER_BYTES: usize = 64 * 1024;
/// The number of reads after the tool has exited. They empty the largest pipe that a program can
/// request. The limit is for a process that has escaped the supervisor and keeps writing.
const MAX_DRAIN_READ_COUNT: usize = 16;

pub struct Session {
    profile: Arc<Profile>,
    phase: SessionPhase,
    prompts: PromptQueue,
    runner: EngineRunner,
    tool: Tool,
    /// The running `list` commands of the config options.
    option_discovery: JoinSet<(ConfigOption, Vec<String>)>,
    edits: EditTracker,
    trust: TrustGate,
    permissions: PermissionGate,
    /// The tool's output is read only while this is empty. A slow client therefore slows the tool
    /// down, and memory use is bounded.
    events: EventQueue,
    publisher: EventPublisher,
    /// A selection has made the tool clear its conversation, so the next message must restore it.
    needs_history_preamble: bool,
    /// The tool call whose command runs in the client's terminal.
    client_terminal_call: Option<ToolCallId>,
    /// Dropped last, because `SessionHandle::close` returns when this channel closes.
    commands: mpsc::Receiver<SessionCommand>,
}

/// The cause of a wakeup of the loop.
enum LoopEvent {
    Command(SessionCommand),
    Terminated,
    NextPrompt(ActivePrompt),
    PromptPrepared(Result<PreparedPrompt>),
    /// The client can receive another event.
    ChannelReady,
    ScanFinished(WorkspaceChanges, Option<ToolCallId>),
    OptionValues(ConfigOption, Vec<String>),
    ShellShim(ShimReport),
    Process(ProcessEvent),
    SampleDue,
}

impl Session {
    pub async fn run(
        mut self,
        initial_inputs: Vec<Input<'static>>,
        termination: CancellationToken,
    ) {
        for input in initial_inputs {
            self.feed_engine(input).await;
        }
        if !self.tool.is_running() && self.runner.engine.is_starting() {
            let cause =
                "was not started, because this directory's settings have to be allowed first";
            self.feed_engine(Input::Exited(ProcessExit::Other(cause.into()))).await;
        }
        let mut terminated = pin!(termination.cancelled());
        let mut buffer = vec![0; READ_BUFFER_BYTES];
        loop {
            self.publish_events();
            if self.prompts.is_closed()
                && !self.runner.engine.is_in_turn()
                && self.is_output_flushed()
            {
                break;
            }
            match self.wait_for_event(terminated.as_mut(), &mut buffer).await {
                LoopEvent::Terminated => break,
                LoopEvent::ChannelReady => {}
                LoopEvent::Command(command) => self.handle_command(command).await,
                LoopEvent::NextPrompt(prompt) => self.start_prompt(prompt).await,
                LoopEvent::PromptPrepared(result) => {
                    // Output so far predates the turn, and must not make it fail.
                    self.read_available_output(&mut buffer).await;
                    match result {
                        Ok(prepared) => self.begin_turn(prepared, &mut buffer).await,
                        Err(error) => {
                            self.finish_turn(TurnOutcome::InvalidPrompt(format!("{error:#}")))
                        }
                    }
                }
                LoopEvent::ScanFinished(changes, call) => {
                    self.events.fill_reservation(self.edits.convert_changes(changes, call))
                }
                LoopEvent::OptionValues(option, ids) => {
                    self.feed_engine(Input::OptionValues(option, ids)).await
                }
                LoopEvent::ShellShim(ShimReport::Started(start)) => {
                    self.read_available_output(&mut buffer).await;
                    self.feed_engine(Input::ShellStarted(start.command)).await;
                }
                LoopEvent::ShellShim(ShimReport::Exited(exit_code)) => {
                    self.feed_engine(Input::ShellExited(exit_code)).await
                }
                LoopEvent::Process(ProcessEvent::TerminalOutput(byte_count)) => {
                    self.handle_output(&buffer[..byte_count]).await;
                    self.sample_if_due(&mut buffer).await;
                }
                LoopEvent::Process(ProcessEvent::StdoutReadable) => {
                    _ = self.read_available_output(&mut buffer).await
                }
                LoopEvent::Process(ProcessEvent::Exited(exit)) => {
                    self.handle_exit(exit, &mut buffer).await
                }
                LoopEvent::SampleDue => self.sample_terminal(&mut buffer).await,
            }
        }
        self.prompts.close();
        self.check_trust_while_running().await;
        self.publisher.mark_stopped();
        self.tool.process.shutdown().await;
    }

    async fn wait_for_event(
        &mut self,
        terminated: Pin<&mut WaitForCancellationFuture<'_>>,
        buffer: &mut [u8],
    ) -> LoopEvent {
        let (can_read, sample_deadline) = (self.can_read(), self.get_sample_deadline());
        let paused_at = (self.tool.is_running() && !self.can_sample()).then(Instant::now);
        let has_output = self.events.has_ready_item()
            || !self.publisher.is_flushed()
            || self.prompts.has_cancelled_prompt();
        let shell_shim = self.tool.command_builder.shell_shim.as_mut().filter(|_| can_read);
        let process_event =
            poll_fn(|cx| self.tool.process.poll_event(cx, can_read.then_some(buffer)));
        let event = tokio::select! {
            biased;
            command = self.commands.recv() => command.map_or(LoopEvent::Terminated, LoopEvent::Command),
            () = terminated => LoopEvent::Terminated,
            prompt = self.prompts.wait_for_next() => LoopEvent::NextPrompt(prompt),
            result = self.phase.wait_until_prepared() => LoopEvent::PromptPrepared(result),
            () = self.publisher.wait_for_capacity(), if has_output => LoopEvent::ChannelReady,
            Some((changes, call)) = self.events.wait_for_scan() => LoopEvent::ScanFinished(changes, call),
            Some(Ok((option, ids))) = self.option_discovery.join_next() => LoopEvent::OptionValues(option, ids),
            Some(report) = async { Some(shell_shim?.next_report().await) } => LoopEvent::ShellShim(report),
            event = process_event => LoopEvent::Process(event),
            () = sleep_until(sample_deadline) => LoopEvent::SampleDue,
        };
        if let Some(paused_at) = paused_at {
            self.runner.clock.exclude_interval(paused_at.elapsed());
        }
        event
    }

    /// Publishes queued output for as long as the client has capacity.
    fn publish_events(&mut self) {
        while self.publisher.flush(self.prompts.is_closed()) {
            if let Some(guard) = self.prompts.pop_cancelled() {
                self.publisher.publish_cancelled_prompt(guard);
                continue;
            }
            match self.events.pop_ready_item() {
                None => break,
                Some(ReadyItem::Event(event)) => self.publisher.publish_event(event),
                Some(ReadyItem::TurnBoundary) => self.review_or_end_turn(),
                Some(ReadyItem::BackgroundWorkBoundary) => {
                    let reason = "they were made between turns";
                    if let Some(event) =
                        skip_review(reason, self.get_review_mode(), &mut self.edits)
                    {
                        self.publisher.publish_event(event);
                    }
                    self.publisher.publish_event(Update::BackgroundWorkFinished.into());
                }
            }
        }
    }

    fn is_output_flushed(&self) -> bool {
        !self.events.has_pending_output()
            && self.publisher.is_flushed()
            && !self.prompts.has_cancelled_prompt()
    }

    /// The turn ends, or its review begins, when the output that is queued now has been published.
    fn finish_turn(&mut self, outcome: TurnOutcome) {
        self.phase = SessionPhase::Finishing(outcome);
        self.events.push_item(ReadyItem::TurnBoundary);
    }

    fn review_or_end_turn(&mut self) {
        let Some(outcome) = self.phase.take_outcome() else { return };
        let (review_mode, is_closing) = (self.get_review_mode(), self.prompts.is_closed());
        let (events, step) = begin_review(outcome, review_mode, is_closing, &mut self.edits);
        for event in events {
            self.publisher.publish_event(event);
        }
        match step {
            ReviewStep::Wait(review) => self.phase = SessionPhase::Reviewing(review),
            ReviewStep::EndTurn(outcome) => {
                self.publisher.publish_turn_end(outcome, self.prompts.finish_turn())
            }
        }
    }

    fn get_review_mode(&self) -> ReviewMode {
        ReviewMode::new(
            self.publisher.approval_policy(),
            self.publisher.client_support().has_edit_review,
        )
    }

    fn can_read(&self) -> bool {
        self.tool.is_running()
            && self.is_output_flushed()
            && !self.runner.engine.is_backlog_full()
            && !self.trust.is_tool_paused()
    }

    /// While the terminal is not read, the tool may be blocked on a write, so a sample is not
    /// meaningful. One is still taken if keys are due, such as the Ctrl-C of a cancel.
    fn can_sample(&self) -> bool {
        self.can_read() || (self.tool.is_running() && self.runner.engine.has_urgent_keys())
    }

    fn get_sample_deadline(&self) -> Option<Instant> {
        self.runner.deadline().filter(|_| self.can_sample())
    }

    /// A key or the end of the turn may already be due. Sampling now saves an iteration of the
    /// loop.
    async fn sample_if_due(&mut self, buffer: &mut [u8]) {
        if self.commands.is_empty()
            && self.get_sample_deadline().is_some_and(|deadline| deadline <= Instant::now())
        {
            self.sample_terminal(buffer).await;
        }
    }

    /// Takes the sample first, and then reads the terminal. In the opposite order, the tool could
    /// print more and block on input in between, and the end of its reply would be lost.
    ///
    /// If there was output to read, the sample is stale: the engine had not seen what preceded it.
    async fn sample_terminal(&mut self, buffer: &mut [u8]) {
        let inner_terminal =
            self.tool.command_builder.shell_shim.as_mut().and_then(ShellShim::terminal_mut);
        let sample = self.tool.process.sample_terminal(inner_terminal);
        let is_stale = !self.can_read()
            || self.read_available_output(buffer).await
            || self.read_journal().await;
        if !is_stale || self.runner.engine.needs_urgent_sample() {
            self.feed_engine(Input::Sample(TerminalSample { is_stale, ..sample })).await;
        }
    }

    async fn handle_exit(&mut self, exit: ProcessExit, buffer: &mut [u8]) {
        tracing::info!("{} {exit}", self.profile.name);
        for _ in 0..MAX_DRAIN_READ_COUNT {
            self.read_available_output(buffer).await;
        }
        self.read_journal().await;
        self.tool.mark_stopped();
        if self.trust.is_tool_paused() {
            self.trust.close_request(None, false, &mut self.events);
        }
        self.feed_engine(Input::Exited(exit)).await;
    }

    /// Reads up to one `buffer` each from the terminal and the pipe, without waiting for output.
    /// Returns whether there was any.
    async fn read_available_output(&mut self, buffer: &mut [u8]) -> bool {
        let terminal_byte_count =
            if self.tool.is_running() { self.tool.process.read_terminal(buffer) } else { 0 };
        if terminal_byte_count > 0 {
            self.handle_output(&buffer[..terminal_byte_count]).await;
        }
        let pipe_byte_count =
            if self.tool.is_running() { self.tool.process.read_stdout_pipe(buffer) } else { 0 };
        if pipe_byte_count > 0 {
            self.feed_engine(Input::Stdout(&buffer[..pipe_byte_count])).await;
        }
        terminal_byte_count + pipe_byte_count > 0
    }

    /// Returns whether the journal had new messages.
    async fn read_journal(&mut self) -> bool {
        let messages = self.tool.read_journal(|| self.runner.engine.tool_state());
        if !messages.is_empty() {
            self.feed_engine(Input::Journal(&messages)).await;
        }
        !messages.is_empty()
    }

    async fn handle_output(&mut self, bytes: &[u8]) {
        match &mut self.tool.log {
            // During startup the log has no model output, but it may have the tool's arguments.
            Some(log) if self.runner.engine.is_starting() => log.seek_to_end(),
            Some(log) => {
                let appended_text = log.read_new_text();
                if !appended_text.is_empty() {
                    self.feed_engine(Input::Log(appended_text.as_bytes())).await;
                }
            }
            None => {}
        }
        self.feed_engine(Input::Output(bytes)).await;
    }
}
