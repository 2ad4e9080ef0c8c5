//! How to write a secret so that whatever reads it gets the value.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use crate::reader::Reader;
use crate::sighting::Sighting;
use crate::surroundings::{Quotes, awaits_a_url_password, has_only, is_a_word};
use crate::vault::Secret;

const NOT_IN_A_PASSWORD: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub(super) fn has_any(value: &[u8], signs: &[u8]) -> bool {
    value.iter().any(|byte| signs.contains(byte) || byte.is_ascii_control())
}

/// Like base64, it needs no quotes in a shell or a config file.
fn is_mild(value: &[u8]) -> bool {
    let is_an_indicator = matches!(value, [b'@' | b'%' | b',', ..] | [.., b':']);
    has_only(value, b"_-.+/=:@,%") && !is_an_indicator
}

impl Secret {
    /// How to write it after `before`. `None` if no spelling is sure to mean it.
    pub(super) fn spelling(&self, before: &[u8], reader: Reader) -> Option<Vec<u8>> {
        let place = Sighting::after(before, Some(reader));
        let is_code = matches!(reader, Reader::Code | Reader::Regex | Reader::Sed | Reader::Terse);
        let stood_there = !is_code && self.sightings.iter().any(|it| it.vouches_for(place));
        if stood_there || is_a_word(&self.bytes) {
            return Some(self.bytes.clone());
        }
        if awaits_a_url_password(before) {
            let encoded = percent_encode(self.value(), NOT_IN_A_PASSWORD).to_string();
            let is_safe = !is_code || fits(encoded.as_bytes(), before, reader);
            return is_safe.then(|| encoded.into());
        }
        match (reader, Quotes::after(before)) {
            (Reader::LikeJson | Reader::Yaml, Quotes::Double) => in_json(self.value()),
            (Reader::Xml, _) => Some(in_xml(self.value())),
            _ => fits(self.value(), before, reader).then(|| self.value().to_vec()),
        }
    }
}

/// Whether `value` means itself there.
fn fits(value: &[u8], before: &[u8], reader: Reader) -> bool {
    match (reader, Quotes::after(before)) {
        (Reader::Terse, _) => is_a_word(value),
        (Reader::Regex, _) => has_only(value, b"_-./=:@,%!#~"),
        (Reader::Sed, _) => {
            has_only(value, b"_-./=:@,%!#~+") && !has_any(value, &possible_delimiters(before))
        }
        (Reader::Anyone, Quotes::None) => true,
        (_, Quotes::None) => is_mild(value),
        (_, Quotes::Double) => !has_any(value, b"\"\\$`"),
        (Reader::Shell | Reader::Yaml, Quotes::Single) => !has_any(value, b"'"),
        (_, Quotes::Single) => !has_any(value, b"'\\"),
    }
}

/// Of the command or the address that a `sed` script is in the middle of.
fn possible_delimiters(script: &[u8]) -> Vec<u8> {
    let opened =
        script.windows(2).filter(|pair| b"sy\\ ;,{".contains(&pair[0])).map(|pair| pair[1]);
    opened.chain(script.first().copied()).filter(|byte| !is_a_word(&[*byte])).collect()
}

fn in_json(value: &[u8]) -> Option<Vec<u8>> {
    let quoted = serde_json::to_vec(str::from_utf8(value).ok()?).ok()?;
    Some(quoted[1..quoted.len() - 1].to_vec())
}

fn in_xml(value: &[u8]) -> Vec<u8> {
    let escape = |&byte: &u8| match byte {
        b'&' | b'<' | b'>' | b'"' | b'\'' => format!("&#{byte};").into_bytes(),
        _ => vec![byte],
    };
    value.iter().flat_map(escape).collect()
}
