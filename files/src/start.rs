//! Starts the service for one launch.

use std::io;
use std::sync::Arc;

use reach_broker::{Executor, Outcome, Server};
use reach_shim::Project;
use reach_transport::{Cancel, Streams, lock};

use crate::service::Service;
use crate::{Border, Settings};

/// Dropping it ends the service, and removes the copies of the user's skills.
pub struct FileService {
    pub server: Server,
    service: Arc<Service>,
}

impl FileService {
    pub fn start(executor: Arc<Executor>, border: Border, settings: Settings) -> io::Result<Self> {
        let service = Arc::new(Service::new(executor, border, settings));
        Ok(Self { server: listen(service.clone())?, service })
    }

    pub fn project(&self) -> Arc<dyn Project> {
        self.service.clone()
    }

    /// A line for each part of the project's settings that Kimi will go without.
    pub fn omissions(&self, is_trusted: bool, loads_skills: bool) -> Vec<String> {
        self.service.omissions(is_trusted, loads_skills)
    }

    /// The tools that Kimi has wanted to offer so far, and that reach does not know.
    pub fn withheld_tools(&self) -> Vec<String> {
        lock(&self.service.withheld_tools).iter().cloned().collect()
    }
}

impl Drop for FileService {
    fn drop(&mut self) {
        self.service.remove_skill_copies();
    }
}

fn listen(service: Arc<Service>) -> io::Result<Server> {
    service.survey_for_start();
    Server::start(move |client| drop(service.converse(client)))
}

impl Project for Service {
    fn serve(&self, key: &str, streams: Streams, cancel: &Cancel) -> Option<Outcome> {
        Some(self.executor.run_server(&self.servers.get(key)?, streams, cancel))
    }

    fn provide_for(&self, line: &str) -> Result<(), String> {
        self.copy_skills_named_in(line).map_err(|error| error.message)
    }
}
