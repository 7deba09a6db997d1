//! The checks for a question: one that the profile describes, a menu, an option list, a yes/no
//! question, a password, a text field, and finally any other line at which the tool waits.

use super::check_context::CheckContext;
use super::classification::{Classification, DetectedQuestion, QuestionLayout};
use super::confirmation::Confirmation;
use super::idle_threshold::IdleThreshold;
use super::input_request::{InputKind, Widget};
use super::line_features::LineFeatures;
use super::prompt_checks::check_changed_prompt;
use super::prompt_shape::has_editor_prompt_suffix;
use super::screen_view::{ExpectedInput, OutputSinceInput};
use super::secret_prompt::{has_secret_subject, is_secret_prompt};
use super::widgets::choice_list::ChoiceList;
use super::widgets::menu::{Menu, find_menu};
use super::widgets::option_list::{find_option_list, parse_inline_options};
use super::widgets::row_prefix::has_alphanumeric;
use super::widgets::text_field::TextField;
use crate::engine::timeouts::{FRAME_COMPLETE_THRESHOLD, SCREEN_STABLE_THRESHOLD};
use crate::profile::QuestionRule;
use crate::types::ReadState;

fn classify_question(kind: InputKind, text: &str, layout: QuestionLayout) -> Classification {
    let question = DetectedQuestion { kind, text: text.to_owned(), layout };
    Classification::DetectedQuestion(Box::new(question))
}

fn classify_menu(menu: Menu) -> Classification {
    let text = menu.format_question();
    let kind = match menu.as_yes_no() {
        Some((yes_label, no_label)) => {
            InputKind::Permission(Confirmation::new(&menu.title, &text, yes_label, no_label))
        }
        None => InputKind::Menu,
    };
    let widget = Widget { top_row: menu.top_row, title: menu.title.clone(), menu: Some(menu) };
    classify_question(kind, &text, QuestionLayout::Widget(widget))
}

fn get_field_layout(field: &TextField) -> QuestionLayout {
    let title = field.question.text().to_owned();
    QuestionLayout::Widget(Widget { top_row: field.top_row, title, menu: None })
}

/// Returns the text that may be a question, and its layout. In a TUI, a line outside a text field
/// may belong to a partly drawn frame, so it counts only in canonical mode or during a blocked
/// read.
fn find_question_line<'a>(
    context: &'a CheckContext,
) -> Option<(&'a LineFeatures<'a>, QuestionLayout)> {
    if let Some(field) = context.text_field() {
        return Some((&field.question, get_field_layout(field)));
    }
    let readiness = context.readiness;
    let may_be_partial_frame =
        context.profile.driver.is_tui() && readiness.is_raw_mode && !readiness.is_blocked_in_read();
    (!may_be_partial_frame).then_some((&context.cursor_line, QuestionLayout::Line))
}

/// [`find_question_line`], once the tool has been idle for long enough for an explicit question.
fn find_idle_question_line<'a>(
    context: &'a CheckContext,
) -> Option<(&'a LineFeatures<'a>, QuestionLayout)> {
    let is_idle = context.is_idle_allowing_model_pause(IdleThreshold::EXPLICIT_QUESTION);
    if is_idle { find_question_line(context) } else { None }
}

/// Unless the tool is blocked in a read or shows a widget, it may be working. `line` must then end
/// in a space, like `Name: `, and must not be a progress report, like `Loading: `.
fn may_be_question(context: &CheckContext, line: &LineFeatures, layout: &QuestionLayout) -> bool {
    let has_question_shape =
        line.text().ends_with(' ') && !line.is_progress_report() && !context.may_be_model_pause();
    context.readiness.is_blocked_in_read()
        || matches!(layout, QuestionLayout::Widget(_))
        || has_question_shape
}

pub fn check_profile_question(context: &CheckContext) -> Option<Classification> {
    if !context.can_match_patterns() {
        return None;
    }
    let view = context.view;
    let match_rules_at = |start: usize| {
        let is_match = |rule: &QuestionRule| {
            let above_pattern = rule.above.as_ref();
            rule.pattern.is_match(&view.line[start..])
                && above_pattern.is_none_or(|pattern| pattern.is_match(context.line_above().text()))
        };
        let index = context.profile.questions.iter().position(is_match)?;
        Some(Classification::ProfileQuestion { index, start })
    };
    view.find_editor_text().and_then(match_rules_at).or_else(|| match_rules_at(0))
}

