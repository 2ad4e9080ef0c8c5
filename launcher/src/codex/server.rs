//! Codex's exec-server protocol, served from the broker.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::Scope;
use std::time::Duration;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use reach_base::env::REACH_CONVERSATION;
use reach_broker::boundary::Sandbox;
use reach_broker::{Command, Executor, OnATerminal, Outcome};
use reach_files::FileSystem;
use reach_shim::Mirror;
use reach_transport::{Cancel, Job, Runner, Streams, lock, random_token};
use serde::Deserialize;
use serde_json::{Value, json};

use super::files::Files;
use super::home::Home;
use super::mcp::{LOCAL_SERVER, LocalServer};
use super::paths::{Paths, Uri, uri};
use super::process::Process;
use super::sandbox;
use crate::rpc::{self, Fault, Message, Peer};
use crate::{Stage, home, stock};

/// Of what Codex sets for a command, only these travel.
const TRAVELLING: [&str; 6] =
    ["CODEX_SANDBOX_NETWORK_DISABLED", "GH_PAGER", "GIT_PAGER", "NO_COLOR", "PAGER", "TERM"];
/// What Codex looks for in the workspace and above it, as it starts.
const LANDMARKS: [&str; 7] = [
    ".agents/skills",
    ".claude-plugin",
    ".codex-plugin",
    ".cursor-plugin",
    ".codex/skills",
    "AGENTS.md",
    "AGENTS.override.md",
];

pub(super) struct ExecServer {
    executor: Arc<Executor>,
    files: FileSystem,
    paths: Paths,
    local_servers: BTreeMap<String, LocalServer>,
    /// Why the target can hold no sandbox, if it cannot.
    sandboxing: OnceLock<Result<(), String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Start {
    process_id: String,
    argv: Vec<String>,
    cwd: Uri,
    #[serde(default)]
    env: BTreeMap<String, String>,
    #[serde(default)]
    tty: bool,
    #[serde(default)]
    pipe_stdin: bool,
    #[serde(default)]
    sandbox: Value,
    #[serde(default)]
    enforce_managed_network: bool,
    #[serde(default)]
    metadata: Value,
}

/// One connection.
struct Session<'a> {
    server: &'a ExecServer,
    peer: Peer,
    processes: Mutex<HashMap<String, Arc<Process>>>,
}

impl ExecServer {
    pub fn new(stage: &Stage, mirror: Mirror, home: &Home) -> Result<Self> {
        let copies = home::skill_copies(stage.executor.info(), &home.path)?;
        let (files, mut skills) = (stock::file_system(stage, Some(copies.clone())), Vec::new());
        let own = [&home.path, &stage.layout.user_codex_home].map(|it| it.join("skills"));
        let roots = own
            .iter()
            .flat_map(|it| [it.join(".system"), it.clone()])
            .chain([stage.layout.home.join(".agents/skills")]);
        for (number, root) in roots.enumerate() {
            for skill in std::fs::read_dir(root).into_iter().flatten().flatten() {
                let name =
                    format!("{number}-{}", home::plain_name(&skill.file_name().to_string_lossy()));
                files.offer_skill(&name, &skill.path());
                skills.push((skill.path(), copies.join(name)));
            }
        }
        let (executor, local_servers) = (stage.executor.clone(), home.servers.clone());
        Ok(Self {
            executor,
            files,
            paths: Paths { mirror, skills },
            local_servers,
            sandboxing: OnceLock::new(),
        })
    }

    pub fn serve(&self, streams: Streams) -> Outcome {
        let session =
            &Session { server: self, peer: Peer::new(streams), processes: Mutex::default() };
        std::thread::scope(|scope| {
            scope.spawn(|| self.check_sandboxing());
            self.prefetch();
            while let Some(message) = session.peer.receive() {
                session.take(message, scope);
            }
            lock(&session.processes).values().for_each(|process| _ = process.terminate());
        });
        Outcome::new(0, String::new())
    }

    fn prefetch(&self) {
        let folders = self.executor.info().facts.workspace.ancestors();
        self.files.prefetch(&Vec::from_iter(
            folders.flat_map(|folder| LANDMARKS.map(|name| folder.join(name))),
        ));
    }

    fn check_sandboxing(&self) -> Result<(), Fault> {
        if self.sandboxing.get().is_none() {
            let tried = Sandbox::try_on(self.executor.machine());
            _ = self
                .sandboxing
                .set(tried.map_err(|error| Fault::failed(self.executor.explain(&error).message))?);
        }
        self.sandboxing.get().cloned().unwrap_or(Ok(())).map_err(sandbox::cannot_hold)
    }

    fn sandbox(&self, request: &Value) -> Result<Option<Sandbox>, Fault> {
        sandbox::read(request, &self.paths, &self.executor.info().facts)
    }

    fn describe(&self) -> Value {
        let facts = &self.executor.info().facts;
        json!({
            "shell": { "name": facts.shell_name(), "path": facts.shell.to_string_lossy() },
            "cwd": uri(&self.paths.mirror.local(&facts.workspace)),
            "userHomeDir": uri(&facts.home),
            "platformOs": if facts.os == "Darwin" { "macos".to_owned() } else { facts.os.to_lowercase() },
            "capabilities": { "fsMetadataBatch": true },
        })
    }

