use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::UNIX_EPOCH;

use reach_harness::{Call, MockModel, Request, Transcript};

use crate::{Ran, Run, Server, WORKSPACE, tool};

pub const KIMI_VERSIONS: [&str; 4] = ["0.34.0", "0.37.0", "0.42.0", "2.1.0"];

/// Someone with an empty home, a key, an ssh config, and a project folder on this machine.
pub struct User {
    pub home: PathBuf,
    pub project: PathBuf,
    pub reach: PathBuf,
    pub path: String,
    /// The version that `REACH_KIMI_BINARY` names, if any.
    pub kimi: Option<&'static str>,
    /// Whether `REACH_CLAUDE_BINARY` and `REACH_CODEX_BINARY` are set.
    pub has_stock_agents: bool,
    _folder: tempfile::TempDir,
}

pub fn test_tool(path: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/test-tools").join(path);
    path.canonicalize()
        .unwrap_or_else(|_| panic!("{} is missing; scripts/test installs it", path.display()))
}

impl User {
    pub fn new(reach: &str) -> Self {
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        let home = folder.path().join("home");
        let user = Self {
            project: home.join("project"),
            home,
            reach: reach.into(),
            path: "/usr/local/bin:/usr/bin:/bin".to_owned(),
            kimi: None,
            has_stock_agents: false,
            _folder: folder,
        };
        fs::create_dir_all(&user.project).unwrap();
        user.write("ssh_config", "");
        user.write("known_hosts", "");
        Command::new(tool("ssh-keygen"))
            .args(["-q", "-t", "ed25519", "-N", "", "-f"])
            .arg(user.home.join("key"))
            .run()
            .ok();
        user
    }

    pub fn with_kimi(self, version: &'static str) -> Self {
        self.sharing_verdicts().with_unverified_kimi(version)
    }

    pub fn with_stock_agents(mut self) -> Self {
        self.has_stock_agents = true;
        self.sharing_verdicts()
    }

    /// `claude` or `codex`, as npm installs it.
    pub fn stock_agent(name: &str) -> PathBuf {
        test_tool(&format!("stock-agents/node_modules/.bin/{name}"))
    }

    /// The harness's verdicts and Node's compiled code are shared with the other tests of this build.
    fn sharing_verdicts(self) -> Self {
        let built = self.reach.metadata().unwrap().modified().unwrap();
        let shared = self.reach.with_file_name("shared-by-tests");
        let of_this_build =
            shared.join(built.duration_since(UNIX_EPOCH).unwrap().as_nanos().to_string());
        let others =
            fs::read_dir(&shared).into_iter().flatten().flatten().map(|entry| entry.path());
        others
            .filter(|other| *other != of_this_build)
            .for_each(|other| drop(fs::remove_dir_all(other)));
        fs::DirBuilder::new().mode(0o700).recursive(true).create(self.home.join(".reach")).unwrap();
        for name in ["verdicts", "programs", "sites", "kimi-compile-cache"] {
            fs::create_dir_all(of_this_build.join(name)).unwrap();
            symlink(of_this_build.join(name), self.home.join(".reach").join(name)).unwrap();
        }
        self
    }

    pub fn with_unverified_kimi(mut self, version: &'static str) -> Self {
        self.kimi = Some(version);
        self
    }

    pub fn write(&self, path: &str, content: &str) -> PathBuf {
        let path = self.home.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn write_script(&self, path: &str, text: &str) -> PathBuf {
        let path = self.write(path, &format!("#!/bin/sh\n{text}\n"));
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.home.join(path)).unwrap()
    }

    /// Adds an alias for `server` at `port`, with `settings` first, and returns a target for it.
    pub fn add_host(&self, alias: &str, server: &Server, port: u16, settings: &str) -> String {
        let home = self.home.display();
        let entry = format!(
            "Host {alias}\n{settings}\nHostName 127.0.0.1\nPort {port}\nUser bash\nIdentityFile {home}/key\nIdentitiesOnly yes\n\
             UserKnownHostsFile {home}/known_hosts\nGlobalKnownHostsFile /dev/null\n"
        );
        self.write("ssh_config", &(self.read("ssh_config") + &entry));
        self.write(
            "known_hosts",
            &format!("{}[127.0.0.1]:{port} {}", self.read("known_hosts"), server.host_key()),
        );
        let mut authorized = fs::File::options()
            .append(true)
            .open(server.root.join("home/.ssh/authorized_keys"))
            .unwrap();
        authorized.write_all(self.read("key.pub").as_bytes()).unwrap();
        format!("{alias}:{WORKSPACE}")
    }

    pub fn knows(&self, server: &Server) -> String {
        self.add_host("box", server, server.port, "")
    }

    pub fn node() -> PathBuf {
        test_tool("node/bin/node")
    }

