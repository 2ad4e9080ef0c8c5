//! What will read a text, which decides how a secret is spelled in it.

use std::path::Path;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reader {
    /// Nothing is known, so a value outside quotes is taken to mean itself.
    Anyone,
    /// A shell or a `.env` parser.
    Shell,
    /// A language whose double quotes take JSON's escapes.
    LikeJson,
    Yaml,
    Xml,
    /// An interpreter of some language.
    Code,
    Regex,
    Sed,
    /// A program like `awk` or `perl`, to which any sign may mean something.
    Terse,
}

impl Reader {
    pub fn of_file(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        match name.rsplit_once('.').unwrap_or_default().1 {
            _ if name.starts_with(".env") => Self::Shell,
            "sh" | "bash" | "zsh" | "env" | "profile" | "bashrc" => Self::Shell,
            "json" | "jsonc" | "toml" | "js" | "mjs" | "cjs" | "ts" | "py" => Self::LikeJson,
            "yaml" | "yml" => Self::Yaml,
            "xml" | "plist" | "html" => Self::Xml,
            _ => Self::Anyone,
        }
    }
}
