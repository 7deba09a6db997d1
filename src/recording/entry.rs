//! One line of a recording after its header, and its conversion to and from an [`Input`].

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde_json::{from_str, to_string};

use crate::engine::Input;
use crate::types::ConfigOption;

/// An asciicast event: `[seconds, code, data]`.
pub struct RecordingEntry {
    pub time: Duration,
    pub code: String,
    pub data: String,
}

impl RecordingEntry {
    pub fn parse(line: &str) -> Result<Self> {
        let (seconds, code, data): (f64, String, String) = from_str(line)?;
        ensure!((0.0..1e9).contains(&seconds), "the time {seconds} is out of range");
        Ok(Self { time: Duration::from_micros((seconds * 1e6).round() as u64), code, data })
    }

    pub fn to_input(&self) -> Result<Input<'_>> {
        let data = self.data.as_str();
        Ok(match self.code.as_str() {
            "o" => Input::Output(data.as_bytes()),
            "L" => Input::Log(data.as_bytes()),
            "D" => Input::Stdout(data.as_bytes()),
            "J" => Input::Journal(data),
            "F" => Input::DirectoryName(data.to_owned()),
            "H" => Input::HistoryPreamble(data.to_owned()),
            "S" => Input::Sample(from_str(data)?),
            "T" => Input::InputRetracted(data.parse()?),
            "P" => Input::Prompt(from_str(data)?),
            "A" => Input::Answer(from_str(data)?),
            "G" => Input::Started(Default::default()),
            "C" => Input::Cancel,
            "W" => Input::KeysQueued,
            "K" => Input::Select(from_str(data)?),
            "R" => Input::Restore(from_str(data)?),
            "V" => Input::ToolSettings(from_str(data)?),
            "U" => Input::SetupCommand(data.to_owned()),
            "M" => Input::OptionValues(ConfigOption::Model, from_str(data)?),
            "N" => Input::OptionValues(ConfigOption::Mode, from_str(data)?),
            "B" => Input::ShellStarted(data.to_owned()),
            "E" => Input::ShellExited(data.parse()?),
            "X" => Input::Exited(from_str(data)?),
            code => bail!("the event code {code:?} is unknown"),
        })
    }
}

/// A byte stream of the tool, whose chunks can split a character or a secret.
#[derive(Clone, Copy, PartialEq)]
pub enum ByteStream {
    Terminal,
    Log,
    Stdout,
}

impl ByteStream {
    pub fn code(self) -> &'static str {
        match self {
            Self::Terminal => "o",
            Self::Log => "L",
            Self::Stdout => "D",
        }
    }
}

pub enum EncodedInput<'a> {
    Chunk(ByteStream, &'a [u8]),
    Complete { code: &'static str, data: String },
}

pub fn encode_input<'a>(input: &Input<'a>) -> Result<EncodedInput<'a>> {
    let (code, data) = match input {
        Input::Output(bytes) => return Ok(EncodedInput::Chunk(ByteStream::Terminal, bytes)),
        Input::Log(bytes) => return Ok(EncodedInput::Chunk(ByteStream::Log, bytes)),
        Input::Stdout(bytes) => return Ok(EncodedInput::Chunk(ByteStream::Stdout, bytes)),
        Input::Journal(lines) => ("J", lines.to_string()),
        Input::DirectoryName(name) => ("F", name.clone()),
        Input::HistoryPreamble(text) => ("H", text.clone()),
        Input::Sample(sample) => ("S", to_string(sample)?),
        Input::InputRetracted(byte_count) => ("T", byte_count.to_string()),
        Input::Prompt(prompt) => ("P", to_string(prompt)?),
        Input::Answer(answer) => ("A", to_string(answer)?),
        Input::Started(_) => ("G", String::new()),
        Input::Cancel => ("C", String::new()),
        Input::KeysQueued => ("W", String::new()),
        Input::Select(selection) => ("K", to_string(selection)?),
        Input::Restore(state) => ("R", to_string(state)?),
        Input::ToolSettings(values) => ("V", to_string(values)?),
        Input::SetupCommand(command) => ("U", command.clone()),
        Input::OptionValues(ConfigOption::Model, ids) => ("M", to_string(ids)?),
        Input::OptionValues(ConfigOption::Mode, ids) => ("N", to_string(ids)?),
        Input::ShellStarted(command) => ("B", command.clone()),
        Input::ShellExited(status) => ("E", status.to_string()),
        Input::Exited(exit) => ("X", to_string(exit)?),
    };
    Ok(EncodedInput::Complete { code, data })
}

/// Formats the line of an entry, without its line feed.
pub fn format_entry(time: Duration, code: &str, data: &str) -> Result<String> {
    Ok(to_string(&(time.as_micros() as f64 / 1e6, code, data))?)
}
