//! Whose a change is, in short stories.
//!
//! A story's entries start with `line` for a command, or `app` for the time between commands. `+a` makes
//! a file, `-a` removes it, `>a` adds to it, `=a` replaces it and `0a` empties it. `@a` is a name that
//! the line says it will write, and `%a` is open for writing now. After a change, `!` means that the
//! file was open, `~` that it is still changing, `$` that the line had ended, and `?` asks for its author.

use std::collections::HashMap;

use super::{folder, path};
use crate::attribution::Author::{self, Agent, Other, Unsure};
use crate::attribution::{Sighting, Surroundings, attribute};
use crate::header::{Header, Kind};
use crate::journal::Change;
use crate::observed::Writer;
use crate::path::Path;
use crate::state::{File, Move, SECOND, State};

const LINE_END: i128 = 100 * SECOND;
const PAUSE: i128 = 5000 * SECOND;

fn change(word: &str, disk: &mut HashMap<Path, State>) -> Change {
    let name = word[1..].trim_end_matches(['!', '~', '$', '?']);
    let at = path(name.trim_end_matches('/'));
    let modified = match word {
        _ if word.contains('~') => PAUSE + 2 * SECOND,
        _ if word.contains('$') => LINE_END + 2 * SECOND,
        _ => LINE_END,
    };
    let file = |size, inode| match name.ends_with('/') {
        true => folder(),
        false => State::File(File { size, inode, modified, ..File::default() }),
    };
    let before = disk.get(&at).cloned().unwrap_or(file(100, 1));
    let inode = before.file().map_or(1, |it| it.inode);
    let (before, after) = match &word[..1] {
        "+" => (State::Absent, file(100, 1)),
        "-" => (before, State::Absent),
        ">" => (before.clone(), file(before.size() + 1, inode)),
        "=" => (before.clone(), file(before.size() + 1, inode + 1)),
        _ => (before, file(10, inode)),
    };
    disk.insert(at.clone(), after.clone());
    Change { was_open: word.contains('!'), ..Change::new(at, before, after) }
}

fn author(story: &str) -> Author {
    let mut surroundings = Surroundings {
        workspace: Path::new("/w"),
        leave_alone: crate::patterns(&["spool".into(), "var/run".into()]).unwrap(),
        ..Surroundings::default()
    };
    surroundings.observed.pause = Some(PAUSE);
    let (mut disk, mut gap, mut told) = (HashMap::new(), 0, Vec::new());
    for (id, entry) in story.split("; ").enumerate() {
        let words: Vec<_> = entry.split(' ').collect();
        let kind = match words[0] {
            "app" => Kind::Between,
            "undo" => Kind::Undo,
            _ => Kind::Command,
        };
        let aims = words.iter().filter_map(|it| Some(it.strip_prefix('@')?.to_owned())).collect();
        let header = Header { id: id.to_string(), kind, aims, ..Header::default() };
        gap += usize::from(kind == Kind::Command);
        for word in words[1..].iter().filter(|it| !it.starts_with('@')) {
            if let Some(name) = word.strip_prefix('%') {
                let writer = Writer { process: "1".into(), name: "app".into() };
                surroundings.observed.writers.insert(path(name), writer);
            } else {
                told.push((change(word, &mut disk), header.clone(), gap, word.ends_with('?')));
            }
        }
    }
    let sightings = Vec::from_iter(told.iter().map(|(change, header, gap, _)| Sighting {
        change,
        header,
        gap: *gap,
        until: Some(LINE_END),
        is_gits: false,
    }));
    attribute(&sightings, &surroundings).0[told.iter().position(|it| it.3).unwrap()]
}

#[track_caller]
fn check(stories: &[(&str, Author)]) {
    let wrong = stories.iter().filter(|(story, expected)| author(story) != *expected);
    assert_eq!(Vec::from_iter(wrong), [&("", Agent); 0]);
}

#[test]
fn an_edit_to_an_open_file_is_the_agents_only_if_the_line_names_it() {
    check(&[
        ("line =a?", Agent),
        ("line >log!?", Other),
        ("line =log!?", Other),
        ("line >log?; app %log", Other),
        ("line =a?; app =a~", Other),
        ("line @log =log!?", Agent),
        ("line @log 0log!?", Agent),
        ("line @log >log!?", Other),
        ("line @log @& 0log!?", Other),
        ("line 0log!?", Unsure),
        ("line @& 0log!?", Other),
        ("line 0a.db!?", Other),
        ("line 0data-wal!?", Other),
        ("line @a.db >a.db!?", Agent),
        ("line @data >data?; app %data-wal", Agent),
        ("undo >log!?", Agent),
    ]);
}

