//! One module for each family of commands. Each function returns the exit status.

pub mod agent;
pub mod allow;
pub mod copy;
pub mod doctor;
pub mod forward;
pub mod guard;
pub mod history;
pub mod kimi;
pub mod log;
pub mod manual;
pub mod run;
pub mod secrets;
pub mod session;
pub mod shell;