/// After a key press in a menu, the tool counts as busy until the menu changes or the key times
/// out.
pub fn check_menu_response(context: &CheckContext) -> Option<Classification> {
    let (view, readiness) = (context.view, context.readiness);
    let ExpectedInput::MenuResponse { previous_menu, timeout, may_submit } = view.expected_input
    else {
        return None;
    };
    let is_frame_complete =
        readiness.accepts_input() || readiness.idle_time >= FRAME_COMPLETE_THRESHOLD;
    let menu = if readiness.is_raw_mode { find_menu(view.emulator, view.first_row) } else { None };
    // A submitted menu can remain on the screen, with new output below it.
    let is_still_open = |menu: &Menu| {
        menu.top_row == previous_menu.top_row
            && (menu.choices != previous_menu.choices || menu.notes == previous_menu.notes)
    };
    let is_title_visible = || {
        let mut rows = view.emulator.rows_from(previous_menu.top_row);
        !previous_menu.title.is_empty() && rows.any(|row| row.text.contains(&previous_menu.title))
    };
    match menu.filter(|menu| !may_submit || is_still_open(menu)) {
        Some(menu) if menu.choices != previous_menu.choices && is_frame_complete => {
            Some(classify_menu(menu))
        }
        Some(menu) if readiness.idle_time >= timeout => Some(classify_menu(menu)),
        // The space went into a filter field that was not visible, and that now hides the items.
        None if may_submit
            && readiness.is_raw_mode
            && readiness.is_idle(IdleThreshold::AMBIGUOUS_SCREEN)
            && is_title_visible() =>
        {
            Some(Classification::UnknownDrawing)
        }
        None if readiness.idle_time >= SCREEN_STABLE_THRESHOLD => None,
        _ => Some(Classification::Busy),
    }
}

pub fn check_menu(context: &CheckContext) -> Option<Classification> {
    if !context.is_idle_allowing_model_pause(IdleThreshold::MENU) || !context.may_show_widget() {
        return None;
    }
    find_menu(context.view.emulator, context.find_first_unanswered_row()).map(classify_menu)
}

/// A question that lists its options, as in `Env (prod, staging): ` or in numbered rows.
pub fn check_option_list(context: &CheckContext) -> Option<Classification> {
    let (features, layout) = find_idle_question_line(context)?;
    if !may_be_question(context, features, &layout) {
        return None;
    }
    let (emulator, history, line) = (context.view.emulator, context.history, features.text());
    let classify_choice = |choices, text: &str, top_row| {
        let layout = match layout {
            QuestionLayout::Line => QuestionLayout::List { top_row },
            other => other,
        };
        Some(classify_question(InputKind::Choice(choices), text.trim(), layout))
    };
    if let Some(items) = parse_inline_options(line) {
        return classify_choice(
            ChoiceList::from_single_select(items),
            line,
            emulator.cursor_row_number(),
        );
    }
    // Above a prompt, numbered lines are output.
    let is_prompt =
        history.nested_prompt.as_deref() == Some(line) || check_changed_prompt(context).is_some();
    if is_prompt || features.has_yes_no_hint() {
        return None;
    }
    if let Some(list) = find_option_list(emulator, context.find_first_unanswered_row(), line) {
        let text = format!("{}\n{}", list.heading, line.trim());
        return classify_choice(ChoiceList::from_single_select(list.items), &text, list.top_row);
    }
    // Some programs repeat the question, but print the list only once.
    let (_, choices) =
        history.last_option_list.as_ref().filter(|(question, _)| question == line)?;
    classify_choice(choices.clone(), line, emulator.cursor_row_number())
}

pub fn check_yes_no(context: &CheckContext) -> Option<Classification> {
    let (line, layout) = find_idle_question_line(context)?;
    let confirmation = Confirmation::from_yes_no_hint(line)
        .or_else(|| find_confirmation_without_hint(context, line, &layout))?;
    Some(classify_question(InputKind::Permission(confirmation), line.text(), layout))
}

/// A yes/no question without `[y/n]`, such as `Type "yes" to go on:` or `Overwrite a.txt?`.
fn find_confirmation_without_hint(
    context: &CheckContext,
    line: &LineFeatures,
    layout: &QuestionLayout,
) -> Option<Confirmation> {
    if !may_be_question(context, line, layout) {
        return None;
    }
    let emulator = context.view.emulator;
    let rows = emulator.rows_from(context.find_first_unanswered_row());
    let rows_above =
        rows.filter(|row| row.number < emulator.cursor_row_number()).map(|row| row.text);
    match Confirmation::from_type_yes_instruction(rows_above, line.text()) {
        None if matches!(layout, QuestionLayout::Line) => {
            Confirmation::from_closed_question(line.text())
        }
        confirmation => confirmation,
    }
}

