//! The transcript is what the client shows of a turn: the reply, notices, tool calls and the plan.
//!
//! The output readers classify each chunk of text. Each component here buffers one kind of content,
//! and [`Transcript`] flushes them in the order in which the tool printed it.

pub mod code_fence;
mod edit_block_parser;
mod event_buffer;
mod message_chunks;
mod notices;
mod plan;
mod reply;
pub mod startup_output;
mod tool_calls;

use std::sync::Arc;
use std::time::Duration;

use event_buffer::EventBuffer;
pub use message_chunks::TextKind;
use message_chunks::{StreamedChunks, UnsentText};
use notices::NoticeBuffer;
use plan::Plan;
use reply::Reply;
use startup_output::StartupOutput;
use tool_calls::{CallLookup, ToolCallTable};
pub use tool_calls::{OpenToolCall, ReportedStatus, ToolCallUpdate};

use super::detect::key_sequence::KEYS_MESSAGE_EXAMPLE;
use super::detect::tool_call::ToolCall;
use super::detect::widgets::choice_list::ChoiceList;
use super::timeouts::{NOTICE_FLUSH_DELAY, WORD_FLUSH_DELAY};
use super::trace::{LineDisposition, TraceEvent};
use crate::engine::event::EngineEvent;
use crate::profile::{Profile, RuleAction};
use crate::types::{
    EditPreview, FileEdit, PlanEntryStatus, Severity, StopReason, ToolCallId, ToolKind,
    TurnOutcome, Variables,
};

/// The variable that is set if the tool prints each reply all at once.
const UNSTREAMED_VARIABLE: &str = "unstreamed";
/// The variable that selects which of the profile's edit blocks apply.
const EDIT_FORMAT_VARIABLE: &str = "edit_format";

/// How the tool's reply to a message is shown.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum OutputFormat {
    #[default]
    Markdown,
    CodeBlock,
    /// acp-wrap sent the message itself, so only what rules emit is shown.
    Hidden,
}

impl OutputFormat {
    pub fn from_plain_flag(is_plain_text: bool) -> Self {
        if is_plain_text { Self::CodeBlock } else { Self::Markdown }
    }
}

pub struct Transcript {
    profile: Arc<Profile>,
    events: EventBuffer,
    reply: Reply,
    streamed_chunks: StreamedChunks,
    notices: NoticeBuffer,
    startup_output: StartupOutput,
    tool_calls: ToolCallTable,
    plan: Plan,
    output_format: OutputFormat,
    /// Whether unmatched lines go to `startup_output` instead of the reply.
    is_collecting_startup_output: bool,
    is_reply_unstreamed: bool,
    /// The title of a program that the tool may be running. Text opens a tool call for it, instead
    /// of going to the reply.
    program_title: Option<String>,
    /// Whether a line rule has reported an edit in this turn.
    has_edited: bool,
    has_shown_hint: bool,
    /// The reason that a rule has given for the end of the turn.
    stop_reason: StopReason,
    /// `None` unless tracing is enabled.
    trace: Option<Vec<TraceEvent>>,
}

impl Transcript {
    pub fn new(profile: Arc<Profile>) -> Self {
        Self {
            events: EventBuffer::default(),
            reply: Reply::new(profile.clone()),
            streamed_chunks: StreamedChunks::default(),
            notices: NoticeBuffer::default(),
            startup_output: StartupOutput::default(),
            tool_calls: ToolCallTable::default(),
            plan: Plan::default(),
            output_format: OutputFormat::Markdown,
            is_collecting_startup_output: !profile.driver.is_one_shot(),
            is_reply_unstreamed: false,
            program_title: None,
            has_edited: false,
            has_shown_hint: false,
            stop_reason: StopReason::EndTurn,
            trace: None,
            profile,
        }
    }

    /// Prepares for a new process of the tool. The ids of calls and replies keep increasing.
    pub fn restart(&mut self) {
        self.is_collecting_startup_output = !self.profile.driver.is_one_shot();
        self.tool_calls.restart();
    }

