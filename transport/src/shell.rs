//! Writes text for a POSIX shell.

/// Quotes any bytes but NUL as one word.
pub fn quote(word: &[u8]) -> Vec<u8> {
    let mut quoted = Vec::with_capacity(word.len() + 2);
    quoted.push(b'\'');
    for &byte in word {
        match byte {
            b'\'' => quoted.extend_from_slice(br"'\''"),
            _ => quoted.push(byte),
        }
    }
    quoted.push(b'\'');
    quoted
}

/// Quotes a word without a line break in the result, for a worker, which sets `$reach_nl`.
pub(crate) fn quote_on_one_line(word: &[u8]) -> Vec<u8> {
    let lines: Vec<_> = word.split(|&byte| byte == b'\n').map(quote).collect();
    lines.join(&b"\"$reach_nl\""[..])
}

/// Joins words into a command line, and quotes only those that need it.
pub fn join<'a>(words: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-./:,@%+".contains(byte);
    let words: Vec<_> = words
        .into_iter()
        .map(|word| match !word.is_empty() && word.iter().all(is_plain) {
            true => word.to_vec(),
            false => quote(word),
        })
        .collect();
    words.join(&b' ')
}

/// Drops a script's comment lines and indentation, which need not travel.
pub fn compact(script: &str) -> String {
    let lines = script.lines().map(str::trim_start);
    let code: Vec<_> = lines.filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    code.join("\n")
}

pub(crate) fn is_variable_name(name: &[u8]) -> bool {
    name.first().is_some_and(|first| !first.is_ascii_digit())
        && name.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
}
