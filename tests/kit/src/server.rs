use std::fs;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use crate::{Run, eventually, test_tool, tool};

/// Exists only on the server.
pub const WORKSPACE: &str = "/srv/reach-app";
pub const PASSWORD: &str = "open sesame";
const NOBODY: u32 = 65534;

/// A command that never runs as root.
pub fn unprivileged(program: &str) -> Command {
    let mut command = Command::new(tool(program));
    command.env_clear().env("PATH", "/usr/bin:/bin:/usr/sbin:/sbin").current_dir("/");
    if rustix::process::geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

/// The same, as the start of a command line.
pub(crate) fn as_unprivileged() -> String {
    match rustix::process::geteuid().is_root() {
        true => format!("setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups "),
        false => String::new(),
    }
}

#[derive(Default)]
pub struct ServerOptions {
    /// Lines for sshd_config, which outrank the usual ones.
    pub config: &'static str,
    pub dropbear: bool,
    /// OpenSSH 10.5, in place of the system's.
    pub newest_openssh: bool,
    /// The shell that stands in for `/bin/sh`.
    pub sh: Option<&'static str>,
    pub keeps_our_hostname: bool,
    /// Programs that cannot be started there.
    pub lacks: &'static [&'static str],
    /// Even if this repository is in `/tmp`, of which the server has its own.
    pub sees_test_tools: bool,
}

/// An ssh server on loopback with its own hostname, `/tmp`, home and workspace, and a read-only
/// system. Its accounts are named after their login shells: bash, dash, zsh, fish, tcsh, mksh and yash. The
/// account `busybox` sees a system of nothing else, and `nosh` one without `sh`.
pub struct Server {
    pub port: u16,
    /// Its `app`, `home` and `tmp` are the server's workspace, home and `/tmp`.
    pub root: PathBuf,
    process: Child,
    _folder: tempfile::TempDir,
}

impl Server {
    pub fn start() -> Self {
        Self::with(ServerOptions::default())
    }

    pub fn with_test_tools() -> Self {
        Self::with(ServerOptions { sees_test_tools: true, ..Default::default() })
    }

    pub fn with_config(config: &'static str) -> Self {
        Self::with(ServerOptions { config, ..Default::default() })
    }

    pub fn with(options: ServerOptions) -> Self {
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o777)).unwrap();
        let root = folder.path().join("far");
        let mut build = unprivileged("sh");
        build.args(["-c", include_str!("server.sh"), "sh"]).arg(&root).args([
            options.config,
            WORKSPACE,
            PASSWORD,
        ]);
        build
            .args(["busybox", "zsh", "fish", "tcsh", "bwrap", "mksh", "yash"].map(tool))
            .run()
            .ok();
        if options.dropbear {
            let convert = ["openssh", "dropbear", "etc/host_key", "etc/dropbear_key"];
            unprivileged("dropbearconvert").current_dir(&root).args(convert).run().ok();
        }
        // Another test may take the port between our finding it and the server's binding it.
        for _ in 0..5 {
            let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            let log = root.join("etc/log");
            let mut process = daemon(&root, port, &options)
                .stderr(fs::File::create(&log).unwrap())
                .spawn()
                .unwrap();
            eventually("the server listens or exits", || {
                process.try_wait().unwrap().is_some()
                    || TcpStream::connect(("127.0.0.1", port)).is_ok()
            });
            if process.try_wait().unwrap().is_none() {
                return Self { port, root, process, _folder: folder };
            }
            eprintln!("{}", fs::read_to_string(log).unwrap());
        }
        panic!("the server does not start; bubblewrap needs user namespaces");
    }

    /// Runs a script on the workspace's files, behind reach's back.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let mut shell = unprivileged("sh");
        shell
            .args(["-ec", script])
            .current_dir(self.root.join("app"))
            .env("HOME", self.root.join("home"))
            .run()
            .ok()
    }

    /// A launcher into the same workspace, on this system or on busybox alone.
    pub fn launcher(&self, busybox: bool) -> String {
        let (root, bwrap) = (self.root.display(), tool("bwrap"));
        let drop_root = as_unprivileged();
        let system = if busybox { format!("{root}/busybox") } else { "/".to_owned() };
        format!(
            "{drop_root}{} --ro-bind {system} / --dev /dev --proc /proc --unshare-uts --hostname target --tmpfs /srv \
             --bind {root}/app {WORKSPACE} --bind {root}/home /srv/home --bind {root}/tmp /tmp --chdir / \
             --setenv HOME /srv/home --setenv PATH /usr/bin:/bin --unsetenv TMPDIR",
            bwrap.display()
        )
    }

    pub fn host_key(&self) -> String {
        fs::read_to_string(self.root.join("etc/host_key.pub")).unwrap()
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }
}

fn daemon(root: &Path, port: u16, options: &ServerOptions) -> Command {
    let mut jail = unprivileged("bwrap");
    jail.args([
        "--ro-bind",
        "/",
        "/",
        "--dev",
        "/dev",
        "--unshare-pid",
        "--proc",
        "/proc",
        "--tmpfs",
        "/srv",
        "--die-with-parent",
    ]);
    for (name, place) in [
        ("app", WORKSPACE),
        ("home", "/srv/home"),
        ("etc", "/srv/etc"),
        ("busybox", "/srv/busybox"),
        ("etc/passwd", "/etc/passwd"),
        ("etc/group", "/etc/group"),
        ("etc/shells", "/etc/shells"),
        ("tmp", "/tmp"),
    ] {
        jail.arg("--bind").arg(root.join(name)).arg(place);
    }
    if options.sees_test_tools || options.newest_openssh {
        jail.arg("--ro-bind").args([test_tool(""), test_tool("")]);
    }
    if !options.keeps_our_hostname {
        jail.args(["--unshare-uts", "--hostname", "target"]);
    }
    for name in options.lacks {
        for program in which::which_in_all(name, Some("/usr/local/bin:/usr/bin"), "/").unwrap() {
            jail.args(["--ro-bind", "/dev/null"]).arg(program.canonicalize().unwrap());
        }
    }
    if let Some(shell) = options.sh {
        jail.arg("--ro-bind").arg(tool(shell)).arg(Path::new("/bin/sh").canonicalize().unwrap());
    }
    if options.dropbear {
        jail.arg(tool("dropbear")).args([
            "-F",
            "-E",
            "-r",
            "/srv/etc/dropbear_key",
            "-P",
            "/srv/etc/pid",
            "-p",
            &format!("127.0.0.1:{port}"),
        ]);
    } else {
        let newest = options.newest_openssh.then(|| test_tool("openssh-10.5/bin/sshd"));
        jail.arg(newest.unwrap_or_else(|| tool("sshd"))).args([
            "-D",
            "-e",
            "-f",
            "/srv/etc/sshd_config",
            "-p",
            &port.to_string(),
        ]);
    }
    jail.stdin(Stdio::null()).stdout(Stdio::null());
    jail
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
        if std::thread::panicking() {
            eprintln!(
                "server log:\n{}",
                fs::read_to_string(self.root.join("etc/log")).unwrap_or_default()
            );
        }
    }
}
