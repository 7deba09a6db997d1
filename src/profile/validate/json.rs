//! Validates the `[[json]]` rules and the `[send]` table.

use super::{ValidationResult, require};
use crate::profile::error::{ProfileError, suggest_name};
use crate::profile::{
    JsonRule, JsonTemplate, MessageTemplates, ProfileFile, RuleAction, SelectOptionConfig,
    SendConfig, SetCommand, StdoutMode,
};

pub fn validate_json(file: &ProfileFile) -> ValidationResult {
    let reads_json =
        file.stdout == StdoutMode::Json || file.journal.is_some() || file.send.is_some();
    require!(
        reads_json || file.json_rules.is_empty(),
        "json",
        "it needs `[send]`, `stdout = \"json\"` or `[journal]`"
    );
    require!(
        !reads_json || !file.json_rules.is_empty(),
        "json",
        "the profile reads JSON, but has no `[[json]]` rule"
    );
    for (index, rule) in file.json_rules.iter().enumerate() {
        validate_rule(rule, index)?;
    }
    match &file.send {
        Some(send) => validate_send(file, send),
        None => validate_without_send(file),
    }
}

fn validate_rule(rule: &JsonRule, index: usize) -> ValidationResult {
    let (has_id, has_title) = (rule.id.is_some(), rule.title.is_some());
    let has_effect = !rule.values.is_empty() || rule.ready.is_some() || rule.send.is_some();
    let shows_edit = rule.old.is_some() || rule.new.is_some() || rule.diff.is_some();
    let (required_keys, is_given) = match rule.action {
        RuleAction::Ignore => ("", true),
        RuleAction::SetVariables => ("another `emit`, or `values`, `ready` or `send`", has_effect),
        RuleAction::Edit => {
            ("`path`, or the `id` of a call to update", rule.path.is_some() || has_id)
        }
        RuleAction::ToolCall | RuleAction::Plan | RuleAction::Permission => {
            ("`title` or `id`", has_title || has_id)
        }
        RuleAction::Question => ("`title`", has_title),
        RuleAction::Model | RuleAction::Command => ("`id`", has_id),
        RuleAction::EditText => {
            ("`path`, and `old`, `new` or `diff`", rule.path.is_some() && shows_edit)
        }
        RuleAction::Output => ("`id` and `text`", has_id && rule.text.is_some()),
        _ => ("`text`", rule.text.is_some()),
    };
    require!(is_given, "json.{index}.emit", "it needs {required_keys}");
    require!(
        !shows_edit || rule.path.is_some() || has_id && !rule.is_user_request(),
        "json.{index}",
        "`old`, `new` and `diff` need a `path`, or the `id` of a call to update"
    );
    require!(
        rule.moved_to.is_none() || rule.diff.is_some(),
        "json.{index}.moved-to",
        "it needs `diff`"
    );
    require!(
        rule.needs_user.is_none() || rule.action == RuleAction::Permission,
        "json.{index}.needs-user",
        "it needs `emit = \"permission\"`"
    );
    require!(
        rule.options.is_none() || rule.action == RuleAction::Question,
        "json.{index}.options",
        "it needs `emit = \"question\"`"
    );
    require!(
        rule.is_user_request() || rule.allow.is_none() && rule.reject.is_none(),
        "json.{index}",
        "`allow` and `reject` need `emit = \"permission\"` or `emit = \"question\"`"
    );
    require!(
        !rule.is_user_request() || rule.send.is_none(),
        "json.{index}.send",
        "a question is answered by `allow` or `reject`, once the user has decided"
    );
    Ok(())
}

fn validate_without_send(file: &ProfileFile) -> ValidationResult {
    for (index, rule) in file.json_rules.iter().enumerate() {
        let compares_variable = rule.matcher.variable_names().next().is_some();
        require!(!compares_variable, "json.{index}.match", "a variable here needs `[send]`");
        require!(
            !rule.is_user_request(),
            "json.{index}.emit",
            "a question needs `[send]` for its answer"
        );
        require!(rule.ready.is_none(), "json.{index}.ready", "it needs `[send]`");
        require!(rule.send.is_none(), "json.{index}.send", "it needs `[send]`");
    }
    for (name, command) in &file.commands {
        require!(command.send.is_none(), "commands.{name}.send", "it needs `[send]`");
    }
    for (name, config) in file.config_options() {
        require!(config.flags.is_empty(), "{name}.flags", "it needs `[send]`");
    }
    require!(file.mcp.iter().all(|mcp| !mcp.args.is_empty()), "mcp", "the key `args` is missing");
    Ok(())
}

