//! One pending read by the tool: at its prompt, at a question, or in a menu.
//!
//! Minutes can pass before the user answers, and the tool can continue without printing anything.
//! An [`InputRequest`] therefore stores the terminal state at its start, and each later sample is
//! compared with that state before a key is written.

use std::time::Duration;

use super::confirmation::Confirmation;
use super::input_readiness::{InputReadiness, has_same_group_and_modes};
use super::key_sequence::{InputMode, is_keys_message};
use super::pager::Pager;
use super::widgets::choice_list::{ChoiceItem, ChoiceList};
use super::widgets::menu::Menu;
use crate::engine::timeouts::BLOCKED_READ_DEBOUNCE;
use crate::engine::trace::{EngineStatus, InputKindSummary};
use crate::profile::{AnswerKind, Profile};
use crate::types::{ReadState, TerminalSample};

/// The kind of input that the tool requests.
pub enum InputKind {
    /// The tool is at its prompt. `is_certain` is false if the line could also be the end of a
    /// question, like `Press Enter to wipe bash$ `.
    Message {
        is_certain: bool,
    },
    /// The next line of a message, at a continuation prompt such as `... `.
    NextLine,
    Permission(Confirmation),
    Secret,
    /// A free-text answer.
    Text,
    NextPage(Pager),
    /// A selection in a menu whose items have not been enumerated yet.
    Menu,
    Choice(ChoiceList),
    /// Keys for a full screen or an unrecognised drawing, which only the user can choose.
    Keys,
    /// No pattern matches the line, and it does not look like a question.
    Unknown,
}

impl InputKind {
    /// Applies the `answer` and `choices` keys of the question rule that produced `confirmation`.
    /// For a text or a choice, also returns the title to show the user.
    pub fn from_confirmation(
        confirmation: Confirmation,
        profile: &Profile,
    ) -> (Self, Option<String>) {
        let Some(rule) = confirmation.rule_index.map(|index| &profile.questions[index]) else {
            return (Self::Permission(confirmation), None);
        };
        let items = Vec::from_iter(
            rule.choices.iter().map(|choice| ChoiceItem::new(&choice.name, &choice.keys)),
        );
        match rule.answer {
            AnswerKind::Secret => (Self::Secret, None),
            AnswerKind::Text => (Self::Text, Some(confirmation.call.title)),
            AnswerKind::YesNo if items.is_empty() => (Self::Permission(confirmation), None),
            AnswerKind::YesNo => {
                (Self::Choice(ChoiceList::from_single_select(items)), Some(confirmation.call.title))
            }
        }
    }
}

/// A question that the program redraws after each key.
pub struct Widget {
    /// The number of its first row.
    pub top_row: usize,
    pub title: String,
    pub menu: Option<Menu>,
}

pub struct InputRequest {
    pub kind: InputKind,
    pub line: String,
    pub widget: Option<Widget>,
    /// The text of the widget or other drawing.
    pub screen_text: String,
    pub has_application_keys: bool,
    /// The output since the previous request, or `None` if that was very long.
    pub preceding_output: Option<String>,
    /// The terminal state at the start of the request.
    pub sample: TerminalSample,
    pub input_mode: InputMode,
    /// A turn has ended at this request, so the user has seen `line` before their next message.
    pub is_seen_by_user: bool,
    /// That turn was ended for a queued `keys:` message, so those keys are accepted although the
    /// user wrote them earlier.
    pub accepts_queued_keys: bool,
    /// The time of the first of the consecutive samples that have shown the tool as busy.
    pub busy_since: Option<Duration>,
}

/// How the screen compares with the screen at the start of the request.
#[derive(Clone, Copy, PartialEq)]
pub enum ScreenChange {
    Unchanged,
    /// The screen is being redrawn.
    Redrawing,
    Changed,
}

/// Whether a request is still pending, according to both the screen and a sample.
#[derive(Clone, Copy, PartialEq)]
pub enum RequestValidity {
    Pending,
    /// Another sample is needed.
    Uncertain,
    Expired,
}

impl InputRequest {
    pub fn new(
        kind: InputKind,
        line: String,
        sample: TerminalSample,
        input_mode: InputMode,
    ) -> Self {
        Self {
            kind,
            line,
            widget: None,
            screen_text: String::new(),
            has_application_keys: false,
            preceding_output: Some(String::new()),
            sample,
            input_mode,
            is_seen_by_user: false,
            accepts_queued_keys: false,
            busy_since: None,
        }
    }

