//! JSON is masked string by string, so that no escape hides a secret and no number is damaged.

use serde_json::Value;

use crate::Vault;
use crate::reader::Reader;
use crate::restore::CannotRestore;

impl Vault {
    /// Returns whether anything has changed.
    pub fn mask_json(&self, value: &mut Value) -> bool {
        let mask = &mut |text: &str| Ok::<_, std::convert::Infallible>(self.mask_text(text));
        let Ok(has_changed) = rewrite_strings(value, mask);
        has_changed
    }

    /// For a tool's arguments. Returns whether anything has changed.
    pub fn restore_in_json(&self, value: &mut Value) -> Result<bool, CannotRestore> {
        rewrite_strings(value, &mut |text| {
            let restored = self.restore_for(Reader::Anyone, text.as_bytes())?;
            String::from_utf8(restored).map_err(|_| CannotRestore::NotText)
        })
    }
}

fn rewrite_strings<E>(
    value: &mut Value,
    rewrite: &mut impl FnMut(&str) -> Result<String, E>,
) -> Result<bool, E> {
    let mut has_changed = false;
    match value {
        Value::String(text) => {
            let rewritten = rewrite(text)?;
            has_changed = *text != rewritten;
            *text = rewritten;
        }
        Value::Array(items) => {
            for item in items {
                has_changed |= rewrite_strings(item, rewrite)?;
            }
        }
        Value::Object(fields) => {
            for (name, mut item) in std::mem::take(fields) {
                let rewritten = rewrite(&name)?;
                has_changed |= name != rewritten;
                has_changed |= rewrite_strings(&mut item, rewrite)?;
                fields.insert(rewritten, item);
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
    Ok(has_changed)
}
