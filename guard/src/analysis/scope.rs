//! What is known about the shell at one point of a line, and how words expand there.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use bstr::ByteSlice;

use super::field::{Field, Role, UNKNOWN};
use crate::Policy;
use reach_syntax::{Job, Kind, Part, Piece, Quoting, Word, name_length};

/// Beyond these sizes a value counts as unknown, which keeps the analysis quick on any line.
const MAX_VALUE_BYTES: usize = 1024;
const MAX_FIELDS: usize = 64;
const MAX_VARIABLES: usize = 32;
const MAX_MOVES: usize = 16;

/// One `cd`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Move {
    pub to: Vec<u8>,
    /// Whether the line goes on when it fails.
    pub may_fail: bool,
}

#[derive(Clone, Debug)]
pub struct Scope {
    variables: BTreeMap<Vec<u8>, Field>,
    pub arguments: Option<Vec<Field>>,
    /// The way to the working directory, starting with an absolute path; `None` if unknown.
    pub route: Option<Vec<Move>>,
    /// What `git rev-parse --show-toplevel` is taken to print in the workspace.
    workspace: PathBuf,
    has_own_separators: bool,
}

impl Scope {
    pub fn new(cwd: &Path, policy: &Policy) -> Self {
        let value = |path: &Path| Field::literal(path.as_os_str().as_bytes());
        let mut variables = BTreeMap::from([(b"HOME".to_vec(), value(&policy.home))]);
        variables
            .extend(policy.tmpdir.as_deref().map(|tmpdir| (b"TMPDIR".to_vec(), value(tmpdir))));
        let route = vec![Move { to: cwd.as_os_str().as_bytes().to_vec(), may_fail: false }];
        Self {
            variables,
            arguments: None,
            route: Some(route),
            workspace: policy.workspace.clone(),
            has_own_separators: false,
        }
    }

    pub fn set(&mut self, name: &[u8], value: Field) {
        self.variables.remove(name);
        self.has_own_separators |= name == b"IFS";
        // An empty variable may be filled in unseen, as by `${name:=default}`.
        if value.is_known()
            && (1..=MAX_VALUE_BYTES).contains(&value.bytes.len())
            && self.variables.len() < MAX_VARIABLES
        {
            self.variables.insert(name.to_vec(), value);
        }
    }

    /// Carries out `name=value`, and forgets the name for any other form.
    pub fn assign(&mut self, word: &Word) {
        let field = self.unsplit(word);
        let length = name_length(&field.bytes);
        let mut value = Field::unknown();
        if field.bytes.get(length) == Some(&b'=') {
            value = field.slice(length + 1, field.bytes.len());
            value
                .roles
                .iter_mut()
                .filter(|role| **role == Role::Pattern)
                .for_each(|role| *role = Role::Literal);
        }
        self.set(&field.bytes[..length], value);
    }

    /// Keeps only what a new shell is sure to inherit.
    pub fn forget_variables(&mut self) {
        self.variables.retain(|name, _| name == b"HOME" || name == b"TMPDIR");
        self.arguments = None;
    }

    /// Keeps what is also true in `other`.
    pub fn merge(&mut self, other: &Self) {
        self.variables.retain(|name, value| other.variables.get(name) == Some(value));
        self.has_own_separators |= other.has_own_separators;
        self.arguments.take_if(|arguments| Some(&*arguments) != other.arguments.as_ref());
        self.route.take_if(|route| Some(&*route) != other.route.as_ref());
    }

    pub fn change_directory(&mut self, to: &Field) {
        let step = Move { to: to.bytes.clone(), may_fail: false };
        let is_clear = to.is_known() && !to.has_wildcard() && to.bytes.len() <= MAX_VALUE_BYTES;
        match &mut self.route {
            Some(route) if is_clear && to.bytes == b"-" && route.len() > 1 => {
                let previous = lexical(&route[..route.len() - 1]);
                self.route = Some(vec![Move {
                    to: previous.into_os_string().into_encoded_bytes(),
                    may_fail: false,
                }]);
            }
            Some(route) if is_clear && to.bytes != b"-" && route.len() < MAX_MOVES => {
                route.push(step)
            }
            None if is_clear && to.bytes.starts_with(b"/") => self.route = Some(vec![step]),
            _ => self.route = None,
        }
    }

