//! Carries out an undo, a rewind or a restore: observe, plan, apply, and observe again.

use std::collections::BTreeSet;

use super::{History, Survey};
use crate::choice::{Choice, Chooser, Scope};
use crate::git::Part;
use crate::header::{Header, Kind, new_id};
use crate::journal::{Block, Note};
use crate::observed::{Observed, PAUSE_SECONDS, SIDECARS};
use crate::path::Path;
use crate::plan::{Plan, Planner, located};
use crate::request::{Extent, OnConflict, Restore, Subject};
use crate::script::Script;
use crate::state::{SECOND, State, Time};
use crate::steps::Writer;
use crate::store::{Privilege, Questions, Store};
use crate::wishes::Wishes;
use crate::words::Words;
use crate::{Result, failure};

/// A round may open a folder or mend a repository for the next, or find that a path has just changed.
const MOST_ROUNDS: usize = 5;

type Progress<'a> = &'a mut (dyn FnMut(&str) + Send);

#[derive(Debug, Default)]
pub struct Restored {
    /// What was done, or in a dry run what would be.
    pub lines: Vec<String>,
    /// What is not back. If there is any, the restore has failed.
    pub lacks: Vec<String>,
    /// The turns whose work was taken back.
    pub turns: BTreeSet<String>,
}

struct Restoring<'a> {
    history: &'a History<'a>,
    survey: &'a Survey<'a>,
    choice: Choice,
    conflicts: OnConflict,
    /// That of its own entry.
    id: String,
}

impl History<'_> {
    pub fn restore(&self, request: &Restore, progress: Progress) -> Result<Restored> {
        // A changed file may be an app's, which only shows as time passes.
        let survey = self.survey(PAUSE_SECONDS)?;
        let chooser = Chooser { timeline: &survey.timeline, settings: self.settings };
        let is_own = |header: &Header| header.operator.key == self.settings.operator.key;
        let Some((entry, choice)) =
            chooser.interrupted().filter(|(entry, _)| is_own(&entry.header))
        else {
            return self.restoring(&survey, request)?.run(request.extent, progress);
        };
        progress(&format!("finishing the {} that was interrupted", choice.kind.name()));
        let conflicts = match request.conflicts {
            _ if entry.has(&Note::Forced) => OnConflict::SaveAndOverwrite,
            OnConflict::ChangeNothing => OnConflict::RestoreTheRest,
            given => given,
        };
        let first = &survey.timeline.entries[choice.first()].header;
        let is_the_same = !matches!(request.subject, Subject::Paths { .. })
            && request.subject.id().is_none_or(|id| id == first.id || id == first.turn);
        let mut finished = Restoring {
            history: self,
            survey: &survey,
            choice,
            conflicts,
            id: entry.header.id.clone(),
        }
        .run(request.extent, progress)?;
        if !is_the_same && finished.lacks.is_empty() && request.extent == Extent::ForReal {
            let next = self.restore(request, progress)?;
            finished.lines.extend(next.lines);
            finished.turns.extend(next.turns);
            finished.lacks = next.lacks;
        }
        Ok(finished)
    }

    fn restoring<'a>(&'a self, survey: &'a Survey<'a>, request: &Restore) -> Result<Restoring<'a>> {
        let (command, store) = (&self.settings.operator_command, &survey.look.store.folder);
        if survey.look.sections.fact("unrecorded").is_some() {
            return Err(failure(
                format!(
                    "the last command's changes cannot be recorded in {store}, so nothing was restored"
                ),
                "free some space there, and try again",
            ));
        }
        if survey.look.journal.is_damaged && request.subject.id().is_none() {
            return Err(failure(
                format!("the journal in {store} is damaged, so the newest entry is not known"),
                format!("give an ID from `{command} history`"),
            ));
        }
        let chooser = Chooser { timeline: &survey.timeline, settings: self.settings };
        let choice = match &request.subject {
            Subject::Undo(id) => chooser.undo(id.as_deref()),
            Subject::Rewind(id) => chooser.rewind(id.as_deref()),
            Subject::Paths { paths, before } => {
                chooser.paths(&self.paths(paths), before.as_deref())
            }
        };
        Ok(Restoring {
            history: self,
            survey,
            choice: choice?,
            conflicts: request.conflicts,
            id: new_id(),
        })
    }
}