pub fn check_secret(context: &CheckContext) -> Option<Classification> {
    let (features, layout) = find_idle_question_line(context)?;
    let (line, line_above, readiness) = (features.text(), context.line_above(), context.readiness);
    let is_below_secret_prompt = context.view.output_since_input != OutputSinceInput::Nothing
        && !has_alphanumeric(line)
        && (is_secret_prompt(line_above.text())
            || line_above.has_request_wording() && has_secret_subject(line_above.text()));
    if is_below_secret_prompt {
        return Some(classify_question(InputKind::Secret, line_above.text(), layout));
    }
    let hides_input = readiness.hides_input && readiness.read_state != ReadState::Polling;
    // The label of a text field needs no colon.
    let is_text_field = matches!(layout, QuestionLayout::Widget(_));
    let requests_secret = is_secret_prompt(line) || is_text_field && has_secret_subject(line);
    (requests_secret || hides_input).then(|| classify_question(InputKind::Secret, line, layout))
}

pub fn check_text_field(context: &CheckContext) -> Option<Classification> {
    if !context.is_idle_allowing_model_pause(IdleThreshold::LIKELY_PROMPT) {
        return None;
    }
    let field = context.text_field().filter(|field| field.has_caret)?;
    let lines = [field.question.text()].into_iter().chain(field.notes.iter().map(String::as_str));
    let text = Vec::from_iter(lines).join("\n");
    Some(classify_question(InputKind::Text, &text, get_field_layout(field)))
}

/// The last check: the tool waits at a line that no other check recognises.
pub fn check_unknown_line(context: &CheckContext) -> Option<Classification> {
    if !context.readiness.is_idle(select_unknown_line_threshold(context)) {
        return None;
    }
    let (line, _) = find_question_line(context)?;
    let kind = if line.has_question_punctuation() { InputKind::Text } else { InputKind::Unknown };
    Some(classify_question(kind, line.text(), QuestionLayout::Line))
}

/// Without a blocked read, only the text distinguishes waiting from a pause in the output. The less
/// the cursor line resembles a question, the longer the tool must be idle.
fn select_unknown_line_threshold(context: &CheckContext) -> IdleThreshold {
    let (view, readiness, line) = (context.view, context.readiness, &context.cursor_line);
    if readiness.is_blocked_in_read() || context.may_be_model_pause() {
        return IdleThreshold::SUSTAINED_READ;
    }
    let is_blank = view.line.trim().is_empty();
    let can_start_answer = view.can_start_answer_at_cursor();
    let has_prompt_shape = can_start_answer && has_editor_prompt_suffix(view.line);
    let has_question_shape = can_start_answer && line.has_question_punctuation();

    let has_editor_text = view.editor_offset.is_some() && !is_blank || view.is_message_unsubmitted;
    let may_be_line_editor = view.emulator.is_cursor_positioned() || readiness.is_raw_with_signals;
    let accepts_text = readiness.is_raw_mode && view.emulator.is_cursor_visible();
    if accepts_text && (has_editor_text || may_be_line_editor && has_prompt_shape) {
        return IdleThreshold::LIKELY_PROMPT;
    }

    let is_before_first_prompt =
        context.profile.infers_prompt && context.history.first_prompt_sample.is_none();
    if line.requests_key_press() && !line.has_interrupt_hint()
        || is_before_first_prompt && has_prompt_shape
        || has_question_shape && line.has_request_wording()
    {
        return IdleThreshold::LIKELY_QUESTION;
    }

    let is_raw_mode_prompt = readiness.is_raw_mode && has_prompt_shape;
    // A false positive costs little with an elicitation: it does not end the turn, and is cancelled
    // if the program continues.
    let can_try_elicitation = has_question_shape && view.supports_elicitation;
    let answers_line_above = view.output_since_input == OutputSinceInput::Lines && is_blank && {
        let line_above = context.line_above();
        (line_above.has_yes_no_hint() || line_above.requests_key_press())
            && !line_above.has_interrupt_hint()
    };
    // Without a profile, the program may have no prompt at all.
    let may_be_first_read = is_before_first_prompt
        && view.last_input.is_empty()
        && (can_start_answer || view.line.is_empty() && context.line_above().text().is_empty());
    if is_raw_mode_prompt || can_try_elicitation || answers_line_above || may_be_first_read {
        IdleThreshold::AMBIGUOUS_SCREEN
    } else {
        IdleThreshold::SUSTAINED_READ
    }
}
