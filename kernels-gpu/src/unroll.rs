//! Loops unrolled by const generics.
//!
//! A run of 2^k steps is two runs of half as many, and the bits of `N` choose the runs. That needs
//! no recursion limit and no unstable feature. A GPU inlines all of it. A host runs the same code,
//! but inlines only what pays, which keeps simulated kernels quick to compile.

use core::ops::Range;

macro_rules! doublings {
    ($($whole:ident = 2 * $half:ident of $count:literal;)*) => {$(
        #[cfg_attr(target_arch = "nvptx64", inline(always))]
        #[cfg_attr(not(target_arch = "nvptx64"), inline)]
        fn $whole(first: usize, body: &mut impl FnMut(usize)) {
            $half(first, body);
            $half(first + $count, body);
        }
    )*};
}

#[inline(always)]
fn run_1(first: usize, body: &mut impl FnMut(usize)) {
    body(first);
}

doublings! {
    run_2 = 2 * run_1 of 1;
    run_4 = 2 * run_2 of 2;
    run_8 = 2 * run_4 of 4;
    run_16 = 2 * run_8 of 8;
    run_32 = 2 * run_16 of 16;
    run_64 = 2 * run_32 of 32;
    run_128 = 2 * run_64 of 64;
    run_256 = 2 * run_128 of 128;
    run_512 = 2 * run_256 of 256;
    run_1024 = 2 * run_512 of 512;
    run_2048 = 2 * run_1024 of 1024;
    run_4096 = 2 * run_2048 of 2048;
}

macro_rules! runs {
    ($all:expr, $body:ident) => {
        const { assert!($all < 8192, "unroll takes at most 8191 steps; nest it for more") };
        runs!($all, $body: run_4096 4096 run_2048 2048 run_1024 1024 run_512 512 run_256 256 run_128 128);
        runs!($all, $body: run_64 64 run_32 32 run_16 16 run_8 8 run_4 4 run_2 2 run_1 1);
    };
    ($all:expr, $body:ident: $($run:ident $count:literal)*) => {$(
        if const { $all & $count != 0 } {
            $run($all & !(2 * $count - 1), &mut $body);
        }
    )*};
}

/// Calls `body(0)`, `body(1)`, ... `body(N - 1)` with no loop, for `N` up to 8,191.
///
/// Once the body is inlined its index is a constant: branches on it vanish, and arrays indexed by
/// it stay in registers. The compiler may decline to inline a large closure, so prefer
/// [`unroll!`](crate::unroll!), which forces it.
///
/// ```
/// let mut squares = [0; 4];
/// firnace_kernels::unroll::<4>(|i| squares[i] = i * i);
/// assert_eq!(squares, [0, 1, 4, 9]);
/// ```
///
/// A larger `N` does not compile:
///
/// ```compile_fail
/// firnace_kernels::unroll::<8192>(|_| {});
/// ```
#[inline(always)]
pub fn unroll<const N: usize>(mut body: impl FnMut(usize)) {
    runs!(N, body);
}

/// A count that is computed from const generics, and so cannot be one itself.
pub(crate) trait Count {
    const COUNT: usize;
}

/// [`unroll()`] for such a count.
#[inline(always)]
pub(crate) fn unroll_count<C: Count>(mut body: impl FnMut(usize)) {
    runs!(C::COUNT, body);
}

/// Folds `0..N` into a value with no loop. [`unroll_fold!`](crate::unroll_fold!) forces the body inline.
#[inline(always)]
pub fn unroll_fold<const N: usize, A: Copy>(first: A, mut body: impl FnMut(A, usize) -> A) -> A {
    let mut value = first;
    crate::unroll!(index in 0..N => value = body(value, index));
    value
}

/// Builds `[body(0), body(1), ...]` with no loop. [`unroll_array!`](crate::unroll_array!) forces the
/// body inline.
#[inline(always)]
pub fn unroll_array<const N: usize, T: Copy>(mut body: impl FnMut(usize) -> T) -> [T; N] {
    if const { N == 0 } {
        return core::array::from_fn(body);
    }
    let mut values = [body(0); N];
    crate::unroll!(index in 0..N => if index > 0 {
        values[index] = body(index);
    });
    values
}

