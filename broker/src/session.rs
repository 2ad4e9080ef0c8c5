//! Shares one login between processes.
//!
//! A named [`Session`] has a record in reach's folder, and a background process that [`keep`]s its
//! login and [`serve`]s it. Every other process uses it through a [`Client`].

mod client;
mod failure;
mod files;
mod keeper;
mod named;
mod sharing;

pub use client::{Client, Revive, greet};
pub use failure::{Failure, clear_remains};
pub use files::DEFAULT_NAME;
pub use keeper::keep;
pub use named::{Keeper, Login, Prompting, Record, Session, Settings, chosen_name};
pub use sharing::{Greeting, serve};
