//! Brings an [`crate::Operator`] what the person at the keyboard does in Kimi.
//!
//! [`CLIENT`] runs inside Kimi and is called by the patched bundle. It asks over a [`Channel`].

mod channel;
mod protocol;

pub(crate) use channel::Channel;

/// An ES module for Node's `--import`.
pub(crate) const CLIENT: &str = include_str!("keyboard/client.mjs");
