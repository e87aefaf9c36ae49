//! Bobbin: YARN's capacity scheduling for Spark on Kubernetes.
//!
//! Scheduling policy lives in `engine`, which knows nothing of Kubernetes. ARCHITECTURE.md says what
//! each of the other modules is for, and which may use which.

mod api;
mod cli;
mod controllers;
mod gateway;
mod k8s;
mod offline;
mod shuffle;
mod spark;
mod staging;
mod submit;
mod table;
mod view;
mod web;
mod yarn;

pub use bobbin_engine as engine;
pub use cli::{run, run_shuffle};
