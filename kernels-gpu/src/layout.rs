//! Telling whether a baked kernel's PTX fits this version of the crate.
//!
//! A host launches a baked kernel with the arguments, tiles and shared memory of its own version.
//! PTX that was saved earlier may expect others, so it carries a stamp that the host compares. The
//! stamp is computed from those sizes and offsets, which are therefore free to change.

use core::mem::offset_of;

use crate::block::signal::EdgeRule;
use crate::grid::direct::{self, DirectArguments};
use crate::grid::polyval::{self, PolyvalArguments};

/// Raise this for a change to the direct or the polynomial kernel that moves no size or offset: in the
/// meaning of an argument, or in the order of a sum.
const REVISION: usize = 1;

/// The offsets of some fields, then the size of the whole.
macro_rules! offsets {
    ($type:ty: $($($field:ident).+),*) => {
        &[$(offset_of!($type, $($field).+),)* size_of::<$type>()]
    };
}

/// A hash of what a host and a baked kernel agree on.
pub const STAMP: u32 = hash(&[
    &[REVISION, direct::VECTORS, polyval::VECTORS, polyval::THREADS as usize],
    &[direct::shared_bytes::<f32, f32>(128, 8) as usize],
    &[
        EdgeRule::Constant as _,
        EdgeRule::Nearest as _,
        EdgeRule::Reflect as _,
        EdgeRule::Mirror as _,
        EdgeRule::Wrap as _,
    ],
    offsets!(DirectArguments<f32, f32>:
        lines.input.span, lines.input.outer, lines.input.along, lines.output,
        lines.extent.samples, lines.extent.rule, lines.extent.fill,
        lines.origin, lines.length, lines.lookahead,
        filters.span, filters.per_outer, filters.taps, tiles, stage
    ),
    offsets!(PolyvalArguments<f32>: input, output, coefficients),
]);

/// FNV-1a, a number at a time.
const fn hash(mut lists: &[&[usize]]) -> u32 {
    let mut state: u32 = 0x811c_9dc5;
    while let [list, later_lists @ ..] = lists {
        let mut numbers = *list;
        while let [number, later_numbers @ ..] = numbers {
            state = (state ^ *number as u32).wrapping_mul(0x0100_0193);
            numbers = later_numbers;
        }
        lists = later_lists;
    }
    state
}

/// Whether a baked kernel's `ptx` lacks the stamp of this version.
pub fn is_outdated(ptx: &str) -> bool {
    let stamp = ptx.lines().find_map(|line| line.trim().strip_prefix("// firnace-layout "));
    stamp.is_none_or(|stamp| stamp.parse() != Ok(STAMP))
}