    /// Updates the reply settings that the tool's `variables` control.
    pub fn apply_variables(&mut self, variables: &Variables) {
        self.is_reply_unstreamed = variables.contains(UNSTREAMED_VARIABLE);
        let edit_format = variables.get(EDIT_FORMAT_VARIABLE);
        if self.reply.edit_block_parser.edit_format.as_deref() != edit_format {
            self.reply.edit_block_parser.edit_format = edit_format.map(str::to_owned);
        }
    }

    // The trace.

    pub fn enable_trace(&mut self) {
        self.trace = Some(Vec::new());
    }

    pub fn is_tracing(&self) -> bool {
        self.trace.is_some()
    }

    pub fn trace_with(&mut self, create_event: impl FnOnce() -> TraceEvent) {
        if let Some(trace) = &mut self.trace {
            trace.push(create_event());
        }
    }

    pub fn trace_line(&mut self, line: &str, disposition: LineDisposition) {
        self.trace_with(|| TraceEvent::Line(line.to_owned(), disposition));
    }

    pub fn take_trace(&mut self) -> Vec<TraceEvent> {
        self.trace.as_mut().map_or_default(std::mem::take)
    }

    // Outgoing events.

    pub fn push_event(&mut self, event: EngineEvent) {
        self.events.push(event);
    }

    pub fn take_events(&mut self) -> Vec<EngineEvent> {
        self.events.take()
    }

    /// The approximate size of the events that have not been taken.
    pub fn buffered_byte_count(&self) -> usize {
        self.events.byte_count()
    }

    pub fn retain_notices(&mut self) {
        self.events.retain_notices();
    }

    /// Ends the reply and the open notice, so that the next event follows them.
    pub fn flush_text(&mut self) {
        self.end_reply();
        self.flush_notice();
    }

    /// Emits buffered text that the user should not wait for while the working tool is silent.
    pub fn flush_after_idle(&mut self, idle_time: Duration) {
        if idle_time >= WORD_FLUSH_DELAY {
            self.reply.edit_block_parser.emit_first_line(&mut self.events);
        }
        if idle_time >= NOTICE_FLUSH_DELAY {
            self.flush_startup_output();
            self.reply.edit_block_parser.flush_partial_match(&mut self.events);
            if !self.notices.has_error() {
                self.flush_notice();
            }
        }
    }

    // Start-up output.

    pub fn is_collecting_startup_output(&self) -> bool {
        self.is_collecting_startup_output
    }

    /// Routes unmatched lines to the reply from now on.
    pub fn end_startup(&mut self) {
        self.is_collecting_startup_output = false;
    }

    pub fn append_startup_line(&mut self, text: &str, line_ending: &str) {
        self.startup_output.append_line(text, line_ending, &mut self.events);
    }

    /// Removes the last lines, which have turned out to be the upper rows of the prompt.
    pub fn discard_startup_lines(&mut self, line_count: usize) {
        self.startup_output.discard_last_lines(line_count);
    }

    pub fn take_startup_output(&mut self) -> String {
        self.startup_output.take()
    }

    pub fn flush_startup_output(&mut self) {
        self.startup_output.flush(&mut self.events);
    }

    /// Emits the output above `question_line`, which the user gets in a request or its own notice.
    pub fn flush_question_context(&mut self, question_line: &str) {
        let text = self.startup_output.take();
        let text = text.trim_suffix(question_line.trim_end()).trim_end();
        if !text.is_empty() {
            self.push_notice(Severity::Info, text.to_owned());
        }
    }

    // The reply.

    pub fn output_format(&self) -> OutputFormat {
        self.output_format
    }

    pub fn set_output_format(&mut self, output_format: OutputFormat) {
        if self.output_format != output_format {
            self.output_format = output_format;
            self.flush_text();
            self.reply.is_code_block = output_format == OutputFormat::CodeBlock;
        }
    }

    /// Whether the tool prints each reply all at once.
    pub fn is_reply_unstreamed(&self) -> bool {
        self.is_reply_unstreamed
    }

