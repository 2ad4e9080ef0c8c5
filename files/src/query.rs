//! The part of ripgrep's command line that Kimi uses.

pub(crate) const NOT_THE_TRASH: &str = "!.reach-trash";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Mode {
    #[default]
    Lines,
    MatchingFiles,
    Counts,
    Files,
}

#[derive(Debug, Default)]
pub(crate) struct Query {
    pub mode: Mode,
    pub pattern: String,
    pub path: String,
    pub globs: Vec<String>,
    pub types: Vec<String>,
    pub ignores_case: bool,
    pub is_multiline: bool,
    pub no_ignore: bool,
    pub line_numbers: bool,
    pub before: usize,
    pub after: usize,
    pub context_separator: Option<String>,
}

impl Query {
    /// Whatever the ignore rules leave.
    pub fn everything() -> Self {
        Self {
            mode: Mode::Files,
            globs: ["!.git", NOT_THE_TRASH].map(str::to_owned).into(),
            ..Self::default()
        }
    }

    pub fn parse(args: &[String]) -> Result<Self, String> {
        let unsupported = |what: &str| {
            format!("error: the target has no ripgrep, and reach cannot stand in for `{what}`")
        };
        let (mut query, mut operands) = (Self::default(), Vec::new());
        let mut args = args.iter();
        while let Some(arg) = args.next() {
            let mut value = || args.next().cloned().ok_or_else(|| unsupported(arg));
            let number = |text: String| text.parse::<usize>().map_err(|_| unsupported(arg));
            match arg.as_str() {
                "--" => operands.extend(args.by_ref()),
                "--files" => query.mode = Mode::Files,
                "-l" => query.mode = Mode::MatchingFiles,
                "--count-matches" => query.mode = Mode::Counts,
                "--glob" => query.globs.push(value()?),
                "--type" => query.types.push(value()?),
                "-i" => query.ignores_case = true,
                "-U" => query.is_multiline = true,
                "--no-ignore" => query.no_ignore = true,
                "-n" => query.line_numbers = true,
                "-A" => query.after = number(value()?)?,
                "-B" => query.before = number(value()?)?,
                "-C" => {
                    query.after = number(value()?)?;
                    query.before = query.after;
                }
                "--field-context-separator" => query.context_separator = Some(value()?),
                // Kimi limits columns only in the modes that print no lines.
                "-j" | "--max-columns" => drop(value()?),
                "--hidden" | "--null" | "--with-filename" | "--multiline-dotall"
                | "--sortr=modified" => {}
                flag if flag.starts_with('-') => return Err(unsupported(flag)),
                _ => operands.push(arg),
            }
        }
        match (query.mode, &operands[..]) {
            (Mode::Files, [path]) => query.path.clone_from(path),
            (_, [pattern, path]) => {
                (query.pattern, query.path) = (pattern.to_string(), path.to_string())
            }
            _ => return Err(unsupported("these operands")),
        }
        Ok(query)
    }
}