    /// The working directory, if no `cd` on the way can have failed.
    pub fn directory(&self) -> Option<PathBuf> {
        self.route.as_deref().filter(|route| route.iter().all(|step| !step.may_fail)).map(lexical)
    }

    /// The working directory, if every `cd` on the way succeeds.
    pub fn likely_directory(&self) -> Option<PathBuf> {
        self.route.as_deref().map(lexical)
    }

    /// The word after tilde and variable expansion, as in an assignment.
    pub fn unsplit(&self, word: &Word) -> Field {
        let mut field = Field::default();
        for part in &word.parts {
            field.append(&self.part(part));
        }
        self.expand_tilde(field)
    }

    /// The arguments that the words become, with wildcards left in.
    pub fn fields(&self, words: &[Word]) -> Vec<Field> {
        words.iter().flat_map(|word| self.split(word)).collect()
    }

    fn split(&self, word: &Word) -> Vec<Field> {
        if let ([Part { piece: Piece::Variable(name), .. }], Some(arguments)) =
            (&word.parts[..], &self.arguments)
            && name == b"@"
        {
            return arguments.iter().skip(1).cloned().collect();
        }
        let mut fields = Vec::new();
        let mut current: Option<Field> = None;
        for part in &word.parts {
            let value = self.part(part);
            if part.quoting != Quoting::Bare || matches!(part.piece, Piece::Text(_)) {
                current.get_or_insert_default().append(&value);
                continue;
            }
            if self.has_own_separators {
                return vec![Field::unknown()];
            }
            for (byte, role) in value.atoms() {
                match byte {
                    b' ' | b'\t' | b'\n' => fields.extend(current.take()),
                    b'*' | b'?' | b'[' | b']' => {
                        current.get_or_insert_default().push(&[byte], Role::Pattern)
                    }
                    _ => current.get_or_insert_default().push(&[byte], role),
                }
            }
        }
        fields.extend(current);
        if fields.len() > MAX_FIELDS {
            return vec![Field::unknown()];
        }
        fields.into_iter().flat_map(expand_braces).map(|field| self.expand_tilde(field)).collect()
    }

    pub fn part(&self, part: &Part) -> Field {
        let value = match &part.piece {
            Piece::Text(text) => {
                let mut field = Field::default();
                field.push(
                    text,
                    if part.quoting == Quoting::Bare { Role::Pattern } else { Role::Literal },
                );
                Some(field)
            }
            Piece::Variable(name) => self.variable(name),
            Piece::Substitution(jobs) => self.output(jobs),
            Piece::Process(_) => Some(Field::literal(b"/dev/fd/63")),
            Piece::Backquoted(_) | Piece::Computed(_) => None,
        };
        value.unwrap_or_else(Field::unknown)
    }

    pub fn variable(&self, name: &[u8]) -> Option<Field> {
        match name {
            b"PWD" => self.directory().map(|path| Field::literal(path.as_os_str().as_bytes())),
            // Names made from these are new, whatever the number is.
            b"$" | b"RANDOM" => Some(Field::literal(b"0-fresh")),
            [digit @ b'0'..=b'9'] => {
                self.arguments.as_ref()?.get(usize::from(digit - b'0')).cloned()
            }
            _ => self.variables.get(name).cloned(),
        }
    }

