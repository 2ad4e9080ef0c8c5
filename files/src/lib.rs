//! A target's file system, and Kimi's client for it.
//!
//! A [`FileSystem`] is for an agent that asks reach itself.
//!
//! The [`MODULES`] run inside Kimi and turn each call of its file and process services into a
//! request to a [`FileService`]. There a [`Border`] says which machine a path belongs to. One survey
//! of the target answers most of a tool call's questions, and a write or a search is one more job.

mod border;
mod cache;
mod error;
mod file_system;
mod local;
mod masked;
mod mcp;
mod project;
mod protocol;
mod query;
mod records;
mod requests;
mod search;
mod service;
mod settings;
mod skills;
mod start;
mod state;
mod tree;
mod write;

pub use border::Border;
pub use error::FileError;
pub use file_system::{FileSystem, Version, picture_type};
pub use local::serve_masking;
pub use protocol::{Entry, Kind, Stat};
pub use settings::Settings;
pub use start::FileService;

/// The paths and texts of the ES modules that run inside Kimi. The first, for `--import`, imports the others.
pub const MODULES: [(&str, &str); 10] = [
    ("client/wrap.mjs", include_str!("client/wrap.mjs")),
    ("client/agent.mjs", include_str!("client/agent.mjs")),
    ("client/conversations.mjs", include_str!("client/conversations.mjs")),
    ("client/notices.mjs", include_str!("client/notices.mjs")),
    ("client/page.mjs", include_str!("client/page.mjs")),
    ("client/local.mjs", include_str!("client/local.mjs")),
    ("client/skills.mjs", include_str!("client/skills.mjs")),
    ("client/tui.mjs", include_str!("client/tui.mjs")),
    ("client/web.mjs", include_str!("client/web.mjs")),
    ("client.mjs", include_str!("client.mjs")),
];
