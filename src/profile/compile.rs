//! Compiles a validated [`ProfileFile`] to a [`Profile`].

use std::time::Duration;

use anyhow::{Context, Result};
use regex::{RegexSet, RegexSetBuilder};

use super::json::projection::JsonMessageParser;
use super::schema::DriverKind;
use super::{
    DriverConfig, LineRule, MessageTemplates, PAGER, PartialMatcher, Pattern, Profile, ProfileFile,
    QuestionRule, RuleAction, SelectOptionConfig, StdoutMode, UnmatchedLineAction,
};
use crate::types::ConfigOption;

/// The memory limit for the regex set of all rules. Each `\w` takes about 50 kB of it.
const MAX_RULE_SET_BYTES: usize = 256 * 1024 * 1024;

pub fn compile_profile(name: String, file: ProfileFile) -> Result<Profile> {
    let driver_kind = file.driver_kind();
    let is_tui = file.screen.is_some();
    let is_stdout_piped = file.stdout != StdoutMode::Terminal || file.send.is_some();
    let has_private_home = file.home.as_ref().is_some_and(|home| !home.private.is_empty());
    let trims_all_newlines = file.log.is_some() || is_tui;
    let piped_questions =
        file.questions.iter().filter(|_| is_stdout_piped).map(|rule| &rule.pattern);
    let prompts =
        piped_questions.chain((driver_kind == DriverKind::Interactive).then_some(&file.ready));
    Ok(Profile {
        name,
        infers_prompt: false,
        rule_set: compile_rule_set(&file.rules)?,
        partial_line_matcher: compile_partial_line_matcher(&file)?,
        partial_prompt_matcher: PartialMatcher::new(prompts.map(Pattern::as_str), true)?,
        partial_block_matchers: (file.blocks.iter())
            .map(|block| PartialMatcher::new([block.pattern.as_str()], true))
            .collect::<Result<_>>()?,
        json_parser: create_json_parser(&file),
        unmatched_line_action: choose_unmatched_line_action(&file, is_stdout_piped),
        row_count: file.row_count(),
        column_count: file.columns,
        startup_timeout: Duration::from_secs(file.start_limit_s.into()),
        uses_shell_shim: file.uses_shell_shim(),
        uses_data_directory: file.uses_placeholder("{data}") || has_private_home,
        uses_session_id: file.uses_placeholder("{id}"),
        uses_prompt_argument: file.uses_placeholder("{prompt}"),
        uses_message_file: file.input.stdin || file.uses_placeholder("{prompt-file}"),
        uses_client_terminal: file.client_terminal,
        is_plain_text: file.plain,
        max_trailing_newline_count: if trims_all_newlines {
            usize::MAX
        } else {
            file.trailing_newlines
        },
        has_model_replies: file.model_replies || file.log.is_some() || is_tui,
        uses_subject: file.questions.iter().any(QuestionRule::uses_subject),
        takes_subject_from_body: !is_tui && file.rules.iter().any(LineRule::body_has_subject),
        driver: match (file.send, file.screen) {
            (Some(send), _) => DriverConfig::Json { send: send.into() },
            _ if driver_kind == DriverKind::OneShot => {
                DriverConfig::OneShot { stdout: file.stdout, is_message_on_stdin: file.input.stdin }
            }
            (None, Some(screen)) => DriverConfig::Tui { ready: file.ready, screen: screen.into() },
            (None, None) => DriverConfig::Line { ready: file.ready },
        },
        config_options: [(ConfigOption::Mode, file.mode), (ConfigOption::Model, file.model)]
            .into_iter()
            .filter_map(|(option, config)| Some((option, config?)))
            .collect(),
        command: file.command,
        env: file.env,
        tool_only_env: file.tool_only_env,
        files: file.files,
        home: file.home,
        input: file.input,
        cancel: file.cancel,
        attach: file.attach,
        content: file.content,
        commands: file.commands,
        rules: file.rules,
        questions: file.questions,
        blocks: file.blocks,
        json_rules: file.json_rules,
        statuses: file.statuses,
        spinner: file.spinner,
        thought: file.thought,
        log: file.log,
        journal: file.journal,
        defaults: file.defaults,
        usage: file.usage,
        restore: file.restore,
        settings: file.settings,
        trust: file.trust,
        changes: file.changes,
        login: file.login,
        mcp: file.mcp,
    })
}

fn compile_rule_set(rules: &[LineRule]) -> Result<RegexSet> {
    RegexSetBuilder::new(rules.iter().map(|rule| rule.pattern.as_str()))
        .size_limit(MAX_RULE_SET_BYTES)
        .dfa_size_limit(MAX_RULE_SET_BYTES)
        .build()
        .context("the rules' patterns are too large together")
}

fn compile_partial_line_matcher(file: &ProfileFile) -> Result<PartialMatcher> {
    // With a log, a line that is not in the log is reply text, which needs no buffering.
    let has_log = file.log.is_some();
    let rules =
        file.rules.iter().filter(|rule| rule.unlogged || !has_log).map(|rule| &rule.pattern);
    let questions = file.questions.iter().filter(|_| !has_log).map(|question| &question.pattern);
    let region_ends =
        file.rules.iter().flat_map(|rule| rule.until.iter().chain(&rule.while_pattern));
    let patterns = rules
        .chain(region_ends)
        .chain(questions)
        .chain(&file.spinner)
        .chain(&file.input.open_block);
    PartialMatcher::new(patterns.map(Pattern::as_str).chain([PAGER]), false)
}

fn choose_unmatched_line_action(file: &ProfileFile, is_stdout_piped: bool) -> UnmatchedLineAction {
    let has_json_reply = file.json_rules.iter().any(|rule| rule.action == RuleAction::Message);
    let has_rule_reply = file.rules.iter().any(|rule| rule.action == RuleAction::Message);
    if has_json_reply && file.screen.is_some() {
        UnmatchedLineAction::Discard
    } else if is_stdout_piped || has_json_reply || has_rule_reply {
        UnmatchedLineAction::Notice
    } else {
        UnmatchedLineAction::Reply
    }
}

fn create_json_parser(file: &ProfileFile) -> JsonMessageParser {
    let responses = file.send.iter().flat_map(|send| [&send.allow, &send.reject]);
    let set_model = file.model.as_ref().and_then(SelectOptionConfig::json_command);
    let template_paths = responses.chain(set_model).flat_map(MessageTemplates::placeholders);
    JsonMessageParser::new(
        file.json_rules.iter().flat_map(|rule| rule.list_field_paths()).chain(template_paths),
    )
}
