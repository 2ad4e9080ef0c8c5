//! One workspace's history, for whoever can reach its target.

mod keeping;
mod restoring;
mod showing;

use std::collections::BTreeSet;
use std::path::PathBuf;

use bstr::ByteSlice;
use globset::{GlobBuilder, GlobSet};

use crate::annex::{self, Transaction};
use crate::attribution::Surroundings;
use crate::git::Repositories;
use crate::header::{Header, Kind, SEP};
use crate::journal::{Block, Note};
use crate::observed::Observed;
use crate::path::Path;
use crate::request::Settings;
use crate::script::Script;
use crate::store::{Look, Privilege, Questions, Store, Target};
use crate::timeline::Timeline;
use crate::{Result, failure, format_2};
pub use restoring::Restored;

pub struct History<'a> {
    pub target: &'a dyn Target,
    pub settings: &'a Settings,
}

/// All that is known at one moment.
struct Survey<'a> {
    look: Look<'a>,
    transactions: Vec<Transaction>,
    timeline: Timeline,
}

impl<'a> History<'a> {
    fn workspace(&self) -> Path {
        Path::of(&self.settings.workspace)
    }

    /// A relative path starts at the workspace.
    fn paths(&self, given: &[PathBuf]) -> Vec<Path> {
        let Settings { workspace, home, .. } = self.settings;
        given
            .iter()
            .map(|path| Path::of(&reach_base::paths::absolute_path(path, home, workspace)))
            .collect()
    }

    /// Brings earlier formats up to date first.
    fn look(&self, pause: &str) -> Result<(Look<'a>, Vec<Transaction>)> {
        let mut look = Look::take(self.target, self.settings, pause)?;
        let transactions = annex::transactions(&look.sections);
        if let Some(newer) = transactions.iter().find(|it| it.format() != "1") {
            return Err(failure(
                format!("{} has trash format {}", newer.folder, newer.format()),
                "use the version of reach that wrote it",
            ));
        }
        let (outdated, is_of_format_2) = (
            transactions.iter().flat_map(Transaction::outdated_steps).collect::<Vec<_>>(),
            look.sections.fact("format-2").is_some(),
        );
        if !outdated.is_empty() {
            let mut script = Script::default();
            for step in &outdated {
                script.code("upgrade_step").word(step).code(" || return\n");
            }
            look.store.ask(
                "unpack what the guard has kept",
                Store::locked(&script),
                Privilege::Own,
            )?;
        }
        if is_of_format_2 {
            format_2::convert(&look)?;
        }
        if is_of_format_2 || !outdated.is_empty() {
            look = Look::take(self.target, self.settings, pause)?;
        }
        let transactions = annex::transactions(&look.sections);
        Ok((look, transactions))
    }

    fn survey(&self, pause: &str) -> Result<Survey<'a>> {
        let (look, transactions) = self.look(pause)?;
        let mut journal = look.journal.clone();
        if !transactions.is_empty() {
            let is_root =
                transactions.iter().any(Transaction::is_privileged) && look.store.can_be_root();
            let questions = Questions {
                trees: transactions.iter().flat_map(Transaction::trees).collect(),
                ..Questions::default()
            };
            let kept = look
                .store
                .observe(&questions, if is_root { Privilege::Root } else { Privilege::Own })?;
            transactions
                .iter()
                .for_each(|transaction| annex::merge(&mut journal, transaction.to_block(&kept)));
        }
        // What has changed since the last checkpoint has an id until the next entry is made.
        let id = format!("{}-0", journal.blocks.last().map_or("0", |block| &block.header.id));
        let header = Header { id, kind: Kind::Between, ..Header::default() };
        journal.blocks.push(Block {
            time: look.now,
            header,
            notes: vec![Note::Unrecorded],
            changes: look.peek(),
        });

        let with_refs = journal
            .blocks
            .iter()
            .flat_map(|block| &block.changes)
            .filter_map(|it| Some(it.path.as_ref_name()?.0));
        let git_dirs: BTreeSet<_> = look.sections.paths("repositories").chain(with_refs).collect();
        let repositories =
            Repositories { git_dirs, has_git: look.sections.fact("has-git").is_some() };
        let timeline = Timeline::new(journal.blocks, repositories, &self.surroundings(&look)?);
        Ok(Survey { look, transactions, timeline })
    }

    fn surroundings(&self, look: &Look) -> Result<Surroundings> {
        let [own, common] = ["git_dir", "common_dir"]
            .map(|name| Path::new(look.sections.fact(name).unwrap_or_default()));
        let worktrees =
            look.sections.lines("worktrees").filter_map(|line| line.split_once_str(SEP));
        let worktrees =
            worktrees.map(|(git_dir, branch)| (Path::new(git_dir), Path::of_ref(&common, branch)));
        Ok(Surroundings {
            workspace: self.workspace(),
            observed: Observed {
                pause: look.pause,
                ..Observed::parse(look.sections.text("observed"))
            },
            leave_alone: patterns(&self.settings.leave_alone)?,
            other_worktrees: worktrees.filter(|(git_dir, _)| *git_dir != own).collect(),
        })
    }
}

/// As in `.gitignore`, a pattern without a slash in it matches at any depth.
pub fn patterns(texts: &[String]) -> Result<GlobSet> {
    let glob = |text: &String| {
        let bare = text.trim().trim_end_matches('/');
        let anchored = if bare.contains('/') {
            bare.trim_start_matches("./").to_owned()
        } else {
            format!("**/{bare}")
        };
        GlobBuilder::new(&anchored).literal_separator(true).build()
    };
    let set =
        texts.iter().map(glob).collect::<std::result::Result<Vec<_>, _>>().and_then(GlobSet::new);
    set.map_err(|error| {
        failure(
            format!("leave_alone: {error}"),
            "write it as in leave_alone = [\"uploads\", \"*.log\"]",
        )
    })
}
