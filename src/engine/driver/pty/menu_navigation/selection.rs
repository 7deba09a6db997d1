//! Moves a menu's pointer and toggles its checkboxes until the screen shows the user's choice.

use super::menu_key::{MenuAction, MenuKey};
use super::position::{Direction, align_rows, get_adjacent_index};
use crate::engine::detect::key_sequence::{KeySequence, KeySequenceKind};
use crate::engine::detect::widgets::choice_list::ChoiceList;
use crate::engine::detect::widgets::menu::Menu;
use crate::engine::keys::encode;
use crate::engine::timeouts::{
    KEY_RESPONSE_TIMEOUT, POLLING_IDLE_THRESHOLD, SCREEN_STABLE_THRESHOLD,
};

pub struct MenuSelection {
    /// All items, with the pointer and the checkboxes as of the last key.
    choices: ChoiceList,
    chosen_indices: Vec<usize>,
    answer_kind: KeySequenceKind,
    last_key: Option<MenuKey>,
    has_probed: bool,
}

impl MenuSelection {
    pub fn new(
        choices: ChoiceList,
        chosen_indices: Vec<usize>,
        answer_kind: KeySequenceKind,
    ) -> Self {
        Self { choices, chosen_indices, answer_kind, last_key: None, has_probed: false }
    }

    pub fn answer_kind(&self) -> KeySequenceKind {
        self.answer_kind
    }

    /// Whether the last key was [`MenuKey::ProbeSpace`].
    pub fn is_probing(&self) -> bool {
        matches!(self.last_key, Some(MenuKey::ProbeSpace))
    }

    /// `has_moved` is whether the last key has moved the pointer of `menu`.
    pub fn advance(&mut self, menu: &Menu, has_moved: bool) -> MenuAction {
        if !self.apply_last_key(menu, has_moved) {
            return MenuAction::Fail;
        }
        let pointer_index = self.choices.selected_index;
        let has_number = |index: usize| {
            !self.choices.items[index].keys.is_empty() && index < menu.choices.items.len()
        };
        let key = match self.find_target_index() {
            // Plain text can have such colours too, so an arrow key must first move them.
            _ if menu.is_marked_by_color_only && self.last_key.is_none() => {
                MenuKey::Arrow(if pointer_index == 0 {
                    Direction::Forward
                } else {
                    Direction::Back
                })
            }
            Some(target) if target != pointer_index && has_number(target) => {
                MenuKey::Number(target)
            }
            Some(target) if target < pointer_index => MenuKey::Arrow(Direction::Back),
            Some(target) if target > pointer_index => MenuKey::Arrow(Direction::Forward),
            Some(_) if self.needs_toggle(pointer_index) => MenuKey::Space,
            _ if menu.may_hide_checkboxes && !self.has_probed && !self.choices.is_multi_select => {
                self.has_probed = true;
                self.last_key = Some(MenuKey::ProbeSpace);
                // If no item is checked, a toggle that appears too late still gives the right
                // value.
                let has_checked_item = self.choices.items.iter().any(|item| item.is_checked);
                let timeout =
                    if has_checked_item { SCREEN_STABLE_THRESHOLD } else { POLLING_IDLE_THRESHOLD };
                return MenuAction::Press { key: MenuKey::ProbeSpace, timeout };
            }
            _ if self.matches_screen(menu) => return MenuAction::Finish,
            _ => return MenuAction::Fail,
        };
        self.last_key = Some(key);
        MenuAction::Press { key, timeout: KEY_RESPONSE_TIMEOUT }
    }

    /// Updates `choices` with the effect of the last key. Returns whether `menu` shows the expected
    /// effect.
    fn apply_last_key(&mut self, menu: &Menu, has_moved: bool) -> bool {
        let is_probing = self.is_probing();
        let ChoiceList { items, selected_index, is_multi_select } = &mut self.choices;
        let visible_item = menu.selected_item();
        let has_expected_effect = match self.last_key {
            Some(MenuKey::Arrow(direction)) => {
                *selected_index = get_adjacent_index(*selected_index, direction, items.len())
                    .unwrap_or(*selected_index);
                has_moved
            }
            Some(MenuKey::Number(index)) => {
                *selected_index = index;
                has_moved
            }
            Some(MenuKey::Space) => items[*selected_index].is_checked != visible_item.is_checked,
            Some(MenuKey::ProbeSpace) => {
                *is_multi_select = items[*selected_index].is_checked != visible_item.is_checked;
                !has_moved
            }
            None => true,
        };
        items[*selected_index].is_checked = visible_item.is_checked;
        if is_probing {
            // The space may have moved the check mark from another item.
            for direction in [Direction::Back, Direction::Forward] {
                for (row, index) in align_rows(menu, items, *selected_index, direction) {
                    items[index].is_checked = row.is_checked;
                }
            }
        }
        has_expected_effect && items[*selected_index].name == visible_item.name
    }

    fn needs_toggle(&self, index: usize) -> bool {
        self.choices.is_multi_select
            && self.choices.items[index].is_checked != self.chosen_indices.contains(&index)
    }

    /// Returns the index of the next item to move to. Items are checked before any is unchecked,
    /// since some menus refuse to uncheck the last checked item.
    fn find_target_index(&self) -> Option<usize> {
        let items = &self.choices.items;
        if !self.choices.is_multi_select {
            return self.chosen_indices.first().copied();
        }
        let index_to_check =
            self.chosen_indices.iter().copied().filter(|&index| !items[index].is_checked).min();
        let find_index_to_uncheck = || (0..items.len()).rfind(|&index| self.needs_toggle(index));
        // Without checkboxes, Enter may also submit the item under the pointer.
        let final_index = self.chosen_indices.first().copied().filter(|_| self.has_probed);
        index_to_check.or_else(find_index_to_uncheck).or(final_index)
    }

    /// One checkbox can check or uncheck others, so all visible ones are compared again.
    fn matches_screen(&self, menu: &Menu) -> bool {
        if !self.choices.is_multi_select {
            return !menu.choices.is_multi_select;
        }
        let items = &self.choices.items;
        [Direction::Back, Direction::Forward]
            .into_iter()
            .flat_map(|direction| align_rows(menu, items, self.choices.selected_index, direction))
            .all(|(row, index)| row.is_checked == items[index].is_checked)
    }

    pub fn encode_confirmation(&self) -> KeySequence {
        let names = Vec::from_iter(
            self.chosen_indices.iter().map(|&index| self.choices.items[index].name.as_str()),
        );
        let text = if names.is_empty() { "none".into() } else { names.join(", ") };
        encode::encode_menu_confirmation(self.answer_kind, text)
    }
}
