//! The keys that are pressed in a menu.

use std::time::Duration;

use super::position::Direction;
use crate::engine::detect::widgets::menu::Menu;
use crate::engine::keys::key_names::encode_key;

#[derive(Clone, Copy)]
pub enum MenuKey {
    Arrow(Direction),
    /// The number key of the item at this index.
    Number(usize),
    Space,
    /// A space in a menu without checkboxes, which tests whether it toggles the item.
    ProbeSpace,
}

/// The next action of an enumeration or a selection.
pub enum MenuAction {
    /// If the menu is unchanged after `timeout`, the key had no effect.
    Press {
        key: MenuKey,
        timeout: Duration,
    },
    Finish,
    Fail,
}

impl MenuKey {
    pub fn encode(self, menu: &Menu) -> String {
        match self {
            Self::Arrow(direction) => {
                let key_name = match (direction, menu.is_horizontal) {
                    (Direction::Back, false) => "up",
                    (Direction::Forward, false) => "down",
                    (Direction::Back, true) => "left",
                    (Direction::Forward, true) => "right",
                };
                encode_key(key_name, menu.has_application_keys).unwrap_or_default()
            }
            Self::Number(index) => menu.choices.items[index].keys.clone(),
            Self::Space | Self::ProbeSpace => " ".into(),
        }
    }
}
