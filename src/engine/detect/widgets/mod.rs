//! Recognises the widgets that a tool draws: menus, option lists, text fields and fuzzy finders.

pub mod choice_list;
pub mod fuzzy_finder;
mod key_help;
pub mod menu;
pub mod menu_likelihood;
pub mod option_list;
pub mod row_prefix;
pub mod text_field;
