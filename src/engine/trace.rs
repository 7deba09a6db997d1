//! A diagnostic trace of the engine's decisions. `replay --explain` and `check` show it to the
//! author of a profile.

use crate::types::{ProcessExit, TerminalSample, TurnOutcome};

pub enum TraceEvent {
    Line(String, LineDisposition),
    /// The profile's question with this index has matched.
    QuestionMatched(usize),
    InputRequested(EngineStatus),
    /// A turn has ended, with the tool in this state.
    TurnEnded(TurnOutcome, EngineStatus),
}

/// Where a line of output was routed.
#[derive(Clone, Copy, PartialEq)]
pub enum LineDisposition {
    Reply,
    Notice,
    /// The output of a tool call.
    CallOutput,
    /// The `[[rule]]` with this index has consumed the line.
    Rule(usize),
    /// The `[[json]]` rule with this index has consumed the line.
    JsonRule(usize),
    /// A rule has matched, but the following lines decide whether it applies. The line is traced
    /// again when that is known.
    Buffered,
    Dropped(&'static str),
}

pub enum EngineStatus {
    Working,
    Waiting {
        input_kind: InputKindSummary,
        line: String,
        is_drawn: bool,
        sample: TerminalSample,
        is_paste_enabled: bool,
        evidence: &'static str,
    },
    /// A JSON tool has reported that it waits for input.
    ReportedWaiting(InputKindSummary),
    Exited(ProcessExit),
}

/// The kind of input that the tool waits for.
#[derive(Clone, PartialEq)]
pub enum InputKindSummary {
    Message,
    Permission {
        allow: String,
        reject: String,
    },
    /// The label of each choice, and the keys that select it.
    Choice(Vec<(String, String)>),
    Menu,
    Text,
    Secret,
    /// Keys for a pager, a full screen or an unknown drawing.
    Keys,
    Unknown,
}

impl std::fmt::Display for EngineStatus {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (input_kind, line, evidence) = match self {
            Self::Working => return formatter.write_str("is still working"),
            Self::Exited(exit) => return exit.fmt(formatter),
            Self::ReportedWaiting(input_kind) => {
                (input_kind, String::new(), "a `[[json]]` rule has matched")
            }
            Self::Waiting { input_kind, line, evidence, .. } => {
                (input_kind, line.trim().replace('\n', " "), *evidence)
            }
        };
        let description = match input_kind {
            InputKindSummary::Message => "is ready",
            InputKindSummary::Permission { .. } => "asks for permission",
            InputKindSummary::Text => "asks for text",
            InputKindSummary::Secret => "asks for a password",
            InputKindSummary::Choice(_) => "asks for one of several answers",
            InputKindSummary::Menu => "shows a menu",
            InputKindSummary::Keys => "shows a pager, a full screen or an unknown drawing",
            InputKindSummary::Unknown => "waits, but `ready` does not match,",
        };
        let location = if line.is_empty() { String::new() } else { format!(" at `{line}`") };
        write!(formatter, "{description}{location}. Evidence: {evidence}")
    }
}
