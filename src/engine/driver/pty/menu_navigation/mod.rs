//! Navigates a menu with keys, and checks the effect of each key on the screen.
//!
//! An enumeration finds all items before the user is asked, including those that must be scrolled
//! into view. A selection moves to the items that the user has chosen, and confirms only once the
//! screen shows them as selected.

mod enumeration;
mod menu_key;
mod position;
mod selection;

use std::time::Duration;

use enumeration::MenuEnumeration;
use menu_key::{MenuAction, MenuKey};
use position::has_pointer_moved;
use selection::MenuSelection;

use crate::engine::detect::ExpectedInput;
use crate::engine::detect::key_sequence::{Echo, KeySequence, KeySequenceKind};
use crate::engine::detect::widgets::choice_list::ChoiceList;
use crate::engine::detect::widgets::menu::Menu;
use crate::engine::keys::encode::encode_navigation;
use crate::engine::timeouts::KEY_RESPONSE_TIMEOUT;

pub struct MenuNavigator {
    /// The menu when the last key was pressed.
    previous_menu: Menu,
    last_press_time: Option<Duration>,
    /// How long the last key may take to change the screen.
    timeout: Duration,
    task: NavigationTask,
}

enum NavigationTask {
    Enumeration(MenuEnumeration),
    Selection(MenuSelection),
}

pub enum NavigationStep {
    Press(KeySequence),
    /// All items of the menu, and the text of its question.
    Enumerated(ChoiceList, String),
    /// The screen shows the user's choice as selected.
    Confirm(KeySequence),
    /// A key did not have the effect that it has in a menu.
    Failed,
}

impl MenuNavigator {
    fn new(menu: &Menu, task: NavigationTask) -> Self {
        Self {
            previous_menu: menu.clone(),
            last_press_time: None,
            timeout: KEY_RESPONSE_TIMEOUT,
            task,
        }
    }

    pub fn for_enumeration(menu: &Menu) -> Self {
        Self::new(menu, NavigationTask::Enumeration(MenuEnumeration::new(menu)))
    }

    /// `choices` is the result of enumerating `menu`, and `chosen_indices` refers to its items.
    pub fn for_selection(
        menu: &Menu,
        choices: &ChoiceList,
        chosen_indices: Vec<usize>,
        answer_kind: KeySequenceKind,
    ) -> Self {
        let selection = MenuSelection::new(choices.clone(), chosen_indices, answer_kind);
        Self::new(menu, NavigationTask::Selection(selection))
    }

    pub fn get_expected_input(&self) -> ExpectedInput<'_> {
        ExpectedInput::MenuResponse {
            previous_menu: &self.previous_menu,
            timeout: self.timeout,
            may_submit: self.may_have_submitted(),
        }
    }

    /// Whether `menu` is the menu in which the last key was pressed.
    pub fn is_navigating(&self, menu: &Menu) -> bool {
        menu.has_same_title(&self.previous_menu)
            && (!self.may_have_submitted() || menu.top_row == self.previous_menu.top_row)
    }

    /// Whether the last key was a space on the user's choice, which some menus treat as Enter.
    pub fn may_have_submitted(&self) -> bool {
        matches!(&self.task, NavigationTask::Selection(selection) if selection.is_probing())
    }

    /// The kind of the answer that is being selected. `None` during an enumeration.
    pub fn answer_kind(&self) -> Option<KeySequenceKind> {
        match &self.task {
            NavigationTask::Enumeration(_) => None,
            NavigationTask::Selection(selection) => Some(selection.answer_kind()),
        }
    }

    /// Whether an enumeration has reached a second item.
    pub fn has_enumeration_moved(&self) -> bool {
        matches!(&self.task, NavigationTask::Enumeration(enumeration) if enumeration.has_moved())
    }

    pub fn advance(&mut self, menu: &Menu, now: Duration) -> NavigationStep {
        let has_moved = has_pointer_moved(&self.previous_menu, menu);
        let action = match &mut self.task {
            NavigationTask::Enumeration(enumeration) => match self.last_press_time {
                None if menu.can_skip_enumeration => {
                    return NavigationStep::Enumerated(
                        menu.choices.clone(),
                        menu.format_question(),
                    );
                }
                None => enumeration.start(menu),
                Some(press_time) if has_moved => {
                    enumeration.handle_move(&self.previous_menu, menu, now - press_time)
                }
                // Where the arrow keys have no effect, the number keys may move the pointer.
                Some(_) if !enumeration.has_moved() && menu.is_numbered() => {
                    return NavigationStep::Enumerated(menu.choices.clone(), menu.title.clone());
                }
                Some(_) => enumeration.handle_list_end(menu),
            },
            NavigationTask::Selection(selection) => selection.advance(menu, has_moved),
        };
        match (action, &self.task) {
            (MenuAction::Press { key, timeout }, task) => {
                self.previous_menu = menu.clone();
                self.last_press_time = Some(now);
                self.timeout = timeout;
                let keys = key.encode(menu);
                NavigationStep::Press(match (key, task) {
                    (MenuKey::ProbeSpace, NavigationTask::Selection(selection)) => {
                        KeySequence { steps: vec![keys], ..selection.encode_confirmation() }
                    }
                    _ => encode_navigation(keys, Echo::None),
                })
            }
            (MenuAction::Finish, NavigationTask::Enumeration(enumeration)) => {
                NavigationStep::Enumerated(
                    enumeration.build_choices(),
                    enumeration.format_question(),
                )
            }
            (MenuAction::Finish, NavigationTask::Selection(selection)) => {
                NavigationStep::Confirm(selection.encode_confirmation())
            }
            (MenuAction::Fail, _) => NavigationStep::Failed,
        }
    }
}

/// Returns the next key toward the item called `item_name`, or the Enter that confirms it. No state
/// is kept, so all items must be visible, and the pointer must be more than a colour.
pub fn encode_step_toward(
    menu: &Menu,
    item_name: &str,
    answer_kind: KeySequenceKind,
) -> Option<KeySequence> {
    if menu.is_marked_by_color_only {
        return None;
    }
    let chosen_index = menu.choices.items.iter().position(|item| item.name == item_name)?;
    let mut navigator =
        MenuNavigator::for_selection(menu, &menu.choices, vec![chosen_index], answer_kind);
    match navigator.advance(menu, Duration::ZERO) {
        NavigationStep::Press(sequence) | NavigationStep::Confirm(sequence) => Some(sequence),
        NavigationStep::Enumerated(..) | NavigationStep::Failed => None,
    }
}