#[test]
fn an_edit_is_an_apps_if_the_file_also_changes_between_commands() {
    check(&[
        ("app =a?", Other),
        ("line >log?; app >log", Other),
        ("line @log >log?; app >log", Agent),
        ("line =a.db?; app =a.db", Other),
        ("line +data-wal?; app +data-shm", Other),
        ("line =a?; app =a", Agent),
        ("line =a?; app >a", Agent),
        ("line >a?; app =a", Agent),
        ("app >log; line >log?", Agent),
        ("app >log; line; app >log; line >log?", Unsure),
        ("app =a; line =a?; app =a", Unsure),
        ("app =a; line; app =a; line =a?", Agent),
    ]);
}

#[test]
fn a_new_file_is_an_apps_if_it_makes_others_like_it() {
    check(&[
        ("line +a?", Agent),
        ("line +a!?", Other),
        ("line +a?; app =a~", Other),
        ("line +a?; app =a", Agent),
        ("line +log?; app >log", Other),
        ("line @log +log?; app >log", Agent),
        ("app >log; app -log; line +log?", Agent),
        ("app +up/a-1.png; line +up/a-2.png?", Other),
        ("app +up/a-1.png; line @a-2.png +up/a-2.png?", Agent),
        ("app +up/a-1.png; line +src/a-2.png?", Agent),
        ("app +up/a-1.png; line +up/b-2.png?", Agent),
        ("line +up/b.png?; app +up/c.png~ +up/d.png", Other),
        ("line +up/b.txt?; app +up/c.png~", Unsure),
        ("line +b.txt?; app +c.png~", Agent),
        ("app +up/a.png +up/b.png; line +up/x.png?; app +up/c.png", Unsure),
        ("app +up/a.png; line +up/x.png?; app +up/c.png", Agent),
        ("app +up/a.png +up/b.png +up/c.png; line +up/x.png?", Agent),
        ("app +a.png +b.png; line +x.png?; app +c.png", Agent),
        ("app +up/day-1/; line +up/day-2/ +up/day-2/a?", Other),
        ("line +up/ +up/a? +up/b!", Agent),
    ]);
}

#[test]
fn a_removal_is_the_agents_unless_such_files_come_and_go() {
    check(&[
        ("line -log!?", Agent),
        ("app +tmp/job-1 -tmp/job-0; line -tmp/job-2?", Unsure),
        ("app +tmp/job-1 -tmp/job-0; line @job-2 -tmp/job-2?", Agent),
        ("app +tmp/job-1 -tmp/job-0; line -tmp/job-2? -tmp/", Agent),
        ("app +tmp/job-1; line -tmp/job-2?", Agent),
        ("app -tmp/job-0; line -tmp/job-2?", Agent),
        ("line -a.db -a.db-wal!?", Agent),
        ("line -a.db-wal!?", Other),
    ]);
}

#[test]
fn what_came_after_the_line_or_is_listed_under_leave_alone_is_not_the_agents() {
    check(&[
        ("line =a$?", Other),
        ("line @a =a$?", Agent),
        // A time far ahead was set, as by `touch` or `tar`.
        ("line =a~?", Agent),
        ("line @a =deep/spool/a?", Other),
        ("line -var/run/a?", Other),
        ("line -deep/var/run/a?", Agent),
    ]);
}

#[test]
fn a_commit_in_another_worktree_may_be_a_persons() {
    let (git_dir, branch) = (path(".git/worktrees/side"), path(".git//refs/heads/side"));
    let surroundings = Surroundings {
        other_worktrees: vec![(git_dir.clone(), branch.clone())],
        ..Default::default()
    };
    let moved = |at: &Path, how| {
        Change::new(at.clone(), State::of_ref("a"), State::Ref { value: "b".into(), how })
    };
    let author = |command: &str, changes: &[Change]| {
        let header = &Header { command: command.into(), ..Header::default() };
        let sighting = |change| Sighting { change, header, gap: 1, until: None, is_gits: true };
        attribute(&Vec::from_iter(changes.iter().map(sighting)), &surroundings).0[0]
    };
    let head = Path::of_ref(&git_dir, "HEAD");
    let added = Change::new(git_dir.clone(), State::Absent, folder());
    assert_eq!(author("make", &[moved(&branch, Move::Forward)]), Unsure);
    assert_eq!(author("make", &[moved(&head, Move::Any)]), Unsure);
    assert_eq!(author("make", &[moved(&branch, Move::Any)]), Agent);
    assert_eq!(author("make", &[moved(&path(".git//refs/heads/main"), Move::Forward)]), Agent);
    assert_eq!(author("make", &[Change::new(head, State::of_ref("a"), State::Absent)]), Agent);
    assert_eq!(author("git -C ../side commit", &[moved(&branch, Move::Forward)]), Agent);
    assert_eq!(author("make", &[moved(&branch, Move::Forward), added]), Agent);
}
