//! The turns that a Kimi must pass. For `kimi acp` and `kimi web`, the harness plays the editor or the browser too.

mod browser;
mod editor;
mod plan;
mod planted;
pub mod sentinel;
mod verify;

pub use browser::WebClient;
pub use verify::verify;
