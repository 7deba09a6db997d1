//! The kind of a tool, with the configuration that only that kind has.

use std::sync::{Arc, LazyLock};

use super::{Pattern, ScreenConfig, SendConfig, StdoutMode};

/// How a tool receives messages, and how its output is read.
pub enum DriverConfig {
    /// The tool keeps running and prints lines. Messages are typed at its `ready` prompt.
    Line { ready: Pattern },
    /// The tool keeps running and redraws its screen. Messages are typed into its input box.
    Tui { ready: Pattern, screen: Arc<ScreenConfig> },
    /// The tool is started for each message, and its exit ends the turn.
    OneShot { stdout: StdoutMode, is_message_on_stdin: bool },
    /// The tool keeps running, and exchanges JSON lines on stdin and stdout.
    Json { send: Arc<SendConfig> },
}

impl DriverConfig {
    /// Whether messages are typed into the tool's terminal.
    pub fn is_interactive(&self) -> bool {
        matches!(self, Self::Line { .. } | Self::Tui { .. })
    }

    pub fn is_tui(&self) -> bool {
        matches!(self, Self::Tui { .. })
    }

    pub fn is_one_shot(&self) -> bool {
        matches!(self, Self::OneShot { .. })
    }

    pub fn is_json(&self) -> bool {
        matches!(self, Self::Json { .. })
    }

    /// The pattern of the tool's prompt. It matches nothing if the tool is not interactive.
    pub fn ready(&self) -> &Pattern {
        static NEVER: LazyLock<Pattern> = LazyLock::new(Pattern::never);
        match self {
            Self::Line { ready } | Self::Tui { ready, .. } => ready,
            Self::OneShot { .. } | Self::Json { .. } => &NEVER,
        }
    }

    pub fn screen(&self) -> Option<&ScreenConfig> {
        if let Self::Tui { screen, .. } = self { Some(screen) } else { None }
    }

    pub fn send(&self) -> Option<&SendConfig> {
        if let Self::Json { send } = self { Some(send) } else { None }
    }

    pub fn stdout_mode(&self) -> StdoutMode {
        match self {
            Self::Line { .. } | Self::Tui { .. } => StdoutMode::Terminal,
            Self::OneShot { stdout, .. } => *stdout,
            Self::Json { .. } => StdoutMode::Json,
        }
    }

    pub fn is_stdout_piped(&self) -> bool {
        self.stdout_mode() != StdoutMode::Terminal
    }

    /// Whether the tool's stdin is a file or a pipe, and not its terminal.
    pub fn is_stdin_redirected(&self) -> bool {
        matches!(self, Self::OneShot { is_message_on_stdin: true, .. } | Self::Json { .. })
    }
}