    pub fn write_reply(&mut self, text: &str) {
        if let Some(title) = &self.program_title
            && !text.trim().is_empty()
        {
            let call = ToolCall { title: title.clone(), kind: ToolKind::Execute, path: None };
            self.flush_text();
            self.tool_calls.run(call, &mut self.events);
            self.write_call_output(text);
        } else if self.output_format != OutputFormat::Hidden && !text.is_empty() {
            if !self.reply.is_open() && !text.trim().is_empty() {
                self.flush_notice();
            }
            self.reply.write(&self.profile, text, &mut self.tool_calls, &mut self.events);
        }
    }

    pub fn write_thought_line(&mut self, line: &str) {
        self.reply.write_thought("\n", line, &mut self.tool_calls, &mut self.events);
    }

    /// Writes the next `chunk` of the message or thought that the tool calls `stream_id`.
    pub fn write_chunk(&mut self, kind: TextKind, stream_id: String, chunk: &str) {
        if self.streamed_chunks.append_chunk(kind, stream_id, chunk) {
            self.flush_text();
        }
        self.continue_stream(kind, chunk);
    }

    /// Writes the part of a complete message or thought that has not been streamed.
    pub fn write_complete_text(&mut self, kind: TextKind, text: &str) {
        match self.streamed_chunks.end_stream(kind, text) {
            UnsentText::Nothing => {}
            UnsentText::Suffix(suffix) => self.continue_stream(kind, suffix),
            UnsentText::All => {
                self.reply.write_complete(kind, text, &mut self.tool_calls, &mut self.events)
            }
        }
    }

    fn continue_stream(&mut self, kind: TextKind, chunk: &str) {
        match kind {
            TextKind::Thought => {
                self.reply.write_thought("", chunk, &mut self.tool_calls, &mut self.events)
            }
            TextKind::Message => self.write_reply(chunk),
        }
    }

    /// Whether the tool has printed a status message, and no reply since.
    pub fn is_between_replies(&self) -> bool {
        self.reply.follows_status_message && !self.reply.is_open()
    }

    pub fn end_reply(&mut self) {
        self.reply.close(usize::MAX, &mut self.tool_calls, &mut self.events);
    }

    /// Ends the reply and the running call. The `blank_line_count` lines before the status message
    /// belong to it, and not to the reply.
    pub fn begin_status_message(&mut self, blank_line_count: usize) {
        self.reply.close(
            blank_line_count.saturating_add(1),
            &mut self.tool_calls,
            &mut self.events,
        );
        self.reply.follows_status_message = true;
        self.finish_running_call(None);
    }

    /// Records that a message or an answer has been written to the tool.
    pub fn record_input(&mut self) {
        self.reply.follows_status_message = false;
        if self.is_in_shell_command() && self.tool_calls.running().is_some() {
            // The echo of the answer is dropped, and with it the newline after the question.
            self.write_call_output("\n");
        }
    }

    // Notices and errors.

    pub fn push_notice(&mut self, severity: Severity, text: String) {
        self.flush_text();
        self.events.push_notice(severity, text);
    }

    /// Tells the user, at most once per turn, why the turn may be stuck and what they can do.
    /// `symptom` follows the tool's name.
    pub fn show_hint(&mut self, symptom: &str) {
        if !self.has_shown_hint {
            self.has_shown_hint = true;
            let advice =
                format!("Cancel to interrupt it, or send it keys, as in {KEYS_MESSAGE_EXAMPLE}.");
            let text = format!("`{}` {symptom}\n{advice}", self.profile.name);
            self.push_notice(Severity::Info, text);
        }
    }

