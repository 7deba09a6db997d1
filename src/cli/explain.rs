//! `acp-wrap replay --explain`: how the engine classified each line, and why each turn ended.

use std::io::Write;

use anyhow::Result;

use crate::engine::{Effect, Engine, Input, LineDisposition, TraceEvent, escape_control_chars};
use crate::profile::{Profile, RuleAction};
use crate::recording::Recording;
use crate::types::TurnOutcome;

pub fn write_explanation(recording: Recording, mut out: impl Write) -> Result<()> {
    let profile = recording.profile.clone();
    let mut engine = Engine::new(profile.clone());
    engine.enable_trace();
    let mut write_line = |text: String| writeln!(out, "{}", escape_control_chars(&text));
    let result = recording.play(|now, input| {
        match &input {
            Input::Prompt(prompt) => write_line(format!("\n== prompt: {:?}", prompt.text))?,
            Input::Answer(answer) => {
                write_line(format!("-- the user answers: {}", serde_json::json!(answer.choice)))?
            }
            Input::Cancel => write_line("-- the user cancels".into())?,
            _ => {}
        }
        let effects = engine.handle_input(now, input);
        for event in engine.take_trace() {
            write_line(match event {
                TraceEvent::Line(text, disposition) => {
                    format!("{:<34}| {text}", format_disposition(&profile, disposition))
                }
                TraceEvent::QuestionMatched(index) => format!("-- question {} matches.", index + 1),
                TraceEvent::InputRequested(status) => format!("-- it {status}."),
                TraceEvent::TurnEnded(outcome, status) => {
                    format!(
                        "== the turn {}, because the tool {status}.",
                        describe_outcome(&outcome)
                    )
                }
            })?;
        }
        for effect in effects {
            match effect {
                Effect::WriteKeys(keys) => write_line(format!("-- typed: {keys:?}"))?,
                Effect::SendJson(message) => write_line(format!("-- sent: {message}"))?,
                _ => {}
            }
        }
        Ok(())
    });
    if engine.is_in_turn() {
        let screen = engine.screen().text;
        let last_line = screen.lines().next_back().unwrap_or_default();
        write_line(format!(
            "== the turn never ended: the tool {}. Its last line: {last_line:?}",
            engine.status()
        ))?;
    }
    out.flush()?;
    result
}

/// Formats the `disposition` of a line for the left-hand column.
fn format_disposition(profile: &Profile, disposition: LineDisposition) -> String {
    let format_action =
        |action: RuleAction| serde_json::json!(action).as_str().unwrap_or_default().to_owned();
    match disposition {
        LineDisposition::Reply => "reply".into(),
        LineDisposition::Notice => "notice".into(),
        LineDisposition::CallOutput => "output of the call".into(),
        LineDisposition::Buffered => "held for what follows".into(),
        LineDisposition::Dropped(reason) => format!("dropped: {reason}"),
        LineDisposition::JsonRule(index) => {
            format!("json {}: {}", index + 1, format_action(profile.json_rules[index].action))
        }
        LineDisposition::Rule(index) => {
            let rule = &profile.rules[index];
            format!(
                "rule {}: {} '{}' ",
                index + 1,
                format_action(rule.action),
                rule.pattern.as_str()
            )
        }
    }
}

fn describe_outcome(outcome: &TurnOutcome) -> String {
    match outcome {
        TurnOutcome::Completed => "ends".into(),
        TurnOutcome::Cancelled => "ends as cancelled".into(),
        TurnOutcome::Stopped(stop) => format!("ends with a rule's {}", serde_json::json!(stop)),
        TurnOutcome::InvalidPrompt(cause)
        | TurnOutcome::Failed(cause)
        | TurnOutcome::AuthRequired(cause) => {
            format!("fails with {:?}", cause.lines().next().unwrap_or_default())
        }
    }
}
