//! Wraps plain text in a Markdown code block that the text itself cannot close.

pub fn wrap_in_code_fence(text: &str) -> String {
    let max_backtick_count = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(max_backtick_count.max(2) + 1);
    format!("{fence}\n{}\n{fence}\n", text.trim_suffix('\n'))
}

/// A code block whose text is streamed.
#[derive(Default)]
pub struct CodeFence {
    /// The number of backticks in the open block's fence, or 0 if no block is open.
    fence_length: usize,
    /// The length of the line so far, while it has only spaces.
    indent: Option<usize>,
    /// The backticks at the start of the line, which are buffered until their run ends.
    backtick_count: usize,
}

impl CodeFence {
    pub fn write(&mut self, text: &str, emit: &mut impl FnMut(&str)) {
        if self.fence_length == 0 && !text.is_empty() {
            self.fence_length = 3;
            self.indent = Some(0);
            emit("```\n");
        }
        for line in text.split_inclusive('\n') {
            let mut rest = line;
            if let Some(indent) = &mut self.indent {
                if self.backtick_count == 0 {
                    rest = line.trim_start_matches(' ');
                    *indent += line.len() - rest.len();
                    emit(&line[..line.len() - rest.len()]);
                }
                let after_backticks = rest.trim_start_matches('`');
                self.backtick_count += rest.len() - after_backticks.len();
                rest = after_backticks;
            }
            if !rest.is_empty() {
                self.flush_backticks(emit);
                emit(rest);
                self.indent = rest.ends_with('\n').then_some(0);
            }
        }
    }

    pub fn close(&mut self, emit: &mut impl FnMut(&str)) {
        if self.fence_length > 0 {
            if self.backtick_count > 0 || self.indent != Some(0) {
                self.write("\n", emit);
            }
            emit(&"`".repeat(std::mem::take(&mut self.fence_length)));
            emit("\n");
        }
    }

    /// Emits the buffered backticks. If they would close the block, it is closed and reopened with
    /// a longer fence, because an emitted fence cannot be changed.
    fn flush_backticks(&mut self, emit: &mut impl FnMut(&str)) {
        let backticks = "`".repeat(std::mem::take(&mut self.backtick_count));
        if let Some(indent @ 0..4) = self.indent
            && backticks.len() >= self.fence_length
        {
            emit(&format!("{}\n{backticks}`\n{:indent$}", "`".repeat(self.fence_length), ""));
            self.fence_length = backticks.len() + 1;
        }
        if !backticks.is_empty() {
            emit(&backticks);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backticks_in_the_text_never_close_the_block() {
        for (text, expected) in [
            ("a\n", "```\na\n```\n"),
            ("a ``` b\n``", "```\na ``` b\n``\n```\n"),
            ("a\n ```\n```\nb", "```\na\n ```\n````\n ```\n```\nb\n````\n"),
            ("", ""),
        ] {
            for chunk_size in [1, 100] {
                let (mut fence, mut output) = (CodeFence::default(), String::new());
                let emit = &mut |text: &str| output.push_str(text);
                for bytes in text.as_bytes().chunks(chunk_size) {
                    fence.write(str::from_utf8(bytes).unwrap(), emit);
                }
                fence.close(emit);
                assert_eq!(output, expected);
            }
        }
    }
}
