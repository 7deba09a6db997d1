//! Finds all items of a menu, by moving the pointer to one end of the list and then to the other,
//! or once around a list that wraps.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use super::menu_key::{MenuAction, MenuKey};
use super::position::{Direction, align_rows, get_adjacent_index, get_visible_names, has_scrolled};
use crate::engine::detect::widgets::choice_list::{ChoiceItem, ChoiceList};
use crate::engine::detect::widgets::menu::Menu;
use crate::engine::timeouts::{
    KEY_RESPONSE_TIMEOUT, MENU_END_TIMEOUT, POLLING_IDLE_THRESHOLD, SCREEN_STABLE_THRESHOLD,
};

/// A longer list is not enumerated, and is shown as a screen.
const MAX_ITEM_COUNT: usize = 1000;
/// A scrolling list has wrapped around if this many items, or else all of them, repeat in order.
const WRAP_CONFIRMATION_COUNT: usize = 32;

pub struct MenuEnumeration {
    /// The menu at the start, with only those notes that it has shown at every item.
    initial_menu: Menu,
    /// The items that the pointer has been on, in menu order. A row that it skips is a separator.
    visited: Vec<VisitedItem>,
    /// The position of the pointer in `visited`.
    pointer_index: usize,
    direction: Direction,
    has_reversed: bool,
    has_scrolled: bool,
    /// If the list wraps around, the index of the item on which the enumeration started.
    wrapped_start_index: Option<usize>,
    /// The longest time that an arrow key has taken to move the pointer.
    max_latency: Duration,
}

struct VisitedItem {
    item: ChoiceItem,
    /// A hash of the visible names and the pointer's row.
    frame_hash: u64,
}

impl VisitedItem {
    fn from_selected_item(menu: &Menu) -> Self {
        let mut hasher = DefaultHasher::new();
        (Vec::from_iter(get_visible_names(menu)), menu.choices.selected_index).hash(&mut hasher);
        let item = ChoiceItem { keys: String::new(), ..menu.selected_item().clone() };
        Self { item, frame_hash: hasher.finish() }
    }
}

impl MenuEnumeration {
    pub fn new(menu: &Menu) -> Self {
        let is_at_end = menu.choices.selected_index + 1 == menu.choices.items.len();
        Self {
            initial_menu: menu.clone(),
            visited: vec![VisitedItem::from_selected_item(menu)],
            pointer_index: 0,
            direction: if is_at_end { Direction::Back } else { Direction::Forward },
            has_reversed: false,
            has_scrolled: false,
            wrapped_start_index: None,
            max_latency: Duration::ZERO,
        }
    }

    /// Whether the pointer has reached a second item.
    pub fn has_moved(&self) -> bool {
        self.visited.len() > 1
    }

    pub fn start(&self, menu: &Menu) -> MenuAction {
        let timeout =
            if menu.is_numbered() { POLLING_IDLE_THRESHOLD } else { KEY_RESPONSE_TIMEOUT };
        MenuAction::Press { key: MenuKey::Arrow(self.direction), timeout }
    }

    /// Handles an arrow key that has changed `previous_menu` to `menu` after `latency`.
    pub fn handle_move(
        &mut self,
        previous_menu: &Menu,
        menu: &Menu,
        latency: Duration,
    ) -> MenuAction {
        self.max_latency = self.max_latency.max(latency);
        self.initial_menu.choices.is_multi_select |= menu.choices.is_multi_select;
        self.initial_menu.notes.retain(|note| menu.notes.contains(note));
        self.has_scrolled |= has_scrolled(previous_menu, menu);
        let current = VisitedItem::from_selected_item(menu);
        if let Some(index) = self.get_next_visited_index() {
            self.pointer_index = index;
            let is_expected_item = current.item.name == self.visited[index].item.name;
            return if is_expected_item { self.press_arrow(menu) } else { MenuAction::Fail };
        }
        let is_forward = self.direction == Direction::Forward;
        self.pointer_index = if is_forward { self.visited.len() } else { 0 };
        self.visited.insert(self.pointer_index, current);
        if let Some(item_count) = self.find_cycle_length() {
            let offset = (self.visited.len() - 1) % item_count;
            if is_forward {
                self.visited.truncate(item_count);
                self.pointer_index = offset;
                self.wrapped_start_index = Some(0);
            } else {
                self.visited.drain(..self.visited.len() - item_count);
                self.pointer_index = item_count - 1 - offset;
                self.wrapped_start_index = Some(item_count - 1);
            }
            return MenuAction::Finish;
        }
        let is_too_long = self.visited.len() > MAX_ITEM_COUNT + WRAP_CONFIRMATION_COUNT;
        if is_too_long { MenuAction::Fail } else { self.press_arrow(menu) }
    }