    /// Executes an `action` that only shows `text`: as a message, a thought, a notice or an error.
    pub fn emit_text(&mut self, action: RuleAction, text: &str) {
        let Self { reply, notices, tool_calls, events, .. } = self;
        match action {
            RuleAction::Message => {
                reply.write_complete(TextKind::Message, text, tool_calls, events)
            }
            RuleAction::Thought => {
                reply.write_complete(TextKind::Thought, text, tool_calls, events)
            }
            RuleAction::Notice => notices.begin_notice(Severity::Info, text, events),
            RuleAction::Warning => notices.begin_notice(Severity::Warning, text, events),
            RuleAction::Error | RuleAction::Auth => {
                notices.is_auth_required = action == RuleAction::Auth;
                notices.begin_notice(Severity::Error, text, events);
            }
            RuleAction::Retry => notices.report_retry(text, events),
            _ => {}
        }
    }

    pub fn append_notice_line(&mut self, line: &str) {
        self.notices.append_line(line, &mut self.events);
    }

    pub fn has_open_notice(&self) -> bool {
        self.notices.is_open()
    }

    pub fn flush_notice(&mut self) {
        self.notices.flush(&mut self.events);
    }

    /// Removes the last paragraph of the open notice, because a question shows it as its subject.
    pub fn retract_subject(&mut self) {
        self.notices.retract_last_paragraph();
    }

    /// Removes and returns the last notice, because a question shows it as its text.
    pub fn retract_notice(&mut self) -> Option<String> {
        self.notices.retract_notice()
    }

    /// Discards the notices and the start-up output that have not been emitted.
    pub fn discard_pending_notices(&mut self) {
        self.notices = NoticeBuffer::default();
        self.startup_output = StartupOutput::default();
    }

    pub fn has_error(&self) -> bool {
        self.notices.has_error()
    }

    /// Returns whether a rule has matched an error to append `text` to.
    pub fn append_to_error(&mut self, text: &str) -> bool {
        self.notices.append_to_error(text, &mut self.events)
    }

    pub fn discard_error(&mut self) {
        self.notices.discard_error(&mut self.events);
    }

    /// Emits the pending error as a warning. An error from before the first prompt, or from between
    /// turns, fails no turn.
    pub fn downgrade_error(&mut self) {
        self.notices.downgrade_error(&mut self.events);
    }

    // Requests to the user.

    /// See [`ToolCallTable::open_for_permission`].
    pub fn open_permission_call(
        &mut self,
        call: &mut ToolCall,
    ) -> (ToolCallId, Option<EditPreview>) {
        self.finish_active_calls();
        self.flush_text();
        self.tool_calls.open_for_permission(call, &mut self.events)
    }

    pub fn request_elicitation(
        &mut self,
        text: String,
        choices: Option<&ChoiceList>,
    ) -> ToolCallId {
        self.flush_text();
        let id = self.tool_calls.allocate_id();
        let options = choices.map_or_default(ChoiceList::get_unique_labels);
        let checked =
            choices.filter(|choices| choices.is_multi_select).map(ChoiceList::get_checked_labels);
        self.events.push(EngineEvent::ElicitationRequest { call: id, text, options, checked });
        id
    }

    pub fn allow_call(&mut self, id: ToolCallId, call: ToolCall) {
        self.tool_calls.allow(id, call, &mut self.events);
    }

    pub fn reject_call(&mut self, id: ToolCallId) {
        self.tool_calls.reject(id, &mut self.events);
    }

    /// Finishes the call as completed, because declining an optional question is not a failure.
    pub fn decline_optional_call(&mut self, id: ToolCallId, title: &str) {
        self.events.push_call_started(id, Some(format!("Declined – {title}")));
        self.events.push_call_finished(id, true, None);
    }

    pub fn revoke_call(&mut self, id: ToolCallId) {
        self.tool_calls.revoke(id, &mut self.events);
    }

    // Calls that line rules and the shell shim start.

    /// Whether text is the output of a call, and not the reply.
    pub fn is_capturing_call_output(&self) -> bool {
        self.tool_calls.running().is_some() || self.is_in_shell_command()
    }

    /// Starts `call`, which receives the text that follows.
    pub fn run_call(&mut self, call: ToolCall, has_failed: bool) {
        if has_failed {
            self.tool_calls.run_failed(call, &mut self.events);
        } else {
            self.tool_calls.run(call, &mut self.events);
        }
    }

