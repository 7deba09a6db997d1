//! Replays a saved session to the client, for `session/load`.

use agent_client_protocol::v1::schema::{ContentBlock, ContentChunk, MessageId, SessionUpdate};

use super::client_connection::{ClientConnection, ClientFeatures};
use super::session_updates::UpdateTranslator;
use crate::session::{HistoryItem, HistoryReader, TranscriptUpdate};
use crate::types::Notice;

/// Sends `history`, and then the `notices` about this load.
pub async fn replay_history(
    connection: &ClientConnection,
    mut history: HistoryReader,
    notices: Vec<Notice>,
) {
    // The output of an old command is shown as text.
    let features = ClientFeatures { has_output_terminal: false, ..connection.features };
    let mut run_index = 0;
    let mut translator = UpdateTranslator::new(features, run_index);
    while let Some(item) = history.read_item().await {
        match item {
            HistoryItem::Prompt { record_index, content } => {
                let message_id = MessageId::new(format!("prompt-{record_index}"));
                for block in
                    serde_json::from_value::<Vec<ContentBlock>>(content).unwrap_or_default()
                {
                    let chunk = ContentChunk::new(block).message_id(message_id.clone());
                    connection.send_updates([SessionUpdate::UserMessageChunk(chunk)]).await;
                }
            }
            // Old notices are not shown again. A client without notices got them as tool calls,
            // which are part of its history.
            HistoryItem::Update(TranscriptUpdate::Notice(_)) if features.has_notices => {}
            HistoryItem::Update(update) => {
                connection.send_updates(translator.translate_update(update)).await
            }
            HistoryItem::RunEnded => {
                run_index += 1;
                translator = UpdateTranslator::new(features, run_index);
            }
        }
    }
    for notice in notices {
        connection
            .send_updates(translator.translate_update(TranscriptUpdate::Notice(notice)))
            .await;
    }
}
