//! One workspace's history, for the command line and for a running launch alike.

mod listing;

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use reach_broker::Executor;
use reach_broker::control::Running;
use reach_broker::history::OnMachine;
use reach_broker::log::{Entry, Log};
use reach_history::{Detail, DiffView, Extent, History, Restore, Restored, Settings, Subject};
use reach_launcher::Layout;

use crate::cli::{HistoryCommand, TrashCommand};
use crate::{allowed_paths, output};
use listing::NamedTurn;
pub use listing::{Order, summarise, title};

pub struct Past<'a> {
    layout: &'a Layout,
    executor: &'a Executor,
    target: OnMachine<'a>,
    settings: Settings,
}

#[derive(Default)]
pub struct Answer {
    pub output: Vec<u8>,
    /// Lines for stderr.
    pub remarks: Vec<String>,
    pub status: u8,
}

type Progress<'a> = &'a mut (dyn FnMut(&str) + Send);

impl Answer {
    fn of(output: impl Into<Vec<u8>>) -> Self {
        Self { output: output.into(), ..Self::default() }
    }
}

impl<'a> Past<'a> {
    /// It may reach every path that was ever allowed here.
    pub fn new(layout: &'a Layout, executor: &'a Executor) -> Result<Self> {
        let mut policy = executor.policy();
        policy.allow_paths.extend(allowed_paths::recall(layout, &executor.info().label())?);
        let settings = policy.history_settings();
        Ok(Self { layout, executor, target: OnMachine(executor.machine()), settings })
    }

    pub fn in_workspace(mut self, workspace: PathBuf) -> Self {
        self.settings.workspace = workspace;
        self
    }

    fn history(&self) -> History<'_> {
        History { target: &self.target, settings: &self.settings }
    }

    pub fn answer(
        &self,
        command: &HistoryCommand,
        order: Order,
        progress: Progress,
    ) -> Result<Answer> {
        let history = self.history();
        let (subject, conflicts, is_dry) = match command.clone() {
            HistoryCommand::History { json, limit, all, paths } => {
                let detail = if all { Detail::All } else { Detail::AgentsWork };
                let turns = self.turns(&paths, detail)?;
                let shown =
                    &turns[..turns.len().min(limit.or(order.usual_limit()).unwrap_or(usize::MAX))];
                let remark = match turns.len() - shown.len() {
                    _ if turns.is_empty() && !json => {
                        Some("nothing has been changed here yet".to_owned())
                    }
                    more @ 1.. if limit.is_none() => {
                        Some(format!("`history -n {}` shows {more} more", turns.len()))
                    }
                    _ => None,
                };
                let text = match json {
                    true => output::json_text(&listing::to_json(shown))?,
                    false => listing::to_text(
                        shown,
                        order,
                        all || !paths.is_empty(),
                        &self.settings.operator,
                    ),
                };
                return Ok(Answer { remarks: remark.into_iter().collect(), ..Answer::of(text) });
            }
            HistoryCommand::Diff { id, stat, paths } => {
                let view = if stat { DiffView::Stat } else { DiffView::Patch };
                return Ok(Answer::of(history.diff(id.as_deref(), &paths, view)?));
            }
            HistoryCommand::Trash(TrashCommand::List) => return Ok(Answer::of(history.list()?)),
            HistoryCommand::Trash(TrashCommand::Show { id }) => {
                return Ok(Answer::of(history.show(&id)?));
            }
            HistoryCommand::Trash(TrashCommand::Purge) => {
                let (started, purged) = (Instant::now(), history.purge());
                self.log("purge", started, purged.is_err().into());
                return Ok(Answer::of(purged?));
            }
            HistoryCommand::Undo { id, conflicts } => (Subject::Undo(id), conflicts, false),
            HistoryCommand::Rewind { id, dry_run, conflicts } => {
                (Subject::Rewind(id), conflicts, dry_run)
            }
            HistoryCommand::Restore { paths, before, conflicts } => {
                (Subject::Paths { paths, before }, conflicts, false)
            }
        };
        let extent = if is_dry { Extent::DryRun } else { Extent::ForReal };
        self.restore(&Restore { subject, conflicts: conflicts.into(), extent }, progress)
    }

    pub fn restore(&self, request: &Restore, progress: Progress) -> Result<Answer> {
        let started = Instant::now();
        let restored = self.history().restore(request, progress);
        let status = restored.as_ref().map_or(1, |restored| u8::from(!restored.lacks.is_empty()));
        if request.extent == Extent::ForReal {
            self.log(&request.to_string(), started, status);
            restored.iter().for_each(|restored| self.tell_launches(&request.subject, restored));
        }
        let Restored { lines, lacks, .. } = restored?;
        Ok(Answer { output: (lines.join("\n") + "\n").into(), remarks: lacks, status })
    }

    fn log(&self, line: &str, started: Instant, status: u8) {
        self.executor.record(
            Entry::command(line.as_bytes()).with_kind("trash"),
            started,
            status,
            None,
        );
    }

    /// Newest first.
    pub fn turns(&self, paths: &[PathBuf], detail: Detail) -> Result<Vec<NamedTurn>> {
        let prompts = Log::of_prompts(&self.layout.reach_home).entries()?;
        let prompts: HashMap<_, _> =
            prompts.into_iter().filter_map(|it| Some((it.turn?, it.command?))).collect();
        let name = |turn: reach_history::Turn| {
            // An `exec`, a `wrap` and another machine's launch have only their commands to go by.
            let prompt = prompts.get(&turn.id).or(turn.entries.last().map(|entry| &entry.command));
            NamedTurn { prompt: prompt.cloned().unwrap_or_default(), turn }
        };
        Ok(self.history().turns(paths, detail)?.into_iter().map(name).collect())
    }

    /// The models that work here must not go on believing in files that have changed.
    fn tell_launches(&self, subject: &Subject, restored: &Restored) {
        let done = match subject {
            Subject::Undo(_) => "undone a command",
            Subject::Rewind(_) => "rewound the workspace",
            Subject::Paths { .. } => "restored some files",
        };
        let outcome = restored.lines.first().map_or("", String::as_str);
        let news = format!(
            "The operator has {done}, so read files again before you rely on them. {outcome}"
        );
        let workspace = &self.settings.workspace;
        let path = Some(workspace.to_string_lossy().into_owned());
        let target = self
            .executor
            .info()
            .target
            .clone()
            .map(|target| reach_transport::Target { path, ..target });
        for launch in Running::all(&self.layout.reach_home) {
            if launch.is_at(target.as_ref(), workspace) {
                // A launch that has just ended needs no news.
                let _ = launch.tell_model(&news, &restored.turns);
            }
        }
    }
}