    /// The model's command, without the shell that Codex has put around it.
    fn line(&self, argv: &[String]) -> Vec<u8> {
        let is_the_shell =
            |program: &String| ["bash", "sh"].iter().any(|name| Path::new(program).ends_with(name));
        match argv {
            [shell, flag, line] if is_the_shell(shell) && ["-c", "-lc"].contains(&&**flag) => {
                self.paths.in_line(line)
            }
            _ => reach_base::shell::join(
                argv.iter()
                    .map(|word| self.paths.in_line(word))
                    .collect::<Vec<_>>()
                    .iter()
                    .map(Vec::as_slice),
            ),
        }
    }

    fn run(
        &self,
        start: &Start,
        sandbox: Option<&Sandbox>,
        streams: Streams,
        cancel: &Cancel,
    ) -> Outcome {
        let (executor, line) = (&self.executor, self.line(&start.argv));
        if let Err(error) = self.files.copy_skills_named_in(&String::from_utf8_lossy(&line)) {
            return Outcome::new(126, format!("reach: {error}. The command did not run.\n"));
        }
        let mut env = Vec::from_iter(
            start.env.clone().into_iter().filter(|(name, _)| TRAVELLING.contains(&&**name)),
        );
        env.extend(
            start.metadata["threadId"]
                .as_str()
                .map(|id| (REACH_CONVERSATION.name.to_owned(), id.to_owned())),
        );
        let job = Job { cwd: self.paths.on_the_target(&start.cwd), env, ..Job::default() };
        let command = sandbox
            .map_or(Command::Line(&line), |sandbox| Command::Sandboxed { line: &line, sandbox });
        let terminal = OnATerminal(executor.machine());
        let runner: &dyn Runner = if start.tty { &terminal } else { executor.machine() };
        executor.run(runner, &command, job, streams, cancel)
    }
}

impl<'a> Session<'a> {
    /// What concerns processes keeps its order. The rest may take a round trip, and so runs aside.
    fn take<'scope>(
        &'a self,
        Message { id, method, params }: Message,
        scope: &'scope Scope<'scope, 'a>,
    ) {
        let process = || lock(&self.processes).get(params["processId"].as_str()?).cloned();
        let result = match &*method {
            _ if id.is_none() => return,
            "initialize" => Ok(
                json!({ "sessionId": random_token(), "environmentInfo": self.server.describe() }),
            ),
            "environment/info" => Ok(self.server.describe()),
            "environment/status" => Ok(json!({ "status": "ready" })),
            "process/start" => {
                match rpc::parse(&params).and_then(|start| self.start(id.clone(), start, scope)) {
                    Ok(()) => return,
                    Err(fault) => Err(fault),
                }
            }
            "process/write" => rpc::parse::<String>(&params["chunk"]).and_then(|chunk| {
                let chunk = BASE64_STANDARD.decode(chunk).map_err(Fault::refused)?;
                let status = process().map_or("unknownProcess", |it| {
                    if it.write(chunk) { "accepted" } else { "stdinClosed" }
                });
                Ok(json!({ "status": status }))
            }),
            "process/signal" => {
                Ok(json!({ "running": process().is_some_and(|it| it.terminate()) }))
            }
            "process/terminate" => {
                let process =
                    params["processId"].as_str().and_then(|id| lock(&self.processes).remove(id));
                Ok(json!({ "running": process.is_some_and(|it| it.terminate()) }))
            }
            _ => {
                let process = process();
                scope.spawn(move || {
                    self.peer.reply(id, self.answer_aside(&method, &params, process))
                });
                return;
            }
        };
        self.peer.reply(id, result);
    }

    fn answer_aside(
        &self,
        method: &str,
        params: &Value,
        process: Option<Arc<Process>>,
    ) -> Result<Value, Fault> {
        let (number, server) = (|name: &str| params[name].as_u64().unwrap_or(0), self.server);
        if method == "process/read" {
            let process = process.ok_or_else(|| Fault::refused("there is no such process"))?;
            return Ok(process.read(number("afterSeq"), Duration::from_millis(number("waitMs"))));
        }
        Files {
            system: &server.files,
            paths: &server.paths,
            sandbox: server.sandbox(&params["sandbox"])?,
        }
        .answer(method, params)
    }

    fn start<'scope>(
        &'a self,
        id: Option<Value>,
        start: Start,
        scope: &'scope Scope<'scope, 'a>,
    ) -> Result<(), Fault> {
        let server = self.server;
        if start.argv.is_empty() || lock(&self.processes).contains_key(&start.process_id) {
            return Err(Fault::refused(
                "the request has no command, or a process id that is in use",
            ));
        } else if start.enforce_managed_network {
            return Err(sandbox::cannot_hold("reach has no network proxy"));
        }
        let sandbox = server.sandbox(&start.sandbox)?;
        sandbox.as_ref().map(|_| server.check_sandboxing()).transpose()?;
        let process =
            Arc::new(Process::new(start.process_id.clone(), start.tty, sandbox.is_some()));
        let stdin = (start.tty || start.pipe_stdin)
            .then(|| process.open_input())
            .transpose()
            .map_err(Fault::failed)?;
        lock(&self.processes).insert(start.process_id.clone(), process.clone());
        self.peer.reply(id, Ok(json!({ "processId": start.process_id })));
        scope.spawn(move || {
            process.run(&self.peer, stdin, |streams| match &start.argv[..] {
                [program, name]
                    if program == LOCAL_SERVER && server.local_servers.contains_key(name) =>
                {
                    server.local_servers[name].run(&start.env, streams, &process.cancel)
                }
                _ => server.run(&start, sandbox.as_ref(), streams, &process.cancel),
            });
        });
        Ok(())
    }
}
