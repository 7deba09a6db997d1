//! Converts recordings from earlier releases, so that the engine has no special case for them.
//!
//! Format 1 differs from the current format in three ways:
//!
//! - Its engine wrote keys as soon as it had a prompt, an answer or a cancel. The current one
//!   writes them only in response to a sample, so the last sample is repeated after those inputs.
//! - Its engine sent `usage.ask-size` before a message, and not when the tool was idle. The key is
//!   therefore removed from the profile, and each turn that shows the echo of that command gets it
//!   as an [`Input::SetupCommand`].
//! - It stored an exit as a sentence.

use anyhow::{Context, Result};
use serde_json::to_string;

use super::entry::RecordingEntry;
use super::header::RecordingOrigin;
use crate::emulator::Emulator;
use crate::engine::Input;
use crate::profile::Profile;
use crate::types::{ProcessExit, ReadState, TerminalSample};

/// An entry or the error in its line, with the line number.
type NumberedEntry = (usize, Result<RecordingEntry>);

/// Loads the profile that `origin` names. If that has changed to `[send]` since the recording was
/// made, in either format, loads its earlier version, which is still shipped as `NAME-exec`.
pub fn load_named_profile(
    origin: &RecordingOrigin,
    plain_override: Option<bool>,
) -> Result<Profile> {
    let profile = Profile::load(&origin.profile, plain_override)?;
    if origin.uses_json_driver || !profile.driver.is_json() {
        return Ok(profile);
    }
    let mut earlier_profile = Profile::load(&format!("{}-exec", origin.profile), plain_override)
        .context(
            "it was recorded before its profile had `[send]`. \
             Name the earlier profile with --profile",
        )?;
    earlier_profile.name = profile.name;
    Ok(earlier_profile)
}

pub struct Format1Migration {
    /// The profile's `usage.ask-size`.
    context_size_query: Option<String>,
}

impl Format1Migration {
    /// Adapts `profile` to format 1.
    pub fn new(profile: &mut Profile) -> Self {
        Self { context_size_query: profile.usage.ask_size.take() }
    }

    /// Converts `entries` to the current format. An invalid entry is kept, and fails when played.
    pub fn convert_entries(
        self,
        entries: impl Iterator<Item = NumberedEntry>,
        profile: &Profile,
    ) -> Vec<NumberedEntry> {
        let mut converted = Vec::new();
        let mut samples = SampleRepeater::default();
        let mut query_finder =
            self.context_size_query.map(|query| QueryFinder::new(query, profile));
        for (line_number, entry) in entries {
            let entry = entry.and_then(convert_exit);
            let mut repeated_sample = None;
            if let Ok(entry) = &entry
                && let Ok(input) = entry.to_input()
            {
                if let Some(finder) = &mut query_finder {
                    finder.handle_input(&input, &mut converted, profile);
                }
                repeated_sample = samples.handle_input(&input).map(|sample| {
                    let data = to_string(&sample)?;
                    Ok(RecordingEntry { time: entry.time, code: "S".into(), data })
                });
            }
            converted.push((line_number, entry));
            converted.extend(repeated_sample.map(|sample| (line_number, sample)));
        }
        converted
    }
}

/// Converts an exit such as "exited with status 1". Returns any other `entry` unchanged.
fn convert_exit(mut entry: RecordingEntry) -> Result<RecordingEntry> {
    if entry.code == "X" {
        let status = entry.data.strip_prefix("exited with status ").map(str::parse);
        entry.data = to_string(&match status {
            Some(Ok(status)) => ProcessExit::Code(status),
            _ => ProcessExit::Other(entry.data),
        })?;
    }
    Ok(entry)
}

#[derive(Default)]
struct SampleRepeater {
    last_sample: Option<TerminalSample>,
    /// The last sample in which the tool was not running.
    last_waiting_sample: Option<TerminalSample>,
    has_output_since_sample: bool,
}

impl SampleRepeater {
    /// Returns the sample that has to follow `input`.
    fn handle_input(&mut self, input: &Input) -> Option<TerminalSample> {
        match input {
            Input::Sample(sample) => {
                self.last_sample = Some(*sample);
                if sample.read_state != ReadState::Running {
                    self.last_waiting_sample = self.last_sample;
                }
                self.has_output_since_sample = false;
            }
            Input::Output(_) | Input::Stdout(_) => self.has_output_since_sample = true,
            Input::Exited(_) => *self = Self::default(),
            Input::Prompt(_) => return self.last_sample,
            Input::Answer(_) => return self.last_waiting_sample,
            Input::Cancel => {
                let is_stale = self.has_output_since_sample;
                return self.last_sample.map(|sample| TerminalSample { is_stale, ..sample });
            }
            _ => {}
        }
        None
    }
}

/// Finds the turns in which the context size was queried. A recording has no written keys, so the
/// evidence is their echo at the tool's prompt.
struct QueryFinder {
    query: String,
    terminal: Emulator,
    /// The index of the current turn's prompt among the converted entries, while the turn may still
    /// show the query.
    prompt_index: Option<usize>,
}

impl QueryFinder {
    fn new(query: String, profile: &Profile) -> Self {
        Self { query, terminal: Emulator::new(profile.column_count), prompt_index: None }
    }

    /// Handles the `input` that will be appended to `converted`. If it completes the echo of the
    /// query, inserts a setup command before the prompt of its turn.
    fn handle_input(
        &mut self,
        input: &Input,
        converted: &mut Vec<NumberedEntry>,
        profile: &Profile,
    ) {
        match input {
            Input::Prompt(prompt) => {
                let is_own_query = prompt.text.trim() == self.query;
                self.prompt_index = (!is_own_query).then_some(converted.len());
            }
            Input::Output(bytes) => {
                if self.contains_echo(bytes, profile)
                    && let Some(index) = self.prompt_index.take()
                    && let (line_number, Ok(RecordingEntry { time, .. })) = converted[index]
                {
                    let entry = RecordingEntry { time, code: "U".into(), data: self.query.clone() };
                    converted.insert(index, (line_number, Ok(entry)));
                }
            }
            _ => {}
        }
    }

    /// Feeds `bytes` to the terminal. Returns whether they end a line with a prompt and the query.
    fn contains_echo(&mut self, bytes: &[u8], profile: &Profile) -> bool {
        let mut has_echo = false;
        for chunk in bytes.split_inclusive(|&byte| byte == b'\n') {
            let text = chunk.strip_suffix(b"\n");
            self.terminal.feed(text.unwrap_or(chunk), |_| {});
            if text.is_some() {
                let prompt = self.terminal.cursor_line().trim_end().strip_suffix(&self.query);
                has_echo |= prompt.is_some_and(|prompt| profile.driver.ready().is_match(prompt));
                self.terminal.feed(b"\n", |_| {});
            }
        }
        has_echo
    }
}
