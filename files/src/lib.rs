//! A target's file system, and Kimi's client for it.
//!
//! A [`FileSystem`] is for an agent that asks reach itself, and [`kimi`] puts the same behind Kimi's own
//! tools. One survey of the target answers most of a tool call's questions, and a write or a search is
//! one more job.

mod cache;
mod error;
mod file_system;
pub mod kimi;
mod masked;
mod private;
mod query;
mod records;
mod search;
mod service;
mod skills;
mod state;
mod tree;
mod write;

pub use error::FileError;
pub use file_system::{FileSystem, Version, picture_type};
pub use records::{Entry, Kind, Stat};
