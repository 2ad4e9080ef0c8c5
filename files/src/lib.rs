//! Serves Kimi's file tools from the target, for `--files target`.
//!
//! [`CLIENT`] runs inside Kimi and turns each call of its file and process services into a request
//! to [`serve`]. There a [`Border`] says which machine a path belongs to. One survey of the target
//! answers most of a tool call's questions, and a write or a search is one more job.

mod border;
mod cache;
mod error;
mod protocol;
mod records;
mod search;
mod service;
mod write;

pub use border::Border;
pub use service::serve;

/// An ES module for Node's `--import`. It reads its settings from [`SETTINGS_VARIABLE`].
pub const CLIENT: &str = include_str!("client.mjs");
pub const SETTINGS_VARIABLE: &str = reach_base::env::REACH_SEAM.name;