fn validate_send(file: &ProfileFile, send: &SendConfig) -> ValidationResult {
    let conflicting_keys = [
        ("command", file.uses_placeholder("{prompt}") || file.uses_placeholder("{prompt-file}")),
        ("input.stdin", file.input.stdin),
        ("stdout", file.stdout == StdoutMode::Text),
        ("journal", file.journal.is_some()),
        ("log", file.log.is_some()),
        ("question", !file.questions.is_empty()),
        ("env", file.uses_shell_shim()),
    ];
    for (key, is_given) in conflicting_keys {
        require!(
            !is_given,
            "{key}",
            "this is for another way of driving a tool, and can't go with `[send]`. If `[send]` \
             comes from the profile that you extend, `acp-wrap list` may show one without it."
        );
    }
    require!(send.prompt.uses_placeholder("prompt"), "send.prompt", "it has no {{prompt}}");
    require!(
        file.json_rules.iter().any(|rule| rule.ready == Some(true)),
        "json",
        "no rule has `ready = true`, so no turn would end"
    );
    validate_images_and_servers(file, send)?;

    let known = known_names(file);
    for (key, messages) in
        [("start", &send.start), ("resume", &send.resume), ("cancel", &send.cancel)]
    {
        validate_placeholders(&format!("send.{key}"), messages.placeholders(), &known)?;
    }
    let in_prompt = [&known[..], &["prompt", "images"]].concat();
    validate_placeholders("send.prompt", send.prompt.placeholders(), &in_prompt)?;
    for (name, command) in &file.commands {
        let used = command.send.iter().flat_map(MessageTemplates::placeholders);
        validate_placeholders(&format!("commands.{name}.send"), used, &in_prompt)?;
    }
    for (index, rule) in file.json_rules.iter().enumerate() {
        validate_placeholders(
            &format!("json.{index}.match"),
            rule.matcher.variable_names(),
            &known,
        )?;
        if rule.is_user_request() {
            validate_answers(send, rule, index)?;
        }
    }
    file.config_options()
        .try_for_each(|(name, config)| validate_config_option(send, name.name(), config))
}

/// The placeholders that have a value in every message.
fn known_names(file: &ProfileFile) -> Vec<&str> {
    let variable_names = file.json_rules.iter().flat_map(|rule| rule.values.keys());
    let variable_names = variable_names.chain(file.defaults.keys()).map(String::as_str);
    let option_names = file.config_options().map(|(option, _)| option.name());
    ["cwd", "servers"].into_iter().chain(option_names).chain(variable_names).collect()
}

fn validate_placeholders<'a>(
    key: &str,
    used: impl IntoIterator<Item = &'a str>,
    known: &[&str],
) -> ValidationResult {
    for name in used {
        let hint = suggest_name(name, known)
            .unwrap_or_else(|| format!(" Here it can be one of {}.", known.join(", ")));
        require!(known.contains(&name), "{key}", "nothing gives {{{name}}} a value.{hint}");
    }
    Ok(())
}

fn validate_images_and_servers(file: &ProfileFile, send: &SendConfig) -> ValidationResult {
    let server_placeholders = ["command", "args", "env", "url", "headers"];
    validate_placeholders(
        "send.image",
        send.image.iter().flat_map(JsonTemplate::placeholders),
        &["mime", "data"],
    )?;
    validate_placeholders(
        "send.server",
        send.server.iter().flat_map(JsonTemplate::placeholders),
        &server_placeholders,
    )?;
    require!(
        send.image.is_some() == send.prompt.uses_placeholder("images"),
        "send.image",
        "it and {{images}} in `send.prompt` need each other"
    );
    let sends_servers =
        send.start.uses_placeholder("servers") || send.prompt.uses_placeholder("servers");
    require!(
        send.server.is_some() == sends_servers,
        "send.server",
        "it and {{servers}} in `send.start` need each other"
    );
    require!(
        sends_servers || file.mcp.iter().all(|mcp| !mcp.args.is_empty()),
        "mcp",
        "it needs `args`, or `send.server`"
    );
    Ok(())
}

fn validate_answers(send: &SendConfig, rule: &JsonRule, index: usize) -> ValidationResult {
    let allow = rule.allow.as_ref().unwrap_or(&send.allow);
    let reject = rule.reject.as_ref().unwrap_or(&send.reject);
    require!(!allow.is_empty(), "json.{index}", "it needs `allow`, here or in `[send]`");
    require!(!reject.is_empty(), "json.{index}", "it needs `reject`, here or in `[send]`");
    require!(allow != reject, "json.{index}", "it sends the same to allow and to reject");
    require!(
        rule.action != RuleAction::Question || allow.uses_placeholder("answer"),
        "json.{index}",
        "its `allow` has no {{answer}}, so the answer would not reach the tool"
    );
    Ok(())
}

fn validate_config_option(
    send: &SendConfig,
    name: &str,
    config: &SelectOptionConfig,
) -> ValidationResult {
    match &config.set {
        Some(SetCommand::Typed(_)) => {
            let message = "with `[send]` it is JSON. Write it as a TOML table.";
            return Err(ProfileError::new(&format!("{name}.set"), message.into()));
        }
        Some(SetCommand::Json(messages)) => require!(
            messages.placeholders().next().is_some(),
            "{name}.set",
            "it has no {{value}}, so the choice would not reach the tool"
        ),
        None => require!(
            send.prompt.uses_placeholder(name)
                || send.start.uses_placeholder(name)
                || config.args.iter().any(|arg| arg.contains("{value}")),
            "{name}",
            "the choice would not reach the tool. Give it `set` or `args`, or use {{{name}}} in `[send]`."
        ),
    }
    Ok(())
}
