//! The checks for the tool's own prompt: the one that the profile describes, a continuation prompt,
//! and, without a profile, the first prompt and its later variants.

use super::check_context::CheckContext;
use super::classification::Classification;
use super::command_prompt::PromptCandidate;
use super::idle_threshold::IdleThreshold;
use super::line_features::LineFeatures;
use super::prompt_shape::{
    extract_letters, has_common_prompt_suffix, is_continuation_variant, is_environment_prefix,
    resembles_prompt,
};
use super::screen_view::{ExpectedInput, OutputSinceInput};
use super::widgets::menu_likelihood::MenuLikelihood;
use super::widgets::row_prefix::has_alphanumeric;
use crate::engine::timeouts::LONG_IDLE_THRESHOLD;

/// The `ready` pattern of a tool that shows no prompt.
const EMPTY_PROMPT_PATTERN: &str = "^$";

pub fn check_prompt(context: &CheckContext) -> Option<Classification> {
    let (view, history) = (context.view, context.history);
    if !context.can_match_patterns() || !context.readiness.mode_allows_prompt {
        return None;
    }
    let start = find_editor_prompt(context).or_else(|| find_trailing_prompt(context))?;
    let (prefix, prompt) = view.line.split_at(start);
    let is_first_prompt = history.first_prompt_sample.is_none();
    // A full-screen program can show any text at the cursor.
    if view.emulator.is_alternate_screen()
        && view.emulator.has_text_below_cursor()
        && !is_first_prompt
    {
        return None;
    }
    if context.profile.infers_prompt && context.shows_fuzzy_finder() {
        return None;
    }
    let is_editor_prompt = view.editor_offset == Some(start);
    let candidate =
        if is_editor_prompt { &LineFeatures::new(prompt) } else { &context.cursor_line };
    if candidate.text() != history.last_prompt_text && candidate.has_yes_no_hint() {
        return None;
    }
    let follows_question = !is_editor_prompt
        && (LineFeatures::new(prefix).is_question_prefix() || has_question_above(context));
    Some(Classification::Prompt {
        start,
        is_certain: is_first_prompt || !history.has_new_sentence(prompt) && !follows_question,
    })
}

/// Whether the cursor line may be where the line above it is answered.
fn has_question_above(context: &CheckContext) -> bool {
    if context.view.output_since_input != OutputSinceInput::Lines {
        return false;
    }
    let line_above = context.line_above();
    // Above a known prompt, a list or an instruction is ordinary output.
    line_above.has_yes_no_hint()
        || context.view.line.trim().is_empty()
            && (line_above.is_numbered_item()
                || line_above.text().trim_end().ends_with('?')
                || line_above.requests_key_press())
}

/// Returns the offset of the prompt, if it is all that a line editor has printed. An empty line
/// also counts, if a line editor shows it or if the tool has no visible prompt.
fn find_editor_prompt(context: &CheckContext) -> Option<usize> {
    let (view, readiness) = (context.view, context.readiness);
    let prompt_pattern = context.history.get_prompt_pattern(context.profile);
    let start = match view.editor_offset {
        _ if !view.line.trim().is_empty() => view.find_editor_text()?,
        Some(start) if readiness.is_raw_mode => start,
        _ => {
            let is_waiting =
                readiness.is_blocked_in_read() || readiness.idle_time >= LONG_IDLE_THRESHOLD;
            let is_empty_prompt = prompt_pattern.as_str() == EMPTY_PROMPT_PATTERN
                && context.get_menu_likelihood() == MenuLikelihood::None;
            if !is_waiting || !is_empty_prompt {
                return None;
            }
            0
        }
    };
    prompt_pattern.is_match(&view.line[start..]).then_some(start)
}

/// Returns the offset of a prompt at the end of the cursor line, where it may follow output.
fn find_trailing_prompt(context: &CheckContext) -> Option<usize> {
    let (view, history) = (context.view, context.history);
    if history.announces_prompts && view.find_editor_text().is_some() {
        return None;
    }
    let start = history.find_prompt(context.profile, view.line)?;
    if context.profile.infers_prompt && is_environment_prefix(&view.line[..start]) {
        return Some(0);
    }
    // A message that the line editor has not accepted yet can end in any text.
    (!view.is_editing_message || start == 0).then_some(start)
}

