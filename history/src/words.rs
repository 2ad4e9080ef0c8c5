//! What the operator is told about a restore.

use std::collections::BTreeSet;

use reach_base::shell;

use crate::attribution::Author;
use crate::choice::{Choice, Scope};
use crate::failure;
use crate::header::Kind;
use crate::journal::Note;
use crate::path::Path;
use crate::plan::{Missing, Plan};
use crate::request::{OnConflict, Settings};
use crate::timeline::{Status, Timeline, Weight};
use crate::view::pushes;
use crate::wishes::Wishes;

const MOST_NAMED: usize = 5;
const MOST_LISTED: usize = 20;

pub struct Words<'a> {
    pub timeline: &'a Timeline,
    pub choice: &'a Choice,
    pub settings: &'a Settings,
    /// The target's time, in seconds.
    pub now: i64,
}

fn some_of(names: impl IntoIterator<Item = String>, most: usize, between: &str) -> String {
    let mut names: Vec<_> = names.into_iter().collect();
    let more = names.drain(names.len().min(most)..).count();
    names.extend((more > 0).then(|| format!("and {more} more")));
    names.join(between)
}

impl Words<'_> {
    fn shown(&self, path: &Path) -> String {
        path.shown_from(&Path::of(&self.settings.workspace))
    }

    fn command(&self, words: impl IntoIterator<Item = String>) -> String {
        let words: Vec<_> = words.into_iter().collect();
        format!(
            "`{} {}`",
            self.settings.operator_command,
            String::from_utf8_lossy(&shell::join_argv(&words))
        )
    }

    fn restoring<'p>(&self, paths: impl Iterator<Item = &'p Path>, before: &str) -> Vec<String> {
        let operand = |path| {
            Some(self.shown(path))
                .filter(|it| !it.starts_with('-'))
                .unwrap_or_else(|| format!("./{}", self.shown(path)))
        };
        ["restore".into()]
            .into_iter()
            .chain(paths.map(operand))
            .chain(["--before".into(), before.into()])
            .collect()
    }

    /// The words of a command that asks for this very choice.
    pub fn request(&self) -> Vec<String> {
        match &self.choice.scope {
            Scope::Paths(starts) => {
                self.restoring(starts.iter().map(|(path, _)| path), &self.choice.id)
            }
            _ => vec![self.choice.kind.name().into(), self.choice.id.clone()],
        }
    }

    fn title(&self) -> String {
        let (id, first) = (&self.choice.id, &self.timeline.entries[self.choice.first()]);
        if *id == first.header.id {
            format!("{id} ({})", first.title())
        } else {
            format!("turn {id}")
        }
    }

    pub fn outcome(&self, count: usize) -> String {
        match self.choice.kind {
            Kind::Undo => format!("Undid {}: restored {count} item(s).", self.title()),
            Kind::Rewind => format!("Rewound {}: restored {count} item(s).", self.title()),
            _ => format!("Restored {count} item(s), as they were before {}.", self.title()),
        }
    }

    /// Why nothing can be done, if that is so.
    pub fn refusal(&self, plan: &Plan, conflicts: OnConflict) -> Option<reach_base::Error> {
        let with = |flag: &str| self.command(self.request().into_iter().chain([flag.into()]));
        let has_rest =
            plan.steps.iter().any(|(path, step)| step.is_listed && !plan.conflicts.contains(path));
        let rest = format!("{} takes back the rest", with("--keep-newer"));
        if !plan.in_use.is_empty() && conflicts != OnConflict::RestoreTheRest {
            let lines = self.in_use(plan).map(|line| format!("  {line}"));
            let problem = format!(
                "nothing was restored, because a file is in use:\n{}",
                some_of(lines, MOST_LISTED, "\n")
            );
            let error = failure(
                problem,
                format!("stop the process first, and then run {}", self.command(self.request())),
            );
            return Some(if has_rest { error.with_hint(rest) } else { error });
        }
        let lines = plan.conflicts.iter().map(|path| format!("  {}", self.shown(path)));
        let problem = format!(
            "nothing was restored, because newer work is in the way:\n{}",
            some_of(lines, MOST_LISTED, "\n")
        );
        let first = if has_rest {
            rest
        } else {
            format!(
                "{} shows what would be taken back",
                self.command(["diff".into(), self.choice.id.clone()])
            )
        };
        let error = failure(problem, first)
            .with_hint(format!("{} saves the newer work, and restores over it", with("--force")));
        (!plan.conflicts.is_empty() && conflicts == OnConflict::ChangeNothing).then_some(error)
    }

    fn in_use(&self, plan: &Plan) -> impl Iterator<Item = String> {
        plan.in_use.iter().map(|(path, writer)| match writer {
            Some(writer) => format!(
                "{} is open for writing in {} (process {})",
                self.shown(path),
                writer.name,
                writer.process
            ),
            None => format!(
                "{} is still being written, by a process that the target does not show",
                self.shown(path)
            ),
        })
    }

    pub fn listing(&self, plan: &Plan) -> Vec<String> {
        let steps = plan.steps.iter().filter(|(_, step)| step.is_listed);
        let steps = steps.map(|(path, step)| {
            format!(
                "{:9}{}",
                if step.wanted.exists() { "restore" } else { "remove" },
                self.shown(path)
            )
        });
        steps
            .chain(plan.missing.keys().map(|path| format!("not held {}", self.shown(path))))
            .collect()
    }

    /// What is not back after the last round, whose plan is `last`.
    pub fn lacks(&self, last: &Plan, conflicts: OnConflict) -> Vec<String> {
        let missing = last.missing.iter().map(|(path, lack)| match lack {
            Missing::NotHeld => format!(
                "{} is not back, since it was too large, could not be read or was evicted",
                self.shown(path)
            ),
            Missing::Damaged => format!(
                "{} is not back, since its copy in the store is damaged or gone",
                self.shown(path)
            ),
        });
        let undone = last
            .steps
            .iter()
            .filter(|(_, step)| {
                !step.is_only_its_owner() && (step.is_listed || step.wanted.exists())
            })
            .map(|(path, _)| path);
        let is_meant = conflicts == OnConflict::RestoreTheRest;
        let others: BTreeSet<_> = undone
            .chain(&last.waiting)
            .chain(last.conflicts.iter().filter(|_| !is_meant))
            .collect();
        let others =
            others.into_iter().map(|path| format!("{} is not as it was", self.shown(path)));
        let blind = self
            .choice
            .entries
            .iter()
            .map(|&at| &self.timeline.entries[at])
            .filter(|entry| entry.has(&Note::Blind));
        let blind = blind.map(|entry| {
            format!(
                "the store was damaged, so not all that entry {} changed is known",
                entry.header.id
            )
        });
        let lines: Vec<_> = missing
            .chain(others)
            .chain(self.in_use(last).filter(|_| !is_meant))
            .chain(blind)
            .collect();
        some_of(lines, MOST_LISTED, "\n").lines().map(str::to_owned).collect()
    }

    pub fn remarks(&self, wishes: &Wishes, first: &Plan, conflicts: OnConflict) -> Vec<String> {
        let mut remarks = Vec::new();
        match self.choice.scope {
            Scope::Losses => self.remark_on_an_undo(&mut remarks),
            Scope::Everything if self.choice.entries.len() > 1 => {
                remarks.push(format!("That covers {} entries.", self.choice.entries.len()))
            }
            _ => {}
        }
        self.remark_on_what_stays(wishes, &mut remarks);
        let named = |paths: &mut dyn Iterator<Item = &Path>| {
            some_of(paths.map(|path| self.shown(path)), MOST_NAMED, ", ")
        };
        let newer = named(&mut first.conflicts.iter().chain(first.in_use.keys()));
        if conflicts == OnConflict::RestoreTheRest && !newer.is_empty() {
            remarks.push(format!("Left as they are, with their newer work: {newer}."));
        }
        if !first.outputs.is_empty() {
            remarks.push(format!(
                "Not taken back, since an install or a build makes it again: {}.",
                named(&mut first.outputs.iter())
            ));
        }
        if !matches!(self.choice.scope, Scope::Paths(_)) {
            self.choice.entries.iter().for_each(|&at| self.remark_on_an_entry(at, &mut remarks));
        }
        if self.choice.kind == Kind::Rewind {
            remarks.push("Only files and git's state are taken back, and nothing that a command did elsewhere.".into());
        }
        let mut seen = BTreeSet::new();
        remarks.retain(|remark| seen.insert(remark.clone()));
        remarks
    }

    fn remark_on_what_stays(&self, wishes: &Wishes, remarks: &mut Vec<String>) {
        let by =
            |wanted| wishes.left_alone.iter().filter(move |(_, (author, _))| *author == wanted);
        let folders =
            crate::steps::grouped(by(Author::Other).map(|(path, _)| (path.parent(), path)));
        let workspace = Some(Path::of(&self.settings.workspace));
        let names = folders.iter().flat_map(|(folder, paths)| match folder {
            Some(it) if paths.len() > 1 && *folder != workspace => {
                vec![format!("{} files in {}/", paths.len(), self.shown(it))]
            }
            _ => paths.iter().map(|path| self.shown(path)).collect(),
        });
        if !folders.is_empty() {
            remarks.push(format!(
                "Left alone, since they are not the agent's: {}.",
                some_of(names, 2 * MOST_NAMED, ", ")
            ));
        }
        if let Some(first) = by(Author::Unsure).map(|(_, (_, entry))| *entry).min() {
            let paths = || by(Author::Unsure).map(|(path, _)| path);
            let operands: BTreeSet<_> = paths()
                .filter_map(|path| {
                    if paths().count() > MOST_LISTED { path.parent() } else { Some(path.clone()) }
                })
                .collect();
            let command = self
                .command(self.restoring(operands.iter(), &self.timeline.entries[first].header.id));
            let names = some_of(paths().map(|path| self.shown(path)), MOST_NAMED, ", ");
            remarks.push(format!("Left alone, since somebody else may have changed them: {names}. {command} takes them back."));
        }
    }

    fn remark_on_an_undo(&self, remarks: &mut Vec<String>) {
        let (timeline, at) = (self.timeline, self.choice.first());
        let age = match self.now - timeline.entries[at].time {
            ..2 => "a moment".into(),
            seconds @ ..120 => format!("{seconds} seconds"),
            seconds @ ..7200 => format!("{} minutes", seconds / 60),
            seconds @ ..172_800 => format!("{} hours", seconds / 3600),
            seconds => format!("{} days", seconds / 86_400),
        };
        remarks.push(format!("That entry was made {age} ago."));
        let stays = |newer: &usize| {
            let entry = &timeline.entries[*newer];
            entry.header.kind.is_agents()
                && entry.status == Status::Kept
                && timeline.weight_of(*newer) > Weight::Aside
        };
        let newer: Vec<_> = (at + 1..timeline.entries.len())
            .filter(stays)
            .map(|it| &timeline.entries[it])
            .collect();
        if !newer.is_empty() {
            let lines = newer.iter().map(|entry| format!("{}  {}", entry.header.id, entry.title()));
            remarks.push(format!(
                "It passes over {} newer change(s), which stay:\n  {}",
                newer.len(),
                some_of(lines, 10, "\n  ")
            ));
        }
    }

    fn remark_on_an_entry(&self, at: usize, remarks: &mut Vec<String>) {
        let entry = &self.timeline.entries[at];
        let (id, effects) = (&entry.header.id, entry.header.effects.join(", "));
        if !effects.is_empty() {
            remarks.push(format!(
                "Not taken back: what {effects} did outside the workspace, in `{}`.",
                entry.header.command
            ));
        }
        remarks.extend(
            pushes(self.timeline, at)
                .iter()
                .map(|branch| format!("Not taken back: the push to {branch}.")),
        );
        remarks.extend(entry.notes.iter().filter_map(|note| match note {
            Note::Beside => Some(format!("Entry {id} ran beside another command, and may hold changes of that one's.")),
            Note::Unended => Some(format!("reach did not see entry {id} end, so it holds all changes up to the next checkpoint.")),
            Note::Replaced(command) => Some(format!("The remote is not changed. This puts its old tip back: {command}")),
            Note::RulesOnly if self.choice.scope == Scope::Everything => {
                Some("No checkpoint covered some entries: what they destroyed comes back, and what they created stays.".into())
            }
            _ => None,
        }));
    }

    /// How to take back the restore `id`. `has_saved` says that newer work was in its way.
    pub fn way_back(&self, id: &str, has_saved: bool) -> Vec<String> {
        let saved = has_saved.then(|| format!("What was in the way is saved as {id}."));
        let verb = if self.choice.kind == Kind::Rewind { "rewind" } else { "undo" };
        let back = format!("{} takes this back.", self.command([verb.into(), id.into()]));
        (self.choice.scope != Scope::Losses).then_some(back).into_iter().chain(saved).collect()
    }
}
