//! The options of a question, and the parsing of the user's answer to it.

#[derive(Clone, Default, PartialEq)]
pub struct ChoiceItem {
    /// The item's text, as the tool shows it.
    pub label: String,
    /// The label without a hint that follows it: `prod` for `prod (recommended)`. For a letter, it
    /// is the word that the letter stands for: `yes` for `y`.
    pub name: String,
    /// The keys that select the item. Empty if it is selected with the arrow keys.
    pub keys: String,
    pub is_checked: bool,
}

#[derive(Clone, Default, PartialEq)]
pub struct ChoiceList {
    pub items: Vec<ChoiceItem>,
    pub is_multi_select: bool,
    /// The index of the item that a menu's pointer is on.
    pub selected_index: usize,
}

impl ChoiceItem {
    pub fn new(label: &str, keys: &str) -> Self {
        Self { label: label.into(), name: label.into(), keys: keys.into(), is_checked: false }
    }
}

impl ChoiceList {
    pub fn from_single_select(items: Vec<ChoiceItem>) -> Self {
        Self { items, ..Self::default() }
    }

    /// Returns the labels, with a number appended to each duplicate: `prod`, `prod (2)`.
    pub fn get_unique_labels(&self) -> Vec<String> {
        let format_option = |(index, item): (usize, &ChoiceItem)| match self.items[..index]
            .iter()
            .filter(|other| other.label == item.label)
            .count()
        {
            0 => item.label.clone(),
            duplicate_count => format!("{} ({})", item.label, duplicate_count + 1),
        };
        self.items.iter().enumerate().map(format_option).collect()
    }

    pub fn get_checked_labels(&self) -> Vec<String> {
        let options = self.get_unique_labels().into_iter().zip(&self.items);
        options
            .filter(|(_, item)| self.is_multi_select && item.is_checked)
            .map(|(option, _)| option)
            .collect()
    }

    /// Returns the number that the user can send for each item. The tool's own numbers are kept.
    /// Items that are numbers themselves get none: among `2`, `4` and `8`, the answer `2`
    /// could mean the first item or the second.
    fn get_item_numbers(&self) -> Vec<String> {
        let is_number = |text: &str| text.parse::<u32>().is_ok();
        if self.items.iter().any(|item| is_number(&item.name)) {
            Vec::new()
        } else if self.items.iter().all(|item| is_number(&item.keys)) {
            self.items.iter().map(|item| item.keys.clone()).collect()
        } else {
            (1..=self.items.len()).map(|number| number.to_string()).collect()
        }
    }

    /// Formats the items, one per line, followed by instructions for answering.
    pub fn format_list(&self) -> String {
        let mut text = String::new();
        let item_numbers = self.get_item_numbers();
        for (index, option) in self.get_unique_labels().into_iter().enumerate() {
            let number = item_numbers.get(index).map_or("-".into(), |number| format!("{number}."));
            let suffix = if self.is_multi_select && self.items[index].is_checked {
                " (checked now)"
            } else {
                ""
            };
            text += &format!("{number} {option}{suffix}\n");
        }
        let identifier = if item_numbers.is_empty() { "name" } else { "number or name" };
        if self.is_multi_select {
            text + &format!("Send the {identifier} of each item, with commas, or `none`.")
        } else {
            text + &format!("Send the {identifier} of one item.")
        }
    }

    /// Returns the item indices for an `answer` such as `db, 1`. The error is the part of `answer`
    /// that matches no item.
    pub fn parse_answer<'a>(&self, answer: &'a str) -> Result<Vec<usize>, &'a str> {
        let answer = answer.trim();
        match self.find_item(answer) {
            Some(index) => Ok(vec![index]),
            None if !self.is_multi_select => Err(answer),
            None if answer.eq_ignore_ascii_case("none") => Ok(Vec::new()),
            None => {
                let parts =
                    answer.split([',', '\n']).map(str::trim).filter(|part| !part.is_empty());
                let indices = self.find_items(parts)?;
                if indices.is_empty() { Err(answer) } else { Ok(indices) }
            }
        }
    }

    pub fn find_items<'a>(
        &self,
        names: impl Iterator<Item = &'a str>,
    ) -> Result<Vec<usize>, &'a str> {
        names.map(|name| self.find_item(name).ok_or(name)).collect()
    }

    /// Returns the index of the item that `text` identifies. The matchers are ordered from most to
    /// least exact. The first that matches any item decides, and several matches yield `None`.
    fn find_item(&self, text: &str) -> Option<usize> {
        let (options, item_numbers, lowercase_text) =
            (self.get_unique_labels(), self.get_item_numbers(), text.to_lowercase());
        let matchers: [&dyn Fn(usize) -> bool; 5] = [
            &|index| options[index] == text,
            &|index| options[index].to_lowercase() == lowercase_text,
            &|index| self.items[index].name.to_lowercase() == lowercase_text,
            &|index| item_numbers.get(index).is_some_and(|number| number == text.trim_suffix('.')),
            &|index| !text.is_empty() && self.items[index].keys == text,
        ];
        let find_matches = |matcher: &dyn Fn(usize) -> bool| {
            Vec::from_iter((0..options.len()).filter(|&index| matcher(index)))
        };
        match matchers.into_iter().map(find_matches).find(|indices| !indices.is_empty())?[..] {
            [index] => Some(index),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_choices(labels: &[&str], is_multi_select: bool) -> ChoiceList {
        let items = labels.iter().map(|label| ChoiceItem::new(label, "")).collect();
        ChoiceList { items, is_multi_select, selected_index: 0 }
    }

    #[test]
    fn parse_answer_accepts_a_full_label_or_a_number() {
        let single_select = create_choices(&["prod", "Staging", "a, b", "prod"], false);
        for (answer, index) in [("staging", 1), (" 3. ", 2), ("a, b", 2), ("prod (2)", 3)] {
            assert_eq!(single_select.parse_answer(answer), Ok(vec![index]));
        }
        for answer in ["stag", "0", "5", "1, 2", "none", ""] {
            assert_eq!(single_select.parse_answer(answer), Err(answer));
        }
    }

    #[test]
    fn parse_answer_splits_at_commas_and_fails_on_any_unknown_name() {
        let multi_select = create_choices(&["api", "web", "db"], true);
        assert_eq!(multi_select.parse_answer("db,1"), Ok(vec![2, 0]));
        assert_eq!(multi_select.parse_answer("None"), Ok(vec![]));
        assert_eq!(multi_select.parse_answer("api, dv"), Err("dv"));
        assert_eq!(multi_select.parse_answer(","), Err(","));
    }

    #[test]
    fn numeric_items_get_no_item_numbers() {
        let sizes = create_choices(&["2", "4", "8"], false);
        assert_eq!(sizes.parse_answer("2"), Ok(vec![0]));
        assert_eq!(sizes.parse_answer("3"), Err("3"));
        assert_eq!(sizes.format_list(), "- 2\n- 4\n- 8\nSend the name of one item.");
    }
}
