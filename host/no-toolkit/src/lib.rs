//! Stands in for the crate that `cust`'s build script calls, which stops unless it finds a CUDA
//! toolkit. firnace opens the driver at run time, so there is nothing to find or to link.

/// Asks the linker for nothing.
pub fn include_cuda() {}
