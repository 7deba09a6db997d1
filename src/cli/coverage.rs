//! Finds the rules and questions of a profile that match nothing in its recordings.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::replay::find_recordings;
use crate::engine::{Engine, LineDisposition, TraceEvent, escape_control_chars};
use crate::profile::Profile;
use crate::recording::Recording;

/// The rules and questions that have matched, by table name and index. `("rule", 0)` is the
/// profile's first `[[rule]]`.
type MatchedRuleSet = HashSet<(&'static str, usize)>;

/// Replays the recordings at `paths`, and lists the rules and questions of `profile` that never
/// matched. `name` is the profile as the user gave it.
pub fn report_unmatched_rules(profile: &Profile, name: &str, paths: &[PathBuf]) -> Result<String> {
    let (mut matched, mut recording_count) = (MatchedRuleSet::new(), 0);
    for path in paths {
        for file in if path.is_dir() { find_recordings(path)? } else { vec![path.clone()] } {
            collect_matches(&file, name, &mut matched)
                .with_context(|| format!("cannot replay {}", file.display()))?;
            recording_count += 1;
        }
    }
    let quote_pattern =
        |pattern: &str| format!(": '{}'", escape_control_chars(pattern).replace('\n', "\\n"));
    let tables: [(_, Vec<_>); 3] = [
        (
            "question",
            profile
                .questions
                .iter()
                .map(|question| quote_pattern(question.pattern.as_str()))
                .collect(),
        ),
        ("rule", profile.rules.iter().map(|rule| quote_pattern(rule.pattern.as_str())).collect()),
        (
            "json",
            profile
                .json_rules
                .iter()
                .map(|rule| escape_control_chars(&format!(": {}", rule.matcher)))
                .collect(),
        ),
    ];
    let mut lines = String::new();
    for (table, patterns) in tables {
        for (index, pattern) in patterns.iter().enumerate() {
            if !matched.contains(&(table, index)) {
                lines += &format!("\n  {table} {}{pattern}", index + 1);
            }
        }
    }
    let recordings = if recording_count == 1 {
        "the recording".into()
    } else {
        format!("the {recording_count} recordings")
    };
    if lines.is_empty() {
        Ok(format!("Every rule and question matched in {recordings}."))
    } else {
        Ok(format!("These never matched in {recordings}:{lines}"))
    }
}

fn collect_matches(file: &Path, profile: &str, matched: &mut MatchedRuleSet) -> Result<()> {
    let recording = Recording::open(file, Some(profile))?;
    let mut engine = Engine::new(recording.profile.clone());
    engine.enable_trace();
    recording.play(|now, input| {
        engine.handle_input(now, input);
        matched.extend(engine.take_trace().into_iter().filter_map(|event| match event {
            TraceEvent::QuestionMatched(index) => Some(("question", index)),
            TraceEvent::Line(_, LineDisposition::Rule(index)) => Some(("rule", index)),
            TraceEvent::Line(_, LineDisposition::JsonRule(index)) => Some(("json", index)),
            _ => None,
        }));
        Ok(())
    })
}