/// A prompt for the next line of a message, such as `... `, must directly follow the echo. Output
/// in between means that the first line has been executed, and this may be that command's question.
pub fn check_continuation_prompt(context: &CheckContext) -> Option<Classification> {
    let (view, readiness, profile) = (context.view, context.readiness, context.profile);
    // With `input.newline`, no line is executed before the last.
    let follows_echo =
        view.output_since_input != OutputSinceInput::Lines || profile.input.newline.is_some();
    if context.can_match_patterns() && follows_echo && profile.is_continuation_prompt(view.line) {
        return Some(Classification::ContinuationPrompt);
    }
    // Some line editors treat the Enter after several lines as another line break, and execute the
    // lines at the next Enter.
    if view.is_message_unsubmitted && view.last_input.contains('\n') {
        let is_idle = context.is_idle_allowing_model_pause(IdleThreshold::LIKELY_PROMPT);
        return is_idle.then_some(Classification::ContinuationPrompt);
    }
    let ExpectedInput::NextLine { nested_prompt } = view.expected_input else { return None };
    let letters = extract_letters(view.line);
    let has_prompt_letters =
        [&context.history.last_prompt_text, nested_prompt].map(extract_letters).contains(&letters);
    // If the profile describes the continuation prompt, no other line is one, except inside a
    // program that the tool has started, such as a debugger.
    let is_undeclared = profile.input.open_block.is_none() || !nested_prompt.is_empty();
    let is_continuation =
        follows_echo && is_undeclared && (letters.is_empty() || has_prompt_letters);
    let is_nested_prompt = !nested_prompt.trim().is_empty() && view.line == nested_prompt;
    let may_be_question = view.line.contains('?') || context.cursor_line.has_sentence();
    let is_editor_line = readiness.is_raw_mode && view.emulator.is_cursor_positioned();
    let has_prompt_evidence = readiness.is_blocked_in_read()
        || !view.line.trim().is_empty()
        || is_editor_line && !view.line.is_empty();
    let is_prompt = (is_continuation || is_nested_prompt)
        && !may_be_question
        && has_prompt_evidence
        && context.get_menu_likelihood() == MenuLikelihood::None;
    (is_prompt && context.is_idle_allowing_model_pause(IdleThreshold::EXPLICIT_QUESTION))
        .then_some(Classification::ContinuationPrompt)
}

/// Without a profile, a prompt can change, as from `db=#` to `db=*#`. A line is such a variant if
/// the same process group reads it in the same modes, and it resembles the last prompt and asks
/// nothing.
pub fn check_changed_prompt(context: &CheckContext) -> Option<Classification> {
    let (view, history) = (context.view, context.history);
    let has_same_editor_state = view.is_paste_enabled == history.enables_paste_at_prompt
        && (view.find_editor_text().is_some() || !history.announces_prompts);
    let cannot_be_at_prompt =
        view.is_editing_message || view.is_in_shell_shim || view.emulator.is_alternate_screen();
    let has_prompt_state = context.readiness.matches_last_prompt
        && has_same_editor_state
        && !cannot_be_at_prompt
        && view.emulator.is_cursor_visible();
    let threshold = if history.announces_prompts {
        IdleThreshold::ANNOUNCED_PROMPT
    } else {
        IdleThreshold::LIKELY_PROMPT
    };
    if !context.profile.infers_prompt
        || !has_prompt_state
        || !context.is_idle_allowing_model_pause(threshold)
    {
        return None;
    }
    let start = view.find_editor_text().unwrap_or(0);
    let (line, last_prompt) = (view.line[start..].trim_end(), history.last_prompt_text.trim_end());
    let has_new_colon = line.ends_with(':') && !last_prompt.ends_with(':');
    let may_be_question = LineFeatures::new(line).is_explicit_question()
        || has_new_colon
        || history.has_new_sentence(line)
        || has_question_above(context);
    let is_continuation = view.output_since_input != OutputSinceInput::Lines
        && is_continuation_variant(line, last_prompt);
    let is_repeated = has_common_prompt_suffix(line)
        && !extract_letters(line).is_empty()
        && history.inference.was_answered_in_other_row(line, view.emulator.cursor_row_number());
    let is_variant = resembles_prompt(line, last_prompt, view.last_input) || is_repeated;
    (is_variant && !may_be_question && !is_continuation)
        .then_some(Classification::ChangedPrompt { start })
}

