//! Reads a recording.

use std::fs::File;
use std::io::{BufRead, BufReader, Lines};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::entry::RecordingEntry;
use super::header::{CURRENT_FORMAT, RecordingOrigin};
use super::migrate_v1::{self, Format1Migration};
use crate::engine::Input;
use crate::profile::{Profile, is_path};

pub struct Recording {
    pub profile: Arc<Profile>,
    /// `None` if the recording has the current format.
    migration: Option<Format1Migration>,
    lines: Lines<BufReader<File>>,
}

impl Recording {
    /// Opens the recording at `path` with `profile_override`, or else with its original profile.
    pub fn open(path: &Path, profile_override: Option<&str>) -> Result<Self> {
        let mut lines = BufReader::new(File::open(path)?).lines();
        let origin = RecordingOrigin::from_header(&lines.next().context("it is empty")??)?;
        let (format, name) = (origin.format, &origin.profile);
        ensure!(
            (1..=CURRENT_FORMAT).contains(&format),
            "it has format {format}, and this acp-wrap reads formats up to {CURRENT_FORMAT}. \
             Upgrade acp-wrap."
        );
        let plain_override = origin.is_plain_text.then_some(true);
        let mut profile = match profile_override {
            Some(name_or_path) => Profile::load(name_or_path, plain_override)?,
            None if origin.infers_prompt => Profile::from_program(name, plain_override)?,
            None if is_path(name) => {
                let profile_path = path.parent().unwrap_or(path).join(name);
                Profile::load(&profile_path.to_string_lossy(), plain_override)?
            }
            None => migrate_v1::load_named_profile(&origin, plain_override)?,
        };
        let migration = (format == 1).then(|| Format1Migration::new(&mut profile));
        Ok(Self { profile: profile.into(), migration, lines })
    }

    /// Calls `handle_input` with each input and its timestamp.
    pub fn play(self, mut handle_input: impl FnMut(Duration, Input) -> Result<()>) -> Result<()> {
        let mut entries = self.lines.zip(2..).filter_map(|(line, line_number)| match line {
            Ok(line) if line.trim().is_empty() => None,
            Ok(line) => Some((line_number, RecordingEntry::parse(&line))),
            Err(error) => Some((line_number, Err(error.into()))),
        });
        let mut play_entry = |(line_number, entry): (usize, Result<RecordingEntry>)| {
            entry
                .and_then(|entry| handle_input(entry.time, entry.to_input()?))
                .with_context(|| format!("line {line_number}"))
        };
        match self.migration {
            Some(migration) => migration
                .convert_entries(entries, &self.profile)
                .into_iter()
                .try_for_each(play_entry),
            None => entries.try_for_each(&mut play_entry),
        }
    }
}
