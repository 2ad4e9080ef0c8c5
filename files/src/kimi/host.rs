//! What the requests of one Kimi share, beside the target's files.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use super::border::Border;
use super::mcp::Servers;
use super::settings::Settings;
use crate::service::Service;

pub(super) struct Host {
    pub files: Arc<Service>,
    pub border: Border,
    pub settings: Settings,
    pub servers: Servers,
    pub withheld_tools: Mutex<BTreeSet<String>>,
}