/// Without a profile, the prompt is the first line that is positively a command prompt, or that is
/// repeated after the user has answered it.
pub fn check_first_prompt(context: &CheckContext) -> Option<Classification> {
    let (view, readiness, inference) =
        (context.view, context.readiness, &context.history.inference);
    if !context.profile.infers_prompt || inference.prompt_patterns().is_some() {
        return None;
    }
    // A line editor may enable bracketed paste before its prompt, or after it.
    let start = view.find_editor_text().unwrap_or(0);
    let line = view.line[start..].trim_end();
    // A program that has received its first answers may be working now.
    let may_be_working = !view.last_input.is_empty();
    let has_gap = view.has_gap_before_cursor();
    let ends_like_prompt = has_common_prompt_suffix(line) && (has_gap || !may_be_working);
    let is_raw_mode_line = readiness.is_raw_mode && !line.is_empty();
    let is_idle = if ends_like_prompt || is_raw_mode_line {
        let threshold =
            if has_gap { IdleThreshold::LIKELY_PROMPT } else { IdleThreshold::STABLE_SCREEN };
        context.is_idle_allowing_model_pause(threshold)
    } else if view.line.ends_with(": ") && !may_be_working {
        readiness.is_idle(IdleThreshold::AMBIGUOUS_SCREEN)
    } else if line.is_empty() && !may_be_working {
        readiness.is_idle(IdleThreshold::EMPTY_FIRST_PROMPT)
    } else {
        readiness.is_idle(IdleThreshold::SUSTAINED_READ)
    };
    if !is_idle {
        return None;
    }

    let cursor_row = view.emulator.cursor_row_number();
    let mut rows_above =
        view.emulator.rows_from(view.first_row).filter(|row| row.number < cursor_row);
    let line_above = rows_above.rfind(|row| has_alphanumeric(row.text)).map_or("", |row| row.text);
    let candidate = PromptCandidate {
        line,
        line_above: line_above.trim_end(),
        program_name: &context.profile.name,
        directory_name: &inference.directory_name,
        is_raw_mode: readiness.is_raw_mode,
        has_bracketed_paste: view.is_paste_enabled,
    };
    let is_prompt =
        context.get_menu_likelihood() == MenuLikelihood::None && candidate.is_command_prompt();
    // A prompt is hidden from the user, so a repeated question must remain a question.
    let is_repeated = !LineFeatures::new(line).is_explicit_question()
        && (has_gap || !readiness.is_raw_mode || view.is_paste_enabled)
        && inference.was_answered_in_other_row(line, cursor_row);
    (is_prompt || is_repeated).then(|| Classification::FirstPrompt(line.to_owned()))
}

/// A background job has printed over the prompt, and the tool has not redrawn it. The tool is still
/// at its prompt if the terminal state is unchanged and the new text asks nothing.
pub fn check_hidden_prompt(context: &CheckContext) -> Option<Classification> {
    let (view, readiness) = (context.view, context.readiness);
    let has_trailing_space = view.line.ends_with(' ') && !view.line.trim().is_empty();
    let may_be_question = has_trailing_space
        || context.cursor_line.has_question_punctuation()
        || has_question_above(context);
    let is_unchanged =
        view.expected_input == ExpectedInput::SamePrompt && readiness.matches_last_prompt;
    (is_unchanged && !may_be_question && readiness.is_idle(IdleThreshold::ACCEPTS_INPUT))
        .then_some(Classification::HiddenPrompt)
}
