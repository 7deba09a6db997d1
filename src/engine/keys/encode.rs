//! Converts the user's prompt to messages for the tool, and encodes messages and answers as keys.
//!
//! The user's text must remain text: a tab must not trigger completion, and a line that starts with
//! `!` must not run as a command. The result is a [`KeySequence`], which the key writer sends.

use std::collections::VecDeque;

use crate::engine::detect::key_sequence::{Echo, InputMode, KeySequence, KeySequenceKind};
use crate::engine::detect::pager::Pager;
use crate::engine::detect::text::{count_non_blank, escape_control_chars};
use crate::engine::transcript::OutputFormat;
use crate::os::MAX_ARGUMENT_BYTES;
use crate::profile::{EscapeConfig, Profile, render_template};
use crate::types::{Attachment, Prompt};

/// The echo of a longer answer may wrap, so it is not matched as one line.
const MAX_SHORT_ANSWER_BYTES: usize = 32;
const PASTE_START: &str = "\x1b[200~";
const PASTE_END: &str = "\x1b[201~";

/// One input at the tool's prompt. A user's prompt with two attached files yields three.
#[derive(Default)]
pub struct ToolMessage {
    pub text: String,
    /// `text` is a command of the tool, such as `/add a.py`, so it must not be escaped.
    pub is_command: bool,
    pub output_format: OutputFormat,
    /// The command makes the tool exit, so that exit is not an error.
    pub exits_tool: bool,
    /// The command clears the conversation history.
    pub clears_history: bool,
    /// If the command runs a program, the title of the tool call that gets that program's output.
    pub tool_call_title: Option<String>,
}

impl ToolMessage {
    /// A command that acp-wrap itself sends, whose output is hidden.
    pub fn from_hidden_command(text: String) -> Self {
        Self { text, is_command: true, output_format: OutputFormat::Hidden, ..Self::default() }
    }
}

/// Returns the command that attaches `file`, such as `/add "a.py"`, or `None` if the tool has no
/// such command. Fails if the path contains a control character, or the quote that the command
/// puts around it.
pub fn build_attach_command(
    profile: &Profile,
    file: &Attachment,
) -> Option<Result<String, String>> {
    let config = profile.attach.as_ref()?;
    let template = match &config.outside {
        Some(outside_template) if file.is_outside_workspace => outside_template,
        _ => &config.file,
    };
    let quote = template.split("{path}").next().and_then(|before| before.chars().next_back());
    let is_unsafe = |c: char| c.is_control() || matches!(c, '"' | '\'') && Some(c) == quote;
    Some(match file.path.chars().find(|&c| is_unsafe(c)) {
        Some(c) => {
            Err(format!("cannot attach {:?}: its path contains {c:?}. Rename it.", file.path))
        }
        None => Ok(render_template(template, |name| (name == "path").then_some(&file.path))),
    })
}

/// Returns the messages for `prompt`: one for each attached file, then the text.
pub fn build_messages(profile: &Profile, prompt: &Prompt) -> Result<VecDeque<ToolMessage>, String> {
    if profile.uses_prompt_argument
        && (prompt.text.len() > MAX_ARGUMENT_BYTES || prompt.text.contains('\0'))
    {
        return Err(format!(
            "this tool takes its message as an argument, which can't hold more than {} KiB or a NUL \
             character. This message has {} KiB.",
            MAX_ARGUMENT_BYTES / 1024,
            prompt.text.len().div_ceil(1024)
        ));
    }
    let get_format = |is_plain| OutputFormat::from_plain_flag(is_plain || profile.is_plain_text);
    let mut messages = VecDeque::new();
    for text in prompt.files.iter().filter_map(|file| build_attach_command(profile, file)) {
        messages.push_back(ToolMessage {
            text: text?,
            is_command: true,
            output_format: get_format(false),
            ..ToolMessage::default()
        });
    }
    if messages.is_empty() || !prompt.text.trim().is_empty() {
        let command = profile.find_command(&prompt.text);
        messages.push_back(ToolMessage {
            text: prompt.text.replace("\r\n", "\n").replace('\r', "\n"),
            is_command: command.is_some(),
            output_format: get_format(command.is_some_and(|command| command.plain)),
            exits_tool: command.is_some_and(|command| command.exits),
            clears_history: command.is_some_and(|command| command.clears_conversation),
            tool_call_title: command.and_then(|command| command.then_runs.clone()),
        });
    }
    Ok(messages)
}

