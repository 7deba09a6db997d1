//! Presents the tool's questions to the user, one at a time, for every driver.
//!
//! A yes/no question becomes a permission request. A question for text or a choice becomes an
//! elicitation if the client supports those. Any other question is deferred: the turn ends with a
//! notice, and the user's next message is the answer.

mod permission;
mod permission_cache;
mod question;

use std::sync::Arc;

use permission::OpenPermission;
pub use permission::{PermissionQuestion, ReportedPermission};
use permission_cache::PermissionCache;
pub use permission_cache::PermissionContext;
pub use question::{INTERRUPT_MESSAGE, Question, QuestionKind, QuestionSource, format_location};

use crate::engine::detect::key_sequence::KEYS_MESSAGE_EXAMPLE;
use crate::engine::event::EngineEvent;
use crate::engine::transcript::{OpenToolCall, Transcript};
use crate::profile::Profile;
use crate::types::{Prompt, Severity, ToolCallId, TurnOutcome, UserAnswer, UserResponse};

/// Proof that the user has allowed a tool call. Only [`apply_permission_decision`] creates one, and
/// a driver sends a yes only in exchange for one.
pub struct PermissionGrant(ToolCallId);

impl PermissionGrant {
    pub fn call(&self) -> ToolCallId {
        self.0
    }
}

/// What a driver sends to the tool for its current question.
pub enum Answer {
    Allow(PermissionGrant),
    Reject,
    Text(String),
    /// The `indices` of the items that the user has named in `text`.
    Select {
        indices: Vec<usize>,
        text: String,
    },
}

/// The next step for a question.
pub enum QuestionAction {
    /// The user has been asked, and has not responded yet.
    Wait,
    Send(Answer),
    /// End the turn with this notice, and take the next message as the answer.
    Defer(String),
    EndTurn(TurnOutcome),
    /// Interrupt the tool, and then end the turn with this outcome.
    Interrupt(TurnOutcome),
}

/// The conditions under which a question is presented.
#[derive(Clone, Copy)]
pub struct QuestionConditions {
    pub supports_elicitation: bool,
    /// The tool is starting, so an interrupt would terminate it.
    pub is_starting: bool,
}

/// The request with which a question has been presented to the user.
enum PresentedQuestion {
    Permission(Box<OpenPermission>),
    Elicitation(ToolCallId),
}

impl PresentedQuestion {
    fn call(&self) -> ToolCallId {
        match self {
            Self::Permission(permission) => permission.call,
            Self::Elicitation(call) => *call,
        }
    }
}

struct OpenRequest {
    request: PresentedQuestion,
    /// The response is stored until the driver confirms that the tool still asks the question.
    response: Option<UserResponse>,
}

pub struct Interaction {
    profile: Arc<Profile>,
    source: QuestionSource,
    open_request: Option<OpenRequest>,
    permission_cache: PermissionCache,
    /// The tool calls that were open when a question was deferred. The next turn reopens them.
    suspended_calls: Vec<OpenToolCall>,
}

impl Interaction {
    pub fn new(profile: Arc<Profile>, source: QuestionSource) -> Self {
        Self {
            profile,
            source,
            open_request: None,
            permission_cache: PermissionCache::default(),
            suspended_calls: Vec::new(),
        }
    }

    pub fn has_open_request(&self) -> bool {
        self.open_request.is_some()
    }

    pub fn is_awaiting_response(&self) -> bool {
        self.open_request.as_ref().is_some_and(|open| open.response.is_none())
    }

    /// Stores `answer` if it is the first response to the open request. Returns whether it is.
    pub fn store_response(&mut self, answer: UserAnswer) -> bool {
        match &mut self.open_request {
            Some(OpenRequest { request, response: response @ None })
                if request.call() == answer.call =>
            {
                *response = Some(answer.choice);
                true
            }
            _ => false,
        }
    }

    /// Presents `question`, which the tool asks right now, or resolves the user's response to it.
    pub fn handle_question(
        &mut self,
        question: Question,
        conditions: QuestionConditions,
        transcript: &mut Transcript,
    ) -> QuestionAction {
        if self.is_awaiting_response() {
            return QuestionAction::Wait;
        }
        let Some(OpenRequest { request, response: Some(response) }) = self.open_request.take()
        else {
            return self.present_question(question, conditions, transcript);
        };
        match request {
            PresentedQuestion::Permission(permission) => {
                self.resolve_permission(*permission, &response, transcript)
            }
            PresentedQuestion::Elicitation(_) => {
                self.resolve_elicitation(&question, response, conditions, transcript)
            }
        }
    }

