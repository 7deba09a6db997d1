//! JSON lines over a pair of byte streams.
//!
//! The SDK's own stdio transport is ten times slower, and has no limit on a line.

use std::io;

use futures::{Sink, Stream};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

use crate::acp::malformed_request::UnreadableMessage;

pub const MAX_MESSAGE_BYTES: usize = 32 * 1024 * 1024;
pub const MESSAGE_TOO_LARGE_ERROR: &str = "the message is larger than 32 MiB";

/// Returns a sink that writes messages to `output`, and a stream of the messages from `input`, each
/// of which must be shorter than `max_bytes`.
pub fn create_line_transport(
    input: impl AsyncRead + Send + Unpin + 'static,
    output: impl AsyncWrite + Send + Unpin + 'static,
    max_bytes: usize,
) -> (impl Sink<String, Error = io::Error> + Send, impl Stream<Item = io::Result<String>> + Send) {
    let write_line = |mut output, mut line: String| async move {
        line.push('\n');
        AsyncWriteExt::write_all(&mut output, line.as_bytes()).await?;
        AsyncWriteExt::flush(&mut output).await?;
        Ok(output)
    };
    let read_next_line = move |mut input| async move {
        Some((read_line(&mut input, max_bytes).await.transpose()?, input))
    };
    (
        futures::sink::unfold(output, write_line),
        futures::stream::unfold(BufReader::with_capacity(64 * 1024, input), read_next_line),
    )
}

/// Reads the next line that is not blank. A line of `max_bytes` or more is read to its end, and
/// then rejected.
async fn read_line(
    input: &mut BufReader<impl AsyncRead + Unpin>,
    max_bytes: usize,
) -> io::Result<Option<String>> {
    let create_error = |prefix: &[u8], cause: &str| {
        io::Error::other(UnreadableMessage::invalid_request(prefix, cause))
    };
    let mut size_error = None;
    loop {
        let mut line = Vec::new();
        let byte_count = input.take(max_bytes as u64).read_until(b'\n', &mut line).await?;
        if byte_count == 0 {
            return Ok(None);
        } else if byte_count == max_bytes && !line.ends_with(b"\n") {
            size_error.get_or_insert_with(|| create_error(&line, MESSAGE_TOO_LARGE_ERROR));
        } else if let Some(error) = size_error {
            return Err(error);
        } else if !line.trim_ascii().is_empty() {
            return String::from_utf8(line)
                .map(Some)
                .map_err(|error| create_error(error.as_bytes(), "the message is not valid UTF-8"));
        }
    }
}
