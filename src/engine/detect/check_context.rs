//! The inputs of one classification, and the derived values that several checks share.

use std::cell::OnceCell;

use super::idle_threshold::IdleThreshold;
use super::input_readiness::InputReadiness;
use super::line_features::LineFeatures;
use super::prompt_history::PromptHistory;
use super::screen_view::{CursorLineView, OutputSinceInput};
use super::widgets::fuzzy_finder;
use super::widgets::menu_likelihood::{MenuLikelihood, estimate_menu_likelihood};
use super::widgets::text_field::{TextField, find_text_field};
use crate::engine::timeouts::KEY_RESPONSE_TIMEOUT;
use crate::profile::Profile;

pub struct CheckContext<'a> {
    pub profile: &'a Profile,
    pub history: &'a PromptHistory,
    pub view: CursorLineView<'a>,
    pub readiness: InputReadiness,
    /// The features of `view.line`.
    pub cursor_line: LineFeatures<'a>,
    line_above: OnceCell<LineFeatures<'a>>,
    text_field: OnceCell<Option<TextField>>,
}

impl<'a> CheckContext<'a> {
    pub fn new(
        profile: &'a Profile,
        history: &'a PromptHistory,
        view: CursorLineView<'a>,
        readiness: InputReadiness,
    ) -> Self {
        Self {
            profile,
            history,
            view,
            readiness,
            cursor_line: LineFeatures::new(view.line),
            line_above: OnceCell::new(),
            text_field: OnceCell::new(),
        }
    }

    /// The nearest non-blank line above the cursor.
    pub fn line_above(&self) -> &LineFeatures<'a> {
        self.line_above.get_or_init(|| LineFeatures::new(self.view.emulator.find_line_above()))
    }

    /// The text field that the tool shows, if any.
    pub fn text_field(&self) -> Option<&TextField> {
        let find_field = || {
            let view = self.view;
            // The profile of a tool with a log describes all of its questions.
            let has_log = self.profile.log.is_some() && !view.is_in_shell_shim;
            let has_own_row = view.line == view.emulator.cursor_line();
            if !self.may_show_widget()
                || !has_own_row
                || has_log
                || view.emulator.is_alternate_screen()
            {
                return None;
            }
            find_text_field(view.emulator, self.find_first_unanswered_row(), view.is_paste_enabled)
        };
        self.text_field.get_or_init(find_field).as_ref()
    }

    /// Whether the output may be a model's reply, which can pause anywhere and for any time.
    pub fn may_be_model_pause(&self) -> bool {
        self.profile.has_model_replies && !self.view.is_in_shell_shim
    }

    /// [`InputReadiness::is_idle`], with a stricter `threshold` if a model may be pausing.
    pub fn is_idle_allowing_model_pause(&self, threshold: IdleThreshold) -> bool {
        let threshold =
            if self.may_be_model_pause() { threshold.allow_for_model_pause() } else { threshold };
        self.readiness.is_idle(threshold)
    }

    /// Whether a match of the profile's patterns can be trusted: the tool accepts input, or its
    /// line editor is active.
    pub fn can_match_patterns(&self) -> bool {
        let (view, history) = (self.view, self.history);
        let has_prompt_modes = history.returns_to_canonical_mode
            && (view.is_paste_enabled || !history.enables_paste_at_prompt);
        let is_editor_active =
            self.readiness.is_raw_mode && (view.editor_offset.is_some() || has_prompt_modes);
        !view.is_in_shell_shim
            && (self.readiness.is_idle(IdleThreshold::ACCEPTS_INPUT) || is_editor_active)
    }

    /// Whether the screen can show a widget that is waiting for input.
    pub fn may_show_widget(&self) -> bool {
        let readiness = self.readiness;
        // Until the program has reacted to an answer, it still shows the answered question.
        let may_be_answered = self.view.output_since_input == OutputSinceInput::Nothing
            && readiness.idle_time < KEY_RESPONSE_TIMEOUT;
        // After the first prompt, what looks like a widget may be part of a model's reply. A TUI
        // never records a first prompt, since its profile's patterns show when its model writes.
        let may_be_reply = self.may_be_model_pause() && self.history.first_prompt_sample.is_some();
        readiness.is_raw_mode
            && (readiness.is_blocked_in_read() || !may_be_answered && !may_be_reply)
    }

    pub fn shows_fuzzy_finder(&self) -> bool {
        self.readiness.is_raw_mode
            && !self.may_be_model_pause()
            && fuzzy_finder::is_visible(self.view.emulator)
    }

    pub fn get_menu_likelihood(&self) -> MenuLikelihood {
        if self.readiness.is_raw_mode {
            estimate_menu_likelihood(
                self.view.emulator,
                self.view.first_row,
                self.view.is_paste_enabled,
            )
        } else {
            MenuLikelihood::None
        }
    }

    /// Returns the number of the first row that can belong to a new question. An answered question
    /// may still be visible above the cursor.
    pub fn find_first_unanswered_row(&self) -> usize {
        let (emulator, first_row) = (self.view.emulator, self.view.first_row);
        match emulator.rows_from(first_row).rfind(|row| row.is_suppressed()) {
            Some(answered_row) if answered_row.number < emulator.cursor_row_number() => {
                answered_row.number + 1
            }
            _ => first_row,
        }
    }
}
