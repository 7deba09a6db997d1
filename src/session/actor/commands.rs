//! Handles the client's commands, and takes a prompt from the queue to the engine.

use super::Session;
use super::event_queue::QueuedEvent;
use super::phase::{PreparedPrompt, SessionPhase};
use super::prompt_queue::ActivePrompt;
use super::turn_review::ReviewStep;
use crate::engine::Input;
use crate::session::command::SessionCommand;
use crate::session::event::{TranscriptUpdate, Update};
use crate::session::persistence::derive_title;
use crate::session::runtime::run_blocking;
use crate::storage::StoredRecord;
use crate::types::{ConfigSelection, ToolCallId, TurnOutcome, UserAnswer, UserResponse};

impl Session {
    pub(super) async fn handle_command(&mut self, command: SessionCommand) {
        match command {
            SessionCommand::Attach(support, sender) => {
                self.publisher.attach_client(support, sender)
            }
            SessionCommand::Detach => self.publisher.detach_client(),
            SessionCommand::Prompt(prompt, slot) => {
                let has_keys = prompt.has_keys();
                match self.prompts.submit(prompt, slot) {
                    Some(prompt) => self.start_prompt(prompt).await,
                    None if has_keys => self.feed_engine(Input::KeysQueued).await,
                    None => {}
                }
            }
            SessionCommand::Answer(answer) => self.handle_answer(answer).await,
            SessionCommand::Cancel => self.cancel_prompts(false).await,
            SessionCommand::Close => self.cancel_prompts(true).await,
            SessionCommand::Select(selection) => self.select_option(selection).await,
            SessionCommand::SaveApprovalPolicy(policy) => {
                self.events.extend(self.publisher.persistence.write_approval_policy(policy))
            }
            SessionCommand::ClientTerminalExited { call, output, exit_code } => {
                if self.client_terminal_call == Some(call)
                    && let Some(shell_shim) = &mut self.tool.command_builder.shell_shim
                {
                    shell_shim.print_output(&output, exit_code);
                }
            }
            SessionCommand::EditorReviewSubmitted { call, failures } => {
                let Some(review) = self.phase.take_review(Some(call)) else { return };
                match review.handle_editor_result(
                    failures,
                    self.edits.paths.workspace(),
                    &mut self.events,
                ) {
                    ReviewStep::Wait(review) => self.phase = SessionPhase::Reviewing(review),
                    ReviewStep::EndTurn(outcome) => self.finish_turn(outcome),
                }
            }
            SessionCommand::GetScreen(sender) => {
                let _ = sender.send((self.runner.engine.screen(), self.runner.engine.status()));
            }
        }
    }

    async fn select_option(&mut self, selection: ConfigSelection) {
        let is_changed = self.runner.engine.tool_state().variables.selected(selection.option)
            != Some(&selection.id);
        let clears_conversation = self
            .profile
            .config_option(selection.option)
            .is_some_and(|config| config.clears_conversation);
        self.needs_history_preamble |= is_changed && clears_conversation;
        self.feed_engine(Input::Select(selection)).await;
    }

    async fn handle_answer(&mut self, mut answer: UserAnswer) {
        self.publisher.clear_pending_request(answer.call);
        if let Some(prompt) = self.answer_trust_request(Some(answer.call), &answer.choice).await {
            return self.start_prompt(prompt).await;
        }
        self.answer_review(Some(answer.call), &answer.choice);
        self.events.extend(self.permissions.save_always_answer(&mut answer));
        if answer.choice == UserResponse::Cancel {
            self.mark_turn_cancelled();
        }
        self.edits.reread_pending_edits();
        self.feed_engine(Input::Answer(answer)).await;
    }

    async fn cancel_prompts(&mut self, closes_session: bool) {
        self.prompts.cancel_queued();
        self.answer_trust_request(None, &UserResponse::Cancel).await;
        self.answer_review(None, &UserResponse::Cancel);
        if closes_session {
            self.prompts.close();
        }
        if matches!(self.phase, SessionPhase::Preparing(_)) {
            return self.finish_turn(TurnOutcome::Cancelled);
        }
        self.mark_turn_cancelled();
        self.feed_engine(Input::Cancel).await;
    }

    /// The engine may have completed the turn already, but the user has not seen its end.
    fn mark_turn_cancelled(&mut self) {
        self.events.limit_scan_time(self.runner.engine.is_in_turn());
        if let SessionPhase::Finishing(outcome @ TurnOutcome::Completed) = &mut self.phase {
            *outcome = TurnOutcome::Cancelled;
        }
    }

    /// Applies `response` to the open review, if `call` is `None` or is the review's id.
    fn answer_review(&mut self, call: Option<ToolCallId>, response: &UserResponse) {
        if let Some(review) = self.phase.take_review(call) {
            let outcome = review.handle_response(response, &self.edits, &mut self.events);
            self.finish_turn(outcome);
        }
    }

