//! What every kernel needs around it: threads, interruption, vector dispatch and random streams.

mod isa;
mod job;
mod matrix;
mod random;

pub use isa::Isa;
pub use job::{Checkpoint, Interrupted, Job, Monitor, Workers};
pub use matrix::{Matrix, MatrixError, OutOfMemory, OwnedMatrix, filled};
pub use random::{Stream, stream};
