//! Writes text for a POSIX shell.

use std::ffi::OsStr;

use bstr::ByteSlice;

/// Quotes any bytes but NUL as one word.
pub fn quote(word: &[u8]) -> Vec<u8> {
    [b"'", &word.replace("'", r"'\''")[..], b"'"].concat()
}

/// Quotes a word only if it needs that.
pub fn word(bytes: &[u8]) -> Vec<u8> {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-./:,@%+".contains(byte);
    if !bytes.is_empty() && bytes.iter().all(is_plain) { bytes.to_vec() } else { quote(bytes) }
}

/// Joins words into a command line.
pub fn join<'a>(words: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    words.into_iter().map(word).collect::<Vec<_>>().join(&b' ')
}

/// [`join`] for a program's arguments.
pub fn join_argv(argv: &[impl AsRef<OsStr>]) -> Vec<u8> {
    join(argv.iter().map(|word| word.as_ref().as_encoded_bytes()))
}

/// Drops a script's comment lines and indentation, which need not travel.
pub fn compact(script: &str) -> String {
    let lines = script.lines().map(str::trim_start);
    let code: Vec<_> = lines.filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    code.join("\n")
}

pub fn is_variable_name(name: &[u8]) -> bool {
    name.first().is_some_and(|first| !first.is_ascii_digit())
        && name.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
}