    /// The same for the open trust request. After an approval, returns the prompt that awaited it.
    async fn answer_trust_request(
        &mut self,
        call: Option<ToolCallId>,
        response: &UserResponse,
    ) -> Option<ActivePrompt> {
        let is_approved = *response == UserResponse::Allow;
        let request = self.trust.close_request(call, is_approved, &mut self.events)?;
        let reason = format!("{} is not trusted", request.list_file_names());
        match (self.phase.take_untrusted_prompt(), response) {
            (Some(prompt), UserResponse::Allow) => return Some(prompt),
            (Some(_), UserResponse::Cancel) => self.finish_turn(TurnOutcome::Cancelled),
            (Some(_), _) => self.finish_turn(TurnOutcome::Failed(format!(
                "the tool was not started, because {reason}. Change it, or allow it next time."
            ))),
            (None, UserResponse::Allow) => self.tool.process.resume(),
            (None, _) => {
                if *response == UserResponse::Cancel {
                    self.feed_engine(Input::Cancel).await;
                }
                self.kill_untrusted_tool(&reason).await;
            }
        }
        None
    }

    /// Starts to prepare `prompt`, unless the user must first trust the workspace's settings.
    pub(super) async fn start_prompt(&mut self, prompt: ActivePrompt) {
        if self.tool.is_running()
            && !self.runner.engine.accepts_as_answer("")
            && self.trust.has_outdated_tool().await
        {
            self.kill_untrusted_tool("its settings in this directory changed").await;
        }
        if !self.tool.is_running() {
            let configs = self.trust.find_unapproved_before_start().await;
            if !configs.is_empty() {
                let call = self.edits.allocate_call_id();
                self.trust.open_request(call, configs, false, &mut self.events);
                self.phase = SessionPhase::AwaitingTrust(prompt);
                return;
            }
        }
        self.phase = SessionPhase::prepare_prompt(
            prompt,
            self.edits.worker.clone(),
            self.publisher.client_support(),
            self.profile.uses_client_terminal,
        );
    }

    /// The message is typed before the prompt is saved, so that the tool works during that write.
    pub(super) async fn begin_turn(&mut self, prepared: PreparedPrompt, buffer: &mut [u8]) {
        let PreparedPrompt { prompt, notices, content } = prepared;
        let text = prompt.text.clone();
        let is_answer = self.runner.engine.accepts_as_answer(&text);
        let clears_conversation = !is_answer
            && self.profile.find_command(&text).is_some_and(|command| command.clears_conversation);
        self.phase = SessionPhase::Running { clears_conversation };

        // The title, and any warning about saving, precede the turn's other events.
        self.events.push_reservation();
        let initial_item_count = self.events.item_count();
        self.events.push_deferred_scans();
        self.events.extend(notices);
        if std::mem::take(&mut self.needs_history_preamble) {
            self.restore_history_preamble().await;
        }
        self.feed_engine(Input::Prompt(prompt)).await;
        if matches!(self.phase, SessionPhase::Finishing(TurnOutcome::InvalidPrompt(_))) {
            return self.events.fill_reservation(Vec::new());
        }
        self.sample_if_due(buffer).await;
        let has_output = self.events.item_count() > initial_item_count;
        if self.runner.engine.is_starting() && self.runner.engine.is_in_turn() && !has_output {
            self.events.push(Update::ToolStarting);
        }
        let first_events = self.save_prompt(content, text, is_answer);
        self.events.fill_reservation(first_events);
    }

    async fn restore_history_preamble(&mut self) {
        let persistence = &self.publisher.persistence;
        let Some(read_conversation) = persistence.create_conversation_reader(self.profile.clone())
        else {
            return;
        };
        let preamble = run_blocking(|| match read_conversation() {
            Ok(conversation) if !conversation.is_empty() => {
                Some(conversation.to_history_preamble())
            }
            _ => None,
        });
        if let Some(preamble) = preamble.await {
            self.feed_engine(Input::HistoryPreamble(preamble)).await;
        }
    }

    /// Returns the title if this is the session's first prompt, and any warnings.
    fn save_prompt(
        &mut self,
        content: serde_json::Value,
        text: String,
        is_answer: bool,
    ) -> Vec<QueuedEvent> {
        let persistence = &mut self.publisher.persistence;
        let mut events = Vec::new();
        if persistence.is_new() {
            let title = derive_title(&text);
            let warnings = persistence.create_log(
                &self.tool.command_builder.cwd,
                self.edits.paths.additional_directories(),
                &title,
                self.runner.engine.tool_state(),
            );
            events.push(TranscriptUpdate::TitleChanged { title }.into());
            events.extend(warnings.into_iter().map(QueuedEvent::from));
        }
        let record = StoredRecord::Prompt { content, text: (!is_answer).then_some(text) };
        events.extend(persistence.write_record(&record).map(QueuedEvent::from));
        events
    }
}
