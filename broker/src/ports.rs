//! The target's ports that this process brings to its own machine's loopback.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reach_base::{Error, ErrorKind};
use reach_transport::{Address, Forward, lock};

use crate::usage::Usage;
use crate::{Info, Machine};

/// A port stays open for as long as the process lives, across any number of links.
pub struct Ports {
    machine: Arc<dyn Machine>,
    open: Mutex<Vec<Forward>>,
    usage: Arc<Usage>,
}

impl Ports {
    /// A connection through a port counts as `usage`.
    pub fn new(machine: Arc<dyn Machine>, usage: Arc<Usage>) -> Self {
        Self { machine, open: Mutex::default(), usage }
    }

    /// Those of the session too, if the machine is one.
    pub fn list(&self) -> Vec<Forward> {
        [self.machine.ports(), lock(&self.open).clone()].concat()
    }

    /// Tells a model how the user can open a server that it starts on the target.
    pub fn briefing(&self, operator_command: &str) -> String {
        if check_back_end(self.machine.info()).is_err() {
            return "reach cannot bring this target's ports to the user's machine, so a server that you \
                start is reachable only as the target's own network allows.\n"
            .to_owned();
        }
        let open = self.list().into_iter().map(|it| format!("On the user's machine, {it}.\n"));
        format!(
            "To let the user open a server that you start, bind it to localhost, and ask them to run \
         `{operator_command} forward PORT` in a terminal. It is then at \
         http://localhost:PORT for them.\n{}",
            open.collect::<String>()
        )
    }

    /// Does nothing for a port that leads there already.
    pub fn add(&self, forward: &Forward) -> Result<(), Error> {
        check_back_end(self.machine.info())?;
        if self.list().contains(forward) {
            return Ok(());
        }
        for listener in listen(forward)? {
            let (machine, usage, forward) =
                (self.machine.clone(), self.usage.clone(), forward.clone());
            std::thread::spawn(move || serve(&listener, &*machine, &usage, &forward));
        }
        lock(&self.open).push(forward.clone());
        Ok(())
    }
}

/// What a model hears of a port that was opened while it runs.
pub fn news(forward: &Forward) -> String {
    format!("On the user's machine, {forward} from now on.")
}

/// What else the operator should know about the ports that were just opened.
pub fn cautions(machine: &dyn Machine) -> Vec<String> {
    let address = machine.info().target.as_ref().map(|target| &target.address);
    let beyond = matches!(address, Some(Address::Beyond(..)))
        .then_some("ports are those of the ssh host, so a container has to publish its own there");
    let refused = machine.refuses_tunnels().then_some(
        "the server refused a trial tunnel, so forwarding may not work; see AllowTcpForwarding and PermitOpen in its sshd_config",
    );
    beyond.into_iter().chain(refused).map(str::to_owned).collect()
}

fn check_back_end(info: &Info) -> Result<(), Error> {
    let cannot = |problem: &str| Error::usage(format!("reach cannot forward ports {problem}"));
    match info.target.as_ref().map(|target| &target.address) {
        Some(address) if address.ssh().is_some() => Ok(()),
        None | Some(Address::Local) => {
            Err(cannot("from this machine to itself").with_hint("open the port as it is"))
        }
        Some(address) => Err(cannot(&format!("{address}, which is no ssh host")).with_hint(
            "publish the port with the engine's own means, such as `-p` or `kubectl port-forward`",
        )),
    }
}

/// On both loopbacks, or `localhost` could lead to another program.
fn listen(forward: &Forward) -> Result<Vec<TcpListener>, Error> {
    let mut listeners = Vec::new();
    for address in [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()] {
        match TcpListener::bind((address, forward.local)) {
            Ok(listener) => listeners.push(listener),
            Err(error) if address.is_ipv6() && error.kind() != io::ErrorKind::AddrInUse => {}
            Err(error) => return Err(cannot_listen(forward, &error)),
        }
    }
    Ok(listeners)
}

fn cannot_listen(forward: &Forward, error: &io::Error) -> Error {
    let Forward { local, port, .. } = forward;
    let problem = match error.kind() {
        io::ErrorKind::AddrInUse => format!("port {local} is already in use on this machine"),
        _ => format!("cannot listen on port {local} of this machine: {error}"),
    };
    let other = if *local < 1024 { local + 8000 } else { local.checked_add(1).unwrap_or(8000) };
    Error::new(ErrorKind::Other, problem)
        .with_hint(format!("choose another local port, as in `{other}:{port}`"))
}

fn serve(listener: &TcpListener, machine: &dyn Machine, usage: &Usage, forward: &Forward) {
    std::thread::scope(|scope| {
        for visitor in listener.incoming() {
            let Ok(visitor) = visitor else {
                // Out of descriptors, most likely, until a connection ends.
                std::thread::sleep(Duration::from_millis(50));
                continue;
            };
            scope.spawn(move || {
                usage.during(|| {
                    let carried = machine.tunnel(&visitor, forward);
                    tracing::debug!(port = forward.port, ?carried, "a tunnel has ended");
                });
            });
        }
    });
}
