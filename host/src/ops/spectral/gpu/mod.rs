//! Spectra on a GPU: the choice of kernels, their tables, and their launches.

mod block_dft;
pub(super) mod factors;
pub(super) mod forward;
pub(super) mod inverse;
mod launch;
mod recipe;
mod register_dft;
pub(super) mod tables;
pub(super) mod transform;
