//! Telling whether a baked kernel's PTX fits this version of the crate.
//!
//! A host launches a baked kernel with the arguments, tiles and shared memory of its own version.
//! PTX that was saved earlier may expect others, so it carries a stamp that the host compares.

/// The version of what a host and a baked kernel agree on.
///
/// Raise it when the arguments of the direct or the polynomial kernel change, in layout or in meaning,
/// or the work of a block, its shared memory, or the order of a sum. `tests/suite/layout.rs` notices
/// the changes that show in a size or an offset.
pub const STAMP: u32 = 1;

/// Whether `ptx` holds the stamp of another version.
pub fn is_outdated(ptx: &str) -> bool {
    let mut stamps = ptx.lines().filter_map(|line| line.trim().strip_prefix("// firnace-layout "));
    stamps.any(|stamp| stamp.parse() != Ok(STAMP))
}
