//! Small windows by [networks](crate::network): the common filters, each for a run of neighbouring outputs that share
//! their work, and any rank of a few samples.

use super::select::rank_among;
use super::tile::{Sweep, Tile};
use crate::block::signal::for_strided;
use crate::machine::{opaque, unknown_zero};
use crate::network::{Network, sort};
use crate::thread::keys::{Key, Keys};
use crate::{Thread, View, unroll, unroll_array, unroll_fold};

/// The most samples of a window that is sorted whole, and the outputs in its runs.
pub const FEW: usize = 16;
/// They are odd, as all runs along a line are, so that neighbouring threads meet in no bank.
pub const FEW_RUN: usize = 3;

/// The arguments of [`networks`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct NetworkArguments {
    /// The one sweep, along the window's slowest axis.
    pub sweep: Sweep,
    /// The tiles.
    pub tile: Tile,
    /// The samples in a section of a listed box, across that axis; or all those of another window.
    pub count: u32,
    /// Where they lie in the tile.
    pub places: [u32; FEW],
    /// The rank to select.
    pub rank: u32,
    /// Whether the kernel lists this box and rank.
    pub is_listed: bool,
    /// Whether NaNs are left out of another window.
    pub omits_nan: bool,
}

/// The windows that one kernel has networks for.
pub trait Windows {
    /// For each box: its sections, the samples in one, the rank, and the outputs in a run.
    const LISTED: &'static [[u32; 4]];
    /// Whether it takes other windows of a [`FEW`] samples.
    const SORTS_FEW: bool;

    /// Sweeps the listed box that the arguments name.
    fn sweep<M: Thread, K: Key>(thread: M, arguments: &NetworkArguments, has_nan: bool);
}

macro_rules! windows {
    ($($(#[$doc:meta])* $name:ident, few $few:literal: $($sections:literal x $section:literal rank $rank:literal by $run:literal),+;)*) => {$(
        $(#[$doc])*
        pub struct $name;

        impl Windows for $name {
            const LISTED: &'static [[u32; 4]] = &[$([$sections, $section, $rank, $run]),+];
            const SORTS_FEW: bool = $few;

            #[inline(always)]
            fn sweep<M: Thread, K: Key>(thread: M, arguments: &NetworkArguments, has_nan: bool) {
                $(if let [$sections, $section, $rank] = [arguments.sweep.window, arguments.count, arguments.rank] {
                    listed::<M, K, $sections, $section, $rank, $run>(thread, arguments, has_nan);
                })+
            }
        }
    )*};
}

windows! {
    /// The medians of short lines, the median and maximum of 3 x 3, and any other window of a few samples.
    Small, few true: 3 x 1 rank 1 by 9, 5 x 1 rank 2 by 9, 7 x 1 rank 3 by 9, 9 x 1 rank 4 by 9, 11 x 1 rank 5 by 9,
        3 x 3 rank 4 by 16, 3 x 3 rank 8 by 16;
    /// The medians of 4 x 4 to 6 x 6, and of 3 x 3 x 3.
    Medium, few false: 4 x 4 rank 8 by 4, 5 x 5 rank 12 by 4, 6 x 6 rank 18 by 4, 3 x 9 rank 13 by 4;
    /// The medians of 7 x 7 to 9 x 9.
    Large, few false: 7 x 7 rank 24 by 4, 8 x 8 rank 32 by 4, 9 x 9 rank 40 by 4;
}

/// Filters by one of the windows `W`.
#[inline(always)]
pub fn networks<M: Thread, K: Key, W: Windows>(thread: M, arguments: &NetworkArguments) {
    let has_nan = arguments.tile.load::<M, K>(thread);
    if arguments.is_listed || !W::SORTS_FEW {
        W::sweep::<M, K>(thread, arguments, has_nan);
    } else if arguments.count <= FEW as u32 / 2 {
        sorted::<M, K, { FEW / 2 }>(thread, arguments, has_nan);
    } else {
        sorted::<M, K, FEW>(thread, arguments, has_nan);
    }
    if W::SORTS_FEW && arguments.tile.rows_apart == 0 {
        arguments.tile.store::<M, K>(thread, arguments.tile.buffers::<M, K>(thread)[1]);
    }
}

/// A box whose sections have several samples goes down the rows, and stores its own outputs.
#[inline(always)]
fn listed<
    M: Thread,
    K: Key,
    const SECTIONS: usize,
    const SECTION: usize,
    const RANK: usize,
    const RUN: usize,
>(
    thread: M,
    arguments: &NetworkArguments,
    has_nan: bool,
) {
    let NetworkArguments { sweep, places, tile, .. } = arguments;
    let [from, to] = tile.buffers::<M, K>(thread);
    sweep.for_each(
        thread,
        #[inline(always)]
        |first, output| {
            // Without the zero, the loop around this would keep every offset in a register.
            let (stride, mut selected) = (sweep.stride + unknown_zero(), [K::low(0); RUN]);
            Network::<SECTIONS, SECTION, RUN, RANK, 1>::run(
                #[inline(always)]
                |index| {
                    let section = from.offset(first.into()).offset(((index / SECTION) as u32 * stride).into());
                    section.load(if index % SECTION == 0 { 0 } else { places[index % SECTION] })
                },
                #[inline(always)]
                |index, key| selected[index] = key,
            );
            if has_nan {
                let (Keys { largest, nan, .. }, mut sections_with_nans) = (tile.arrays.keys, 0_u32);
                for along in 0..opaque((SECTIONS + RUN - 1) as u32) {
                    let section = from.offset((first + along * stride).into());
                    let most = unroll_fold!(most = K::low(0), k in 0..SECTION => most.greater(section.load(places[k])));
                    sections_with_nans |= u32::from(most > K::low(largest)) << along;
                }
                unroll!(k in 0..RUN => if sections_with_nans >> k & ((1 << SECTIONS) - 1) != 0 {
                    selected[k] = K::low(nan);
                });
            }
            if SECTION > 1 {
                tile.store_run(thread, output, selected);
            } else {
                unroll!(k in 0..RUN => to.store(output + k as u32 * stride, selected[k]));
            }
        },
    );
}

/// Sorts each window of up to `N` samples.
#[inline(always)]
fn sorted<M: Thread, K: Key, const N: usize>(
    thread: M,
    arguments: &NetworkArguments,
    has_nan: bool,
) {
    let &NetworkArguments { ref sweep, ref places, ref tile, count, omits_nan, .. } = arguments;
    let ([from, to], Keys { largest, nan, .. }) = (tile.buffers::<M, K>(thread), tile.arrays.keys);
    sweep.for_each(
        thread,
        #[inline(always)]
        |first, output| {
            for_strided(
                0,
                sweep.run_stride,
                sweep.stride,
                #[inline(always)]
                |along| {
                    let window = from.offset((first + along).into());
                    let keys = sort(unroll_array!(k in 0..N => match (k as u32) < count {
                        true => window.load(places[k]),
                        false => K::low(u64::MAX),
                    }));
                    let mut rank = arguments.rank;
                    if has_nan {
                        let valid = unroll_fold!(valid = 0, k in 0..N => valid + u32::from(keys[k] <= K::low(largest)));
                        let is_nan = valid == 0 || (valid < count && !omits_nan);
                        rank = if is_nan { N as u32 } else { rank_among(valid, rank, count) };
                    }
                    let key = unroll_fold!(key = K::low(nan), k in 0..N => if opaque(rank) == k as u32 { keys[k] } else { key });
                    to.store(output + along, key);
                },
            );
        },
    );
}
