//! Relates the visible rows of a menu to the positions in its full item list.

use crate::engine::detect::widgets::choice_list::ChoiceItem;
use crate::engine::detect::widgets::menu::Menu;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Back,
    Forward,
}

/// The pointer may remain in its row while the list scrolls under it.
pub fn has_pointer_moved(before: &Menu, after: &Menu) -> bool {
    before.choices.selected_index != after.choices.selected_index
        || before.selected_item().name != after.selected_item().name
        || has_scrolled(before, after)
}

pub fn has_scrolled(before: &Menu, after: &Menu) -> bool {
    !get_visible_names(before).eq(get_visible_names(after))
}

pub fn get_visible_names(menu: &Menu) -> impl Iterator<Item = &str> {
    menu.choices.items.iter().map(|item| item.name.as_str())
}

/// Pairs the rows on one side of the pointer with their indices in `items`, given that the pointer
/// is on `items[pointer_index]`. Labels can repeat, so only the position identifies an item. A row
/// that does not have the next item's name is a separator.
pub fn align_rows<'a>(
    menu: &'a Menu,
    items: &[ChoiceItem],
    pointer_index: usize,
    direction: Direction,
) -> Vec<(&'a ChoiceItem, usize)> {
    let rows = &menu.choices.items;
    let get_next_row = |row: &usize| get_adjacent_index(*row, direction, rows.len());
    let offset = if direction == Direction::Forward { 1 } else { items.len() - 1 };
    let (mut pairs, mut index) = (Vec::new(), (pointer_index + offset) % items.len());
    for row in std::iter::successors(Some(menu.choices.selected_index), get_next_row).skip(1) {
        if index != pointer_index && rows[row].name == items[index].name {
            pairs.push((&rows[row], index));
            index = (index + offset) % items.len();
        }
    }
    pairs
}

/// Returns the index next to `index` in `direction`, if it is within `0..item_count`.
pub fn get_adjacent_index(index: usize, direction: Direction, item_count: usize) -> Option<usize> {
    match direction {
        Direction::Back => index.checked_sub(1),
        Direction::Forward => Some(index + 1).filter(|&next| next < item_count),
    }
}
