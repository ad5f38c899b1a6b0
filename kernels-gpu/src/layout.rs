//! Telling which version of this crate a baked kernel's PTX was made with.
//!
//! A host launches a baked kernel with the arguments, tiles and shared memory of its own version.
//! PTX that was saved earlier may expect others, so it carries a stamp that the host compares.

/// A hash of the source that a host and a baked kernel must agree on.
pub const STAMP: u32 = hash(&[
    include_bytes!("bake.rs"),
    include_bytes!("block/signal.rs"),
    include_bytes!("block/tile.rs"),
    include_bytes!("grid/baked.rs"),
    include_bytes!("grid/direct.rs"),
    include_bytes!("grid/lines.rs"),
    include_bytes!("grid/polyval.rs"),
]);

/// FNV-1a, without the carriage returns that a checkout may add.
const fn hash(mut files: &[&[u8]]) -> u32 {
    let mut hash = 0x811c_9dc5_u32;
    while let [file, later @ ..] = files {
        let mut bytes = *file;
        while let [byte, rest @ ..] = bytes {
            if *byte != b'\r' {
                hash = (hash ^ *byte as u32).wrapping_mul(0x0100_0193);
            }
            bytes = rest;
        }
        files = later;
    }
    hash
}

/// Whether `ptx` holds the stamp of another version.
pub fn is_outdated(ptx: &str) -> bool {
    let mut stamps = ptx.lines().filter_map(|line| line.trim().strip_prefix("// firnace-layout "));
    stamps.any(|stamp| stamp.parse() != Ok(STAMP))
}
