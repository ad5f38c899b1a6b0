//! Whole kernels.

pub mod baked;
pub mod banded;
pub mod bank;
pub mod column;
pub mod direct;
pub mod folded;
pub mod lines;
pub mod multipass;
pub mod overlap_save;
pub mod phases;
pub mod polyval;
pub mod separable;
pub mod simple;
pub mod tables;
pub mod teams;
pub mod transpose;
