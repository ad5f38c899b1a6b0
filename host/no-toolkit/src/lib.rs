//! Stands in for the crate that `cust`'s build script calls, which stops unless it finds a CUDA
//! toolkit. firnace opens the driver at run time, so there is nothing to find or to link.

use std::path::PathBuf;

/// Asks the linker for nothing.
pub fn include_cuda() {}

/// No folder, which tells firnace's own build script that nobody asks for `-lcuda`.
pub fn find_cuda_lib_dirs() -> Vec<PathBuf> {
    Vec::new()
}
