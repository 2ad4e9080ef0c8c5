//! Asks the target about its store. Scripts go there on stdin, and records come back.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::Read;

use bstr::{BString, ByteSlice};
use reach_base::text::last_line;

use crate::header::{SEP, new_id};
use crate::journal::{Change, Journal};
use crate::observed::Observed;
use crate::path::Path;
use crate::plan::located;
use crate::request::Settings;
use crate::script::Script;
use crate::state::{File, Owner, Time, number, time};
use crate::steps::Account;
use crate::{Result, failure, recorder};

/// A machine that runs `sh`.
pub trait Target {
    /// Gives `script` to `sh -s`, and each line of its stderr to `on_stderr` as it comes.
    fn run(
        &self,
        script: &[u8],
        privilege: Privilege,
        on_stderr: &mut (dyn FnMut(&[u8]) + Send),
    ) -> Result<Ran>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Privilege {
    Own,
    /// Through `sudo -n`.
    Root,
}

pub struct Ran {
    pub status: u8,
    pub stdout: Vec<u8>,
}

/// The output of a script, in the parts that `section` has named.
pub struct Sections(BTreeMap<BString, BString>);

/// A workspace's store, once a look has found it.
pub struct Store<'a> {
    target: &'a dyn Target,
    settings: &'a Settings,
    pub folder: Path,
    pub annex: Path,
}

/// What one look tells.
pub struct Look<'a> {
    pub store: Store<'a>,
    pub sections: Sections,
    pub journal: Journal,
    pub account: Account,
    /// The target's time, in seconds.
    pub now: i64,
    pub pause: Option<Time>,
}

/// What to observe.
#[derive(Default)]
pub struct Questions {
    /// These are summed too.
    pub paths: BTreeSet<Path>,
    pub unsummed: BTreeSet<Path>,
    pub children_of: BTreeSet<Path>,
    pub trees: BTreeSet<Path>,
    pub git_dirs: BTreeSet<Path>,
}

impl Sections {
    fn parse(output: &[u8]) -> Self {
        let mut sections: BTreeMap<BString, BString> = BTreeMap::new();
        for part in output.split_str(&format!("\n{SEP}")).skip(1) {
            let (name, text) = part.split_once_str("\n").unwrap_or((part, b""));
            sections.entry(name.into()).or_default().extend(text);
        }
        Self(sections)
    }

    pub fn text(&self, name: &str) -> &[u8] {
        self.0.get(name.as_bytes()).map_or(&[], |text| text)
    }

    pub fn lines(&self, name: &str) -> impl Iterator<Item = &[u8]> + use<'_> {
        self.text(name).split_str("\n").filter(|line| !line.is_empty())
    }

    pub fn paths(&self, name: &str) -> impl Iterator<Item = Path> + use<'_> {
        self.lines(name).map(Path::new)
    }

    /// The sections whose name is `word`, a space and a path.
    pub fn each(&self, word: &str) -> impl Iterator<Item = (Path, &[u8])> {
        let start = format!("{word} ");
        self.0.iter().filter_map(move |(name, text)| {
            Some((Path::new(name.strip_prefix(start.as_bytes())?), &text[..]))
        })
    }

    pub fn fact(&self, name: &str) -> Option<&[u8]> {
        let mut facts =
            self.lines("facts").map(|line| line.split_once_str(" ").unwrap_or((line, b"")));
        facts.find(|(key, _)| *key == name.as_bytes()).map(|(_, value)| value)
    }

    pub fn number(&self, name: &str) -> Option<u64> {
        self.fact(name).and_then(number)
    }
}

impl<'a> Look<'a> {
    /// It waits `pause` seconds first. It records nothing but the end of lines that nobody saw end.
    pub fn take(target: &'a dyn Target, settings: &'a Settings, pause: &str) -> Result<Self> {
        let unknown = Store { target, settings, folder: Path::default(), annex: Path::default() };
        let sections = unknown.ask(
            "read the history",
            Script::of(&format!("enter_workspace; look {pause}")),
            Privilege::Own,
        )?;
        let path = |name| Path::new(sections.fact(name).unwrap_or_default());
        if let Some(gap) = sections.fact("gap") {
            let gap = gap.to_str_lossy();
            return Err(failure(
                gap.split(". ").next().unwrap_or_default(),
                "mend that and try again; the store is as it was",
            ));
        }
        let ids: Vec<u32> =
            sections.fact("user").unwrap_or_default().split_str(" ").filter_map(number).collect();
        let owner = Owner {
            user: ids.first().copied().unwrap_or_default(),
            group: ids.get(1).copied().unwrap_or_default(),
        };
        let has_store = sections.fact("budget").is_some();
        Ok(Self {
            store: Store { folder: path("store"), annex: path("annex"), ..unknown },
            journal: if has_store {
                Journal::parse(sections.text("journal"))
            } else {
                Journal::default()
            },
            account: Account { owner, groups: ids.into_iter().skip(1).collect() },
            now: sections.fact("now").and_then(number).unwrap_or_default(),
            pause: sections.fact("pause").and_then(|row| time(row.split_str(" ").nth(6)?)),
            sections,
        })
    }

    /// What has changed since the last checkpoint.
    pub fn peek(&self) -> Vec<Change> {
        self.sections.lines("peek").filter_map(Change::parse).collect()
    }

    /// Shell text that replaces the journal as it was read by `journal`, and keeps what has been added since.
    pub fn rewriting(&self, journal: &Journal) -> Script {
        let mut script = Script::of("rewrite_journal");
        script.word(self.sections.text("journal").split_str("\n").next().unwrap_or_default());
        script
            .word(self.sections.number("length").unwrap_or_default().to_string())
            .word(journal.to_bytes(&new_id()));
        script.code(" || return\n");
        script
    }
}

