//! Proves offline that a Kimi obeys reach.
//!
//! [`verify`] runs one turn of the real binary against a [`MockModel`], in a [`Scratch`] home, and
//! returns a [`Verdict`]. [`sentinel`] does the same to see that a refusal by the guard is obeyed.
//! For `kimi acp` and `kimi web`, the harness plays the editor or the browser too.

mod browser;
mod editor;
mod fake_target;
mod mock;
mod planted;
mod scratch;
pub mod sentinel;
mod verify;

pub use browser::WebClient;
pub use mock::{Call, MockModel, Request, Transcript};
pub use scratch::Scratch;
pub use verify::{Check, Outcome, Subject, Verdict, verify};
