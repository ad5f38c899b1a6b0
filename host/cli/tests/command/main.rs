//! The built command, run as a user runs it. `FIRNACE_BIN` names it where the tests have been moved.

mod bench;
mod convolve;
mod errors;
mod kernels;
mod long_files;
mod named_types;
mod other_commands;
mod pipes;
mod radio;
mod recursive;
#[cfg(unix)]
mod whole_output;
mod workbench;
