//! The screen as an output reader presents it to the classifier.

use std::time::Duration;

use super::tui_state::TuiState;
use super::widgets::menu::Menu;
use crate::emulator::Emulator;

pub enum ScreenView<'a> {
    /// The screen does not show the last input, or the tool's response to it, yet.
    Changing,
    Line(CursorLineView<'a>),
    /// The tool is a TUI.
    Tui {
        state: &'a TuiState,
        /// How long the screen has been unchanged.
        stable_time: Duration,
        /// The keys that were written last have not changed the screen yet.
        is_key_pending: bool,
        /// The cursor line, which may be a question that the profile does not describe.
        line: CursorLineView<'a>,
    },
}

#[derive(Clone, Copy)]
pub struct CursorLineView<'a> {
    pub emulator: &'a Emulator,
    /// The new text on the cursor line.
    pub line: &'a str,
    /// The offset in `line` of what a line editor has printed since it enabled bracketed paste,
    /// which is usually just its prompt.
    pub editor_offset: Option<usize>,
    /// Bracketed paste is enabled.
    pub is_paste_enabled: bool,
    /// The line editor has not accepted the last message: it is known to disable bracketed paste
    /// when it accepts one, and has not done so.
    pub is_editing_message: bool,
    /// The line editor has treated the Enter after the message as a line break, and shows a new,
    /// empty line.
    pub is_message_unsubmitted: bool,
    /// A prefix of the last message or answer.
    pub last_input: &'a str,
    pub output_since_input: OutputSinceInput,
    /// The number of the first row below the row that received the last input.
    pub first_row: usize,
    /// A command of the shell shim owns the terminal, so the profile's patterns do not apply.
    pub is_in_shell_shim: bool,
    pub expected_input: ExpectedInput<'a>,
    /// The client can ask its user without ending the turn.
    pub supports_elicitation: bool,
    /// How long the alternate screen has been active without the user being notified.
    pub alternate_screen_time: Duration,
}

impl<'a> CursorLineView<'a> {
    /// The cursor line, with no information about a line editor or the last input.
    pub fn new(emulator: &'a Emulator, expected_input: ExpectedInput<'a>) -> Self {
        Self {
            emulator,
            line: emulator.cursor_line(),
            editor_offset: None,
            is_paste_enabled: false,
            is_editing_message: false,
            is_message_unsubmitted: false,
            last_input: "",
            output_since_input: OutputSinceInput::Lines,
            first_row: 0,
            is_in_shell_shim: false,
            expected_input,
            supports_elicitation: false,
            alternate_screen_time: Duration::ZERO,
        }
    }

    /// The offset in `line` of the line editor's text, unless that text is blank.
    pub(super) fn find_editor_text(&self) -> Option<usize> {
        self.editor_offset.filter(|&start| !self.line[start..].trim().is_empty())
    }

    /// Whether a space, or a cursor movement in its place, separates the cursor from the text.
    pub(super) fn has_gap_before_cursor(&self) -> bool {
        self.line.ends_with(' ') || self.emulator.cursor().is_past_text_end
    }

    /// Whether an answer could start at the cursor. Unlike [`Self::has_gap_before_cursor`], this
    /// also accepts an active line editor and full-width punctuation, which needs no space.
    pub(super) fn can_start_answer_at_cursor(&self) -> bool {
        self.is_paste_enabled || self.has_gap_before_cursor() || self.line.ends_with(['？', '：'])
    }
}

/// What the tool has printed since the last input.
#[derive(Clone, Copy, PartialEq)]
pub enum OutputSinceInput {
    Nothing,
    /// No complete line, other than the echo.
    NoLines,
    Lines,
}

/// What the tool's next input request is expected to be.
#[derive(Clone, Copy, PartialEq)]
pub enum ExpectedInput<'a> {
    Anything,
    /// The message has more lines. If its first line answered a nested prompt such as `(Pdb) `,
    /// `nested_prompt` is that prompt. Otherwise it is empty.
    NextLine {
        nested_prompt: &'a str,
    },
    /// The tool was at its prompt when output arrived, perhaps from a background job, and may still
    /// be there.
    SamePrompt,
    /// A key was pressed in `previous_menu`. If the menu is unchanged after `timeout`, the key had
    /// no effect. With `may_submit`, the key may also have closed the menu.
    MenuResponse {
        previous_menu: &'a Menu,
        timeout: Duration,
        may_submit: bool,
    },
    /// The user has sent a `keys:` message, which applies to whatever the tool shows.
    Keys,
}
