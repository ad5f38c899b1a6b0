//! NVIDIA GPUs, through `cust`. No type of `cust` leaves this folder.

#![allow(unsafe_code)]

mod cards;
mod context;
mod copy;
mod driver;
mod error;
mod handles;
mod memory;
mod module;
mod pinned;
mod stream;
mod trip;

pub(crate) use cards::{count, list};
pub(crate) use error::is_unfit;
pub(crate) use stream::Cuda;