    pub fn write_call_output(&mut self, text: &str) {
        if !text.is_empty() {
            let id = match self.tool_calls.running() {
                Some((id, _)) => id,
                None => self.ensure_shell_call(),
            };
            self.events.push_call_output(id, text);
        }
    }

    pub fn set_exit_status(&mut self, exit_status: i32) {
        self.tool_calls.set_exit_status(exit_status);
    }

    pub fn finish_running_call(&mut self, exit_status: Option<i32>) {
        self.tool_calls.finish_running(exit_status, &mut self.events);
    }

    /// Finishes the running call and the allowed ones, because the tool waits for input.
    pub fn finish_active_calls(&mut self) {
        self.program_title = None;
        if !self.is_in_shell_command() {
            self.finish_running_call(None);
        }
        self.tool_calls.finish_allowed(&mut self.events);
    }

    pub fn complete_edit(&mut self, call: ToolCall) {
        self.has_edited = true;
        self.tool_calls.complete_edit(call.title, call.path.unwrap_or_default(), &mut self.events);
    }

    pub fn has_edited(&self) -> bool {
        self.has_edited
    }

    pub fn mark_proposed_edits_unverified(&mut self) {
        self.tool_calls.mark_proposed_edits_unverified(&mut self.events);
    }

    pub fn has_program(&self) -> bool {
        self.program_title.is_some()
    }

    pub fn set_program(&mut self, title: Option<String>) {
        self.program_title = title;
    }

    /// Whether the shell shim is running a command. All text is then its output.
    pub fn is_in_shell_command(&self) -> bool {
        self.tool_calls.shell_command.is_some()
    }

    pub fn begin_shell_command(&mut self, command: String) -> ToolCallId {
        self.tool_calls.shell_command = Some(command);
        self.ensure_shell_call()
    }

    pub fn end_shell_command(&mut self, exit_status: i32) {
        self.ensure_shell_call();
        self.finish_running_call(Some(exit_status));
        self.tool_calls.shell_command = None;
    }

    /// Returns the call of the shell command, and starts one if none is running.
    fn ensure_shell_call(&mut self) -> ToolCallId {
        if let Some((id, ToolKind::Execute)) = self.tool_calls.running() {
            return id;
        }
        self.flush_text();
        let title = self.tool_calls.shell_command.clone().unwrap_or_default();
        self.tool_calls
            .run(ToolCall { title, kind: ToolKind::Execute, path: None }, &mut self.events)
    }

    // Calls that the tool reports in JSON.

    pub fn reported_calls(&self) -> impl Iterator<Item = &OpenToolCall> + Clone {
        self.tool_calls.reported_calls()
    }

    /// Opens a pending call. `external_id` is the tool's own id for it.
    pub fn open_reported_call(
        &mut self,
        external_id: Option<String>,
        call: ToolCall,
        preview: Option<FileEdit>,
    ) -> ToolCallId {
        self.flush_text();
        self.tool_calls.open_reported(external_id, call, preview, &mut self.events)
    }

    /// Marks a pending call as in progress, optionally with a new `title`.
    pub fn start_reported_call(&mut self, id: ToolCallId, title: Option<&str>) {
        if let Some(reported) = self.tool_calls.find_reported_mut(id) {
            reported.start(title, &mut self.events);
        }
    }

    pub fn update_reported_call(&mut self, mut update: ToolCallUpdate) {
        let id = match (
            self.tool_calls.look_up_external_id(update.external_id.as_deref()),
            update.call.take(),
        ) {
            (CallLookup::Open(id), _) => id,
            (CallLookup::Unknown, Some(call)) => {
                self.open_reported_call(update.external_id.take(), call, update.preview.take())
            }
            (CallLookup::Unknown, None) | (CallLookup::Finished, _) => return,
        };
        self.tool_calls.update_reported(id, update, &mut self.events);
    }

    pub fn append_reported_output(&mut self, external_id: &str, chunk: &str) {
        self.tool_calls.append_reported_output(external_id, chunk, &mut self.events);
    }

