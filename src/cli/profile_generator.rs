//! Generates the profile for `acp-wrap new`. It replays the session that was just recorded, and
//! turns what the engine detected (the prompt, the questions, the effect of Ctrl-C) into TOML with
//! comments.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::{Captures, Regex};
use toml::Value;

use crate::engine::{
    Effect, Engine, EngineStatus, Input, InputKindSummary, LineDisposition, TraceEvent,
    escape_control_chars, escape_regex,
};
use crate::recording::Recording;
use crate::types::{TurnOutcome, compile_regex};

/// A word, path or address, such as `prod` or `db.example:5432`, or else any one character.
static TOKEN_PATTERN: LazyLock<Regex> =
    LazyLock::new(|| compile_regex(r"(?<word>[\w/](?:[\w./:@-]*\w)?)|."));
/// The hint at the end of a question, such as ` [y/N]` or ` (yes/no) [no]:`.
static ANSWER_HINT_PATTERN: LazyLock<Regex> =
    LazyLock::new(|| compile_regex(r" *[\[(][^\[(]*[\])]( \[\w+\])? ?[:?]?$"));
static ESCAPE_HINT_PATTERN: LazyLock<Regex> =
    LazyLock::new(|| compile_regex(r"(?i)\besc(ape)? to (interrupt|cancel|stop|abort)"));
/// Output that Markdown would render wrongly: aligned columns, indented lines, the borders of a
/// table, and text that it would parse as markup, such as `<name>` or `__init__`.
static PLAIN_TEXT_PATTERN: LazyLock<Regex> = LazyLock::new(|| {
    compile_regex(r"\S(  +|\t)\S|^( {4}|\t| +[^ *+\d-])|[-=+─]{4}|\w ?[|│] ?\w|<[\w/]|__\w|\w\*\w")
});
static MARKDOWN_PATTERN: LazyLock<Regex> =
    LazyLock::new(|| compile_regex(r"^```|^#{2,6} \w|\*\*\w[^*]*\*\*|\[[^\]]+\]\(http"));

struct FirstPrompt {
    line: String,
    /// The terminal was in canonical mode, so the program has no line editor.
    is_canonical: bool,
    supports_paste: bool,
}

/// The behaviour of the program that the recording shows.
#[derive(Default)]
struct ProgramObservations {
    first_prompt: Option<FirstPrompt>,
    /// A regex for its continuation prompt, such as `...`.
    continuation_pattern: Option<String>,
    /// A `[[question]]` table, as TOML, for each question that it asked.
    questions: Vec<String>,
    /// The effect of the last Ctrl-C, as a comment for the profile.
    cancel_comment: Option<&'static str>,
    /// It has printed something like "Esc to interrupt".
    has_escape_hint: bool,
    /// The first line of output that Markdown would change.
    plain_text_example: Option<String>,
    has_markdown: bool,
}

