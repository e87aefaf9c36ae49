//! The Spark controller.