/// Applies the profile's `escape` rules, so that the tool interprets no part of `text` as a
/// command.
pub fn escape_commands(profile: &Profile, text: &str) -> String {
    let apply_rule = |text: String, EscapeConfig { pattern, with, min_length }: &EscapeConfig| {
        let is_applicable = text.chars().count() >= *min_length;
        if is_applicable { pattern.0.replace_all(&text, with).into_owned() } else { text }
    };
    profile.input.escape.iter().fold(text.to_owned(), apply_rule)
}

/// Returns the keys that submit a message.
pub fn get_submit_keys(profile: &Profile) -> &str {
    profile.input.submit.as_deref().unwrap_or("\r")
}

/// Encodes arbitrary `text` as a bracketed paste.
fn wrap_in_paste(profile: &Profile, text: &str) -> String {
    let body = if profile.input.paste_controls {
        // An end-of-paste sequence in the text would end the paste. Split across two pastes, it
        // arrives as text.
        text.replace(PASTE_END, &format!("\x1b{PASTE_END}{PASTE_START}[201~"))
    } else {
        escape_control_chars(text)
    };
    format!("{PASTE_START}{body}{PASTE_END}")
}

/// Encodes a whole message for a line editor that accepts a bracketed paste.
pub fn encode_pasted_message(profile: &Profile, text: String) -> KeySequence {
    let keys = format!(
        "{}{}{}",
        profile.input.clear,
        wrap_in_paste(profile, &text),
        get_submit_keys(profile)
    );
    let echo = Echo::Paste { line_count: text.split('\n').count() };
    KeySequence { kind: KeySequenceKind::Message, steps: vec![keys], echo, text }
}

/// Encodes an answer that contains line breaks or tabs. Its first character is a separate step,
/// which reveals whether the field contains a default.
pub fn encode_pasted_answer(profile: &Profile, text: String) -> KeySequence {
    let (first, rest) = text.split_at(text.ceil_char_boundary(1));
    let steps = vec![
        profile.input.clear.clone() + &wrap_in_paste(profile, first),
        wrap_in_paste(profile, rest) + get_submit_keys(profile),
    ];
    let echo = Echo::Paste { line_count: text.split('\n').count() };
    KeySequence { kind: KeySequenceKind::Text, steps, echo, text }
}

/// Returns the characters that `keys` insert, without the markers of a bracketed paste and control
/// keys.
pub fn get_inserted_text(keys: &str) -> String {
    keys.replace(PASTE_START, "")
        .replace(PASTE_END, "")
        .replace(|c: char| c.is_control() && c != '\t', "")
}

/// Encodes a whole message for the input box of a TUI. Enter is a separate step, or the TUI would
/// treat it as part of the paste.
pub fn encode_tui_message(profile: &Profile, text: String, is_paste_enabled: bool) -> KeySequence {
    let body =
        if is_paste_enabled { wrap_in_paste(profile, &text) } else { escape_control_chars(&text) };
    let steps = vec![profile.input.clear.clone() + &body, get_submit_keys(profile).to_owned()];
    KeySequence { kind: KeySequenceKind::Message, steps, echo: Echo::None, text }
}

/// Encodes one line of a message. Unless `is_last_line`, it ends in `input.newline` if that is set.
pub fn encode_message_line(
    profile: &Profile,
    text: String,
    is_last_line: bool,
    input_mode: InputMode,
) -> KeySequence {
    let body = escape_line(profile, &text, input_mode);
    let may_wrap =
        profile.input.newline.is_some() && body.len() > usize::from(profile.column_count / 2);
    let echo = if may_wrap {
        Echo::Wrapped { non_blank_count: count_non_blank(&body) }
    } else if input_mode == InputMode::Paste && profile.input.newline.is_none() {
        // The line editor's buffer still contains the earlier lines, which it may redraw.
        Echo::Paste { line_count: 1 }
    } else {
        get_line_echo(input_mode, &body)
    };
    let terminator = match &profile.input.newline {
        Some(newline) if !is_last_line => newline,
        _ => get_submit_keys(profile),
    };
    let steps = vec![format!("{}{body}{terminator}", profile.input.clear)];
    KeySequence { kind: KeySequenceKind::Message, steps, echo, text }
}

