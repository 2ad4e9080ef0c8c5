//! Inline Python, Node, Perl and Ruby scripts.
//!
//! Under the shim the interpreter itself reports real paths, so it only matters whether a script
//! may destroy something. The hook has nothing but the text, and takes the literal paths from it.

use super::field::Field;
use super::tools;

const DELETIONS: &[&str] = &[
    "rmtree",
    "remove_tree",
    "os.remove",
    "unlink",
    "unlinkSync",
    "rmSync",
    "rmdirSync",
    ".rm",
    " rm",
    "rm_r",
    "rm_rf",
    "rm_f",
    "File.delete",
];
const WRITES: &[&str] =
    &["write_text", "write_bytes", "writeFileSync", "writeFile", "truncate", "truncateSync"];
const MOVES: &[&str] = &["shutil.move", "os.rename", "os.replace", "renameSync"];
const COPIES: &[&str] = &["shutil.copy", "shutil.copy2", "shutil.copyfile", "copyFileSync"];
const OTHER_CHANGES: &[&str] = &[
    "remove",
    "rename",
    "os.replace",
    "shutil",
    "copyFile",
    "cpSync",
    "WriteStream",
    "rm(",
    "'w'",
    "\"w\"",
    "'wb'",
    "\"wb\"",
    "'wt'",
    "\"wt\"",
    "'w+'",
    "\"w+\"",
];

pub fn may_destroy(script: &str) -> bool {
    let mut names = DELETIONS.iter().chain(WRITES).chain(OTHER_CHANGES);
    names.any(|name| script.contains(name)) || starts_destructive_command(script)
}

pub fn deletes(script: &str) -> bool {
    DELETIONS.iter().any(|name| calls(script, name).next().is_some())
        || starts_destructive_command(script)
}

pub fn awk_deletes(program: &str) -> bool {
    calls(program, "system").any(|(_, command)| {
        command.split(')').next().is_some_and(|text| tools::is_mentioned(text.as_bytes()))
    })
}

/// The files that awk, Perl or Ruby open for writing under a name that is written out.
pub fn literal_writes(program: &str, script: &str) -> Vec<Field> {
    let marks: &[&str] = match program {
        "awk" | "gawk" | "mawk" if script.contains("print") => &[">"],
        "perl" => &["\">\",", "'>',"],
        "ruby" => &["File.write("],
        _ => &[],
    };
    let path = |(start, mark): (usize, &str)| {
        let rest = script[start + mark.len()..].trim_start();
        let quote = rest.chars().next().filter(|quote| ['"', '\''].contains(quote))?;
        let (path, _) = rest[1..].split_once(quote)?;
        let is_stream = path.starts_with("/dev/std") || path == "/dev/null";
        (!script[..start].ends_with('>') && !is_stream && !path.contains(['\\', '$', '\0']))
            .then(|| Field::literal(path.as_bytes()))
    };
    marks.iter().flat_map(|mark| script.match_indices(mark)).filter_map(path).collect()
}

fn starts_destructive_command(script: &str) -> bool {
    ["system", "subprocess", "popen", "child_process"].iter().any(|name| script.contains(name))
        && (tools::is_mentioned(script.as_bytes()) || script.contains("git"))
}

/// The same effects as shell commands. An operand is unknown where the script computes it.
pub fn equivalent_commands(script: &str, home: &Field) -> Vec<Vec<Field>> {
    let command = |words: &[&str], path| {
        words.iter().map(|word| Field::literal(word.as_bytes())).chain([path]).collect()
    };
    let mut commands = Vec::new();
    for (before, after) in DELETIONS.iter().flat_map(|name| calls(script, name)) {
        let path = receiver(before, home).or_else(|| argument(after, home));
        commands.push(command(&["rm", "-r", "--"], path.unwrap_or_else(Field::unknown)));
    }
    for (before, after) in WRITES.iter().flat_map(|name| calls(script, name)) {
        commands.extend(
            receiver(before, home)
                .or_else(|| argument(after, home))
                .map(|path| command(&[">"], path)),
        );
    }
    for (tool, names) in [("mv", MOVES), ("cp", COPIES)] {
        for (_, after) in names.iter().flat_map(|name| calls(script, name)) {
            let to = after.split_once(',').and_then(|(_, rest)| argument(rest.trim_start(), home));
            if let (Some(from), Some(to)) = (argument(after, home), to) {
                commands.push([command(&[tool, "--"], from), vec![to]].concat());
            }
        }
    }
    for (_, after) in calls(script, "open") {
        let mode = after.split(')').next().and_then(|arguments| arguments.split(',').nth(1));
        if mode.is_some_and(|mode| mode.contains("'w") || mode.contains("\"w")) {
            commands.extend(argument(after, home).map(|path| command(&[">"], path)));
        }
    }
    if starts_destructive_command(script) && tools::is_mentioned(script.as_bytes()) {
        commands.push(command(&["rm"], Field::unknown()));
    }
    commands
}

/// The text before and after each call of `name`.
fn calls<'a>(script: &'a str, name: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    script.match_indices(name).filter_map(move |(start, _)| {
        let after = &script[start + name.len()..];
        let is_bare_call = name != " rm"
            && after.starts_with(' ')
            && after.trim_start().starts_with(['"', '\'', '$', '@', '<', 'g']);
        let arguments = after.strip_prefix('(').or(is_bare_call.then_some(after))?;
        Some((&script[..start], arguments.trim_start()))
    })
}

/// The path in `Path('x').`, at the end of `before`.
fn receiver(before: &str, home: &Field) -> Option<Field> {
    let call = before.strip_suffix(").")?;
    let (_, inside) = call.get(call.len().saturating_sub(1024)..)?.rsplit_once("Path(")?;
    argument(inside, home).filter(|_| !inside.contains([')', ',']))
}

/// A first argument that is one plain string, perhaps in `expanduser( )`.
fn argument(arguments: &str, home: &Field) -> Option<Field> {
    let expanded = arguments.strip_prefix("os.path.expanduser(");
    let text = expanded.unwrap_or(arguments);
    let mark = text.chars().next().filter(|mark| ['"', '\''].contains(mark))?;
    let (path, rest) = text[1..].split_once(mark)?;
    let rest = rest.trim_start();
    let rest = if expanded.is_some() { rest.strip_prefix(')')? } else { rest };
    if path.contains(['\\', '$']) || !(rest.is_empty() || rest.starts_with([')', ',', ';'])) {
        return None;
    }
    Some(match path.strip_prefix('~').filter(|_| expanded.is_some()) {
        Some(below) => Field::literal(&[&home.bytes, below.as_bytes()].concat()),
        None => Field::literal(path.as_bytes()),
    })
}