    fn present_question(
        &mut self,
        question: Question,
        conditions: QuestionConditions,
        transcript: &mut Transcript,
    ) -> QuestionAction {
        let choices = match question.kind {
            QuestionKind::Permission(permission) => {
                return self.request_permission(permission, transcript);
            }
            QuestionKind::Secret => {
                return self.refuse_secret(question.text, conditions, transcript);
            }
            QuestionKind::Text if conditions.supports_elicitation => None,
            // A choice is never a permission request, because some clients approve those
            // automatically.
            QuestionKind::Choice(choices) if conditions.supports_elicitation => Some(choices),
            QuestionKind::Text
            | QuestionKind::Choice(_)
            | QuestionKind::Screen(_)
            | QuestionKind::AmbiguousPrompt
            | QuestionKind::Unrecognized => return self.defer_question(&question, transcript),
        };
        let call = transcript.request_elicitation(question.text.trim().to_owned(), choices);
        self.await_response(PresentedQuestion::Elicitation(call))
    }

    fn await_response(&mut self, request: PresentedQuestion) -> QuestionAction {
        self.open_request = Some(OpenRequest { request, response: None });
        QuestionAction::Wait
    }

    // Permission requests.

    fn request_permission(
        &mut self,
        question: PermissionQuestion,
        transcript: &mut Transcript,
    ) -> QuestionAction {
        let (permission, request_event) = OpenPermission::open(question, transcript);
        if let Some(key) = &permission.cache_key
            && let Some(is_allowed) = self.permission_cache.get(key)
        {
            return apply_permission_decision(permission, is_allowed, transcript);
        }
        transcript.flush_text();
        transcript.push_event(request_event);
        self.await_response(PresentedQuestion::Permission(Box::new(permission)))
    }

    fn resolve_permission(
        &mut self,
        mut permission: OpenPermission,
        response: &UserResponse,
        transcript: &mut Transcript,
    ) -> QuestionAction {
        let is_allowed = matches!(response, UserResponse::Allow | UserResponse::AllowAlways);
        if matches!(response, UserResponse::AllowAlways | UserResponse::RejectAlways)
            && let Some(key) = permission.cache_key.take()
        {
            self.permission_cache.insert(key, is_allowed);
        }
        apply_permission_decision(permission, is_allowed, transcript)
    }

    /// Closes the open permission request if the tool has continued with its call without an
    /// answer. Returns whether it has.
    pub fn close_superseded_permission(&mut self, transcript: &mut Transcript) -> bool {
        let is_superseded = |open: &mut OpenRequest| match &open.request {
            PresentedQuestion::Permission(permission) => permission.close_if_superseded(transcript),
            PresentedQuestion::Elicitation(_) => false,
        };
        self.open_request.take_if(is_superseded).is_some()
    }

    // Text, choices and secrets.

    fn resolve_elicitation(
        &self,
        question: &Question,
        response: UserResponse,
        conditions: QuestionConditions,
        transcript: &mut Transcript,
    ) -> QuestionAction {
        let is_on_terminal = self.source == QuestionSource::Terminal;
        // On a terminal, a blank line would accept the tool's default.
        let is_usable =
            |text: &str| if is_on_terminal { !text.trim().is_empty() } else { !text.is_empty() };
        match (response, &question.kind) {
            (UserResponse::Text(text), _) if is_usable(&text) => {
                self.resolve_text(question, text, transcript)
            }
            (UserResponse::MultiSelect(names), QuestionKind::Choice(choices))
                if choices.is_multi_select =>
            {
                match choices.find_items(names.iter().map(String::as_str)) {
                    Ok(indices) => {
                        QuestionAction::Send(Answer::Select { indices, text: names.join("\n") })
                    }
                    Err(name) => self.reject_unknown_item(question, name, transcript),
                }
            }
            _ if !is_on_terminal => QuestionAction::Send(Answer::Reject),
            (UserResponse::Reject, _) if !conditions.is_starting => {
                QuestionAction::Interrupt(TurnOutcome::Completed)
            }
            _ => self.defer_question(question, transcript),
        }
    }

    /// Converts the user's `text`, from an elicitation or a message, to the answer to `question`.
    pub fn resolve_text(
        &self,
        question: &Question,
        text: String,
        transcript: &mut Transcript,
    ) -> QuestionAction {
        let QuestionKind::Choice(choices) = question.kind else {
            return QuestionAction::Send(Answer::Text(text));
        };
        match choices.parse_answer(&text) {
            Ok(indices) => QuestionAction::Send(Answer::Select { indices, text }),
            Err(name) => self.reject_unknown_item(question, name, transcript),
        }
    }

