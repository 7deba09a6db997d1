//! Validates the constraints of a profile that its types cannot express.

mod json;

use json::validate_json;

use super::error::{ProfileError, suggest_name};
use super::schema::DriverKind;
use super::template::find_placeholders;
use super::{
    AnswerKind, AttachmentMode, EditBlockRule, LineRule, Pattern, ProfileFile, QuestionRule,
    RuleAction, StdoutMode, ThoughtConfig,
};
use crate::types::ToolKind;

/// The placeholders that `command` and `env` can contain. Other text in braces is passed on
/// unchanged.
const COMMAND_PLACEHOLDERS: [&str; 6] =
    ["args", "data", "prompt", "prompt-file", "session", "shell"];

pub(super) type ValidationResult = Result<(), ProfileError>;

macro_rules! require {
    ($condition:expr, $key:literal, $($message:tt)+) => {
        if !$condition {
            return Err(ProfileError::new(&format!($key), format!($($message)+)));
        }
    };
}
pub(super) use require;

pub fn validate_profile(file: &ProfileFile) -> ValidationResult {
    validate_command(file)?;
    validate_driver(file)?;
    validate_tables(file)?;
    for (index, question) in file.questions.iter().enumerate() {
        validate_question(question, index)?;
    }
    for (index, rule) in file.rules.iter().enumerate() {
        validate_rule(file, rule, index)?;
    }
    for (index, EditBlockRule { pattern, creates, replaces, .. }) in file.blocks.iter().enumerate()
    {
        require!(pattern.as_str().contains(r"\A"), "block.{index}.match", "it must start with \\A");
        require!(
            creates.iter().all(|creates| creates.has_capture("text")),
            "block.{index}.creates",
            "it has no capture named `text`"
        );
        let has_captures = |pattern: &Pattern| {
            pattern.has_capture("diff") || pattern.has_capture("old") && pattern.has_capture("new")
        };
        require!(
            replaces.iter().all(has_captures),
            "block.{index}.replaces",
            "it needs the captures `old` and `new`, or the capture `diff`"
        );
    }
    validate_json(file)
}

fn validate_command(file: &ProfileFile) -> ValidationResult {
    require!(
        file.command.first().is_some_and(|program| !program.is_empty()),
        "command",
        "give the program and its arguments, such as command = [\"opsctl\", \"shell\"]"
    );
    let arguments =
        file.command.iter().enumerate().map(|(index, text)| (format!("command.{index}"), text));
    let variables = file.env.iter().map(|(name, text)| (format!("env.{name}"), text));
    for (key, text) in arguments.chain(variables) {
        for name in find_placeholders(text)
            .filter(|name| name.len() > 4 && !COMMAND_PLACEHOLDERS.contains(name))
        {
            let is_typo = COMMAND_PLACEHOLDERS
                .iter()
                .any(|known| strsim::damerau_levenshtein(name, known) == 1);
            let hint = suggest_name(name, &COMMAND_PLACEHOLDERS).unwrap_or_default();
            require!(!is_typo, "{key}", "unknown placeholder {{{name}}}.{hint}");
        }
    }
    Ok(())
}

fn validate_driver(file: &ProfileFile) -> ValidationResult {
    if file.driver_kind() == DriverKind::Interactive {
        require!(
            !file.ready.is_never(),
            "ready",
            "it is missing. Give the tool's prompt, such as ready = '^>$'. If the tool takes one message \
             and exits, put \"{{prompt}}\" in `command` instead."
        );
        require!(
            file.stdout == StdoutMode::Terminal,
            "stdout",
            "it is only for a tool that runs once per turn"
        );
        return Ok(());
    }
    let driver_description = match file.driver_kind() {
        DriverKind::Json => "gets JSON from `[send]`",
        _ => "gets its message when it starts",
    };
    let interactive_keys = [
        ("ready", !file.ready.is_never()),
        ("screen", file.screen.is_some()),
        ("attach", file.attach.is_some()),
        ("usage.ask-size", file.usage.ask_size.is_some()),
    ];
    for (key, is_given) in interactive_keys {
        require!(
            !is_given,
            "{key}",
            "it is for a tool whose messages are typed, but this one {driver_description}"
        );
    }
    Ok(())
}

