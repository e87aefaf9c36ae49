//! The operator's controllers. Each turns watches or requests into calls, and results into writes.

pub mod application;
pub mod owners;
pub mod scheduler;
pub mod webhook;
