//! Replaces secrets with placeholders on the way to a model, and turns them back on the way out.
//!
//! A [`Vault`] knows some secrets by their form, such as a token or a private key, and others
//! because it has been [taught](Vault::learn) the [`Variable`]s or the [`files`] that hold them. A [`Masker`] finds
//! both kinds in a stream. A placeholder stands for exactly the bytes that it replaced, and the
//! vault puts those back into a [file](Vault::restore_in_file) or a
//! [command line](Vault::restore_in_line), or says why it [`CannotRestore`] them.
//!
//! Nothing here touches a file or a connection, and no secret is ever stored.

mod colours;
mod env_file;
pub mod files;
mod formats;
mod json;
mod masker;
mod names;
mod placeholder;
mod reader;
mod restore;
mod scanner;
mod sighting;
mod surroundings;
mod values;
mod variables;
mod vault;

pub use masker::Masker;
pub use placeholder::PREFIX;
pub use restore::{CannotRestore, Use};
pub use variables::Variable;
pub use vault::{Extent, Source, Vault};