fn validate_tables(file: &ProfileFile) -> ValidationResult {
    require!(file.columns >= 20, "columns", "it must be at least 20");
    require!(file.row_count() >= 10, "screen.rows", "it must be at least 10");
    let ProfileFile { content, restore, login, mode, .. } = file;
    require!(
        !content.quote_files || content.text == AttachmentMode::Inline,
        "content.quote-files",
        "it needs `content.text = \"inline\"`"
    );
    require!(
        file.screen.is_some() || restore.iter().all(|restore| restore.keys.is_empty()),
        "restore.keys",
        "it needs `[screen]`"
    );
    require!(mode.iter().all(|mode| !mode.choices.is_empty()), "mode.choices", "it is empty");
    require!(login.iter().all(|login| !login.command.is_empty()), "login.command", "it is empty");
    require!(
        !file.client_terminal || file.uses_shell_shim(),
        "client-terminal",
        "it needs the shell shim. Set SHELL = \"{{shell}}\" in `[env]`."
    );
    for (index, trust) in file.trust.iter().enumerate() {
        require!(
            trust.pattern.is_none() || trust.harmless.is_none(),
            "trust.{index}.harmless",
            "it can't be used together with `match`"
        );
    }
    if let Some(ThoughtConfig { start, end }) = &file.thought {
        require!(!start.trim().is_empty(), "thought.start", "it is blank");
        require!(!end.trim().is_empty(), "thought.end", "it is blank");
    }
    if let Some(attach) = &file.attach {
        require!(attach.file.contains("{path}"), "attach.file", "it has no {{path}}");
        require!(
            attach.outside.iter().all(|text| text.contains("{path}")),
            "attach.outside",
            "it has no {{path}}"
        );
        require!(
            attach.listed.iter().all(|listed| listed.has_capture("path")),
            "attach.listed",
            "it has no capture named `path`"
        );
    }
    for (name, config) in file.config_options() {
        let (key, has_value_placeholder) = match file.driver_kind() {
            DriverKind::Interactive => ("set", config.typed_command().contains("{value}")),
            DriverKind::Json => continue,
            DriverKind::OneShot => ("args", config.args.iter().any(|arg| arg.contains("{value}"))),
        };
        require!(
            has_value_placeholder,
            "{name}.{key}",
            "it has no {{value}}, so the choice would not reach the tool"
        );
    }
    Ok(())
}

fn validate_question(question: &QuestionRule, index: usize) -> ValidationResult {
    let QuestionRule { pattern, title, path, choices, .. } = question;
    validate_captures(&format!("question.{index}"), pattern, title, path)?;
    require!(
        question.allow != question.reject,
        "question.{index}.reject",
        "`allow` and `reject` are the same, so a no could count as a yes"
    );
    require!(
        question.always.is_none() || question.kind != ToolKind::Execute,
        "question.{index}.always",
        "it can't be used with `kind = \"execute\"`, because the user must see each command"
    );
    let has_other_answer = question.answer != AnswerKind::YesNo || question.always.is_some();
    require!(
        choices.is_empty() || !has_other_answer,
        "question.{index}.choices",
        "it can't be used together with `answer` or `always`"
    );
    require!(
        choices.iter().all(|choice| !choice.name.trim().is_empty() && !choice.keys.is_empty()),
        "question.{index}.choices",
        "each choice needs a `name` and `keys` that are not empty"
    );
    Ok(())
}

fn validate_rule(file: &ProfileFile, rule: &LineRule, index: usize) -> ValidationResult {
    validate_captures(&format!("rule.{index}"), &rule.pattern, &rule.title, &rule.path)?;
    require!(
        rule.action != RuleAction::Edit || rule.path.is_some(),
        "rule.{index}.emit",
        "an edit needs a `path`"
    );
    require!(
        !rule.action.is_only_for_json(),
        "rule.{index}.emit",
        "this value can be used only in a `[[json]]` rule"
    );
    require!(!rule.unlogged || file.log.is_some(), "rule.{index}.unlogged", "it needs `[log]`");
    require!(
        rule.until.is_none() || matches!(rule.action, RuleAction::Ignore | RuleAction::ToolCall),
        "rule.{index}.until",
        "it needs `emit = \"ignore\"` or `emit = \"tool-call\"`"
    );
    let region_keys =
        [rule.until.is_some(), rule.while_pattern.is_some(), !rule.body.is_empty(), rule.fatal];
    require!(
        region_keys.into_iter().filter(|&is_given| is_given).count() <= 1,
        "rule.{index}",
        "it can have only one of `until`, `while`, `body` and `fatal`"
    );
    Ok(())
}

fn validate_captures(
    table: &str,
    pattern: &Pattern,
    title: &Option<String>,
    path: &Option<String>,
) -> ValidationResult {
    let known: Vec<_> = pattern.0.capture_names().flatten().chain(["line", "subject"]).collect();
    for (key, text) in [("title", title), ("path", path)] {
        for name in text.iter().flat_map(|text| find_placeholders(text)) {
            let hint =
                suggest_name(name, &known).unwrap_or(format!(" Name one with (?<{name}>…)."));
            require!(
                known.contains(&name),
                "{table}.{key}",
                "{{{name}}} is not a capture of '{}'.{hint}",
                pattern.0
            );
        }
    }
    Ok(())
}