pub fn generate_profile(name: &str, command: &[String], recording: Recording) -> Result<String> {
    let (mut observations, is_plain_text) =
        (ProgramObservations::default(), recording.profile.is_plain_text);
    let mut engine = Engine::new(recording.profile.clone());
    engine.enable_trace();
    let (mut message, mut is_interrupted) = (String::new(), false);
    recording.play(|now, input| {
        if let Input::Prompt(prompt) = &input {
            message = prompt.text.clone();
            is_interrupted = false;
        }
        let effects = engine.handle_input(now, input);
        for event in engine.take_trace() {
            observations.record_event(event, &message, is_interrupted);
        }
        is_interrupted |= effects.contains(&Effect::WriteKeys("\x03".into()));
        Ok(())
    })?;
    let (ready_pattern, prompt) = engine.inferred_prompt_pattern().zip(observations.first_prompt).context(
        "the program never waited at a prompt. Send it a message before you leave, or see docs/troubleshooting.md",
    )?;
    let mut text = format!(
        "# The acp-wrap profile for {name}. Check it with `acp-wrap check --profile {name}.toml`.\n\n\
         command = {}\n\
         # A regex for the prompt at which the program waits for a message. The first one was: {}\n\
         ready = {}\n",
        Value::from(command.to_vec()),
        format_toml_comment(&prompt.line),
        format_toml_string(&ready_pattern),
    );
    text += "# Set this to true to show the output in a code block, and not as Markdown.\n";
    let plain_text_example = observations.plain_text_example.filter(|_| !observations.has_markdown);
    if let Some(line) = &plain_text_example {
        text += &format!("# Markdown would spoil lines such as: {}\n", format_toml_comment(line));
    }
    text += &format!("plain = {}\n\n", is_plain_text || plain_text_example.is_some());
    text += match (prompt.is_canonical, prompt.supports_paste) {
        (true, _) => "# The program reads plain lines, so a message is typed one line at a time.\n",
        (false, true) => "# The program supports bracketed paste, so a message is pasted whole.\n",
        (false, false) => {
            "# The program has no bracketed paste, so a message is typed one line at a time.\n\
             # If a tab in a message triggers completion, use this line to type spaces instead:\n\
             # input.tab = \"    \"\n"
        }
    };
    if let Some(prompt) = observations.continuation_pattern {
        text += &format!(
            "# The continuation prompt. If a message ends there, a blank line is typed to close the block.\ninput.open-block = {}\n",
            format_toml_string(&prompt)
        );
    }
    let (reason, keys) = match observations.cancel_comment {
        Some(CTRL_C_WORKED_COMMENT) => (CTRL_C_WORKED_COMMENT, r"\u0003"),
        _ if observations.has_escape_hint => {
            ("The program says that Escape interrupts it.", r"\u001B")
        }
        cancel_comment => (
            cancel_comment
                .unwrap_or("This is Ctrl-C. It was not tried while this profile was made."),
            r"\u0003",
        ),
    };
    text += "\n# The keys that interrupt the program when you cancel a turn.\n";
    text += &format!("# {reason}\ncancel.keys = \"{keys}\"\n");
    Ok(text + &observations.questions.concat())
}

const CTRL_C_WORKED_COMMENT: &str = "Ctrl-C brought it back to its prompt.";

impl ProgramObservations {
    fn record_event(&mut self, event: TraceEvent, message: &str, is_interrupted: bool) {
        match event {
            TraceEvent::Line(text, disposition) => {
                self.has_escape_hint |= ESCAPE_HINT_PATTERN.is_match(&text);
                if disposition == LineDisposition::Reply {
                    self.has_markdown |= MARKDOWN_PATTERN.is_match(&text);
                    if self.plain_text_example.is_none() && PLAIN_TEXT_PATTERN.is_match(&text) {
                        self.plain_text_example = Some(text.chars().take(60).collect());
                    }
                }
            }
            TraceEvent::InputRequested(EngineStatus::Waiting {
                input_kind: InputKindSummary::Message,
                line,
                sample,
                is_paste_enabled,
                ..
            }) => {
                let prompt = FirstPrompt {
                    line,
                    is_canonical: sample.is_canonical,
                    supports_paste: is_paste_enabled,
                };
                self.first_prompt.get_or_insert(prompt);
            }
            TraceEvent::InputRequested(EngineStatus::Waiting {
                input_kind: InputKindSummary::Unknown,
                line,
                ..
            }) if line.trim().starts_with("...") => {
                self.continuation_pattern = Some(format!("^{}$", escape_regex(line.trim_end())));
            }
            // A menu or a widget is recognised by how it is drawn. No regex for one line fits it.
            TraceEvent::InputRequested(EngineStatus::Waiting { is_drawn: true, .. }) => {}
            TraceEvent::InputRequested(EngineStatus::Waiting { input_kind, line, .. }) => {
                if let Some(table) = format_question_table(&input_kind, line.trim_end(), message)
                    && !self.questions.contains(&table)
                {
                    self.questions.push(table);
                }
            }
            TraceEvent::TurnEnded(TurnOutcome::Cancelled, status) if is_interrupted => {
                self.cancel_comment = Some(match status {
                    EngineStatus::Waiting { .. } | EngineStatus::ReportedWaiting(_) => {
                        CTRL_C_WORKED_COMMENT
                    }
                    EngineStatus::Exited(_) => {
                        "Ctrl-C ended it, so a cancel restarts it. If another key only interrupts it, put that here."
                    }
                    EngineStatus::Working => {
                        "Ctrl-C did not stop it, so a cancel kills it. If another key stops it, put that here."
                    }
                });
            }
            TraceEvent::QuestionMatched(_)
            | TraceEvent::InputRequested(_)
            | TraceEvent::TurnEnded(..) => {}
        }
    }
}

