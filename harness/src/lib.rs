//! Proves offline that an agent obeys reach.
//!
//! It runs one turn of the real program against a [`MockModel`], in a [`Scratch`] home, and returns
//! a verdict: [`kimi::verify`] for Kimi, and [`stock::verify`] for Claude Code and Codex.

mod canaries;
mod fake_target;
pub mod kimi;
mod mock;
mod scratch;
pub mod stock;
mod wire;

pub use mock::{MockModel, Transcript};
pub use scratch::Scratch;
pub use wire::{Call, Request};