    pub fn menu(&self) -> Option<&Menu> {
        self.widget.as_ref()?.menu.as_ref()
    }

    /// Whether a turn has ended at this request, with a notice that asks the user to answer it.
    pub fn is_awaiting_user_message(&self) -> bool {
        self.is_seen_by_user && !matches!(self.kind, InputKind::Message { .. })
    }

    /// Whether the user's `message` is the answer to this request.
    pub fn accepts_as_answer(&self, message: &str) -> bool {
        self.is_awaiting_user_message()
            && (!matches!(self.kind, InputKind::Keys) || is_keys_message(message))
    }

    /// Checks whether the request is still pending. `screen_change` alone is not sufficient, since
    /// a question that times out may print nothing.
    pub fn revalidate(
        &mut self,
        now: Duration,
        screen_change: ScreenChange,
        sample: TerminalSample,
        readiness: InputReadiness,
    ) -> RequestValidity {
        if sample.is_stale || screen_change == ScreenChange::Redrawing {
            return RequestValidity::Uncertain;
        }
        // If the question was asked with a timeout (`Polling`) and the tool is now blocked in a
        // read, the question has timed out and other code is reading.
        let is_question = !matches!(self.kind, InputKind::Message { .. });
        let is_another_read =
            self.sample.read_state == ReadState::Polling && readiness.is_blocked_in_read();
        if screen_change == ScreenChange::Changed
            || !has_same_group_and_modes(self.sample, sample)
            || is_question && is_another_read
        {
            return RequestValidity::Expired;
        }
        // A process that samples do not cover may draw a full screen, so the tool can appear busy
        // while it waits. Ignoring that is safe, since only the user's own keys are written there.
        if !readiness.is_busy() || matches!(self.kind, InputKind::Keys) {
            self.busy_since = None;
            return RequestValidity::Pending;
        }
        // An event loop wakes periodically, but a blocking read returns only once.
        let was_blocking_read =
            self.sample.is_canonical || self.sample.read_state == ReadState::BlockedInRead;
        let busy_time = now.saturating_sub(*self.busy_since.get_or_insert(now));
        if was_blocking_read && busy_time >= BLOCKED_READ_DEBOUNCE {
            RequestValidity::Expired
        } else {
            RequestValidity::Uncertain
        }
    }

    pub fn to_engine_status(&self) -> EngineStatus {
        let summary = match &self.kind {
            InputKind::Permission(_) if self.menu().is_some() => InputKindSummary::Menu,
            InputKind::Message { .. } => InputKindSummary::Message,
            InputKind::Permission(confirmation) => InputKindSummary::Permission {
                allow: confirmation.allow.clone(),
                reject: confirmation.reject.clone(),
            },
            InputKind::Choice(choices) if self.menu().is_none() => InputKindSummary::Choice(
                choices.items.iter().map(|item| (item.name.clone(), item.keys.clone())).collect(),
            ),
            InputKind::Menu | InputKind::Choice(_) => InputKindSummary::Menu,
            InputKind::Text => InputKindSummary::Text,
            InputKind::Secret => InputKindSummary::Secret,
            InputKind::NextPage(_) | InputKind::Keys => InputKindSummary::Keys,
            InputKind::NextLine | InputKind::Unknown => InputKindSummary::Unknown,
        };
        let evidence = match (self.input_mode, self.sample.read_state) {
            (InputMode::Tui { .. }, _) => "the screen has matched and stayed calm",
            (_, ReadState::BlockedInRead) => "it is blocked in a read of the terminal",
            (_, ReadState::Polling) => "it listens to the terminal, among other things",
            (InputMode::Raw { .. } | InputMode::Paste, _) => {
                "a line editor has turned canonical mode off"
            }
            (InputMode::Canonical { .. }, _) => "only that the screen has held still",
        };
        let is_paste_enabled =
            matches!(self.input_mode, InputMode::Paste | InputMode::Tui { is_paste_enabled: true });
        EngineStatus::Waiting {
            input_kind: summary,
            line: self.line.clone(),
            is_drawn: self.widget.is_some(),
            sample: self.sample,
            is_paste_enabled,
            evidence,
        }
    }
}
