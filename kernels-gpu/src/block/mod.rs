//! What the threads of a block do together.

pub mod bins;
pub mod branches;
pub mod dft;
pub mod fft;
pub mod frame_loads;
pub mod frames;
pub mod image_strips;
pub mod levels;
pub mod marks;
pub mod matrix;
pub mod plane;
pub mod probes;
pub mod register_dft;
pub mod scan;
pub mod screen;
pub mod segment;
pub mod signal;
pub mod staging;
pub mod stored;
pub mod strip;
pub mod tap_box;
pub mod tile;
