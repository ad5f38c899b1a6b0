//! What the threads of a block do together.

pub mod fft;
pub mod marks;
pub mod matrix;
pub mod segment;
pub mod signal;
pub mod strip;
pub mod tile;