/// Calls `body` for each index of a run-time range: `FACTOR` at a time, then the rest one by one.
///
/// A range that is empty or reversed calls nothing. The compilers may unroll the loops that remain
/// further. [`unroll!`](crate::unroll!) has a form of this that forces the body inline.
#[inline(always)]
pub fn unroll_by<const FACTOR: usize, I: Counter>(range: Range<I>, mut body: impl FnMut(I)) {
    const { assert!(FACTOR > 0, "an unroll factor is at least 1") };
    let (mut next, end) = (range.start, range.end.max(range.start));
    // Comparing what is left, not `next + FACTOR`, cannot overflow at the type's end.
    while next.has_room(FACTOR, end) {
        crate::unroll!(step in 0..FACTOR => body(next.plus(step)));
        next = next.plus(FACTOR);
    }
    while const { FACTOR > 1 } && next < end {
        body(next);
        next = next.plus(1);
    }
}

/// The index of a run-time range: `u32`, which is the cheapest on a GPU, `u64` or `usize`.
pub trait Counter: sealed::Steps {}

mod sealed {
    pub trait Steps: Copy + Ord {
        /// Whether `self..end` holds at least `count` indices.
        fn has_room(self, count: usize, end: Self) -> bool;
        fn plus(self, count: usize) -> Self;
    }
}

macro_rules! counters {
    ($($type:ty),*) => {$(
        impl Counter for $type {}

        impl sealed::Steps for $type {
            #[inline(always)]
            fn has_room(self, count: usize, end: Self) -> bool {
                end - self >= count as Self
            }

            #[inline(always)]
            fn plus(self, count: usize) -> Self {
                self + count as Self
            }
        }
    )*};
}

counters!(u32, u64, usize);

/// A loop that is unrolled fully ([`unroll()`]) or by a factor ([`unroll_by`]), with its body forced
/// inline on a GPU.
///
/// The body is a closure's: `return` ends one step, and there is no `break`.
///
/// ```
/// use firnace_kernels::unroll;
///
/// const ROWS: usize = 8;
/// let mut count = 0;
/// unroll!(row in 0..ROWS => unroll!(column in 0..128 => {
///     assert_eq!(128 * row + column, count);
///     count += 1;
/// }));
///
/// let (mut sum, end) = (0, 11_u32);
/// unroll!(i in 1..end, by 4 => sum += i); // 1 to 4, 5 to 8, then 9 and 10
/// assert_eq!(sum, 55);
/// ```
#[macro_export]
macro_rules! unroll {
    ($index:pat in 0..$count:expr => $body:expr) => {
        $crate::unroll::<{ $count }>(
            #[cfg_attr(target_arch = "nvptx64", inline(always))]
            |$index| {
                $body;
            },
        )
    };
    ($index:pat in $range:expr, by $factor:expr => $body:expr) => {
        $crate::unroll_by::<{ $factor }, _>(
            $range,
            #[cfg_attr(target_arch = "nvptx64", inline(always))]
            |$index| {
                $body;
            },
        )
    };
}

/// [`unroll_fold()`] with its body forced inline on a GPU.
///
/// ```
/// let digits = [4, 0, 9, 6];
/// let number = firnace_kernels::unroll_fold!(sum = 0, i in 0..4 => 10 * sum + digits[i]);
/// assert_eq!(number, 4096);
/// ```
#[macro_export]
macro_rules! unroll_fold {
    ($value:pat = $first:expr, $index:pat in 0..$count:expr => $body:expr) => {
        $crate::unroll_fold::<{ $count }, _>(
            $first,
            #[cfg_attr(target_arch = "nvptx64", inline(always))]
            |$value, $index| $body,
        )
    };
}

/// [`unroll_array()`] with its body forced inline on a GPU.
///
/// ```
/// assert_eq!(firnace_kernels::unroll_array!(i in 0..4 => i * i), [0, 1, 4, 9]);
/// ```
#[macro_export]
macro_rules! unroll_array {
    ($index:pat in 0..$count:expr => $body:expr) => {
        $crate::unroll_array::<{ $count }, _>(
            #[cfg_attr(target_arch = "nvptx64", inline(always))]
            |$index| $body,
        )
    };
}
