//! How far a line's effects may go: whether it needs a checkpoint, and what it names outside.

use std::path::Path;

use super::field::Field;
use super::findings::Reach;
use super::scope::resolve;
use super::tools::{self, git_subcommand, texts};
use super::walker::Walker;
use crate::rules::{self, Effect};

const MAX_PATHS_OUTSIDE: usize = 32;

impl Walker<'_, '_> {
    pub fn may(&mut self, reach: Reach) {
        self.shared.findings.reach = self.shared.findings.reach.max(reach);
    }

    /// A variable in capitals may change what a program does, or which program a name means.
    pub fn note_assignment(&mut self, name: &[u8]) {
        let is_harmless =
            rules::is_listed("LC_* LANG TZ IFS NO_COLOR", &String::from_utf8_lossy(name));
        if name.first().is_some_and(u8::is_ascii_uppercase) && !is_harmless {
            self.may(Reach::Writes);
        }
    }

    /// Accounts for a program that is no wrapper and no shell. `effect` is that of its rule.
    pub fn note_program(&mut self, name: &Field, arguments: &[Field], effect: Option<Effect>) {
        let (program, words) = (tools::program(name), texts(arguments));
        let folder = name.text().strip_suffix(program).unwrap_or("elsewhere");
        let is_the_usual_one = ["", "/bin/", "/usr/bin/"].contains(&folder);
        if is_the_usual_one && rules::only_reads(program, &words) {
            return;
        }
        self.shared.findings.discards_work |= matches!(
            effect,
            Some(
                Effect::DiscardsFiles
                    | Effect::DiscardsNamedFiles
                    | Effect::ChecksOut
                    | Effect::MovesRefs
            )
        );
        let only_removes =
            matches!(effect, Some(Effect::Removes | Effect::RemovesTrees | Effect::Finds));
        self.may(if only_removes || program == "rmdir" { Reach::Removes } else { Reach::Writes });
        self.shared.findings.outside_effects.extend(rules::reaches_outside(program, &words));
        // What a rule's tool makes is noted when it is judged.
        if effect.is_none_or(|effect| effect == Effect::Creates) {
            self.note_paths_outside(arguments);
            self.note_paths_outside(Vec::from_iter(cloned_folder(program, arguments)).as_slice());
        }
    }

    /// Whichever of these is not there before the line, and is after it, the line has made.
    pub fn note_paths_outside(&mut self, arguments: &[Field]) {
        let directory = self.scope.likely_directory();
        for argument in arguments.iter().filter(|it| it.is_known() && !it.has_wildcard()) {
            let text = match argument.text() {
                option if option.starts_with('-') => option.split_once('=').map_or("", |it| it.1),
                text => text,
            };
            let start =
                if text.starts_with('/') { Some(Path::new("/")) } else { directory.as_deref() };
            let Some(start) = start.filter(|_| !text.is_empty() && !text.contains([':', '\n']))
            else {
                continue;
            };
            let path = resolve(start, text.as_bytes());
            let paths = &mut self.shared.findings.paths_outside;
            let is_new = !path.starts_with(&self.shared.policy.workspace) && !paths.contains(&path);
            if is_new && paths.len() < MAX_PATHS_OUTSIDE {
                paths.push(path);
            }
        }
    }
}

/// The folder that `git clone URL` makes without naming it.
fn cloned_folder(program: &str, arguments: &[Field]) -> Option<Field> {
    let [verb, .., url] = git_subcommand(arguments) else { return None };
    let name = url.text().trim_end_matches('/').rsplit(['/', ':']).next()?.trim_end_matches(".git");
    (program == "git" && verb.text() == "clone").then(|| Field::literal(name.as_bytes()))
}
