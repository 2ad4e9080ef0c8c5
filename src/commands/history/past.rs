//! One workspace's history, for the command line and for a running launch alike.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, bail};
use reach_base::text::last_line;
use reach_broker::Executor;
use reach_broker::control::Running;
use reach_broker::log::{Entry, Log};
use reach_guard::history::{Extent, Kind, Request, Turn, read_turns};
use reach_guard::{Context, Policy};
use reach_launcher::Layout;
use reach_transport::{Cancel, Job, Streams};

use crate::allowed_paths;
use crate::commands::allow::is_at;

pub struct Past<'a> {
    layout: &'a Layout,
    executor: &'a Executor,
    policy: Policy,
    context: Context,
}

/// A turn with the words that began it, and with paths that start at the workspace.
pub struct NamedTurn {
    pub prompt: String,
    pub turn: Turn,
}

impl NamedTurn {
    /// Whether it is an agent's work, and no undo or rewind.
    pub fn is_of_commands(&self) -> bool {
        self.turn.entries.iter().all(|entry| matches!(entry.kind, Kind::Command | Kind::Write))
    }
}

impl<'a> Past<'a> {
    /// It may reach every path that was ever allowed here.
    pub fn new(layout: &'a Layout, executor: &'a Executor, mut policy: Policy) -> Result<Self> {
        policy.allow_paths.extend(allowed_paths::recall(layout, &executor.info().label())?);
        let (policy, context) = executor.state().apply(&policy);
        Ok(Self { layout, executor, policy, context })
    }

    pub fn in_workspace(mut self, workspace: PathBuf) -> Self {
        self.policy.workspace = workspace;
        self
    }

    /// Returns the status and the output. Progress and complaints go to `errors` as they come.
    pub fn ask(
        &self,
        request: &Request,
        errors: &mut (impl Write + Send),
    ) -> Result<(u8, Vec<u8>)> {
        let started = Instant::now();
        let job = Job::new(request.argv(&self.policy, &self.context), "/");
        let ((mut output, stdout), (complaints, stderr)) = (io::pipe()?, io::pipe()?);
        let mut printed = Vec::new();
        let finished = std::thread::scope(|scope| {
            scope.spawn(|| output.read_to_end(&mut printed));
            scope.spawn(|| {
                let mut lines = BufReader::new(complaints).split(b'\n').map_while(Result::ok);
                lines.try_for_each(|line| errors.write_all(&[&line[..], b"\n"].concat()))
            });
            let streams = Streams { stdin: None, stdout: stdout.into(), stderr: stderr.into() };
            self.executor.machine().run(&job, streams, &Cancel::default())
        })?;
        if let Some(line) = logged_as(request) {
            let entry = Entry::command(line.as_bytes()).with_kind("trash");
            self.executor.record(entry, started, finished.status, None);
            self.tell_launches(request, &String::from_utf8_lossy(&printed));
        }
        Ok((finished.status, printed))
    }

    /// Newest first.
    pub fn turns(&self) -> Result<Vec<NamedTurn>> {
        let mut errors = Vec::new();
        let (status, records) = self.ask(&Request::Timeline, &mut errors)?;
        if status != 0 {
            bail!("cannot read the history: {}", last_line(&errors));
        }
        let prompts = Log::of_prompts(&self.layout.reach_home).entries()?;
        let prompts: HashMap<_, _> =
            prompts.into_iter().filter_map(|it| Some((it.turn?, it.command?))).collect();
        let workspace = format!("{}/", self.policy.workspace.display());
        let name = |mut turn: Turn| {
            for change in turn
                .entries
                .iter_mut()
                .chain(&mut turn.between)
                .flat_map(|entry| &mut entry.changes)
            {
                change.path =
                    change.path.strip_prefix(&workspace).unwrap_or(&change.path).to_owned();
            }
            // An `exec`, a `wrap` and another machine's launch have only their commands to go by.
            let first = turn.entries.last();
            let prompt = prompts.get(&turn.id).or(first.map(|entry| &entry.command));
            NamedTurn { prompt: prompt.cloned().unwrap_or_default(), turn }
        };
        Ok(read_turns(&records).into_iter().map(name).collect())
    }

    /// The models that work here must not go on believing in files that have changed.
    fn tell_launches(&self, request: &Request, printed: &str) {
        let Some(outcome) = printed.lines().next().filter(|_| *request != Request::Purge) else {
            return;
        };
        let done = if matches!(request, Request::Undo { .. }) {
            "undone a command"
        } else {
            "rewound the workspace"
        };
        let news = format!(
            "The operator has {done}, so read files again before you rely on them. {outcome}"
        );
        let info = self.executor.info();
        let path = Some(self.policy.workspace.to_string_lossy().into_owned());
        let target = info.target.clone().map(|target| reach_transport::Target { path, ..target });
        for launch in Running::all(&self.layout.reach_home) {
            if is_at(&launch, target.as_ref(), &self.policy.workspace) {
                // A launch that has just ended needs no news.
                let _ = launch.tell_model(&news);
            }
        }
    }
}

/// What the log says of a request that changes things.
fn logged_as(request: &Request) -> Option<String> {
    use reach_guard::history::OnConflict::SaveAndOverwrite;
    let (verb, id, conflicts) = match request {
        Request::Undo { id, conflicts } => ("undo", id, conflicts),
        Request::Rewind { id, conflicts, extent: Extent::ForReal } => ("rewind", id, conflicts),
        Request::Purge => return Some("purge".to_owned()),
        _ => return None,
    };
    let force = (*conflicts == SaveAndOverwrite).then_some("--force");
    Some([verb].into_iter().chain(id.as_deref()).chain(force).collect::<Vec<_>>().join(" "))
}
