use serde::Serialize;

/// A failure as Node would report it.
#[derive(Clone, Debug, Serialize)]
pub struct FileError {
    /// An errno's name.
    pub code: &'static str,
    /// Empty where the code says it all.
    pub message: String,
}

pub(crate) type Result<T> = std::result::Result<T, FileError>;

/// The target's utilities name an error only in words, which C libraries choose differently.
const ERRNOS: &[(&str, &[&str])] = &[
    ("ENOENT", &["No such file", "Directory nonexistent", "nonexistent directory"]),
    ("EACCES", &["Permission denied"]),
    ("EPERM", &["Operation not permitted"]),
    ("ENOTDIR", &["Not a directory"]),
    ("EISDIR", &["Is a directory"]),
    ("EEXIST", &["File exists"]),
    ("ELOOP", &["Too many levels of symbolic links", "Symbolic link loop"]),
    ("ENAMETOOLONG", &["name too long"]),
    ("ENOSPC", &["No space left"]),
    ("EDQUOT", &["uota exceeded"]),
    ("EROFS", &["Read-only file system"]),
    ("EFBIG", &["File too large"]),
    ("ETXTBSY", &["Text file busy"]),
    ("EINVAL", &["Invalid argument"]),
];

impl std::fmt::Display for FileError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let usual = ERRNOS.iter().find(|(code, _)| *code == self.code).map(|(_, words)| words[0]);
        f.write_str(if self.message.is_empty() {
            usual.unwrap_or(self.code)
        } else {
            &self.message
        })
    }
}

impl std::error::Error for FileError {}

impl FileError {
    pub fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    /// From an errno's name, or from a utility's complaint.
    pub fn from_text(text: &[u8]) -> Self {
        let text = reach_base::text::last_line(text);
        let reason = text.rsplit(": ").next().unwrap_or_default();
        match ERRNOS
            .iter()
            .find(|(code, words)| *code == text || words.iter().any(|w| reason.contains(w)))
        {
            Some((code, _)) if *code == text => Self::new(code, ""),
            Some((code, _)) => Self::new(code, reason),
            None => Self::new("EIO", text),
        }
    }
}
