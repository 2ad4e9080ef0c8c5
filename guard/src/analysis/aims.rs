//! What a line says that it will write, which tells its changes from an app's.

use super::Findings;
use super::field::Field;
use crate::rules::is_listed;

const COMPRESSORS: &str = "gzip gunzip bzip2 bunzip2 xz unxz lzma pigz logrotate";
const CHANGING_SQL: &str =
    "delete update insert replace drop alter create vacuum .read .restore .import";
const MOST_AIMS: usize = 64;

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c)).filter(|word| !word.is_empty())
}

impl Findings {
    /// Goes by the text alone, so that it also sees into an inline script.
    pub(super) fn note_words(&mut self, line: &[u8]) {
        let text = String::from_utf8_lossy(line).to_lowercase();
        let has = |list| words(&text).any(|word| is_listed(list, word));
        self.has_compressor = has(COMPRESSORS);
        self.changes_a_database =
            text.contains("sqlite") && (has(CHANGING_SQL) || text.contains(".sql"));
    }

    pub fn removes(&self) -> bool {
        let removes = |name: &Field| is_listed("rm unlink shred find* mv", name.text());
        self.discards_work
            || self.probes.iter().filter_map(|probe| probe.command.first()).any(removes)
    }

    /// The last part of each path that `line` writes, and `&` if it starts a job.
    pub fn aims(&self, line: &str) -> Vec<String> {
        let operands = self.probes.iter().flat_map(|probe| match &probe.command[..] {
            [tool, .., last] if is_listed("cp install ln rsync", tool.text()) => {
                std::slice::from_ref(last)
            }
            [_, operands @ ..] => operands,
            [] => &[],
        });
        let paths =
            operands.filter(|it| it.is_known()).map(Field::text).filter(|it| !it.starts_with('-'));
        let paths = paths.chain(self.appended_to.iter().filter_map(|path| path.to_str()));
        // An operand may be a script with a secret in it, which the masked line no longer has.
        let names = paths
            .filter_map(|path| path.trim_end_matches('/').rsplit('/').next())
            .filter(|name| line.contains(name));
        let job = self.demands.has_jobs.then_some("&");
        let in_sql = words(line).filter(|_| self.changes_a_database);
        job.into_iter().chain(names).chain(in_sql).take(MOST_AIMS).map(str::to_owned).collect()
    }
}
