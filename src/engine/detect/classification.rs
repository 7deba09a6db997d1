//! The result of classifying a screen.

use super::input_request::{InputKind, Widget};
use super::pager::Pager;

/// In each variant, `start` is a byte offset in the cursor line.
pub enum Classification {
    Busy,
    /// The tool has been idle for `LONG_IDLE_THRESHOLD` at unrecognised output. The user is
    /// notified, and the turn continues.
    LongIdle,
    /// The profile's question rule at `index` matches.
    ProfileQuestion {
        index: usize,
        start: usize,
    },
    /// The tool's prompt. `is_certain` is false if it could also be the end of a question.
    Prompt {
        start: usize,
        is_certain: bool,
    },
    /// A background job has printed over the prompt, which was not redrawn.
    HiddenPrompt,
    /// A program without a profile shows this prompt, its first.
    FirstPrompt(String),
    /// A program without a profile shows a new variant of its prompt.
    ChangedPrompt {
        start: usize,
    },
    /// The prompt for the next line of a message.
    ContinuationPrompt,
    /// A question, or another line at which the tool waits, that no pattern of the profile matches.
    DetectedQuestion(Box<DetectedQuestion>),
    Pager(Pager),
    /// The tool waits at a drawing that is not a recognised widget.
    UnknownDrawing,
    FullScreen,
    /// A full screen that keeps changing. It may exit by itself, but the user is notified.
    Animation,
    /// A TUI shows its input box, or a dialog that its profile describes.
    TuiInput,
}

pub struct DetectedQuestion {
    pub kind: InputKind,
    /// The question as it is shown to the user.
    pub text: String,
    pub layout: QuestionLayout,
}

/// How a question appears on the screen.
pub enum QuestionLayout {
    /// A line of ordinary output.
    Line,
    /// Ordinary output that lists the options, starting at row number `top_row`.
    List {
        top_row: usize,
    },
    Widget(Widget),
}
