//! What the threads of a block do together.

pub mod branches;
pub mod fft;
pub mod marks;
pub mod matrix;
pub mod plane;
pub mod scan;
pub mod segment;
pub mod signal;
pub mod staging;
pub mod stored;
pub mod strip;
pub mod tile;
