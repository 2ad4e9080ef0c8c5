//! With masking, the model sees each file as if it held placeholders.

use std::path::Path;

use reach_broker::Executor;
use reach_broker::masking::{CannotRestore, Masking};
use reach_transport::{Cancel, lock};
use serde_json::json;

use crate::cache::HEAD_BYTES;
use crate::error::{FileError, Result};
use crate::service::{Reply, Service};
use crate::state::Reading;

const LATER_CHUNKS: u64 = 8 << 20;

/// Kimi decodes UTF-16 by itself, after reach has had its say.
pub(crate) fn mask_whole_file(masking: &Masking, path: &str, bytes: &[u8]) -> Vec<u8> {
    let mask = |text: &[u8]| masking.vault().masker_for_file(path.as_ref()).finish(text);
    type ByteOrder = (fn([u8; 2]) -> u16, fn(u16) -> [u8; 2]);
    let (read, write): ByteOrder = match bytes {
        [0xff, 0xfe, ..] | [1..=255, 0, 1..=255, 0, ..] => (u16::from_le_bytes, u16::to_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=255, 0, 1..=255, ..] => (u16::from_be_bytes, u16::to_be_bytes),
        _ => return mask(bytes),
    };
    let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(read).collect();
    let text = String::from_utf16_lossy(&units);
    match mask(text.as_bytes()) {
        masked if masked == text.as_bytes() => mask(bytes),
        masked => String::from_utf8_lossy(&masked).encode_utf16().flat_map(write).collect(),
    }
}

/// `content` as it is to be written to `path`.
pub(crate) fn restore_for_file(
    executor: &Executor,
    path: &Path,
    content: &[u8],
) -> Result<Vec<u8>> {
    let Some(masking) = executor.masking() else { return Ok(content.to_vec()) };
    let restored = masking.vault_so_far().restore_in_file(path, content)?;
    match masking.objection(path, &masking.vault_so_far().uses(content)) {
        Ok(objection) => objection.map_or(Ok(restored), |objection| Err(objection.into())),
        Err(error) => Err(FileError::new("EIO", executor.explain(&error).message.trim_end())),
    }
}

impl From<CannotRestore> for FileError {
    fn from(error: CannotRestore) -> Self {
        Self::new("EINVAL", format!("nothing was done: {error}"))
    }
}

impl Service {
    /// In a path or a pattern.
    pub fn restored(&self, text: &str, escape: fn(&str) -> String) -> Result<String> {
        match self.executor.masking() {
            Some(masking) => Ok(masking.vault_so_far().restore_with(text, escape)?),
            None => Ok(text.to_owned()),
        }
    }

    /// The last of ripgrep's arguments is a path, and any other may be a pattern.
    pub fn restored_in_a_search(&self, args: &[String]) -> Result<Vec<String>> {
        let Some((path, others)) = args.split_last() else { return Ok(Vec::new()) };
        let others = others.iter().map(|arg| self.restored(arg, regex::escape));
        others.chain([self.restored(path, str::to_owned)]).collect()
    }

    pub fn masked(&self, bytes: Vec<u8>) -> Vec<u8> {
        self.executor.masking().map(|masking| masking.vault().mask(&bytes)).unwrap_or(bytes)
    }

    pub fn read_masked_range(
        &self,
        masking: &Masking,
        path: &str,
        (offset, count): (u64, u64),
        cancel: &Cancel,
    ) -> Result<Reply> {
        let of = (self.epoch(), path.to_owned());
        let kept = lock(&self.bookmark.0).take().filter(|it| it.of == of && it.offset <= offset);
        let mut reading = kept.unwrap_or_else(|| Reading {
            of,
            masker: masking.vault().masker_for_file(path.as_ref()),
            fetched: 0,
            is_at_the_end: false,
            text: Vec::new(),
            offset: 0,
        });
        reading.skip_to(offset);
        while !reading.is_at_the_end && (reading.text.len() as u64) < count.max(1) {
            let wanted = if reading.fetched == 0 { HEAD_BYTES as u64 } else { LATER_CHUNKS };
            let (_, bytes) = self.read(path, reading.fetched, Some(wanted), false, cancel)?;
            reading.fetched += bytes.len() as u64;
            reading.is_at_the_end = (bytes.len() as u64) < wanted;
            reading.text.extend_from_slice(reading.masker.push(&bytes));
            if reading.is_at_the_end {
                reading.text.extend_from_slice(reading.masker.flush());
            }
            reading.skip_to(offset);
        }
        let range = reading.text[..(reading.text.len() as u64).min(count) as usize].to_vec();
        *lock(&self.bookmark.0) = Some(reading);
        Ok((json!({}), range))
    }
}
