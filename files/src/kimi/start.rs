//! Starts the service for one launch.

use std::io;
use std::sync::Arc;

use reach_broker::{Executor, Outcome, Server};
use reach_shim::Project;
use reach_transport::{Cancel, Streams, lock};

use super::host::Host;
use super::{Border, Settings};
use crate::service::Service;

/// Dropping it ends the service, and removes the copies of the user's skills.
pub struct FileService {
    pub server: Server,
    host: Arc<Host>,
}

impl FileService {
    pub fn start(executor: Arc<Executor>, border: Border, settings: Settings) -> io::Result<Self> {
        let files =
            Arc::new(Service::new(executor, border.private(), settings.skill_copies.clone()));
        let (servers, withheld_tools) = Default::default();
        let host = Arc::new(Host { files, border, settings, servers, withheld_tools });
        Ok(Self { server: listen(host.clone())?, host })
    }

    pub fn project(&self) -> Arc<dyn Project> {
        self.host.clone()
    }

    /// A line for each part of the project's settings that Kimi will go without.
    pub fn omissions(&self, is_trusted: bool, loads_skills: bool) -> Vec<String> {
        self.host.omissions(is_trusted, loads_skills)
    }

    /// The tools that Kimi has wanted to offer so far, and that reach does not know.
    pub fn withheld_tools(&self) -> Vec<String> {
        lock(&self.host.withheld_tools).iter().cloned().collect()
    }
}

impl Drop for FileService {
    fn drop(&mut self) {
        self.host.files.remove_skill_copies();
    }
}

fn listen(host: Arc<Host>) -> io::Result<Server> {
    host.survey_for_start();
    Server::start(move |client| drop(host.converse(client)))
}

impl Project for Host {
    fn serve(&self, key: &str, streams: Streams, cancel: &Cancel) -> Option<Outcome> {
        Some(self.files.executor.run_server(&self.servers.get(key)?, streams, cancel))
    }

    fn provide_for(&self, line: &str) -> Result<(), String> {
        self.files.copy_skills_named_in(line).map_err(|error| error.message)
    }
}
