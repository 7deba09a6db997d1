//! `acp-wrap replay`: runs a recording through the engine, without the tool.
//!
//! A fixture is a recording together with its expected events. `--check` tests those.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use super::output::print_line;
use crate::engine::Engine;
use crate::recording::{EffectWriter, Recording};

/// The names of a fixture's two files, in a directory of its own.
pub const RECORDING_FILE_NAME: &str = "recording.cast";
pub const EVENTS_FILE_NAME: &str = "events.jsonl";

pub const HELP: &str = "\
Recordings come from `acp-wrap record`, `acp-wrap new` and --record. A replay prints \"events\" as
JSON lines: the reply, questions and tool calls, and the keys that were typed. Save them beside the
recording to make it a test: as NAME.jsonl for NAME.cast, or as events.jsonl for recording.cast.

Examples:
  acp-wrap replay --explain bug.cast             See what became of each line of output
  acp-wrap replay bug.cast --profile ./ops.toml  Try a changed profile on the same output
  acp-wrap replay bug.cast > bug.jsonl           Save the events as the expected ones
  acp-wrap replay --check fixtures               Test every recording in a directory";

#[derive(clap::Args)]
pub struct ReplayArgs {
    /// A recording. With --check, it can also be a directory of recordings
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Use this profile instead of the one that the recording was made with
    #[arg(long, value_name = "NAME|PATH")]
    profile: Option<String>,
    /// Show each line of output beside the rule that matched it, and why each turn ended
    #[arg(long, conflicts_with = "check")]
    explain: bool,
    /// Compare the events with the saved ones, and fail if they differ
    #[arg(long)]
    check: bool,
}

impl ReplayArgs {
    pub fn run(self) -> Result<ExitCode> {
        let mut are_all_passing = true;
        for path in &self.files {
            let files = if self.check && path.is_dir() {
                find_recordings(path)?
            } else {
                vec![path.clone()]
            };
            for file in files {
                are_all_passing &= self
                    .replay_file(&file)
                    .with_context(|| format!("cannot replay {}", file.display()))?;
            }
        }
        Ok(if are_all_passing { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    /// Returns `false` if `--check` finds events that differ from the expected ones.
    fn replay_file(&self, file: &Path) -> Result<bool> {
        let (profile, out) = (self.profile.as_deref(), BufWriter::new(std::io::stdout()));
        if self.explain {
            super::explain::write_explanation(Recording::open(file, profile)?, out)?;
            return Ok(true);
        }
        if !self.check {
            write_events(file, profile, out)?;
            return Ok(true);
        }
        let actual = String::from_utf8(write_events(file, profile, Vec::new())?)?;
        let expected_path = if file.ends_with(RECORDING_FILE_NAME) {
            file.with_file_name(EVENTS_FILE_NAME)
        } else {
            file.with_extension("jsonl")
        };
        let expected = std::fs::read(&expected_path).with_context(|| {
            format!(
                "cannot read the expected events. Save them with `acp-wrap replay {} > {}`",
                file.display(),
                expected_path.display()
            )
        })?;
        let expected = encoding_rs::UTF_8.decode(&expected).0;
        let split_lines =
            |text| Vec::from_iter(str::lines(text).filter(|line| !line.trim().is_empty()));
        let (expected, actual) = (split_lines(&expected), split_lines(&actual));
        if expected == actual {
            print_line(&format!("same       {}", file.display()))?;
            return Ok(true);
        }
        let diff = similar::TextDiff::from_slices(&expected, &actual);
        let diff = diff.unified_diff().header("expected", "now").to_string();
        print_line(&format!("DIFFERENT  {}\n{diff}", file.display()))?;
        Ok(false)
    }
}

pub fn find_recordings(directory: &Path) -> Result<Vec<PathBuf>> {
    let pattern = format!("{}/**/*.cast", glob::Pattern::escape(&directory.to_string_lossy()));
    let files: Vec<_> = glob::glob(&pattern)?.collect::<Result<_, _>>()?;
    ensure!(!files.is_empty(), "{} holds no .cast file", directory.display());
    Ok(files)
}

/// Replays `file`, and writes its events to `out` as JSON lines.
pub fn write_events<W: Write>(file: &Path, profile: Option<&str>, out: W) -> Result<W> {
    let recording = Recording::open(file, profile)?;
    let (mut engine, mut effect_writer) =
        (Engine::new(recording.profile.clone()), EffectWriter::new(out));
    // The events before a malformed line are still printed.
    let result =
        recording.play(|now, input| effect_writer.write_effects(engine.handle_input(now, input)));
    let out = effect_writer.finish()?;
    result.map(|()| out)
}
