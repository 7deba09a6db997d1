//! Keeps the tool's command line consistent with the selected mode and model.
//!
//! If the user started with `--model a` and has since selected `b`, the next spawn must drop
//! `--model a` and add `--model b`.

use crate::profile::{Profile, SelectOptionConfig, render_template};
use crate::types::{ConfigOption, ConfigSelection, ToolState};

/// Splits `args` into the values of `flags` and all other arguments. Both `--model a` and
/// `--model=a` are recognized. A flag whose value fails `is_accepted` stays among the other
/// arguments.
fn split_flag_values<'a>(
    args: &'a [String],
    flags: &[&String],
    is_accepted: impl Fn(&str) -> bool,
) -> (Vec<&'a str>, Vec<String>) {
    let (mut values, mut other_args) = (Vec::new(), Vec::new());
    let mut args = args.iter().peekable();
    while let Some(arg) = args.next() {
        let value = match arg.split_once('=') {
            _ if flags.contains(&arg) => {
                args.next_if(|value| is_accepted(value)).map(String::as_str)
            }
            Some((name, value)) if flags.iter().any(|flag| *flag == name) => {
                Some(value).filter(|value| is_accepted(value))
            }
            _ => None,
        };
        match value {
            Some(value) => values.push(value),
            None => other_args.push(arg.clone()),
        }
    }
    (values, other_args)
}

/// Whether `value` can be selected. Any model can, since no list of models is complete.
fn is_selectable(option: ConfigOption, config: &SelectOptionConfig, value: &str) -> bool {
    option == ConfigOption::Model || config.choices.iter().any(|choice| choice.id == value)
}

/// The user's `args` without the flags whose values acp-wrap passes in another way. Some programs
/// reject a repeated flag.
pub fn remove_selection_args(args: &[String], profile: &Profile, state: &ToolState) -> Vec<String> {
    let selection_args = get_selection_args(profile, state);
    let mut remaining_args = args.to_vec();
    for (option, config) in profile.config_options() {
        let duplicate_flag = config
            .args
            .first()
            .filter(|flag| selection_args.contains(flag) && flag.starts_with('-'));
        remaining_args =
            split_flag_values(&remaining_args, &Vec::from_iter(duplicate_flag), |_| true).1;
        let flags = Vec::from_iter(&config.flags);
        remaining_args = split_flag_values(&remaining_args, &flags, |value| {
            is_selectable(option, config, value)
        })
        .1;
    }
    remaining_args
}

/// The arguments that select the mode and model of `state`.
pub fn get_selection_args(profile: &Profile, state: &ToolState) -> Vec<String> {
    let mut args = Vec::new();
    for (option, config) in profile.config_options() {
        let value = state
            .variables
            .selected(option)
            .map(|id| profile.resolve_option_value(option, id, &state.variables));
        if let Some(value) = value.filter(|value| !is_default_mode(option, config, value)) {
            args.extend(
                config
                    .args
                    .iter()
                    .map(|arg| render_template(arg, |name| (name == "value").then_some(&value))),
            );
        }
    }
    args
}

/// The first mode is the tool's default, which takes no argument.
fn is_default_mode(option: ConfigOption, config: &SelectOptionConfig, value: &str) -> bool {
    option == ConfigOption::Mode && value == config.choices[0].id
}

/// The mode and model that the user's `args` or environment name. The config options show these
/// until the tool has started and reported its own.
pub fn get_initial_state(profile: &Profile, args: &[String]) -> ToolState {
    let mut state = ToolState::default();
    for (option, config) in profile.config_options() {
        let flags = Vec::from_iter(config.args.first());
        let arg_value = split_flag_values(args, &flags, |_| true).0.pop().map(str::to_owned);
        let value = arg_value.or_else(|| std::env::var(config.env.as_ref()?).ok());
        let value = value.filter(|value| is_selectable(option, config, value));
        state.variables.set(option.name(), value.unwrap_or_default());
    }
    state
}

/// The selections that the user has made with one of a config option's `flags`. Those flags are
/// removed from the tool's arguments, so they have to be applied like a selection in the editor. A
/// selection in `saved_state` takes precedence.
pub fn get_flag_selections(
    profile: &Profile,
    args: &[String],
    saved_state: Option<&ToolState>,
) -> Vec<ConfigSelection> {
    let mut selections = Vec::new();
    for (option, config) in profile.config_options() {
        let saved_value = saved_state.and_then(|state| state.variables.selected(option));
        if saved_value.is_none_or(|value| is_default_mode(option, config, value)) {
            let is_accepted = |value: &str| is_selectable(option, config, value);
            let arg_value =
                split_flag_values(args, &Vec::from_iter(&config.flags), is_accepted).0.pop();
            selections.extend(arg_value.map(|id| ConfigSelection { option, id: id.to_owned() }));
        }
    }
    selections
}
