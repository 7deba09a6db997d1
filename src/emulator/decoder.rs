//! Decodes output that arrives in chunks, in which a read can end in the middle of a character.

/// Decodes a byte stream, and buffers a code point that is split between reads.
pub struct StreamDecoder {
    inner: encoding_rs::Decoder,
    text: String,
}

impl Default for StreamDecoder {
    fn default() -> Self {
        Self::new(encoding_rs::UTF_8)
    }
}

impl StreamDecoder {
    pub fn new(encoding: &'static encoding_rs::Encoding) -> Self {
        Self { inner: encoding.new_decoder_without_bom_handling(), text: String::new() }
    }

    pub fn decode(&mut self, bytes: &[u8]) -> &str {
        self.text.clear();
        // The worst case: every byte, and what is left of the last read, becomes U+FFFD.
        self.text.reserve(3 * (bytes.len() + 2));
        let _ = self.inner.decode_to_string(bytes, &mut self.text, false);
        &self.text
    }
}
