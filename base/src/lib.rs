//! What every other crate shares: the [`Error`] that people see, the variables in [`env`],
//! quoting for a [`shell`], and escaping [`text`] for a terminal.

pub mod env;
mod error;
pub mod paths;
pub mod shell;
pub mod text;

pub use error::{Error, ErrorKind, REFUSED, TRANSPORT_FAILURE};
