//! What every kernel needs around it: threads, interruption, vector dispatch and random streams.

mod isa;
mod job;
mod lanes;
mod matrix;
mod random;

pub use isa::Isa;
pub use job::{Interrupted, Job, Monitor, Workers};
pub use lanes::dot;
pub use matrix::{Matrix, MatrixError, OutOfMemory, OwnedMatrix, filled};
pub use random::{Stream, stream};
