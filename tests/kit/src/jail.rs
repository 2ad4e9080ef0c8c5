//! A throwaway machine for destructive tests: unprivileged, offline, and with a read-only system.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use crate::{Ran, Run, descendants, eventually, tool, unprivileged};

/// The workspace in the world of `fixture.sh`.
pub const PROJECT: &str = "/world/home/project";
pub const SYSTEM: [&str; 6] = ["/usr", "/etc", "/bin", "/sbin", "/lib", "/lib64"];

/// What every jail gets at `/opt/kit`: the programs, a pristine `world`, an ssh `key` and a `passwd`.
pub struct Kit(pub PathBuf);

/// A running jail with a real sudo.
pub struct SudoMachine {
    jail: Child,
    /// Its first process, whose end is the jail's.
    inside: u32,
}

impl SudoMachine {
    /// For `--via`: runs a command there, as its user.
    pub fn launcher(&self) -> String {
        format!(
            "nsenter --target {} --user --mount --net --pid --root --wd setpriv --reuid=1000 --regid=1000 --clear-groups \
             env -i PATH=/opt/sudo:/usr/bin:/bin HOME=/world/home TMPDIR=/world/tmp",
            self.inside
        )
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let launch = format!("{} sh -ec \"$0\"", self.launcher());
        Command::new("sh").args(["-c", &launch, script]).run().ok()
    }
}

impl Drop for SudoMachine {
    fn drop(&mut self) {
        let inside = rustix::process::Pid::from_raw(self.inside as i32).unwrap();
        let _ = rustix::process::kill_process(inside, rustix::process::Signal::KILL);
        let _ = self.jail.wait();
    }
}

impl Kit {
    /// It is made once for each build, where a user without rights can read it.
    pub fn of(reach: &str) -> Self {
        let mut name = DefaultHasher::new();
        reach.hash(&mut name);
        let kit = Self(format!("/tmp/reach-test-kit-{:x}", name.finish()).into());
        let programs = [PathBuf::from(reach), Path::new(reach).with_file_name("reach-shim")];
        let turn = fs::File::open(reach).unwrap();
        turn.lock().unwrap();
        let built =
            programs.each_ref().map(|program| program.metadata().unwrap().modified().unwrap());
        let stamp = format!("{built:?}{}", include_str!("fixture.sh"));
        if fs::read_to_string(kit.0.join("stamp")).ok().as_ref() != Some(&stamp) {
            kit.build(&programs);
            fs::write(kit.0.join("stamp"), stamp).unwrap();
        }
        kit
    }

    fn build(&self, programs: &[PathBuf]) {
        let _ = fs::remove_dir_all(&self.0);
        fs::create_dir_all(self.0.join("bin")).unwrap();
        for program in programs {
            fs::copy(program, self.0.join("bin").join(program.file_name().unwrap())).unwrap();
        }
        Command::new("chmod").args(["-R", "a+rX"]).arg(&self.0).run().ok();
        fs::set_permissions(&self.0, fs::Permissions::from_mode(0o777)).unwrap();
        let set_up = "mkdir world; ssh-keygen -q -t ed25519 -N '' -f key
            echo \"tester:*:$(id -u):$(id -g)::/world/home:/bin/sh\" > passwd";
        unprivileged("sh").current_dir(&self.0).args(["-ec", set_up]).run().ok();
        let mut jail = self.jail(&SYSTEM);
        jail.arg("--bind").arg(self.0.join("world")).arg("/world");
        jail.args(["sh", "-c", include_str!("fixture.sh"), "sh", "/world"]).run().ok();
    }

    pub fn run_with_sudo(&self, rule: &str, files: &str, script: &str) -> Ran {
        self.start_with_sudo(rule, files, script).wait_with_output().unwrap().into()
    }

    /// The same jail, kept open as a target.
    pub fn machine_with_sudo(&self, files: &str) -> SudoMachine {
        let mut jail = self.start_with_sudo("ALL", files, "echo ready && exec sleep 600");
        let mut first_line = String::new();
        BufReader::new(jail.stdout.take().unwrap()).read_line(&mut first_line).unwrap();
        assert_eq!(first_line, "ready\n", "{:?}", jail.wait_with_output());
        SudoMachine { inside: descendants(jail.id())[0], jail }
    }

    /// Starts `sudo.sh`. bubblewrap forbids setuid programs, so this jail is a user namespace of many
    /// ids, none of which has any rights on this machine.
    fn start_with_sudo(&self, rule: &str, files: &str, script: &str) -> Child {
        tool("sudo");
        let is_root = rustix::process::geteuid().is_root();
        let mut jail = unprivileged("unshare");
        jail.args(if is_root { &["--user"][..] } else { &["--map-root-user", "--map-auto"] });
        jail.args([
            "sh",
            "-c",
            "read -r _; exec unshare --mount --net --pid --kill-child sh -c \"$@\" </dev/null",
            "sh",
        ]);
        jail.args([include_str!("sudo.sh"), "sh"]).arg(&self.0).args([rule, files, script]);
        let mut jail = jail
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        if is_root {
            let process = PathBuf::from(format!("/proc/{}", jail.id()));
            let namespace = |process: &Path| fs::read_link(process.join("ns/user")).ok();
            eventually("the namespace exists", || {
                namespace(&process) != namespace(Path::new("/proc/self"))
            });
            for map in ["uid_map", "gid_map"] {
                fs::write(process.join(map), "0 65534 1\n1 3000000 2000\n").unwrap();
            }
        }
        let _ = jail.stdin.take().unwrap().write_all(b"\n");
        jail
    }

    /// bubblewrap with these folders of this machine, read-only. More options may follow.
    pub fn jail(&self, system: &[&str]) -> Command {
        keep_descriptors_to_ourselves();
        let mut jail = unprivileged("bwrap");
        jail.args(["--unshare-all", "--die-with-parent", "--new-session"]);
        jail.args(["--dev", "/dev", "--proc", "/proc"]);
        for folder in system {
            jail.args(["--ro-bind-try", folder, folder]);
        }
        jail.arg("--ro-bind").arg(&self.0).arg("/opt/kit");
        jail.envs([
            ("HOME", "/world/home"),
            ("TMPDIR", "/world/tmp"),
            ("REACH_HOME", "/state"),
            ("PATH", "/usr/bin:/bin:/usr/local/bin:/opt/kit/bin"),
        ]);
        jail
    }
}

/// What the test runner left open would show in a jail, and not in an ssh login there.
fn keep_descriptors_to_ourselves() {
    let names = fs::read_dir("/proc/self/fd").unwrap().flatten().map(|entry| entry.file_name());
    for number in names.filter_map(|name| name.to_str()?.parse().ok()).filter(|&it| it > 2) {
        // SAFETY: this only sets a flag, which fails if the descriptor has closed meanwhile.
        let descriptor = unsafe { std::os::fd::BorrowedFd::borrow_raw(number) };
        let _ = rustix::io::fcntl_setfd(descriptor, rustix::io::FdFlags::CLOEXEC);
    }
}