    /// Returns the index of the next item in `direction`, if that item has been visited.
    fn get_next_visited_index(&self) -> Option<usize> {
        get_adjacent_index(self.pointer_index, self.direction, self.visited.len())
    }

    /// Returns the item count, if the pointer has wrapped around. In a list that scrolls, one
    /// repeated label is not sufficient.
    fn find_cycle_length(&self) -> Option<usize> {
        let last_step = self.visited.len() - 1;
        let get_step = |step: usize| match self.direction {
            Direction::Forward => &self.visited[step],
            Direction::Back => &self.visited[last_step - step],
        };
        let is_cycle = |&length: &usize| {
            let repeat_count = last_step - length;
            let required_count =
                if self.has_scrolled { length.min(WRAP_CONFIRMATION_COUNT) } else { 0 };
            let is_repeated = |step| get_step(step).item.name == get_step(step + length).item.name;
            repeat_count >= required_count
                && get_step(repeat_count).frame_hash == get_step(last_step).frame_hash
                && (0..=repeat_count).all(is_repeated)
        };
        // A list in which the pointer has stopped at an end does not wrap.
        if self.has_reversed { None } else { (1..=last_step).find(is_cycle) }
    }

    /// Handles an arrow key that had no effect.
    pub fn handle_list_end(&mut self, menu: &Menu) -> MenuAction {
        let has_next_item = self.get_next_visited_index().is_some();
        // If all visible labels are equal, a scroll looks like the end of the list.
        let may_scroll_invisibly = self.has_scrolled
            && get_visible_names(menu).all(|name| name == menu.selected_item().name);
        if has_next_item || may_scroll_invisibly || !self.has_moved() {
            return MenuAction::Fail;
        }
        if self.has_reversed {
            return MenuAction::Finish;
        }
        self.has_reversed = true;
        self.direction = match self.direction {
            Direction::Back => Direction::Forward,
            Direction::Forward => Direction::Back,
        };
        self.press_arrow(menu)
    }

    /// The less likely the list is to end at the pointer, the longer the timeout.
    fn press_arrow(&self, menu: &Menu) -> MenuAction {
        let next_row_index = get_adjacent_index(
            menu.choices.selected_index,
            self.direction,
            menu.choices.items.len(),
        );
        let timeout = if self.get_next_visited_index().is_some() {
            KEY_RESPONSE_TIMEOUT
        } else if next_row_index.is_some() {
            SCREEN_STABLE_THRESHOLD.max(3 * self.max_latency)
        } else {
            MENU_END_TIMEOUT.max(3 * self.max_latency)
        };
        MenuAction::Press { key: MenuKey::Arrow(self.direction), timeout }
    }

    /// Returns the visited items. A list that wraps around has no first item, so it starts with the
    /// item that was initially at the top of the screen.
    pub fn build_choices(&self) -> ChoiceList {
        let mut items: Vec<_> = self.visited.iter().map(|visited| visited.item.clone()).collect();
        let find_top_index = |start_index| {
            let rows_above = align_rows(&self.initial_menu, &items, start_index, Direction::Back);
            rows_above.last().map_or(start_index, |&(_, index)| index)
        };
        let first_index = self.wrapped_start_index.map_or(0, find_top_index);
        items.rotate_left(first_index);
        let selected_index = (self.pointer_index + items.len() - first_index) % items.len();
        ChoiceList {
            items,
            is_multi_select: self.initial_menu.choices.is_multi_select,
            selected_index,
        }
    }

    pub fn format_question(&self) -> String {
        self.initial_menu.format_question()
    }
}