    fn reject_unknown_item(
        &self,
        question: &Question,
        name: &str,
        transcript: &mut Transcript,
    ) -> QuestionAction {
        let consequence = match self.source {
            QuestionSource::Terminal => format!(
                "nothing was typed.\nTo type something else, send keys, as in {KEYS_MESSAGE_EXAMPLE}."
            ),
            QuestionSource::JsonRequest => "it was not sent.".into(),
        };
        let notice = format!("\"{name}\" names none of the items, so {consequence}");
        transcript.push_notice(Severity::Warning, notice);
        self.defer_question(question, transcript)
    }

    fn refuse_secret(
        &self,
        question_text: &str,
        conditions: QuestionConditions,
        transcript: &mut Transcript,
    ) -> QuestionAction {
        let asker = format_asker(&self.profile, transcript);
        if self.source == QuestionSource::JsonRequest {
            let notice = format!(
                "{asker} asked for a secret, which does not belong in a chat, so it got no answer. \
                 Give it the secret in a terminal.\n{question_text}"
            );
            transcript.push_notice(Severity::Warning, notice);
            return QuestionAction::Send(Answer::Reject);
        }
        let cause = format!(
            "{asker} was interrupted{}\nIt asks for a password, which does not belong in a chat. \
             Log in or unlock the key from a terminal, then try again.",
            format_location(question_text)
        );
        if conditions.is_starting {
            QuestionAction::EndTurn(TurnOutcome::AuthRequired(cause))
        } else {
            QuestionAction::Interrupt(TurnOutcome::Failed(cause))
        }
    }

    // Deferred questions.

    pub fn defer_question(&self, question: &Question, transcript: &Transcript) -> QuestionAction {
        let asker = format_asker(&self.profile, transcript);
        QuestionAction::Defer(question.format_deferral(&asker, self.source))
    }

    /// Shows the `notice` of a [`QuestionAction::Defer`]. No tool call may outlast its turn, so the
    /// calls that continue after the answer are suspended.
    pub fn emit_deferral(&mut self, notice: String, transcript: &mut Transcript) {
        if self.source == QuestionSource::JsonRequest {
            self.suspended_calls = transcript.suspend_calls();
        }
        transcript.push_notice(Severity::Info, notice);
    }

    pub fn resume_suspended_calls(&mut self, transcript: &mut Transcript) {
        transcript.resume_calls(std::mem::take(&mut self.suspended_calls));
    }

    pub fn discard_suspended_calls(&mut self) {
        self.suspended_calls.clear();
    }

    /// Fails if `prompt` was written before the user saw the deferred question `question_text`,
    /// because it then cannot be meant as the answer.
    pub fn check_answer_order(&self, prompt: &Prompt, question_text: &str) -> Result<(), String> {
        if !prompt.was_queued || prompt.text.trim() == INTERRUPT_MESSAGE {
            return Ok(());
        }
        let action = match self.source {
            QuestionSource::Terminal => format!("began to wait{}", format_location(question_text)),
            QuestionSource::JsonRequest => "asked its question.".into(),
        };
        Err(format!(
            "This message was not sent, because you wrote it before `{}` {action}\n\
             Answer that first, and then send it again:\n{}",
            self.profile.name, prompt.text
        ))
    }

    /// Cancels the open request in the client. Returns whether this discards a yes, a text or a
    /// selection that the user has already given.
    pub fn cancel_request(&mut self, transcript: &mut Transcript) -> bool {
        let Some(OpenRequest { request, response }) = self.open_request.take() else {
            return false;
        };
        match request {
            PresentedQuestion::Permission(permission) => permission.mark_cancelled(transcript),
            PresentedQuestion::Elicitation(call) => {
                transcript.push_event(EngineEvent::ElicitationCancelled { call })
            }
        }
        matches!(
            response,
            Some(
                UserResponse::Allow
                    | UserResponse::AllowAlways
                    | UserResponse::Text(_)
                    | UserResponse::MultiSelect(_)
            )
        )
    }
}

/// The only function that allows a tool call.
fn apply_permission_decision(
    permission: OpenPermission,
    is_allowed: bool,
    transcript: &mut Transcript,
) -> QuestionAction {
    if is_allowed {
        let grant = PermissionGrant(permission.call);
        permission.mark_allowed(transcript);
        QuestionAction::Send(Answer::Allow(grant))
    } else {
        permission.mark_rejected(transcript);
        QuestionAction::Send(Answer::Reject)
    }
}

/// Formats the subject of a notice about a question: the tool, or its running shell command.
pub fn format_asker(profile: &Profile, transcript: &Transcript) -> String {
    if transcript.is_in_shell_command() {
        "The command".into()
    } else {
        format!("`{}`", profile.name)
    }
}