impl Store<'_> {
    /// Runs `body`, and fails unless it gets to its end. `what` completes "cannot …".
    pub fn run(
        &self,
        what: &str,
        body: &Script,
        privilege: Privilege,
        progress: &mut (dyn FnMut(&str) + Send),
    ) -> Result<Vec<u8>> {
        let mut script = Script::of(&recorder::for_operator());
        script
            .set("workspace", Path::of(&self.settings.workspace))
            .set("home", Path::of(&self.settings.home));
        script.set("store", &self.folder).set("annex", &self.annex).set("id", new_id());
        script.set(
            "budget_kib",
            self.settings.retention.budget_kib.map(|it| it.to_string()).unwrap_or_default(),
        );
        script.code("kind='' launch='' turn='' header='' effects='' names_a_database=''\n");
        // The shell reads all of a function before it runs any, so half a script does nothing.
        script.code("main() {\nset_up_shell\n").code(body).code("\n}\nmain </dev/null\n");
        let mut complaint = Vec::new();
        let ran = self.target.run(script.as_ref(), privilege, &mut |line| match line
            .strip_prefix(b"progress ")
        {
            Some(news) => progress(&news.to_str_lossy()),
            None => complaint = line.to_vec(),
        })?;
        let hint = "check the free space and the permissions there, and try again";
        match ran.status {
            0 => Ok(ran.stdout),
            _ if complaint.is_empty() => Err(failure(format!("cannot {what}"), hint)),
            _ => Err(failure(format!("cannot {what}: {}", last_line(&complaint)), hint)),
        }
    }

    pub fn ask(&self, what: &str, body: Script, privilege: Privilege) -> Result<Sections> {
        self.run(what, &body, privilege, &mut |_| {}).map(|output| Sections::parse(&output))
    }

    /// Runs `body` alone in the store.
    pub fn locked(body: &Script) -> Script {
        let mut script = Script::of("locked() {\n");
        script.code(body).code("\n}\nin_store locked");
        script
    }

    pub fn can_be_root(&self) -> bool {
        self.ask(
            "use sudo",
            Script::of("command -v sudo >/dev/null && sudo -n true"),
            Privilege::Own,
        )
        .is_ok()
    }

    pub fn observe(&self, questions: &Questions, privilege: Privilege) -> Result<Observed> {
        let mut script = Script::of("section observed; {\n");
        script.batch("list_paths", questions.unsummed.difference(&questions.paths), "");
        script.batch("list_children", &questions.children_of, "");
        script.batch("print_rows", &questions.trees, "");
        script.batch("printf 'g %s\\n'", questions.git_dirs.iter().map(Path::bytes), "");
        script.code("echo sums\n").batch("list_paths", &questions.paths, "");
        script.code("} | run_awk observe");
        Ok(Observed::parse(self.ask("look at the files", script, privilege)?.text("observed")))
    }

    /// The paths that the present commit of each git directory has.
    pub fn committed(
        &self,
        git_dirs: &BTreeSet<Path>,
        top_of: impl Fn(&Path) -> Path,
    ) -> Result<BTreeSet<Path>> {
        if git_dirs.is_empty() {
            return Ok(BTreeSet::new());
        }
        let mut script = Script::default();
        for git_dir in git_dirs {
            script
                .code("section")
                .word([b"top ", top_of(git_dir).bytes()].concat())
                .code("; list_committed")
                .word(git_dir)
                .code("\n");
        }
        let sections = self.ask("list a commit's files", script, Privilege::Own)?;
        Ok(sections
            .each("top")
            .flat_map(|(top, names)| names.split_str("\n").map(move |name| top.join(name)))
            .collect())
    }

    /// The content of each file that could be read, by its position in `files`.
    pub fn contents(&self, files: &[(&Path, &File)]) -> Result<Vec<Option<Vec<u8>>>> {
        let places: BTreeSet<_> =
            files.iter().filter_map(|(_, file)| file.place.as_ref()).collect();
        let (mark, mut script) = (new_id(), Script::of(":\n"));
        script.batch(
            format!("print_files {mark}"),
            places.iter().map(|place| located(place, &self.folder)),
            "",
        );
        let output = self.run("read the store", &script, Privilege::Own, &mut |_| {})?;
        let mark = format!("\n{mark}");
        let ends = output.split_str(&mark).collect::<Vec<_>>();
        // After each mark comes cat's status.
        let read = ends.windows(2).enumerate().map(|(at, pair)| {
            pair[1].starts_with(b"0").then(|| pair[0].get(at.min(1)..)).flatten()
        });
        let held: HashMap<_, _> = places.into_iter().zip(read).collect();
        let mut packs: HashMap<&Path, HashMap<Path, Vec<u8>>> = HashMap::new();
        let mut content = |(path, file): &(&Path, &File)| {
            let (place, bytes) = held.get_key_value(file.place.as_ref()?)?;
            match file.is_packed() {
                true => packs
                    .entry(place)
                    .or_insert_with(|| unpack(bytes.unwrap_or_default()))
                    .get(*path)
                    .cloned(),
                false => bytes.map(<[u8]>::to_vec),
            }
        };
        Ok(files.iter().map(&mut content).collect())
    }
}

fn unpack(pack: &[u8]) -> HashMap<Path, Vec<u8>> {
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(pack).take(64 << 20));
    let read = |mut member: tar::Entry<_>| {
        let (path, mut content) = (Path::default().join(member.path_bytes()), Vec::new());
        member.read_to_end(&mut content).ok().map(|_| (path, content))
    };
    archive.entries().into_iter().flatten().flatten().filter_map(read).collect()
}