    /// What a few well-known commands print.
    fn output(&self, jobs: &[Job]) -> Option<Field> {
        let [Job { pipelines, .. }] = jobs else { return None };
        let [pipeline] = &pipelines[..] else { return None };
        let [command] = &pipeline.commands[..] else { return None };
        let Kind::Simple { words, .. } = &command.kind else { return None };
        let fields = self.fields(words);
        let texts: Vec<_> = fields.iter().map(Field::text).collect();
        match texts[..] {
            ["pwd"] => self.variable(b"PWD"),
            ["mktemp"] | ["mktemp", "-d"] => Some(Field::literal(b"/tmp/tmp.fresh")),
            ["date", format] if !format.contains(['/', ' ']) => Some(Field::literal(b"0-fresh")),
            ["git", "rev-parse", "--show-toplevel"] if self.directory()? == self.workspace => {
                self.variable(b"PWD")
            }
            ["dirname", path]
                if path.starts_with('/') && fields[1].is_known() && !fields[1].has_wildcard() =>
            {
                Some(Field::literal(Path::new(path).parent()?.as_os_str().as_bytes()))
            }
            _ => None,
        }
    }

    fn expand_tilde(&self, field: Field) -> Field {
        let name = name_length(&field.bytes);
        let start = if name > 0 && field.bytes.get(name) == Some(&b'=') { name + 1 } else { 0 };
        if field.atoms().nth(start) != Some((b'~', Role::Pattern)) {
            return field;
        }
        let is_own_home = matches!(field.bytes.get(start + 1), None | Some(b'/'));
        let mut expanded = field.slice(0, start);
        expanded
            .append(&self.variable(b"HOME").filter(|_| is_own_home).unwrap_or_else(Field::unknown));
        expanded.append(&field.slice(start + 1, field.bytes.len()));
        expanded
    }
}

/// Where the moves lead if no symlink is on the way.
fn lexical(route: &[Move]) -> PathBuf {
    route.iter().fold(PathBuf::from("/"), |directory, step| resolve(&directory, &step.to))
}

/// `path` as seen from `directory`, if no symlink is on the way.
pub fn resolve(directory: &Path, path: &[u8]) -> PathBuf {
    let mut resolved = directory.to_path_buf();
    for component in Path::new(std::ffi::OsStr::from_bytes(path)).components() {
        match component {
            Component::ParentDir => drop(resolved.pop()),
            Component::CurDir => {}
            other => resolved.push(other),
        }
    }
    resolved
}

fn expand_braces(field: Field) -> Vec<Field> {
    let mut done = Vec::new();
    let mut waiting = vec![field];
    while let Some(field) = waiting.pop() {
        let Some(marks) = brace_marks(&field) else {
            done.push(field);
            continue;
        };
        if marks.len() == 2
            || done.len() + waiting.len() + marks.len() > MAX_FIELDS
            || field.bytes.len() > MAX_VALUE_BYTES
        {
            return vec![Field::literal(&[&field.bytes[..marks[0]], &[UNKNOWN]].concat())];
        }
        for pair in marks.windows(2).rev() {
            let mut choice = field.slice(0, marks[0]);
            choice.append(&field.slice(pair[0] + 1, pair[1]));
            choice.append(&field.slice(marks[marks.len() - 1] + 1, field.bytes.len()));
            waiting.push(choice);
        }
    }
    done
}

/// The offsets of the braces and commas of an innermost `{a,b}`, or of the braces of `{1..9}`.
fn brace_marks(field: &Field) -> Option<Vec<usize>> {
    let mut marks = Vec::new();
    for (index, (byte, _)) in
        field.atoms().enumerate().filter(|(_, (_, role))| *role == Role::Pattern)
    {
        match byte {
            b'{' => marks = vec![index],
            b',' if !marks.is_empty() => marks.push(index),
            b'}' if !marks.is_empty() => {
                if marks.len() > 1 || field.bytes[marks[0]..index].contains_str("..") {
                    marks.push(index);
                    return Some(marks);
                }
                marks.clear();
            }
            _ => {}
        }
    }
    None
}