/// Formats the `[[question]]` table for a `line` that the program asked after `message`.
///
/// Numbers, and words that the user gave as arguments, will differ next time, so they become
/// captures. After `deploy prod`, the line `Deploy to prod?` gives `^Deploy to (?<what>.+)\?$`.
fn format_question_table(
    input_kind: &InputKindSummary,
    line: &str,
    message: &str,
) -> Option<String> {
    let arguments: Vec<_> = message.split_whitespace().skip(1).collect();
    let answer_hint = ANSWER_HINT_PATTERN
        .find(line)
        .filter(|_| matches!(input_kind, InputKindSummary::Permission { .. }));
    let (question_text, answer_hint) =
        line.split_at(answer_hint.map_or(line.len(), |answer_hint| answer_hint.start()));
    let (mut title, mut capture_count) = (String::new(), 0);
    let pattern = TOKEN_PATTERN.replace_all(question_text, |captures: &Captures| {
        let is_variable =
            |word: &str| arguments.contains(&word) || word.contains(|c: char| c.is_ascii_digit());
        if !captures.name("word").is_some_and(|word| is_variable(word.as_str())) {
            title += &captures[0];
            return escape_regex(&captures[0]);
        }
        capture_count += 1;
        let name =
            if capture_count == 1 { "what".to_owned() } else { format!("what{capture_count}") };
        title += &format!("{{{name}}}");
        format!("(?<{name}>.+)")
    });
    let keys = match input_kind {
        InputKindSummary::Permission { allow, reject } => format!(
            "title = {}\n# The kind of tool call: execute, read, edit, delete, move, search, fetch or other.\nkind = \"execute\"\nallow = \"{allow}\"\nreject = \"{reject}\"",
            // Braces in the question would be read as the name of a capture.
            Value::from(if line.contains('{') { "{line}" } else { title.trim_end_matches('?') })
        ),
        // Only choices within the line, as in `[a]ll/[s]kip`, are saved. A list with one item per
        // row may have other items next time.
        InputKindSummary::Choice(choices)
            if choices.iter().all(|(_, keys)| line.contains(keys) && !line.contains('\n')) =>
        {
            let format_choice = |(name, keys): &(String, String)| {
                format!(
                    "    {{ name = {}, keys = {} }},\n",
                    Value::from(name.as_str()),
                    Value::from(keys.as_str())
                )
            };
            format!("choices = [\n{}]", String::from_iter(choices.iter().map(format_choice)))
        }
        InputKindSummary::Text => "answer = \"text\"".to_owned(),
        InputKindSummary::Secret if !line.is_empty() => "answer = \"secret\"".to_owned(),
        _ => return None,
    };
    Some(format!(
        "\n[[question]]\nmatch = {}\n{keys}\n",
        format_toml_string(&format!("^{pattern}{}$", escape_regex(answer_hint)))
    ))
}

/// Makes `text` safe to put into a TOML comment.
fn format_toml_comment(text: &str) -> String {
    escape_control_chars(text.trim()).replace('\n', " ")
}

/// Quotes `text`, with single quotes where TOML allows them, so that a regex needs no more
/// backslashes.
fn format_toml_string(text: &str) -> String {
    if text.contains(|c: char| c == '\'' || c.is_control()) {
        Value::from(text).to_string()
    } else {
        format!("'{text}'")
    }
}
