//! Prepares and starts Kimi.
//!
//! A [`Layout`] says where everything lives. [`Node`] and [`Kimi`] are the programs, which
//! [`install`] can fetch. A [`ManagedHome`] is the `KIMI_CODE_HOME` for one machine and workspace,
//! and a [`Launch`] puts them together with a broker, by a [`Plan`]. [`verdicts`] remembers what was proved.
//! An [`Operator`] hears what the person at the keyboard does in that Kimi, and [`acp`] connects an editor.

pub mod acp;
mod arguments;
mod briefing;
mod client;
pub mod config;
mod features;
mod home;
pub mod install;
pub mod judged;
mod kimi;
mod launch;
mod layout;
mod modes;
mod node;
mod operator;
mod overlay;
mod plan;
mod progress;
mod supervise;
pub mod verdicts;

pub use arguments::{Invocation, accept_arguments, check_arguments};
pub use home::ManagedHome;
pub use kimi::{Kimi, sha256};
pub use launch::{Launch, Shell};
pub use layout::Layout;
pub use modes::{Files, Front};
pub use node::Node;
pub use operator::{Operator, Reply, RewindOffer};
pub use plan::Plan;
pub use reach_broker::{hinted, store};
pub use reach_patcher::Feature;
pub use supervise::supervise;
