//! Replays the recordings of real tools in fixtures/.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use acp_wrap::engine::{Engine, Input};
use acp_wrap::recording::{EffectWriter, Recording};
use proptest::prelude::*;

use crate::support::create_seeded_config;

/// Finds the paths in the repository that match the glob `pattern`, and fails if there are none.
fn find_paths(pattern: &str) -> Vec<PathBuf> {
    let root = glob::Pattern::escape(env!("CARGO_MANIFEST_DIR"));
    let paths: Vec<_> = glob::glob(&format!("{root}/{pattern}")).unwrap().flatten().collect();
    assert!(!paths.is_empty(), "nothing matches {pattern}");
    paths
}

fn list_cases() -> Vec<PathBuf> {
    find_paths("fixtures/*/*")
}

fn read_expected_events(case: &Path) -> String {
    fs::read_to_string(case.join("events.jsonl")).unwrap()
}

#[test]
fn every_shipped_profile_has_a_recording() {
    let cases = list_cases();
    for profile in find_paths("adapters/*.toml") {
        let belongs_to_profile =
            |case: &PathBuf| case.parent().unwrap().file_name() == profile.file_stem();
        assert!(cases.iter().any(belongs_to_profile), "{profile:?} has no recording");
    }
}

#[test]
fn every_recording_replays_to_its_expected_events() {
    let mut replay = Command::new(env!("CARGO_BIN_EXE_acp-wrap"));
    let output = replay.args(["replay", "--check"]).args(list_cases()).output().unwrap();
    let report = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{report}");
    assert_eq!(report.matches("same ").count(), list_cases().len());
}

/// Each `.jsonl` has the output of the release that made the recording, in the current wording of
/// its profile. Only events are compared, because the written keys have changed since.
#[test]
fn format_1_recordings_replay_to_their_original_events() {
    fn filter_events(text: &str) -> Vec<&str> {
        text.lines().filter(|line| line.starts_with(r#"{"event""#)).collect()
    }
    for file in find_paths("tests/data/recording-1-*.cast") {
        let replay = Command::new(env!("CARGO_BIN_EXE_acp-wrap")).arg("replay").arg(&file).output();
        let expected = fs::read_to_string(file.with_extension("jsonl")).unwrap();
        let actual = String::from_utf8(replay.unwrap().stdout).unwrap();
        assert_eq!(filter_events(&actual), filter_events(&expected), "{file:?}");
    }
}

fn split_into_reads<'a>(
    mut bytes: &'a [u8],
    sizes: &mut impl Iterator<Item = usize>,
) -> Vec<&'a [u8]> {
    let mut reads = Vec::new();
    while !bytes.is_empty() {
        let size = sizes.next().expect("`sizes` is an infinite iterator");
        let (read, rest) = bytes.split_at(size.min(bytes.len()));
        reads.push(read);
        bytes = rest;
    }
    reads
}

/// Replays `case` with its bytes split into reads of the given `sizes`. Output is first
/// concatenated up to the next input of another kind, and the log is read ahead of it, as with a
/// slow client.
fn replay_in_reads(case: &Path, sizes: &[usize]) -> String {
    let recording = Recording::open(&case.join("recording.cast"), None).unwrap();
    let mut engine = Engine::new(recording.profile.clone());
    let mut writer = EffectWriter::new(Vec::new());
    let mut sizes = sizes.iter().copied().cycle();
    let mut output = Vec::new();
    let mut output_time = Duration::ZERO;
    let result = recording.play(|now, input| {
        match input {
            Input::Output(bytes) => {
                output.extend(bytes);
                output_time = now;
            }
            Input::Log(bytes) => {
                for read in split_into_reads(bytes, &mut sizes) {
                    writer.write_effects(engine.handle_input(now, Input::Log(read)))?;
                }
            }
            input => {
                for read in split_into_reads(&output, &mut sizes) {
                    writer.write_effects(engine.handle_input(output_time, Input::Output(read)))?;
                }
                output.clear();
                if let Input::Stdout(bytes) = input {
                    for read in split_into_reads(bytes, &mut sizes) {
                        writer.write_effects(engine.handle_input(now, Input::Stdout(read)))?;
                    }
                } else {
                    writer.write_effects(engine.handle_input(now, input))?;
                }
            }
        }
        Ok(())
    });
    result.unwrap();
    String::from_utf8(writer.finish().unwrap()).unwrap()
}

#[test]
fn events_are_the_same_when_output_is_read_byte_by_byte() {
    for case in list_cases() {
        assert_eq!(replay_in_reads(&case, &[1]), read_expected_events(&case), "{case:?}");
    }
}

#[test]
fn events_are_the_same_when_output_is_read_all_at_once() {
    for case in list_cases() {
        assert_eq!(replay_in_reads(&case, &[usize::MAX]), read_expected_events(&case), "{case:?}");
    }
}

proptest! {
    #![proptest_config(create_seeded_config(64))]

    #[test]
    fn events_do_not_depend_on_where_reads_split_the_bytes(
        case in prop::sample::select(list_cases()),
        sizes in prop::collection::vec(prop_oneof![1..4usize, 1..200usize], 1..40),
    ) {
        prop_assert_eq!(replay_in_reads(&case, &sizes), read_expected_events(&case));
    }
}