/// Escapes every character in one line of `text` that would act as a key.
pub fn escape_line(profile: &Profile, text: &str, input_mode: InputMode) -> String {
    match (&profile.input.tab, input_mode) {
        (Some(tab), InputMode::Raw { .. } | InputMode::Paste) => {
            escape_control_chars(text).replace('\t', tab)
        }
        _ => escape_control_chars(text),
    }
}

/// Encodes an answer, followed by the keys `enter`.
///
/// A program in raw mode may act on the `y` of `yes` at once. The other keys would then go to its
/// next question. So the first key, the rest and Enter are separate steps.
pub fn encode_answer(
    kind: KeySequenceKind,
    text: String,
    enter: &str,
    input_mode: InputMode,
) -> KeySequence {
    let (first, rest) = text.split_at(text.ceil_char_boundary(1));
    let is_short_text = text.len() <= MAX_SHORT_ANSWER_BYTES && !text.contains(char::is_control);
    // A profile's answer can contain keys such as an arrow. They have no echo to wait for, and an
    // escape sequence must not be split.
    let has_control_keys = kind != KeySequenceKind::Text && text.contains(char::is_control);
    let steps = match input_mode {
        InputMode::Tui { .. } => vec![text.clone()],
        _ if text.ends_with('\r') => vec![text.clone()],
        InputMode::Canonical { .. } => vec![text.clone() + enter],
        _ if has_control_keys && rest.is_empty() => vec![text.clone()],
        _ if has_control_keys => vec![text.clone() + enter],
        _ => [first, rest, enter]
            .into_iter()
            .filter(|step| !step.is_empty())
            .map(Into::into)
            .collect(),
    };
    let echo = match input_mode {
        InputMode::Paste => Echo::Paste { line_count: 1 },
        InputMode::Raw { is_echo_enabled } if is_short_text => {
            Echo::Keys { is_from_driver: is_echo_enabled }
        }
        _ => get_line_echo(input_mode, &text),
    };
    KeySequence { kind, steps, echo, text }
}

/// Encodes the Enter that confirms a menu's selection, which `text` describes.
pub fn encode_menu_confirmation(kind: KeySequenceKind, text: String) -> KeySequence {
    KeySequence { kind, steps: vec!["\r".into()], echo: Echo::None, text }
}

/// Builds the sequence for a `keys:` message from its parsed `steps`.
pub fn encode_user_keys(steps: Vec<String>, message: String, input_mode: InputMode) -> KeySequence {
    let is_echoed = input_mode == InputMode::Canonical { is_echo_enabled: true };
    let echo = if is_echoed { Echo::Line { first_char: None } } else { Echo::None };
    KeySequence { kind: KeySequenceKind::Keys, steps, echo, text: message }
}

pub fn encode_navigation(keys: String, echo: Echo) -> KeySequence {
    KeySequence { kind: KeySequenceKind::Navigate, steps: vec![keys], echo, text: String::new() }
}

/// Encodes the keys that make `pager` continue, or exit if `should_quit`.
pub fn encode_pager_keys(pager: Pager, should_quit: bool) -> KeySequence {
    match pager {
        Pager::Line => encode_navigation(
            if should_quit { "q\r" } else { "c\r" }.into(),
            Echo::Line { first_char: None },
        ),
        Pager::More if !should_quit => encode_navigation(" ".into(), Echo::None),
        Pager::More | Pager::End => encode_navigation("q".into(), Echo::None),
    }
}

fn get_line_echo(input_mode: InputMode, text: &str) -> Echo {
    match input_mode {
        InputMode::Canonical { is_echo_enabled: true } => Echo::Line { first_char: None },
        InputMode::Canonical { is_echo_enabled: false } | InputMode::Tui { .. } => Echo::None,
        InputMode::Raw { .. } | InputMode::Paste => {
            Echo::Line { first_char: text.chars().find(|c| !c.is_whitespace() && !c.is_control()) }
        }
    }
}
