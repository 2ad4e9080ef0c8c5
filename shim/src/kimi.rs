//! The `cd '<dir>' &&` that Kimi puts before every command.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use reach_base::paths::normalize;

/// Splits a line into its directory and its command. Only a literal directory counts: one that
/// the shell would expand stays in the command.
pub(crate) fn split(line: &[u8]) -> (Option<PathBuf>, &[u8]) {
    let parsed = line.strip_prefix(b"cd ").and_then(|rest| {
        let (directory, rest) = literal_word(rest.trim_ascii_start())?;
        let command = rest.trim_ascii_start().strip_prefix(b"&&")?;
        Some((directory, command.strip_prefix(b" ").unwrap_or(command)))
    });
    match parsed {
        Some((directory, command)) => (Some(OsString::from_vec(directory).into()), command),
        None => (None, line),
    }
}

fn literal_word(mut text: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    if text.starts_with(b"-") {
        return None;
    }
    let mut word = Vec::new();
    loop {
        text = match text {
            [quote @ (b'\'' | b'"'), rest @ ..] => {
                let (inside, after) = rest.split_at(rest.find_byte(*quote)?);
                if *quote == b'"' && inside.iter().any(|byte| b"$`\\".contains(byte)) {
                    return None;
                }
                word.extend_from_slice(inside);
                &after[1..]
            }
            [b'\\', byte, rest @ ..] if *byte != b'\n' => {
                word.push(*byte);
                rest
            }
            [byte, rest @ ..]
                if byte.is_ascii_alphanumeric()
                    || !byte.is_ascii()
                    || b"/._-+,:@%=".contains(byte) =>
            {
                word.push(*byte);
                rest
            }
            [b' ' | b'&', ..] if !word.is_empty() => return Some((word, text)),
            _ => return None,
        };
    }
}

/// Where `directory` is on the target. The stand-in is its workspace; other paths are its own.
pub(crate) fn map(directory: &Path, stand_in: &Path, workspace: &Path) -> PathBuf {
    // Kimi resolves `..` before we see it. The two folders above the stand-in are reach's own.
    let mut levels = stand_in.ancestors().zip(["", "..", "../.."]);
    let mapped = levels
        .find_map(|(local, up)| Some(Path::new(up).join(directory.strip_prefix(local).ok()?)));
    normalize(&workspace.join(mapped.as_deref().unwrap_or(directory)))
}

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::OsStrExt;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), ..Default::default() })]

        #[test]
        fn any_directory_and_command_come_back(directory in "['\"\\\\& a$\n/é]{1,12}", command in "['&; a\n]{0,8}") {
            let quoted = reach_base::shell::quote(directory.as_bytes());
            let line = [b"cd ", &quoted[..], b" && ", command.as_bytes()].concat();
            let (found, rest) = split(&line);
            let found = found.unwrap();
            prop_assert_eq!(found.as_os_str().as_bytes(), directory.as_bytes());
            prop_assert_eq!(rest, command.as_bytes());
        }
    }

    #[test]
    fn what_the_shell_would_expand_is_no_prefix() {
        for line in
            ["cd ~ && a", "cd \"$X\" && a", "cd - && a", "cd 'a' ; b", "cd 'a", "cd a b && c", "ls"]
        {
            assert_eq!(split(line.as_bytes()), (None, line.as_bytes()));
        }
    }

    #[test]
    fn only_the_stand_in_is_mapped() {
        for (local, remote) in [
            ("/r/h/s/ws", "/srv/app"),
            ("/r/h/s/ws/src/", "/srv/app/src"),
            ("/r/h/s/ws/../lib", "/srv/lib"),
            ("/r/h/s/ws2", "/srv/ws2"),
            ("/r/other", "/r/other"),
            ("/etc", "/etc"),
            ("src", "/srv/app/src"),
        ] {
            assert_eq!(
                map(local.as_ref(), "/r/h/s/ws".as_ref(), "/srv/app".as_ref()),
                Path::new(remote)
            );
        }
    }
}