    /// As it comes from npm.
    pub fn stock_bundle(version: &str) -> PathBuf {
        test_tool(&format!("kimi-{version}/node_modules/@moonshot-ai/kimi-code/dist/main.mjs"))
    }

    /// A copy that this build of reach has patched, beside the original so that it finds its imports.
    pub fn patched_bundle(&self, version: &str) -> PathBuf {
        let stock = Self::stock_bundle(version);
        let (patched, scratch) =
            (stock.with_file_name("patched.mjs"), stock.with_file_name("scratch.mjs"));
        let turn = fs::File::open(&stock).unwrap();
        turn.lock().unwrap();
        let modified = |path: &Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
        if modified(&patched) < modified(&self.reach) {
            fs::copy(&stock, &scratch).unwrap();
            Command::new(&self.reach).arg("patch").arg(&scratch).run().ok();
            fs::rename(scratch, &patched).unwrap();
        }
        patched
    }

    /// Any program, in this user's otherwise empty environment.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .current_dir(&self.project)
            .env("HOME", &self.home)
            .env("SHELL", "/bin/sh");
        command.env("PATH", &self.path).env("REACH_SSH_CONFIG", self.home.join("ssh_config"));
        command.env("KIMI_DISABLE_TELEMETRY", "1").env("KIMI_CODE_NO_AUTO_UPDATE", "1");
        for agent in ["claude", "codex"].into_iter().filter(|_| self.has_stock_agents) {
            command.env(format!("REACH_{}_BINARY", agent.to_uppercase()), Self::stock_agent(agent));
        }
        if let Some(version) = self.kimi {
            command
                .env("REACH_NODE", Self::node())
                .env("REACH_KIMI_BINARY", self.patched_bundle(version));
        }
        command
    }

    pub fn reach(&self, args: &[&str]) -> Command {
        let mut command = self.command(&self.reach);
        command.args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        self.reach(args).run()
    }

    /// One turn of Kimi under `reach OPTIONS`, in which the model makes these calls one by one.
    pub fn turn(&self, options: &[&str], calls: Vec<Call>) -> Turn {
        let steps = calls.into_iter().map(|call| vec![call]).collect();
        Turn::of(
            self.reach(options).args(["kimi", "-p", "go"]),
            &MockModel::with_steps(steps).unwrap(),
        )
    }

    pub fn wrap(&self, options: &[&str]) -> Wrapped {
        Wrapped::start(self.reach(options))
    }
}

impl Drop for User {
    fn drop(&mut self) {
        for entry in fs::read_dir(self.home.join(".reach/sessions")).into_iter().flatten().flatten()
        {
            if let Some(name) = entry.file_name().to_string_lossy().strip_suffix(".run") {
                self.run(&["down", name]);
            }
        }
    }
}

pub struct Turn {
    pub ran: Ran,
    pub transcript: Transcript,
}

impl Turn {
    pub fn of(kimi: &mut Command, model: &MockModel) -> Self {
        Self { ran: kimi.envs(model.environment()).run(), transcript: model.transcript() }
    }

    #[track_caller]
    pub fn last(&self) -> &Request {
        assert_eq!(self.ran.status, 0, "{:#?}", self.ran);
        self.transcript.last().unwrap()
    }

    /// Asserts that each tool call's result has its text.
    #[track_caller]
    pub fn results_have(&self, expected: &[&str]) {
        let results = self.last().results();
        assert_eq!(results.len(), expected.len(), "{results:#?}");
        for (index, (result, text)) in results.iter().zip(expected).enumerate() {
            assert!(result.contains(text), "result {index} lacks {text:?}: {result}");
        }
    }
}

/// A running `reach wrap`, whose shim the test calls as Kimi would.
pub struct Wrapped {
    pub process: Child,
    pub shim: String,
    pub socket: String,
    pub stand_in: String,
}

impl Wrapped {
    pub fn start(mut reach: Command) -> Self {
        let script = r#"printf '%s\n' "$KIMI_SHELL_PATH" "$REACH_SOCKET" "$REACH_EXEC_WORKSPACE"; read -r _"#;
        reach.args(["wrap", "--", "sh", "-c", script]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = reach.spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let [shim, socket, stand_in] =
            std::array::from_fn(|_| lines.next().expect("reach wrap failed").unwrap());
        Self { process, shim, socket, stand_in }
    }

    pub fn command(&self, line: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut prefixed =
            std::ffi::OsString::from(format!("cd '{}' && ", self.stand_in.replace('\'', r"'\''")));
        prefixed.push(line);
        let mut command = Command::new(&self.shim);
        command
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("REACH_SOCKET", &self.socket)
            .arg("-c")
            .arg(prefixed);
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        self.command(line).run()
    }

    pub fn spawn(&self, line: &str) -> Child {
        self.command(line).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }
}

impl Drop for Wrapped {
    fn drop(&mut self) {
        let _ = self.process.wait();
    }
}
