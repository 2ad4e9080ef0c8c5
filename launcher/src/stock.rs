//! An agent that runs as the user has installed it, through a seam of its own.

mod hook;
mod program;

use std::borrow::Cow;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use reach_base::Error;
use reach_base::env::Variable;
use reach_broker::{hinted, store};
use reach_files::FileSystem;
use reach_shim::Mirror;

use crate::{Agent, Files, Layout, Outcome, Prepared, Stage, Verdict, home, note, sha256};
pub(crate) use hook::Hook;
pub use program::Program;

type Harness = fn(&'static Stock, &Program, Files) -> Verdict;

pub struct Stock {
    /// As on the command line.
    pub command: &'static str,
    pub name: &'static str,
    pub package: &'static str,
    pub newest_tested: &'static str,
    pub variable: Variable,
    /// Words that are refused, with the reason.
    pub(crate) refused_options: &'static [(&'static [&'static str], &'static str)],
    pub(crate) refused_commands: &'static [&'static str],
    /// Settings of this machine that outrank reach's, and so can change a verdict.
    pub(crate) policy_files: &'static [&'static str],
    pub prepare: fn(&Program, &[OsString], &Stage) -> Result<Prepared>,
}

impl Stock {
    pub fn check_arguments(&self, args: &[OsString]) -> Result<(), Error> {
        let refusal = |word: &str, reason: &str| {
            let hint =
                format!("leave it out, or run `{}` itself for work on this machine", self.command);
            Error::usage(format!("`{} {word}` is refused: {reason}", self.command)).with_hint(hint)
        };
        let words = own_words(args);
        if let Some(first) = words.first().filter(|it| self.refused_commands.contains(&it.as_ref()))
        {
            return Err(refusal(first, "it has nothing to do with the target"));
        }
        for (options, reason) in self.refused_options {
            let is_given = |option: &&&str| {
                let goes_on =
                    |rest: &str| option.len() == 2 || rest.is_empty() || rest.starts_with('=');
                words.iter().any(|word| word.strip_prefix(**option).is_some_and(goes_on))
            };
            if let Some(option) = options.iter().find(is_given) {
                return Err(refusal(option, reason));
            }
        }
        Ok(())
    }

    fn pass_file(&self, layout: &Layout, program: &Program, files: Files) -> Result<PathBuf> {
        let policies: Vec<_> =
            self.policy_files.iter().map(|path| std::fs::read(path).ok()).collect();
        let conditions =
            serde_json::to_vec(&(files, policies, reach_guard::BUILD, env!("CARGO_PKG_VERSION")))?;
        Ok(layout.reach_home.join("verdicts").join(&program.sha256).join(sha256(&conditions[..])?))
    }

    pub fn has_passed(&self, layout: &Layout, program: &Program, files: Files) -> bool {
        self.pass_file(layout, program, files).is_ok_and(|file| file.exists())
    }

    /// Only a pass is kept, so that anything else is measured again.
    pub fn verify(
        &'static self,
        layout: &Layout,
        program: &Program,
        files: Files,
        harness: Harness,
    ) -> Result<Verdict> {
        let verdict = harness(self, program, files);
        let file = self.pass_file(layout, program, files)?;
        if verdict.verdict == Outcome::Ok {
            store::replace(&file, &format!("{} {}\n", self.name, program.version))?;
        } else if file.exists() {
            fs_err::remove_file(file)?;
        }
        Ok(verdict)
    }

    pub fn how_to_install(&self) -> String {
        format!(
            "`npm install -g {}@{}` installs one that is known to pass",
            self.package, self.newest_tested
        )
    }

    /// Creates this agent's mirror of the workspace. Its name shows the host wherever the agent shows its folder.
    pub(crate) fn mirror(&self, stage: &Stage) -> Result<Mirror> {
        let info = stage.executor.info();
        let folder = home::folder(stage.layout, info)?.join(self.command);
        let mirror = Mirror { root: folder.join(home::plain_name(&info.host_name())) };
        store::create_private_dir(&mirror.local(&info.facts.workspace))?;
        home::fence(&folder).map(|()| mirror)
    }
}

/// The arguments that the agent reads itself.
pub(crate) fn own_words(args: &[OsString]) -> Vec<Cow<'_, str>> {
    args.iter().take_while(|it| *it != "--").map(|it| it.to_string_lossy()).collect()
}

pub(crate) fn file_system(stage: &Stage, skill_copies: Option<PathBuf>) -> FileSystem {
    let Layout { reach_home, user_kimi_home, user_claude_home, user_codex_home, .. } = stage.layout;
    let private =
        [reach_home, user_kimi_home, user_claude_home, user_codex_home].map(PathBuf::clone);
    FileSystem::new(stage.executor.clone(), private.into(), skill_copies)
}

/// What the model has to know of its working directory.
pub(crate) fn about_the_mirror(mirror: &Mirror) -> String {
    format!(
        "Elsewhere in this prompt, paths on the target have `{}` before them. That folder does not exist on \
         the target, and the platform and git facts given with it are not the target's. Use relative paths, \
         or the target's own.\n",
        mirror.root.display()
    )
}

pub struct Unpatched<'a> {
    pub stock: &'static Stock,
    pub program: Program,
    pub args: &'a [OsString],
    pub harness: Harness,
}

impl Agent for Unpatched<'_> {
    type Program = Program;

    fn find(&self, _: &Stage) -> Result<Program> {
        Ok(self.program.clone())
    }

    fn verify(&self, program: &Program, stage: &Stage) -> Result<()> {
        let name = format!("{} {}", self.stock.name, program.version);
        if self.stock.has_passed(stage.layout, program, stage.files) {
            return Ok(());
        }
        note(format!("verifying {name} offline"));
        let verdict = self.stock.verify(stage.layout, program, stage.files, self.harness)?;
        match (verdict.verdict, verdict.cause.unwrap_or_default()) {
            (Outcome::Ok, _) => Ok(()),
            (outcome, cause) => Err(hinted(
                format!("{name} is refused, because its verdict is {outcome}: {cause}"),
                self.stock.how_to_install(),
            )),
        }
    }

    fn prepare(&self, program: &Program, stage: &Stage) -> Result<Prepared> {
        (self.stock.prepare)(program, self.args, stage)
    }
}
