//! The checks for a busy tool, and for screens that are neither a prompt nor a question: a full
//! screen, a pager, a fuzzy finder or an unrecognised drawing.

use super::check_context::CheckContext;
use super::classification::Classification;
use super::idle_threshold::IdleThreshold;
use super::pager::detect_pager;
use super::screen_view::{ExpectedInput, OutputSinceInput};
use super::widgets::menu_likelihood::MenuLikelihood;
use crate::engine::timeouts::{ANIMATION_THRESHOLD, LONG_IDLE_THRESHOLD};
use crate::types::ReadState;

/// The keys of a `keys:` message are written to whatever the tool shows.
pub fn check_keys_message(context: &CheckContext) -> Option<Classification> {
    if context.view.expected_input != ExpectedInput::Keys {
        None
    } else if context.view.emulator.is_alternate_screen() {
        Some(Classification::FullScreen)
    } else {
        Some(Classification::UnknownDrawing)
    }
}

pub fn check_busy(context: &CheckContext) -> Option<Classification> {
    let (view, readiness) = (context.view, context.readiness);
    if readiness.read_state < ReadState::Unknown {
        // A process outside the foreground group may draw the screen, as with a passphrase dialog.
        let is_static_screen = view.emulator.is_alternate_screen()
            && readiness.is_raw_mode
            && readiness.idle_time >= LONG_IDLE_THRESHOLD;
        return Some(if is_static_screen {
            Classification::FullScreen
        } else {
            classify_changing_screen(context)
        });
    }
    // A tool with a log and a line editor asks all its questions in that editor. Text outside the
    // editor is the model's, even if it looks like a question, unless a process is blocked in a
    // read.
    let asks_in_editor = context.history.announces_prompts && context.profile.log.is_some();
    let is_outside_editor = view.editor_offset.is_none()
        && !view.is_in_shell_shim
        && !view.emulator.is_alternate_screen();
    (asks_in_editor && is_outside_editor && !readiness.is_blocked_in_read())
        .then_some(Classification::Busy)
}

pub fn check_full_screen(context: &CheckContext) -> Option<Classification> {
    if !context.view.emulator.is_alternate_screen() {
        None
    } else if let Some(pager) = check_pager(context) {
        Some(pager)
    } else if context.readiness.is_idle(IdleThreshold::STATIC_DRAWING) {
        Some(Classification::FullScreen)
    } else {
        Some(classify_changing_screen(context))
    }
}

fn classify_changing_screen(context: &CheckContext) -> Classification {
    if context.view.alternate_screen_time >= ANIMATION_THRESHOLD {
        Classification::Animation
    } else {
        Classification::Busy
    }
}

/// Typed text would only filter a fuzzy finder's list, so the user is shown the screen.
pub fn check_fuzzy_finder(context: &CheckContext) -> Option<Classification> {
    if !context.shows_fuzzy_finder() {
        None
    } else if context.is_idle_allowing_model_pause(IdleThreshold::LIKELY_PROMPT) {
        Some(Classification::UnknownDrawing)
    } else {
        Some(Classification::Busy)
    }
}

pub fn check_pager(context: &CheckContext) -> Option<Classification> {
    let (view, readiness) = (context.view, context.readiness);
    // A pager that has printed nothing since the last key would ignore the next one too.
    let accepts_keys =
        readiness.is_raw_mode && view.output_since_input != OutputSinceInput::Nothing;
    let pager = detect_pager(view.line)?;
    (accepts_keys && readiness.is_idle(IdleThreshold::ACCEPTS_INPUT))
        .then_some(Classification::Pager(pager))
}

/// The screen resembles a menu, but cannot be parsed as one. A program that only polls may be
/// showing its progress, so it must be blocked in a read, or have filled the screen and left it
/// unchanged.
pub fn check_unknown_drawing(context: &CheckContext) -> Option<Classification> {
    let threshold = match context.get_menu_likelihood() {
        MenuLikelihood::None | MenuLikelihood::AbovePrompt => return None,
        MenuLikelihood::FillsScreen if !context.may_be_model_pause() => {
            IdleThreshold::STATIC_DRAWING
        }
        MenuLikelihood::Possible | MenuLikelihood::FillsScreen => IdleThreshold::SUSTAINED_READ,
    };
    context.readiness.is_idle(threshold).then_some(Classification::UnknownDrawing)
}
