//! All scheduling policy: events in, decisions out.

mod allocation;
mod amounts;

pub use allocation::{Allocation, Ceiling, Oversize, Source};
pub use amounts::{Amounts, CPU, MEMORY, MIB, show};
