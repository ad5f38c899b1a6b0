//! The built command, run as a user runs it. `FIRNACE_BIN` names it where the tests have been moved.

mod arrays;
mod bench;
mod convolve;
mod errors;
mod filter_files;
mod kernels;
mod long_files;
mod median;
mod named_types;
mod other_commands;
mod pipes;
mod radio;
mod recursive;
mod resampling;
mod responses;
mod sigmf;
mod spectra;
mod tables;
mod wav_metadata;
#[cfg(unix)]
mod whole_output;
mod workbench;
