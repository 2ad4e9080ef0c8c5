//! The guard in a jail, through its library and through the real programs.

mod allowing;
mod boundaries;
mod budget;
mod checkpoints;
mod failures;
mod formats;
mod history;
mod hook;
mod live;
mod nesting;
mod restoring;
mod same_as_bash;
mod sudo;
mod transparency;
mod undo;
mod world;
