//! Kimi's client, and the service that answers it.
//!
//! The [`MODULES`] run inside Kimi and turn each call of its file and process services into a
//! request to a [`FileService`]. There a [`Border`] says which machine a path belongs to.

mod border;
mod host;
mod local;
mod mcp;
mod project;
mod protocol;
mod requests;
mod settings;
mod start;

pub use border::Border;
pub use local::serve_masking;
pub use settings::Settings;
pub use start::FileService;

/// The paths and texts of the ES modules that run inside Kimi. The first, for `--import`, imports the others.
pub const MODULES: [(&str, &str); 10] = [
    ("client/wrap.mjs", include_str!("kimi/client/wrap.mjs")),
    ("client/agent.mjs", include_str!("kimi/client/agent.mjs")),
    ("client/conversations.mjs", include_str!("kimi/client/conversations.mjs")),
    ("client/notices.mjs", include_str!("kimi/client/notices.mjs")),
    ("client/page.mjs", include_str!("kimi/client/page.mjs")),
    ("client/local.mjs", include_str!("kimi/client/local.mjs")),
    ("client/skills.mjs", include_str!("kimi/client/skills.mjs")),
    ("client/tui.mjs", include_str!("kimi/client/tui.mjs")),
    ("client/web.mjs", include_str!("kimi/client/web.mjs")),
    ("client.mjs", include_str!("kimi/client.mjs")),
];
