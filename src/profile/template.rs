//! Text with `{name}` placeholders. A template is rendered for each token of a reply, so no regex
//! is used.

/// Splits a template at its first placeholder: the text before it, its name, and the text after it.
fn split_at_placeholder(template: &str) -> Option<(&str, &str, &str)> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    template.match_indices('{').find_map(|(start, _)| {
        let inside = &template[start + 1..];
        let length = inside.find(|c| !is_word(c) && !matches!(c, '.' | '*' | '-'))?;
        let (name, rest) = inside.split_at(length);
        let after = rest.strip_prefix('}')?;
        name.trim_prefix('.').starts_with(is_word).then_some((&template[..start], name, after))
    })
}

/// Replaces each placeholder for which `get_value` returns a value. Values are never parsed as
/// templates.
pub fn render_template<T: AsRef<str>>(
    mut template: &str,
    get_value: impl Fn(&str) -> Option<T>,
) -> String {
    let mut rendered = String::new();
    while let Some((before, name, after)) = split_at_placeholder(template) {
        rendered.push_str(before);
        match get_value(name) {
            Some(value) => rendered.push_str(value.as_ref()),
            None => rendered.extend(["{", name, "}"]),
        }
        template = after;
    }
    rendered + template
}

pub fn find_placeholders(mut template: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let (_, name, after) = split_at_placeholder(template)?;
        template = after;
        Some(name)
    })
}

/// Returns the name of the placeholder if `template` consists of exactly one.
pub fn parse_single_placeholder(template: &str) -> Option<&str> {
    match split_at_placeholder(template)? {
        ("", name, "") => Some(name),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn render_replaces_only_known_placeholders() {
        let value = |name: &str| ["a", ".b.*.c-d"].contains(&name).then_some("{a}!");
        assert_eq!(render_template("é{{a}} {.b.*.c-d}", value), "é{{a}!} {a}!");
        for text in ["{other}", "{ a}", "{}", "{-a}", "{a", "{\"a\": 1}"] {
            assert_eq!(render_template(text, value), text);
        }
    }
}
