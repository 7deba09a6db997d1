//! The state of a pseudo-terminal at one moment.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct TerminalSample {
    /// The terminal is in canonical mode: the driver collects a whole line before the tool gets it.
    /// Line editors turn that off while they wait, which is called raw mode.
    #[serde(rename = "canonical")]
    pub is_canonical: bool,
    #[serde(rename = "echo")]
    pub is_echo_enabled: bool,
    /// The driver turns Ctrl-C into a signal.
    #[serde(rename = "signals")]
    pub are_signals_enabled: bool,
    #[serde(rename = "blocked")]
    pub read_state: ReadState,
    /// The id of the foreground process group, or zero if that is not known.
    #[serde(rename = "job")]
    pub foreground_group: i32,
    /// How many bytes have been typed and not read.
    #[serde(rename = "unread")]
    pub unread_byte_count: usize,
    /// There is output that the engine has not been given, so its screen is out of date.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[serde(rename = "stale")]
    pub is_stale: bool,
}

/// Whether a process of the foreground process group is blocked on the terminal.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, PartialOrd, Serialize)]
pub enum ReadState {
    #[default]
    #[serde(rename = "no")]
    Running,
    /// One thread may be polling the terminal, but another is running. Only a TUI is examined so
    /// closely.
    #[serde(rename = "partly")]
    PartlyRunning,
    /// The operating system does not report it.
    #[serde(rename = "unknown")]
    Unknown,
    /// It would take input, but other things can wake it too, as in `poll`. So it may be working.
    #[serde(rename = "listening")]
    Polling,
    /// Only input can wake it, as in a plain `read`.
    #[serde(rename = "reading")]
    BlockedInRead,
}

/// The height of the terminal that tools get, unless their profile says otherwise.
pub const DEFAULT_ROW_COUNT: u16 = 500;
