//! Runs the checks in priority order. The first one that returns a classification decides.

use std::time::Duration;

use super::check_context::CheckContext;
use super::classification::Classification;
use super::idle_threshold::IdleThreshold;
use super::input_readiness::InputReadiness;
use super::prompt_history::PromptHistory;
use super::screen_view::ScreenView;
use super::tui_state::TuiState;
use super::{prompt_checks, question_checks, screen_checks};
use crate::engine::timeouts::{LONG_IDLE_THRESHOLD, SCREEN_STABLE_THRESHOLD, TUI_SETTLE_DELAY};
use crate::profile::Profile;

/// Returns `None` to pass the decision to the next check.
type CheckFunction = fn(&CheckContext) -> Option<Classification>;

/// For a tool that prints lines.
const LINE_CHECKS: &[CheckFunction] = &[
    screen_checks::check_keys_message,
    screen_checks::check_busy,
    question_checks::check_menu_response,
    question_checks::check_profile_question,
    prompt_checks::check_prompt,
    question_checks::check_menu,
    screen_checks::check_full_screen,
    screen_checks::check_fuzzy_finder,
    question_checks::check_option_list,
    question_checks::check_yes_no,
    screen_checks::check_pager,
    question_checks::check_secret,
    prompt_checks::check_continuation_prompt,
    prompt_checks::check_changed_prompt,
    prompt_checks::check_first_prompt,
    question_checks::check_text_field,
    screen_checks::check_unknown_drawing,
    prompt_checks::check_hidden_prompt,
    question_checks::check_unknown_line,
];

/// For a TUI whose screen matches no pattern of its profile.
const UNKNOWN_TUI_CHECKS: &[CheckFunction] = &[
    screen_checks::check_keys_message,
    question_checks::check_menu_response,
    question_checks::check_menu,
    question_checks::check_option_list,
    question_checks::check_yes_no,
    question_checks::check_secret,
    question_checks::check_text_field,
    question_checks::check_unknown_line,
];

pub fn classify_screen(
    profile: &Profile,
    prompt_history: &PromptHistory,
    view: &ScreenView,
    readiness: InputReadiness,
) -> Classification {
    let run_checks = |checks: &[CheckFunction], line_view| {
        let context = CheckContext::new(profile, prompt_history, line_view, readiness);
        checks.iter().find_map(|check| check(&context))
    };
    match *view {
        ScreenView::Changing => Classification::Busy,
        ScreenView::Line(line_view) => match run_checks(LINE_CHECKS, line_view) {
            Some(classification) => classification,
            None if readiness.is_idle(IdleThreshold::LONG_IDLE) => Classification::LongIdle,
            None => Classification::Busy,
        },
        ScreenView::Tui { state, stable_time, is_key_pending, line } => {
            if matches!(state, TuiState::Unknown)
                && let Some(classification) = run_checks(UNKNOWN_TUI_CHECKS, line)
            {
                return classification;
            }
            classify_tui_state(state, stable_time, is_key_pending)
        }
    }
}

/// A TUI reads keys all the time, so only its screen shows whether it is waiting.
pub(super) fn classify_tui_state(
    state: &TuiState,
    stable_time: Duration,
    is_key_pending: bool,
) -> Classification {
    match state {
        TuiState::Ready if !is_key_pending && stable_time >= SCREEN_STABLE_THRESHOLD => {
            Classification::TuiInput
        }
        TuiState::Dialog(_) if !is_key_pending && stable_time >= TUI_SETTLE_DELAY => {
            Classification::TuiInput
        }
        TuiState::Unknown if stable_time >= LONG_IDLE_THRESHOLD => Classification::LongIdle,
        _ => Classification::Busy,
    }
}
