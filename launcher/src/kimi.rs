//! Kimi Code.
//!
//! [`Node`] and [`Kimi`] are the programs, which [`install`] can fetch. A [`ManagedHome`] is the
//! `KIMI_CODE_HOME` for one machine and workspace, and a [`Launch`] puts them together with a broker,
//! by a [`Plan`]. [`verdicts`] remembers what was proved, and [`acp`] connects an editor.

pub mod acp;
mod agent;
mod arguments;
mod briefing;
mod bundle;
mod client;
pub mod config;
mod features;
mod front;
mod home;
pub mod install;
pub mod judged;
mod keyboard;
mod launch;
mod node;
mod overlay;
mod plan;
mod toolchain;
pub mod verdicts;

pub use agent::KimiCode;
pub use arguments::Invocation;
pub use bundle::Kimi;
pub use front::Front;
pub use home::ManagedHome;
pub use launch::Launch;
pub use node::Node;
pub use plan::Plan;
use reach_patcher::Feature;
pub use toolchain::{Subject, Toolchain, note_unknown_tools, require_sites};
