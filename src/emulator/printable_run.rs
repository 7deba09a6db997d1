//! Finds runs of printable text, eight bytes at a time.

const LOW_BITS: u64 = u64::from_ne_bytes([1; 8]);
const HIGH_BITS: u64 = 0x80 * LOW_BITS;

/// Returns a non-zero value if any byte of `word` is below `limit`, which is at most 128.
fn match_bytes_below(word: u64, limit: u64) -> u64 {
    word.wrapping_sub(limit * LOW_BITS) & !word & HIGH_BITS
}

fn match_bytes_equal(word: u64, byte: u64) -> u64 {
    match_bytes_below(word ^ (byte * LOW_BITS), 1)
}

/// Returns the length of `bytes` up to the first byte that `match_stop_bytes` matches.
fn measure_run(bytes: &[u8], match_stop_bytes: impl Fn(u64) -> u64) -> usize {
    let words = bytes
        .as_chunks()
        .0
        .iter()
        .take_while(|&&word| match_stop_bytes(u64::from_ne_bytes(word)) == 0);
    let start = 8 * words.count();
    start
        + bytes[start..]
            .iter()
            .take_while(|&&byte| match_stop_bytes(u64::from(byte) * LOW_BITS) == 0)
            .count()
}

/// Returns the length of `text` up to the first character that may be a control character. Those
/// above ASCII start with the byte 0xC2.
pub fn measure_printable_prefix(text: &str) -> usize {
    measure_run(text.as_bytes(), |word| {
        match_bytes_below(word, 0x20) | match_bytes_equal(word, 0xc2)
    })
}

/// Whether all `bytes` are printable ASCII, so that each covers one cell.
pub fn is_printable_ascii(bytes: &[u8]) -> bool {
    measure_run(bytes, |word| {
        match_bytes_below(word, 0x20) | match_bytes_equal(word, 0x7f) | word & HIGH_BITS
    }) == bytes.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn word_scan_matches_per_character_check_at_every_offset() {
        for c in ('\0'..'\u{200}').chain(['日', '🙂']) {
            for offset in 0..20 {
                let text = format!("{}{c}{}", " ".repeat(offset), "~".repeat(19 - offset));
                let ends_run = c < ' ' || ('\u{80}'..'\u{c0}').contains(&c);
                assert_eq!(
                    measure_printable_prefix(&text),
                    if ends_run { offset } else { text.len() },
                    "{text:?}"
                );
                assert_eq!(
                    is_printable_ascii(text.as_bytes()),
                    (' '..='~').contains(&c),
                    "{text:?}"
                );
            }
        }
    }
}
