//! The inputs of the engine.

use std::collections::BTreeMap;

use crate::types::{
    ConfigOption, ConfigSelection, ProcessExit, Prompt, TerminalSample, ToolState, UserAnswer,
};

#[derive(Clone, Debug)]
pub enum Input<'a> {
    /// Bytes from the terminal.
    Output(&'a [u8]),
    /// Bytes that the tool has appended to its log. They precede the output that was read with
    /// them.
    Log(&'a [u8]),
    /// Bytes from the tool's stdout, if that is a pipe.
    Stdout(&'a [u8]),
    /// New lines of the tool's journal, the file in which it saves its conversation as JSON lines.
    Journal(&'a str),
    /// The current state of the terminal. Keys are written only in response to this input, so they
    /// never depend on stale state.
    Sample(TerminalSample),
    /// The number of bytes that an `Effect::RetractInput` has removed.
    InputRetracted(usize),
    Prompt(Prompt),
    Answer(UserAnswer),
    Cancel,
    /// The user has sent a `keys:` message, which is queued until this turn ends.
    KeysQueued,
    Select(ConfigSelection),
    /// A tool with `[send]` has been started, and can receive its handshake. The map has the values
    /// of the placeholders `cwd` and `servers`. They can hold secrets, so they are never recorded.
    Started(serde_json::Map<String, serde_json::Value>),
    /// The starting process replaces one that was in this state.
    Restore(ToolState),
    /// The tool's own settings, by name. Each sets a variable.
    ToolSettings(BTreeMap<String, String>),
    /// A command for an interactive tool. It is typed before the next message, and its output is
    /// hidden.
    SetupCommand(String),
    /// The ids that the `list` command of a config option has printed.
    OptionValues(ConfigOption, Vec<String>),
    /// The name of the session's working directory, which an inferred prompt may contain.
    DirectoryName(String),
    /// The conversation so far, for a tool that cannot resume it. It is prepended to the next
    /// message.
    HistoryPreamble(String),
    /// The shell shim was asked to run this command, and waits for an `Effect::Shell`.
    ShellStarted(String),
    /// The shell shim's command has exited with this status.
    ShellExited(i32),
    Exited(ProcessExit),
}