    pub fn finish_reported_call(
        &mut self,
        id: ToolCallId,
        is_success: bool,
        exit_status: Option<i32>,
    ) {
        self.tool_calls.finish_reported(id, is_success, exit_status, &mut self.events);
    }

    /// Finishes the reported calls of a turn that has to end while the tool still runs them, since
    /// no call may outlast its turn. [`Self::resume_calls`] reopens them in the next turn.
    pub fn suspend_calls(&mut self) -> Vec<OpenToolCall> {
        self.tool_calls.suspend_reported(&mut self.events)
    }

    pub fn resume_calls(&mut self, suspended_calls: Vec<OpenToolCall>) {
        for suspended in suspended_calls {
            let id =
                self.open_reported_call(suspended.external_id, suspended.call, suspended.preview);
            if let Some(resumed) = self.tool_calls.find_reported_mut(id) {
                resumed.reported_edit = suspended.reported_edit;
            }
        }
    }

    // The plan.

    pub fn replace_plan(&mut self, entries: Vec<(String, PlanEntryStatus)>) {
        self.plan.replace_entries(entries, &mut self.events);
    }

    pub fn update_plan_by_title(&mut self, title: String, status: PlanEntryStatus) {
        self.plan.upsert_by_title(title, status, &mut self.events);
    }

    /// Adds or updates the entry with this `id`. A failed entry is removed.
    pub fn update_plan_by_id(&mut self, id: String, title: String, status: ReportedStatus) {
        match status.to_plan_status() {
            Some(status) => self.plan.upsert_by_id(id, title, status, &mut self.events),
            None => self.plan.remove_by_id(&id, &mut self.events),
        }
    }

    // The turn.

    pub fn begin_turn(&mut self) {
        self.has_shown_hint = false;
        if !self.is_collecting_startup_output {
            self.downgrade_error();
        }
    }

    pub fn set_stop_reason(&mut self, stop_reason: StopReason) {
        if stop_reason != StopReason::EndTurn {
            self.stop_reason = stop_reason;
        }
    }

    /// Like [`Self::close_turn`], for work between turns. An error has no turn to fail, so it
    /// becomes a notice.
    pub fn close_background_work(&mut self) {
        if let TurnOutcome::Failed(cause) | TurnOutcome::AuthRequired(cause) =
            self.close_turn(TurnOutcome::Completed)
        {
            self.push_notice(Severity::Error, cause);
        }
    }

    /// Closes a turn that fails with the error that a rule has matched.
    pub fn close_with_error(&mut self) -> TurnOutcome {
        self.close_turn(TurnOutcome::Completed)
    }

    /// Closes all open content, and returns `outcome` as the rules have amended it. For example,
    /// `Completed` becomes `Failed` after an error.
    pub fn close_turn(&mut self, outcome: TurnOutcome) -> TurnOutcome {
        self.flush_startup_output();
        self.flush_text();
        let mut error = self.notices.take_error(&mut self.events);
        let is_auth_required = std::mem::take(&mut self.notices.is_auth_required);
        let stop_reason = std::mem::replace(&mut self.stop_reason, StopReason::EndTurn);
        let outcome = match outcome {
            TurnOutcome::Completed | TurnOutcome::Failed(_) if is_auth_required => {
                TurnOutcome::AuthRequired(error.take().unwrap_or_default())
            }
            TurnOutcome::Completed if stop_reason != StopReason::EndTurn => {
                TurnOutcome::Stopped(stop_reason)
            }
            TurnOutcome::Completed => {
                error.take().map_or(TurnOutcome::Completed, TurnOutcome::Failed)
            }
            outcome => outcome,
        };
        if let Some(error) = error {
            self.events.push_notice(Severity::Error, error);
        }
        self.tool_calls.finish_all(outcome == TurnOutcome::Completed, &mut self.events);
        self.plan.end_turn();
        self.streamed_chunks = StreamedChunks::default();
        self.has_edited = false;
        self.program_title = None;
        self.set_output_format(OutputFormat::from_plain_flag(self.profile.is_plain_text));
        outcome
    }
}
