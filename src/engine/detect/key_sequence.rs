//! Plain data that describes input for the tool. `keys` builds and writes it, and `output` uses it
//! to remove the echo.

use crate::types::{TerminalSample, ToolCallId};

const KEYS_MESSAGE_PREFIX: &str = "keys:";
/// Shows the syntax of a `keys:` message in notices and errors.
pub const KEYS_MESSAGE_EXAMPLE: &str = "`keys: down \"some text\" enter`";

/// The keys for one input request, such as a message or an answer with its Enter.
pub struct KeySequence {
    pub kind: KeySequenceKind,
    /// The keys, in chunks such as `y`, `es` and Enter. Each step is written only after the screen
    /// shows the previous one.
    pub steps: Vec<String>,
    pub echo: Echo,
    /// The text that is reported to the user if the sequence does not reach the tool.
    pub text: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum KeySequenceKind {
    Message,
    /// The answer that allows this tool call.
    Allow(ToolCallId),
    Reject,
    /// The answer to any other question.
    Text,
    /// A key for a pager, a menu, or a TUI that is starting.
    Navigate,
    /// The keys of a `keys:` message.
    Keys,
}

/// How the tool is expected to echo a key sequence, so that the echo can be removed from the reply.
#[derive(Clone, Copy)]
pub enum Echo {
    None,
    /// The echo ends at a line feed. If the tool might not echo at all, `first_char` distinguishes
    /// the echo from output.
    Line {
        first_char: Option<char>,
    },
    /// The line editor wraps the line itself, so the echo ends on the row that completes
    /// `non_blank_count` characters.
    Wrapped {
        non_blank_count: usize,
    },
    Paste {
        line_count: usize,
    },
    /// For single keys, the echo comes from the program, from the terminal driver, or not at all.
    Keys {
        is_from_driver: bool,
    },
}

/// How the tool reads input at one input request, which determines how text is encoded.
#[derive(Clone, Copy, PartialEq)]
pub enum InputMode {
    /// Canonical mode: the terminal driver buffers a line.
    Canonical { is_echo_enabled: bool },
    /// Raw mode: the program receives each key.
    Raw { is_echo_enabled: bool },
    /// Raw mode with bracketed paste enabled, so several lines can be sent as one text.
    Paste,
    /// The input box of a TUI.
    Tui { is_paste_enabled: bool },
}

impl InputMode {
    pub fn from_sample(sample: TerminalSample, is_paste_enabled: bool) -> Self {
        if sample.is_canonical {
            Self::Canonical { is_echo_enabled: sample.is_echo_enabled }
        } else if is_paste_enabled {
            Self::Paste
        } else {
            Self::Raw { is_echo_enabled: sample.is_echo_enabled }
        }
    }
}

pub fn is_keys_message(message: &str) -> bool {
    strip_keys_prefix(message).is_some()
}

/// Returns the text after `keys:`, or `None` if `message` does not start with that prefix.
pub fn strip_keys_prefix(message: &str) -> Option<&str> {
    let (prefix, key_list) = message.trim_start().split_at_checked(KEYS_MESSAGE_PREFIX.len())?;
    prefix.eq_ignore_ascii_case(KEYS_MESSAGE_PREFIX).then_some(key_list)
}
