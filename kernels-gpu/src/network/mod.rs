//! Sorting and selection networks: built by `const fn`, and unrolled into registers.
//!
//! A network is a fixed list of minima and maxima, so it has no branch, and the threads of a warp stay together.
//!
//! ```
//! use firnace_kernels::network::{median, select, sort};
//!
//! assert_eq!(sort([3, 1, 2, 0]), [0, 1, 2, 3]);
//! assert_eq!(median([9.0, -1.0, 4.0, 2.5, 7.0]), 4.0);
//! assert_eq!(select::<1, _, _>([30_u8, 10, 20]), 20);
//! ```

#[doc(hidden)]
pub mod build;

use build::{Action, Selection, Size, Step};

use crate::unroll::{Count, unroll_count};

/// The most values that [`sort`], [`select`] and [`median`] take.
pub const MOST_VALUES: usize = 64;

/// Room for the networks of those, and of the library's own kernels: steps before pruning, and values alive at once.
const MOST_STEPS: usize = 2400;
const MOST_SLOTS: usize = 160;

/// What a network compares: the integers, `f32` and `f64`. With a NaN among them, the result is some of the values.
pub trait Ordered: Copy {
    /// The smaller of the two.
    #[must_use]
    fn lesser(self, other: Self) -> Self;
    /// The larger of the two.
    #[must_use]
    fn greater(self, other: Self) -> Self;
}

macro_rules! ordered {
    ($($($type:ty),+: $min:path, $max:path;)*) => {$($(
        impl Ordered for $type {
            #[inline(always)]
            fn lesser(self, other: Self) -> Self {
                $min(self, other)
            }

            #[inline(always)]
            fn greater(self, other: Self) -> Self {
                $max(self, other)
            }
        }
    )+)*};
}

ordered! {
    u8, u16, u32, u64, i8, i16, i32, i64: Ord::min, Ord::max;
    f32, f64: crate::math::min, crate::math::max;
}

/// The values in rising order. More than [`MOST_VALUES`] do not compile.
///
/// ```compile_fail
/// firnace_kernels::network::sort([0_u32; 65]);
/// ```
#[inline(always)]
pub fn sort<T: Ordered, const N: usize>(values: [T; N]) -> [T; N] {
    const { assert!(N >= 1 && N <= MOST_VALUES, "a network takes 1 to 64 values") };
    let mut sorted = values;
    Network::<1, N, 1, 0, N>::run(|index| values[index], |rank, value| sorted[rank] = value);
    sorted
}

/// `sort(values)[RANK]`, without the comparisons that do not lead to it.
#[inline(always)]
pub fn select<const RANK: usize, T: Ordered, const N: usize>(values: [T; N]) -> T {
    const { assert!(RANK < N && N <= MOST_VALUES, "a rank is that of one of up to 64 values") };
    let mut selected = values[0];
    Network::<1, N, 1, RANK, 1>::run(|index| values[index], |_, value| selected = value);
    selected
}

/// `sort(values)[N / 2]`, likewise.
#[inline(always)]
pub fn median<T: Ordered, const N: usize>(values: [T; N]) -> T {
    const { assert!(N >= 1 && N <= MOST_VALUES, "a network takes 1 to 64 values") };
    let mut selected = values[0];
    Network::<1, N, 1, MIDDLE, 1>::run(|index| values[index], |_, value| selected = value);
    selected
}

/// As a network's `RANK`: half the number of values in a window.
#[doc(hidden)]
pub const MIDDLE: usize = usize::MAX;

/// The network for the [`Selection`] with these fields.
#[doc(hidden)]
pub struct Network<
    const SECTIONS: usize,
    const SECTION: usize,
    const WINDOWS: usize,
    const RANK: usize,
    const RANKS: usize,
>;

impl<
    const SECTIONS: usize,
    const SECTION: usize,
    const WINDOWS: usize,
    const RANK: usize,
    const RANKS: usize,
> Count for Network<SECTIONS, SECTION, WINDOWS, RANK, RANKS>
{
    const COUNT: usize = Self::BUILT.1.steps;
}

impl<
    const SECTIONS: usize,
    const SECTION: usize,
    const WINDOWS: usize,
    const RANK: usize,
    const RANKS: usize,
> Network<SECTIONS, SECTION, WINDOWS, RANK, RANKS>
{
    const BUILT: &'static ([Step; MOST_STEPS], Size) = &{
        let rank = if RANK == MIDDLE { SECTIONS * SECTION / 2 } else { RANK };
        let selection = Selection {
            sections: SECTIONS,
            section: SECTION,
            windows: WINDOWS,
            rank,
            ranks: RANKS,
        };
        let mut steps = [Step::NONE; MOST_STEPS];
        let size = selection.build(&mut steps, &mut [0; 2 * MOST_STEPS]).expect("it has room");
        assert!(size.slots <= MOST_SLOTS);
        (steps, size)
    };

    /// Gets input number `i` from `load(i)`, and gives result number `i` to `store(i, value)`.
    #[inline(always)]
    pub fn run<T: Ordered>(load: impl Fn(usize) -> T, mut store: impl FnMut(usize, T)) {
        let mut slots = [None::<T>; MOST_SLOTS];
        unroll_count::<Self>(
            #[cfg_attr(target_arch = "nvptx64", inline(always))]
            |index| {
                let Step { action, to, from: [a, b] } = Self::BUILT.0[index];
                let (to, a, b) = (to as usize, a as usize, b as usize);
                let value = |slot: usize| slots[slot].expect("a slot is written before it is read");
                match action {
                    Action::Load => slots[to] = Some(load(a)),
                    Action::Min => slots[to] = Some(value(a).lesser(value(b))),
                    Action::Max => slots[to] = Some(value(a).greater(value(b))),
                    Action::Store => store(to, value(a)),
                }
            },
        );
    }
}
