//! The node-side cleaner of shuffle files.
