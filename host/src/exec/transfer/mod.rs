//! Host data through a GPU, in pieces.
//!
//! A call is cut into pieces that fit the memory budget ([`pieces`]). Several threads each take the
//! next piece and see it through a lane of their own ([`lanes`]): into pinned memory ([`staging`]),
//! up, through the kernels, down, and out to its place. While one waits, the others keep both copy
//! engines and the kernels busy. Memory that is already pinned skips the staging.

mod lanes;
mod pieces;
mod staging;
mod uncached;

pub(super) use lanes::Lanes;
pub(crate) use pieces::{Piece, Transfer};
