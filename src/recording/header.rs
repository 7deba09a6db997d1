//! The first line of a recording, which identifies the tool's profile.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::profile::{Profile, is_path};

pub const CURRENT_FORMAT: u32 = 2;
const ASCIICAST_VERSION: u32 = 2;

#[derive(Deserialize, Serialize)]
struct RecordingHeader {
    version: u32,
    width: u16,
    height: u16,
    #[serde(rename = "acp_wrap")]
    origin: RecordingOrigin,
}

/// The tool that a recording was made with, so that a replay can find its profile.
#[derive(Clone, Deserialize, Serialize)]
pub struct RecordingOrigin {
    pub(super) format: u32,
    /// The profile's name, or its path relative to the recording's directory. If `infers_prompt`,
    /// the tool's program.
    pub(super) profile: String,
    /// The tool ran without a profile.
    #[serde(rename = "bare", default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) infers_prompt: bool,
    /// `--plain` was given.
    #[serde(rename = "plain", default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_plain_text: bool,
    /// The profile has `[send]`.
    #[serde(rename = "sends", default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) uses_json_driver: bool,
    /// The column count and the row count.
    #[serde(skip)]
    terminal_size: (u16, u16),
    #[serde(skip)]
    pub(super) has_bare_line_feeds: bool,
}

impl RecordingOrigin {
    pub fn new(name_or_path: &str, profile: &Profile, is_plain_text: bool) -> Self {
        Self {
            format: CURRENT_FORMAT,
            profile: name_or_path.to_owned(),
            infers_prompt: profile.infers_prompt,
            is_plain_text,
            uses_json_driver: profile.driver.is_json(),
            terminal_size: (profile.column_count, profile.row_count),
            has_bare_line_feeds: profile.accepts_bare_line_feeds(),
        }
    }

    pub(super) fn from_header(line: &str) -> Result<Self> {
        let header: RecordingHeader = serde_json::from_str(line.trim_start_matches('\u{feff}'))
            .context("line 1 is not the header of an acp-wrap recording")?;
        Ok(header.origin)
    }

    /// Formats the first line of the recording at `path`, which must exist.
    pub(super) fn format_header(&self, path: &Path) -> Result<String> {
        let mut origin = self.clone();
        if is_path(&self.profile) && !self.infers_prompt {
            let (profile_path, path) = (fs::canonicalize(&self.profile)?, path.canonicalize()?);
            let relative_path =
                path.parent().and_then(|directory| pathdiff::diff_paths(&profile_path, directory));
            origin.profile =
                Path::new(".").join(relative_path.unwrap_or(profile_path)).display().to_string();
        }
        let (width, height) = self.terminal_size;
        let header = RecordingHeader { version: ASCIICAST_VERSION, width, height, origin };
        Ok(serde_json::to_string(&header)? + "\n")
    }
}

/// Replaces the header of the recording at `path`. `acp-wrap new` uses this to refer to the profile
/// that it has written.
pub fn replace_origin(path: &Path, origin: &RecordingOrigin) -> Result<()> {
    let text = fs::read_to_string(path)?;
    let entries = text.split_once('\n').unwrap_or_default().1;
    Ok(fs::write(path, origin.format_header(path)? + entries)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn header_keeps_its_wire_names() {
        let json = concat!(
            r#"{"version":2,"width":80,"height":24,"#,
            r#""acp_wrap":{"format":2,"profile":"p","bare":true,"plain":true,"sends":true}}"#
        );
        let header: RecordingHeader = serde_json::from_str(json).unwrap();
        assert_eq!(serde_json::to_string(&header).unwrap(), json);
    }
}
