//! The values that the user can select for the mode and the model.

use std::collections::HashSet;

use crate::profile::{Profile, SelectOptionConfig, SelectOptionValue};
use crate::types::{AvailableItemKind, ConfigOption, ConfigSelection, ToolState};

/// The placeholder for the model until the tool has reported which one it uses.
const UNKNOWN_MODEL_ID: &str = "default";

#[derive(PartialEq)]
pub struct SelectableValue<'a> {
    pub id: &'a str,
    pub name: &'a str,
    pub description: Option<&'a str>,
}

impl<'a> SelectableValue<'a> {
    fn new(id: &'a str, name: Option<&'a str>, description: Option<&'a str>) -> Self {
        let has_text = |text: &&str| !text.is_empty();
        Self {
            id,
            name: name.filter(has_text).unwrap_or(id),
            description: description.filter(has_text),
        }
    }

    fn from_id(id: &'a str) -> Self {
        Self::new(id, None, None)
    }
}

pub fn get_current_id<'a>(
    option: ConfigOption,
    config: &'a SelectOptionConfig,
    state: &'a ToolState,
) -> &'a str {
    match (state.variables.selected(option), option, config.choices.first()) {
        (Some(id), ..) => id,
        (None, ConfigOption::Mode, Some(default_mode)) => &default_mode.id,
        (None, ..) => UNKNOWN_MODEL_ID,
    }
}

/// Returns the profile's choices, and then the values that the tool has listed. A value that the
/// session has used and that is in neither list comes first, so that the user can return to it.
pub fn list_values<'a>(
    option: ConfigOption,
    config: &'a SelectOptionConfig,
    state: &'a ToolState,
) -> Vec<SelectableValue<'a>> {
    let known_ids = state.known_ids(option).iter().map(String::as_str);
    let mut used_ids = vec![get_current_id(option, config, state)];
    let tool_values: Vec<_> = match option {
        ConfigOption::Mode => known_ids.map(SelectableValue::from_id).collect(),
        ConfigOption::Model => {
            used_ids.extend(known_ids);
            state
                .filter_available_items(AvailableItemKind::Model)
                .map(|model| {
                    SelectableValue::new(&model.id, Some(&model.title), Some(&model.description))
                })
                .collect()
        }
    };
    let is_usable = |choice: &&SelectOptionValue| {
        used_ids.contains(&&*choice.id)
            || choice.needs.iter().all(|name| state.variables.contains(name))
    };
    let profile_values = config.choices.iter().filter(is_usable).map(|choice| {
        SelectableValue::new(&choice.id, choice.name.as_deref(), choice.description.as_deref())
    });
    let mut seen_ids = HashSet::new();
    let mut is_new = |value: &SelectableValue<'a>| seen_ids.insert(value.id);
    let listed_values: Vec<_> = profile_values.chain(tool_values).filter(&mut is_new).collect();
    used_ids.into_iter().map(SelectableValue::from_id).filter(is_new).chain(listed_values).collect()
}

/// Whether the current id or the list of values of `option` differs between `old` and `new`.
pub fn has_changed(
    option: ConfigOption,
    config: &SelectOptionConfig,
    old: &ToolState,
    new: &ToolState,
) -> bool {
    if get_current_id(option, config, old) != get_current_id(option, config, new) {
        return true;
    }
    // A tool's list can be long, so the values are built only if one of their inputs has changed.
    let mut required_variables = config.choices.iter().filter_map(|choice| choice.needs.as_ref());
    let has_changed_input = old.known_ids(option) != new.known_ids(option)
        || old.available_items != new.available_items
        || required_variables
            .any(|name| old.variables.contains(name) != new.variables.contains(name));
    has_changed_input && list_values(option, config, old) != list_values(option, config, new)
}

/// Returns the selection to send to the tool, or `None` if `id` is the placeholder for an unknown
/// model. The error is a message for the user.
pub(super) fn validate_selection(
    profile: &Profile,
    state: &ToolState,
    option_name: &str,
    id: &str,
) -> Result<Option<ConfigSelection>, String> {
    let (option, config) = profile
        .config_options()
        .find(|(option, _)| option.name() == option_name)
        .ok_or_else(|| format!("this tool has no option `{option_name}`"))?;
    let listed_ids: Vec<_> =
        list_values(option, config, state).into_iter().map(|value| value.id).collect();
    // No list has every model, so unlisted ones are accepted. But `id` is typed into the tool and
    // becomes one of its arguments, so it must not have a second line or look like a flag.
    let is_single_word = !id.is_empty()
        && !id.starts_with('-')
        && !id.contains(|c: char| c.is_whitespace() || c.is_control());
    let is_valid = listed_ids.contains(&id) || (option == ConfigOption::Model && is_single_word);
    if !is_valid {
        return Err(format!(
            "{id:?} is not a {option_name}. Use one of {}.",
            listed_ids.join(", ")
        ));
    }
    let is_declared = config.choices.iter().any(|choice| choice.id == id)
        || state.filter_available_items(AvailableItemKind::Model).any(|model| model.id == id);
    let is_placeholder = option == ConfigOption::Model && id == UNKNOWN_MODEL_ID && !is_declared;
    Ok((!is_placeholder).then(|| ConfigSelection { option, id: id.to_owned() }))
}
