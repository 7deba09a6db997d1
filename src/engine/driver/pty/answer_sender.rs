//! Encodes an answer as a key sequence, or as the moves through a menu.

use super::menu_navigation::{MenuNavigator, NavigationStep};
use crate::engine::detect::ExpectedInput;
use crate::engine::detect::input_request::{InputKind, InputRequest};
use crate::engine::detect::key_sequence::{KeySequence, KeySequenceKind};
use crate::engine::detect::text::escape_control_chars;
use crate::engine::driver::context::EngineContext;
use crate::engine::interaction::{Answer, PermissionContext, format_asker};
use crate::engine::keys::{SampleContext, encode};
use crate::types::Severity;

#[derive(Default)]
pub struct AnswerSender {
    /// `Some` while a menu is being enumerated or an item is being selected.
    navigator: Option<MenuNavigator>,
    /// The title of what looked like a menu in this turn, but did not react to an arrow key.
    unresponsive_menu_title: Option<String>,
}

impl AnswerSender {
    pub fn is_navigating(&self) -> bool {
        self.navigator.is_some()
    }

    pub fn expected_input(&self) -> Option<ExpectedInput<'_>> {
        self.navigator.as_ref().map(MenuNavigator::get_expected_input)
    }

    pub fn is_unresponsive_menu(&self, request: &InputRequest) -> bool {
        let title = self.unresponsive_menu_title.as_ref();
        request.menu().is_some_and(|menu| title == Some(&menu.title))
    }

    /// Encodes `answer` to `request`. For a menu, begins to navigate instead, and returns `None`.
    /// The user's text is added to `permission_context`.
    pub fn encode_answer(
        &mut self,
        answer: Answer,
        request: &InputRequest,
        permission_context: &mut PermissionContext,
    ) -> Option<KeySequence> {
        match (answer, &request.kind) {
            (Answer::Allow(grant), InputKind::Permission(confirmation)) => {
                let kind = KeySequenceKind::Allow(grant.call());
                self.encode_decision(kind, &confirmation.allow, request)
            }
            (Answer::Reject, InputKind::Permission(confirmation)) => {
                self.encode_decision(KeySequenceKind::Reject, &confirmation.reject, request)
            }
            (Answer::Select { indices, text }, InputKind::Choice(choices)) => {
                permission_context.record_user_input(&text);
                if let Some(menu) = request.menu() {
                    let kind = KeySequenceKind::Text;
                    self.navigator =
                        Some(MenuNavigator::for_selection(menu, choices, indices, kind));
                    return None;
                }
                let keys =
                    indices.iter().map(|&index| choices.items[index].keys.as_str()).collect();
                Some(encode::encode_answer(KeySequenceKind::Text, keys, "\r", request.input_mode))
            }
            (Answer::Text(text), _) => {
                // A second line would answer the next question.
                let line = text.trim_end_matches(['\r', '\n']).replace('\n', " ");
                permission_context.record_user_input(&line);
                let keys = escape_control_chars(&line);
                Some(encode::encode_answer(KeySequenceKind::Text, keys, "\r", request.input_mode))
            }
            // No keys exist for an answer of another kind than the question.
            (Answer::Allow(_) | Answer::Reject | Answer::Select { .. }, _) => None,
        }
    }

    /// `answer` is the text to write, or the name of the menu item to select.
    fn encode_decision(
        &mut self,
        kind: KeySequenceKind,
        answer: &str,
        request: &InputRequest,
    ) -> Option<KeySequence> {
        let Some(menu) = request.menu() else {
            return Some(encode::encode_answer(kind, answer.to_owned(), "\r", request.input_mode));
        };
        let index = menu.choices.items.iter().position(|item| item.name == answer)?;
        self.navigator = Some(MenuNavigator::for_selection(menu, &menu.choices, vec![index], kind));
        None
    }

    /// Begins to move through the menu of `request` with the arrow keys, to find all its items.
    pub fn begin_enumeration(&mut self, request: &InputRequest) {
        self.navigator = request.menu().map(MenuNavigator::for_enumeration);
    }

    /// Returns the next keys of the navigation in progress. If there is none or it ends here,
    /// returns `None`, and `request` has been updated with the result.
    pub fn navigate_menu(
        &mut self,
        request: &mut InputRequest,
        sample: SampleContext,
        context: &mut EngineContext,
    ) -> Option<KeySequence> {
        let mut navigator = self.navigator.take()?;
        let Some(menu) = request.menu().filter(|menu| navigator.is_navigating(menu)) else {
            if navigator.answer_kind().is_some() && !navigator.may_have_submitted() {
                report_lost_answer(navigator.answer_kind(), context);
            }
            return None;
        };
        match navigator.advance(menu, sample.now) {
            NavigationStep::Press(sequence) => {
                self.navigator = Some(navigator);
                return Some(sequence);
            }
            NavigationStep::Confirm(sequence) => return Some(sequence),
            NavigationStep::Enumerated(choices, question_text) => {
                request.kind = InputKind::Choice(choices);
                request.line = question_text;
            }
            NavigationStep::Failed if let Some(kind) = navigator.answer_kind() => {
                if let KeySequenceKind::Allow(call) = kind {
                    context.transcript.revoke_call(call);
                }
                warn_user(
                    "did not show your choice as selected, so it was not confirmed.",
                    context,
                );
                request.kind = InputKind::Keys;
            }
            NavigationStep::Failed
                if sample.readiness.is_blocked_in_read() || navigator.has_enumeration_moved() =>
            {
                request.kind = InputKind::Keys
            }
            // Nothing moved, and the tool is not blocked in a read. It may be showing a list of its
            // tasks while it works.
            NavigationStep::Failed => self.unresponsive_menu_title = Some(menu.title.clone()),
        }
        None
    }
}

/// Reports that an answer has not reached the tool. `kind` is that of its keys, if any were
/// written.
pub fn report_lost_answer(kind: Option<KeySequenceKind>, context: &mut EngineContext) {
    if let Some(KeySequenceKind::Allow(call)) = kind {
        context.transcript.revoke_call(call);
    }
    warn_user("had stopped waiting for your answer, and did not get it.", context);
}

/// Shows a warning in which `predicate` follows the name of the tool or its shell command.
pub fn warn_user(predicate: &str, context: &mut EngineContext) {
    let asker = format_asker(&context.profile, &context.transcript);
    context.transcript.push_notice(Severity::Warning, format!("{asker} {predicate}"));
}
