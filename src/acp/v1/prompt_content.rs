//! Converts the content blocks of a prompt to the session's prompt blocks.

use std::path::{Path, PathBuf};

use agent_client_protocol::Error;
use agent_client_protocol::v1::schema::{ContentBlock, EmbeddedResourceResource, ResourceLink};
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::acp::client_quirks::{BlockRole, ClientQuirks};
use crate::acp::create_invalid_params_error;
use crate::session::{EmbeddedData, EmbeddedDataKind, LinkedFile, PromptBlock, UserPrompt};

/// A relative path in `blocks` starts at `cwd`. Only the user's own content is saved.
pub fn convert_prompt(
    blocks: Vec<ContentBlock>,
    quirks: ClientQuirks,
    cwd: &Path,
) -> Result<UserPrompt, Error> {
    let layout = quirks.classify_prompt(&Vec::from_iter(blocks.iter().map(get_text)));
    let (mut user_blocks, mut context_blocks) = (Vec::new(), Vec::new());
    for (block, role) in blocks.into_iter().zip(layout.roles) {
        match role {
            BlockRole::UserContent => user_blocks.push(block),
            BlockRole::FileLink(path) => {
                let uri = format!("file://{}", cwd.join(&path).display());
                user_blocks.push(ContentBlock::ResourceLink(ResourceLink::new(path, uri)));
            }
            BlockRole::Context(text) => context_blocks.push(PromptBlock::Context(text)),
            BlockRole::Duplicate => {}
        }
    }
    user_blocks.extend(layout.unwrapped_message.map(ContentBlock::from));
    let content = serde_json::to_value(&user_blocks).map_err(Error::into_internal_error)?;
    let mut blocks = user_blocks.into_iter().map(convert_block).collect::<Result<Vec<_>, _>>()?;
    for block in &mut blocks {
        if let PromptBlock::File(file) = block {
            file.is_automatic = layout.has_automatic_links;
        }
    }
    blocks.extend(context_blocks);
    Ok(UserPrompt { blocks, content })
}

fn get_text(block: &ContentBlock) -> Option<&str> {
    if let ContentBlock::Text(text) = block { Some(&text.text) } else { None }
}

/// Returns the path of a `file:` URI, and the lines of a selection such as `#L5:15` or `#L5-L15`.
fn parse_file_uri(uri: &str) -> Option<(PathBuf, Option<(usize, usize)>)> {
    // Some clients do not percent-encode a path, so `#`, `?` and `%` can be part of a file name.
    let literal_path = uri.strip_prefix("file://").map(PathBuf::from);
    if let Some(path) = literal_path.filter(|path| path.is_absolute() && path.exists()) {
        return Some((path, None));
    }
    let url = url::Url::parse(uri).ok().filter(|url| url.scheme() == "file")?;
    Some((url.to_file_path().ok()?, url.fragment().and_then(parse_line_range)))
}

fn parse_line_range(fragment: &str) -> Option<(usize, usize)> {
    let mut line_numbers = fragment
        .strip_prefix('L')?
        .split([':', '-'])
        .map(|number| number.trim_start_matches('L').parse().ok());
    let first_line = line_numbers.next()??;
    Some((first_line, line_numbers.next().flatten().unwrap_or(first_line)))
}

fn convert_block(block: ContentBlock) -> Result<PromptBlock, Error> {
    match block {
        ContentBlock::Text(text) => Ok(PromptBlock::Text(text.text)),
        ContentBlock::ResourceLink(link) => Ok(match parse_file_uri(&link.uri) {
            Some((path, lines)) => PromptBlock::File(LinkedFile::new(path, lines, None)),
            None => PromptBlock::Link(link.uri),
        }),
        ContentBlock::Image(image) => {
            let name = image.uri.unwrap_or("an image".into());
            decode_data(EmbeddedDataKind::Image, name, image.mime_type, &image.data)
        }
        ContentBlock::Audio(audio) => {
            decode_data(EmbeddedDataKind::Audio, "audio".into(), audio.mime_type, &audio.data)
        }
        ContentBlock::Resource(embedded) => convert_resource(embedded.resource),
        _ => Err(create_invalid_params_error("this agent does not know that kind of content")),
    }
}

fn convert_resource(resource: EmbeddedResourceResource) -> Result<PromptBlock, Error> {
    match resource {
        EmbeddedResourceResource::TextResourceContents(resource) => {
            Ok(match parse_file_uri(&resource.uri) {
                Some((path, lines)) => {
                    PromptBlock::File(LinkedFile::new(path, lines, Some(resource.text)))
                }
                None => PromptBlock::Data(EmbeddedData::from_text(resource.uri, &resource.text)),
            })
        }
        EmbeddedResourceResource::BlobResourceContents(resource) => {
            if let Some((path, _)) = parse_file_uri(&resource.uri)
                && path.is_file()
            {
                return Ok(PromptBlock::File(LinkedFile::new(path, None, None)));
            }
            let mime_type = resource.mime_type.unwrap_or("application/octet-stream".into());
            let kind = match mime_type.split('/').next() {
                Some("image") => EmbeddedDataKind::Image,
                Some("audio") => EmbeddedDataKind::Audio,
                _ => EmbeddedDataKind::Binary,
            };
            decode_data(kind, resource.uri, mime_type, &resource.blob)
        }
        _ => Err(create_invalid_params_error("this agent does not know that kind of resource")),
    }
}

fn decode_data(
    kind: EmbeddedDataKind,
    name: String,
    mime_type: String,
    base64: &str,
) -> Result<PromptBlock, Error> {
    let bytes = BASE64_STANDARD.decode(base64).map_err(|error| {
        create_invalid_params_error(format!("{name} is not valid base64: {error}"))
    })?;
    Ok(PromptBlock::Data(EmbeddedData { kind, name, mime_type, bytes }))
}