impl Restoring<'_> {
    fn store(&self) -> &Store<'_> {
        &self.survey.look.store
    }

    fn run(&self, extent: Extent, progress: Progress) -> Result<Restored> {
        let Self { choice, conflicts, survey: Survey { timeline, look, .. }, .. } = self;
        let words = Words { timeline, choice, settings: self.history.settings, now: look.now };
        let wishes = self.wishes()?;
        let (mut now, mut first) = self.plan(&wishes, look.pause, Privilege::Own)?;
        let is_unreadable = !first.waiting.is_empty()
            || self.survey.transactions.iter().any(|it| it.is_privileged());
        let is_root = (is_unreadable && look.account.owner.user != 0
            || look.account.needs_root_for(&first, &now))
            && self.store().can_be_root();
        let privilege = if is_root { Privilege::Root } else { Privilege::Own };
        if is_root {
            (now, first) = self.plan(&wishes, look.pause, privilege)?;
        }
        if let Some(refusal) = words.refusal(&first, *conflicts) {
            return Err(refusal);
        }
        let remarks = words.remarks(&wishes, &first, *conflicts);
        if extent == Extent::DryRun {
            return Ok(Restored {
                lines: [words.listing(&first), remarks].concat(),
                ..Restored::default()
            });
        }

        let (mut plan, mut done) = (first.clone(), BTreeSet::new());
        for round in 0..MOST_ROUNDS {
            if plan.steps.is_empty() {
                break;
            }
            let has_begun =
                self.apply(&plan, &now, round, words.request().join(" "), privilege, progress)?;
            let applied = plan;
            // What this restore has written itself is not still changing.
            (now, plan) = self.plan(
                &wishes,
                look.pause.filter(|_| !has_begun && done.is_empty()),
                privilege,
            )?;
            if let Some(refusal) =
                words.refusal(&plan, *conflicts).filter(|_| !has_begun && done.is_empty())
            {
                return Err(refusal);
            }
            let is_stuck =
                has_begun && plan.steps.keys().all(|path| applied.steps.contains_key(path));
            let is_done = |path: &Path| {
                plan.steps.get(path).is_none_or(|step| step.is_only_its_owner())
                    && !plan.conflicts.contains(path)
            };
            done.extend(
                applied
                    .steps
                    .into_iter()
                    .filter(|(path, step)| has_begun && step.is_listed && is_done(path))
                    .map(|(path, _)| path),
            );
            if is_stuck {
                break;
            }
        }
        let lacks = words.lacks(&plan, *conflicts);
        self.conclude(&first, &lacks, words.request().join(" "))?;
        let owners = plan.steps.iter().filter(|(_, step)| step.is_only_its_owner()).take(1);
        let owners = owners.map(|(path, _)| {
            format!("{path} is back, but only root could give it its owner again.")
        });
        let has_saved = !first.conflicts.is_empty() && *conflicts == OnConflict::SaveAndOverwrite;
        let lines = [words.outcome(done.len())]
            .into_iter()
            .chain(remarks)
            .chain(owners)
            .chain(words.way_back(&self.id, has_saved));
        let turns = choice.entries.iter().map(|&at| timeline.entries[at].header.turn.clone());
        Ok(Restored { lines: lines.collect(), lacks, turns: turns.collect() })
    }

    fn wishes(&self) -> Result<Wishes> {
        let Survey { timeline, look, .. } = self.survey;
        let mut wishes = Wishes::of(&self.choice, timeline);
        if self.choice.scope == Scope::Losses {
            let top_of = |git_dir: &Path| match git_dir.name() {
                b".git" => git_dir.parent().unwrap_or_default(),
                _ => Path::new(look.sections.fact("top").unwrap_or_default()),
            };
            wishes.keep_only_losses(&self.store().committed(&wishes.checkouts(), top_of)?);
        }
        wishes.complete(timeline);
        self.check_bounds(&wishes)?;
        Ok(wishes)
    }

    /// The annex may have come with a clone, or from a confined script, so it vouches for nothing.
    fn check_bounds(&self, wishes: &Wishes) -> Result<()> {
        let (sections, store) = (&self.survey.look.sections, self.store());
        let vouched = sections
            .paths("known-roots")
            .chain(sections.paths("areas"))
            .filter(|_| !store.folder.is_within(&store.annex));
        let repository = ["git_dir", "common_dir"]
            .into_iter()
            .filter_map(|name| sections.fact(name))
            .filter(|it| !it.is_empty())
            .map(Path::new);
        let allowed = self.history.settings.allowed.iter().map(|path| Path::of(path));
        let areas: Vec<_> =
            vouched.chain(repository).chain(allowed).chain([self.history.workspace()]).collect();
        for (path, wish) in &wishes.paths {
            let is_from_the_annex =
                wish.wanted.place().is_some_and(|place| place.bytes().starts_with(b"/"));
            let is_planted = is_from_the_annex
                && wish.git.as_ref().is_some_and(|(git_dir, part)| {
                    !matches!(part, Part::Own | Part::Index | Part::Operation)
                        && !wishes.paths.contains_key(git_dir)
                });
            let is_sound = |place: &Path| {
                place.has_no_detour()
                    && (place.bytes().starts_with(b"held/")
                        || areas.iter().any(|it| place.is_within(it))
                        || place.is_within(&store.annex))
            };
            if is_planted
                || !path.has_no_detour()
                || !areas.iter().any(|area| path.is_within(area))
                || !wish.wanted.place().into_iter().chain(&wish.link).all(is_sound)
            {
                return Err(failure(
                    format!("nothing was restored, because {path} is not in the workspace"),
                    "pass the same --allow-path as when it was kept",
                ));
            }
        }
        Ok(())
    }

    /// A file that was modified since `pause` is still changing.
    fn plan(
        &self,
        wishes: &Wishes,
        pause: Option<Time>,
        privilege: Privilege,
    ) -> Result<(Observed, Plan)> {
        let (store, mut questions) = (&self.store().folder, Questions::default());
        for (path, wish) in &wishes.paths {
            questions.git_dirs.extend(wish.git.clone().map(|(git_dir, _)| git_dir));
            questions.unsummed.extend(path.ancestors());
            if path.as_ref_name().is_none() {
                if wish.is_optional { &mut questions.unsummed } else { &mut questions.paths }
                    .insert(path.clone());
            }
            questions.children_of.extend(
                (!wish.wanted.is_folder()
                    && !wish.left.is_output()
                    && wish.git.as_ref().is_none_or(|_| wish.left.is_folder()))
                .then(|| path.clone()),
            );
            let is_summed =
                !wish.is_optional && wish.wanted.file().is_some_and(|file| !file.is_packed());
            let places = wish
                .wanted
                .place()
                .into_iter()
                .chain(&wish.link)
                .map(|place| located(place, store));
            if is_summed { &mut questions.paths } else { &mut questions.unsummed }.extend(places);
        }
        questions.unsummed.extend(
            wishes
                .databases
                .iter()
                .flat_map(|it| SIDECARS.iter().chain(&[""]).map(|suffix| it.with_suffix(suffix))),
        );
        let mut now = self.store().observe(&questions, privilege)?;
        now.pause = pause;
        let is_lenient = self.choice.kind != Kind::Rewind;
        let plan =
            Planner { wishes, now: &now, store, conflicts: self.conflicts, is_lenient }.plan();
        Ok((now, plan))
    }

    fn entry(&self, command: String, notes: impl IntoIterator<Item = Note>) -> Block {
        let Self { id, choice, survey, history: History { settings, .. }, .. } = self;
        let (operator, retention) = (settings.operator.clone(), Some(settings.retention));
        let header = Header {
            id: id.clone(),
            turn: id.clone(),
            kind: choice.kind,
            operator,
            retention,
            command,
            ..Header::default()
        };
        let subjects = choice.entries.iter().filter(|_| choice.kind != Kind::Restore);
        let subjects =
            subjects.map(|&at| Note::Back(survey.timeline.entries[at].header.id.clone()));
        let is_whole = (choice.scope == Scope::Everything).then_some(Note::Whole);
        let is_forced = (self.conflicts == OnConflict::SaveAndOverwrite).then_some(Note::Forced);
        Block {
            time: survey.look.now,
            header,
            notes: subjects.chain(is_whole).chain(is_forced).chain(notes).collect(),
            changes: Vec::new(),
        }
    }

    /// Returns false if a path had changed meanwhile, so that nothing was done.
    fn apply(
        &self,
        plan: &Plan,
        now: &Observed,
        round: usize,
        command: String,
        privilege: Privilege,
        progress: Progress,
    ) -> Result<bool> {
        let look = &self.survey.look;
        let account =
            if privilege == Privilege::Root { &Default::default() } else { &look.account };
        let name = &format!("{}-{round}", new_id());
        let writer = Writer {
            now,
            store: &self.store().folder,
            account,
            time: Time::from(look.now + 5) * SECOND,
            name,
        };
        let mut script = writer.script(plan, self.entry(command, []));
        script.code("return 0");
        let what = if round == 0 {
            "take the files out of the store, so none was changed"
        } else {
            "take the other files out of the store"
        };
        let output = self.store().run(what, &Store::locked(&script), privilege, progress)?;
        Ok(output.starts_with(crate::steps::BEGUN.as_bytes()))
    }

    fn conclude(&self, first: &Plan, lacks: &[String], command: String) -> Result<()> {
        let mut script = Script::of("append_to_journal");
        script
            .word(
                self.entry(command, [if lacks.is_empty() { Note::Done } else { Note::Incomplete }])
                    .to_bytes(),
            )
            .code(" || return\n");
        // A file that is back must not keep a second name.
        let relinked = first.steps.values().filter(|step| step.takes_a_link() && lacks.is_empty());
        script.batch("rm -f", relinked.map(|step| &step.wanted).filter_map(State::place), "");
        self.store()
            .ask("note the restore in the journal", Store::locked(&script), Privilege::Own)
            .map(drop)
    }
}
