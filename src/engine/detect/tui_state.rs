//! Matches the profile's patterns against the screen of a TUI, to find its input box, its spinner
//! or a dialog.

use std::ops::Range;

use super::confirmation::Confirmation;
use crate::emulator::ScreenText;
use crate::profile::{Pattern, Profile};

#[derive(Clone, Default, PartialEq)]
pub enum TuiState {
    Ready,
    Busy,
    Dialog(Confirmation),
    #[default]
    Unknown,
}

/// The state of a TUI, and where the reply ends on its screen.
pub struct TuiLayout {
    pub state: TuiState,
    /// The first row of the input box or the status line.
    pub input_row: Option<usize>,
    /// The rows that a dialog covers. The end is `usize::MAX` for a dialog without a frame.
    pub dialog_rows: Option<Range<usize>>,
}

impl TuiLayout {
    pub fn from_screen(profile: &Profile, screen: &ScreenText) -> Self {
        let find_row =
            |pattern: &Pattern| Some(screen.row_index_at(pattern.0.find(&screen.text)?.start()));
        let ready_row = find_row(profile.driver.ready());
        let busy_row = profile.driver.screen().and_then(|config| find_row(config.busy.as_ref()?));
        // While the input box has the focus, text that looks like a question is part of a reply.
        let dialog = if ready_row.is_none() { find_dialog(profile, screen) } else { None };
        let (confirmation, dialog_rows) = dialog.unzip();
        let state = match (confirmation, busy_row, ready_row) {
            (Some(confirmation), ..) => TuiState::Dialog(confirmation),
            (_, Some(_), _) => TuiState::Busy,
            (.., Some(_)) => TuiState::Ready,
            _ => TuiState::Unknown,
        };
        let input_row = ready_row.into_iter().chain(busy_row).min();
        Self { state, input_row, dialog_rows }
    }

    /// A dialog that covers more than a quarter of `screen_height` may have content to scroll to.
    pub fn may_have_clipped_dialog(&self, screen_height: u16) -> bool {
        self.dialog_rows.as_ref().is_some_and(|rows| {
            rows.end != usize::MAX && 4 * rows.len() > usize::from(screen_height)
        })
    }
}

/// Returns the question that a rule of `profile` matches, and its rows.
fn find_dialog(profile: &Profile, screen: &ScreenText) -> Option<(Confirmation, Range<usize>)> {
    let match_rules = |text: &str| {
        let mut rules = profile.questions.iter().enumerate();
        let (index, matched) =
            rules.find_map(|(index, rule)| Some((index, rule.pattern.0.find(text)?)))?;
        Some((Confirmation::from_profile(profile, index, matched.as_str(), "")?, matched.start()))
    };
    let frames = screen.find_boxes().into_iter();
    let framed_dialogs = frames.filter_map(|frame| Some((match_rules(&frame.text)?.0, frame.rows)));
    // A model can imitate a dialog in its reply, and the real one cannot be identified. So the user
    // is shown all of them together.
    let merged_dialog = framed_dialogs.reduce(|(first, first_rows), (mut last, last_rows)| {
        last.call.title = format!("{}\n{}", first.call.title, last.call.title);
        last.text = format!("{}\n\n{}", first.text, last.text);
        (last, first_rows.start..last_rows.end)
    });
    merged_dialog.or_else(|| {
        let (confirmation, offset) = match_rules(&screen.text)?;
        Some((confirmation, screen.row_index_at(offset)..usize::MAX))
    })
}
