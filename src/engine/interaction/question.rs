//! The questions that a driver passes to [`Interaction`](super::Interaction), and their notices.

use super::permission::PermissionQuestion;
use crate::engine::detect::key_sequence::KEYS_MESSAGE_EXAMPLE;
use crate::engine::detect::widgets::choice_list::ChoiceList;

/// The message with which the user interrupts a tool whose question is deferred.
pub const INTERRUPT_MESSAGE: &str = "^C";

/// How a driver receives its questions, which determines the answers that are possible.
#[derive(Clone, Copy, PartialEq)]
pub enum QuestionSource {
    /// The question is detected on the terminal. Only a yes/no question can be rejected. Any other
    /// stays pending until it is answered or the tool is interrupted.
    Terminal,
    /// The tool sends a request. Every request can be rejected with the profile's `reject`, and the
    /// tool's open calls continue after the answer.
    JsonRequest,
}

pub struct Question<'a> {
    pub text: &'a str,
    pub kind: QuestionKind<'a>,
}

pub enum QuestionKind<'a> {
    Permission(PermissionQuestion<'a>),
    Text,
    Choice(&'a ChoiceList),
    /// A password or another secret, which is never requested from the user.
    Secret,
    /// A full screen or an unrecognized widget with this text. It accepts only a `keys:` message.
    Screen(&'a str),
    /// A line that matches the tool's prompt, but may be the end of a question.
    AmbiguousPrompt,
    /// A line that matches no pattern, and does not look like a question.
    Unrecognized,
}

impl Question<'_> {
    /// Formats the notice that tells the user how to answer with their next message. `asker` is the
    /// subject of its first sentence.
    pub(super) fn format_deferral(&self, asker: &str, source: QuestionSource) -> String {
        let location = match source {
            QuestionSource::Terminal => format_location(self.text),
            QuestionSource::JsonRequest => format!(" at: {}", self.text),
        };
        match self.kind {
            QuestionKind::Screen(screen_text) => format!(
                "{asker} shows a full screen or a drawing, which can't take a message.\n\
                 Send it keys, as in {KEYS_MESSAGE_EXAMPLE}, or {INTERRUPT_MESSAGE} to end it. \
                 It shows:\n{screen_text}"
            ),
            QuestionKind::Choice(choices) => format!(
                "{asker} is waiting for a choice{location}\n{} {INTERRUPT_MESSAGE} interrupts it.",
                choices.format_list()
            ),
            QuestionKind::AmbiguousPrompt => format!("{asker} may be asking something{location}"),
            QuestionKind::Permission(_)
            | QuestionKind::Text
            | QuestionKind::Secret
            | QuestionKind::Unrecognized => format!(
                "{asker} is waiting for input{location}\n\
                 Your next message is the answer, and {INTERRUPT_MESSAGE} interrupts it."
            ),
        }
    }
}

/// Formats the end of a sentence that quotes the `line` at which the tool waits: ` at: Name:`.
pub fn format_location(line: &str) -> String {
    match line.trim() {
        "" => String::new(),
        line => format!(" at: {line}"),
    }
}
