//! Every secret here is put together as the test runs, so that no file holds one.

mod masking;
mod recognising;
mod restoring;

use reach_secrets::{PREFIX, Vault};

/// Letters and digits that look random.
fn noise(length: usize) -> String {
    let alphabet: Vec<_> = ('a'..='z').chain('A'..='Z').chain('0'..='9').collect();
    (0..length).map(|index| alphabet[(index * 37 + length) % alphabet.len()]).collect()
}

fn vault_of(env_file: &str) -> Vault {
    let vault = Vault::new(b"key");
    vault.learn_file(".env".as_ref(), env_file.as_bytes());
    vault
}

/// With `#` for each placeholder.
fn outline(masked: &str) -> String {
    let mut parts = masked.split(PREFIX);
    let first = parts.next().unwrap().to_owned();
    parts.fold(first, |text, part| format!("{text}#{}", &part[12..]))
}
