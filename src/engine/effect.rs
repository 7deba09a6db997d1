//! The actions that the engine returns for its caller to execute.

use serde::Serialize;

use crate::engine::event::EngineEvent;
use crate::types::ShimCommand;

#[derive(Debug, PartialEq, Serialize)]
pub enum Effect {
    #[serde(rename = "start")]
    Start,
    /// Start a one-shot tool with this message.
    #[serde(rename = "run")]
    StartOneShot(String),
    /// Resize the terminal to this row count.
    #[serde(rename = "resize")]
    Resize(u16),
    #[serde(rename = "kill")]
    Kill,
    #[serde(rename = "type")]
    WriteKeys(String),
    /// Write this to the tool's stdin, as one line.
    #[serde(rename = "send")]
    SendJson(serde_json::Value),
    /// Remove the keys that the tool has not read from the terminal's queue, and respond with
    /// `Input::InputRetracted`.
    #[serde(rename = "take-back")]
    RetractInput,
    /// Discard all unread input in the terminal's queue.
    #[serde(rename = "drop-input")]
    FlushInput,
    /// Wake the foreground process group with a signal that has no other effect.
    #[serde(rename = "nudge")]
    SendSigwinch,
    /// Request the termination of the foreground process group.
    #[serde(rename = "end-job")]
    TerminateForegroundGroup,
    #[serde(rename = "shell")]
    Shell(ShimCommand),
    #[serde(untagged)]
    Event(EngineEvent),
}
