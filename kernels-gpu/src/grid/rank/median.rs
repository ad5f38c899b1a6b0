//! The common small medians, each by a [network](crate::network) that serves a run of neighbouring outputs.

use super::tile::{Sweep, Tile};
use crate::machine::{opaque, unknown_zero};
use crate::network::{MIDDLE, Network};
use crate::thread::keys::{Key, Keys};
use crate::{Thread, View, unroll_fold};

/// The most samples in a section of a window.
pub const MOST_IN_SECTION: usize = 9;

/// The arguments of [`median`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct MedianArguments {
    /// The one sweep, along the window's slowest axis.
    pub sweep: Sweep,
    /// The samples in each section of the window across that axis.
    pub in_section: u32,
    /// Where those lie in the tile.
    pub section: [u32; MOST_IN_SECTION],
    /// The tiles.
    pub tile: Tile,
}

/// The windows that one kernel has networks for.
pub trait Windows {
    /// For each: its sections, the samples in one, and the outputs in a run.
    const LIST: &'static [[u32; 3]];

    /// Sweeps the one that the arguments name.
    fn sweep<M: Thread, K: Key>(thread: M, arguments: &MedianArguments, has_nan: bool);
}

macro_rules! windows {
    ($($(#[$doc:meta])* $name:ident: $($sections:literal x $section:literal by $run:literal),+;)*) => {$(
        $(#[$doc])*
        pub struct $name;

        impl Windows for $name {
            const LIST: &'static [[u32; 3]] = &[$([$sections, $section, $run]),+];

            #[inline(always)]
            fn sweep<M: Thread, K: Key>(thread: M, arguments: &MedianArguments, has_nan: bool) {
                $(if let [$sections, $section] = [arguments.sweep.window, arguments.in_section] {
                    sweep::<M, K, $sections, $section, $run>(thread, arguments, has_nan);
                })+
            }
        }
    )*};
}

// Along a line a run is odd, so that neighbouring threads meet in no bank.
windows! {
    /// Short lines, and 3 x 3.
    Small: 3 x 1 by 9, 5 x 1 by 9, 7 x 1 by 9, 9 x 1 by 9, 11 x 1 by 9, 3 x 3 by 8;
    /// 5 x 5 and 3 x 3 x 3.
    Medium: 5 x 5 by 4, 3 x 9 by 4;
    /// 7 x 7 and 9 x 9.
    Large: 7 x 7 by 4, 9 x 9 by 4;
}

/// Takes the median over one of the windows `W`.
#[inline(always)]
pub fn median<M: Thread, K: Key, W: Windows>(thread: M, arguments: &MedianArguments) {
    let has_nan = arguments.tile.load::<M, K>(thread);
    W::sweep::<M, K>(thread, arguments, has_nan);
    arguments.tile.store::<M, K>(thread, thread.shared(arguments.tile.buffers[1]));
}

#[inline(always)]
fn sweep<M: Thread, K: Key, const SECTIONS: usize, const SECTION: usize, const RUN: usize>(
    thread: M,
    arguments: &MedianArguments,
    has_nan: bool,
) {
    let MedianArguments { sweep, section, tile, .. } = arguments;
    sweep.for_each(
        thread,
        tile.buffers::<M, K>(thread),
        #[inline(always)]
        |samples, outputs| {
            // Without the zero, the loop around this would keep every offset in a register.
            let stride = sweep.stride + unknown_zero();
            let sample = |along: u32, across: usize| {
                let section_start = samples.offset(opaque(along * stride).into());
                if across == 0 { section_start.load(0) } else { section_start.load(section[across]) }
            };
            Network::<SECTIONS, SECTION, RUN, MIDDLE, 1>::run(
                #[inline(always)]
                |index| sample((index / SECTION) as u32, index % SECTION),
                #[inline(always)]
                |index, key| outputs.store(index as u32 * stride, key),
            );
            if has_nan {
                let (Keys { largest, nan, .. }, samples) = (tile.arrays.keys, samples.offset(unknown_zero().into()));
                let mut since_nan = SECTIONS as u32;
                for along in 0..opaque((SECTIONS + RUN - 1) as u32) {
                    let most = unroll_fold!(most = K::low(0), k in 0..SECTION => most.greater(samples.load(along * stride + section[k])));
                    since_nan = if most > K::low(largest) { 0 } else { since_nan + 1 };
                    if since_nan < SECTIONS as u32 && along + 1 >= SECTIONS as u32 {
                        outputs.store((along + 1 - SECTIONS as u32) * stride, K::low(nan));
                    }
                }
            }
        },
    );
}
