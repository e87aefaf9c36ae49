//! The custom resources, their validation, and their translation to the engine's types.

pub mod application;
pub mod labels;
pub mod quantity;
pub mod terms;
