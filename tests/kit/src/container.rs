use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use crate::server::as_unprivileged;
use crate::{Run, Server, WORKSPACE, signal, tool, unprivileged};

/// A rootless podman container named `app`, of busybox alone, with a server's workspace and `/tmp`.
pub struct Container {
    /// Holds a `podman` that uses this container's own storage.
    pub bin: PathBuf,
}

impl Container {
    pub fn start(server: &Server) -> Self {
        let (root, bin) = (server.root.display(), server.root.with_file_name("bin"));
        server.sh("cd ..; mkdir -m 700 engine engine/home engine/run");
        fs::create_dir(&bin).unwrap();
        let podman = format!(
            "#!/bin/sh\nexec {}env HOME={root}/engine/home XDG_RUNTIME_DIR={root}/engine/run PATH=/usr/bin:/usr/sbin {} \
             --runtime {} --storage-driver vfs --cgroup-manager cgroupfs --events-backend none --log-level fatal \"$@\"\n",
            as_unprivileged().replace("setpriv", "env -C / setpriv"),
            tool("podman").display(),
            tool("runc").display()
        );
        fs::write(bin.join("podman"), podman).unwrap();
        fs::set_permissions(bin.join("podman"), fs::Permissions::from_mode(0o755)).unwrap();
        let container = Self { bin };
        let run = format!(
            "run -d --name app --hostname target --network none -e HOME=/srv/home -v {root}/app:{WORKSPACE} \
             -v {root}/home:/srv/home -v {root}/tmp:/tmp --rootfs {root}/busybox sleep 600"
        );
        container.podman(&run).run().ok();
        container
    }

    /// For `PATH`.
    pub fn path(&self) -> String {
        format!("{}:/usr/bin:/bin", self.bin.display())
    }

    fn podman(&self, arguments: &str) -> std::process::Command {
        let mut podman = std::process::Command::new(self.bin.join("podman"));
        podman.args(arguments.split_whitespace());
        podman
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        self.podman("rm -f -t 0 app").run();
        // Podman leaves a process behind to hold its namespace.
        let record = self.bin.with_file_name("far/engine/run/libpod/tmp/pause.pid");
        let pause = unprivileged("cat").arg(record).run().stdout.trim().parse();
        pause.into_iter().for_each(|pid| signal(pid, rustix::process::Signal::KILL));
    }
}
