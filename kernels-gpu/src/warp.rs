//! Passing values between the threads of a warp, and the sums that are built on that.

use core::panic::Location;

use crate::machine::element::{from_words, to_words};
use crate::machine::primitives::{Shuffle, SourceLine, WARP_SIZE};
use crate::{Addend, Element, Plain, Thread, View, unroll, unroll_fold};

/// A thread as one of the 32 lanes of its warp.
///
/// All lanes that take part must make the same call at the same line, and a shuffle may read from
/// them only. None of these calls orders accesses to memory; [`Thread::sync_warp`] does.
///
/// ```
/// use firnace_kernels::{Thread, Warp};
///
/// /// How many lanes before this one keep their sample, and how many do in all.
/// fn rank(thread: impl Thread, keep: bool) -> (u32, u32) {
///     let warp = Warp::of(thread);
///     let keepers = warp.ballot(keep);
///     let earlier_lanes = (1 << warp.lane()) - 1;
///     ((keepers & earlier_lanes).count_ones(), keepers.count_ones())
/// }
/// ```
#[derive(Clone, Copy)]
pub struct Warp<M> {
    thread: M,
    lanes: u32,
}

impl<M: Thread> Warp<M> {
    /// The warp of `thread`, with every lane taking part. The last warp of a block may lack some.
    #[inline(always)]
    pub fn of(thread: M) -> Self {
        Self { thread, lanes: u32::MAX }
    }

    /// This warp with only those lanes whose bits are set in `lanes`. The caller must be among them.
    ///
    /// ```
    /// use firnace_kernels::{Thread, Warp};
    ///
    /// /// The value of the first lane that has one, for all that have one.
    /// fn first(thread: impl Thread, value: Option<f32>) -> Option<f32> {
    ///     let warp = Warp::of(thread);
    ///     let lanes = warp.ballot(value.is_some());
    ///     Some(warp.only(lanes).shuffle(value?, lanes.trailing_zeros()))
    /// }
    /// ```
    #[inline(always)]
    #[must_use]
    pub fn only(self, lanes: u32) -> Self {
        Self { lanes: self.lanes & lanes, ..self }
    }

    /// This thread's index in its warp.
    #[inline(always)]
    pub fn lane(self) -> u32 {
        self.thread.index() % WARP_SIZE
    }

    /// The `value` of lane `source`. Like the operand of every shuffle, that counts modulo 32.
    #[inline(always)]
    #[track_caller]
    pub fn shuffle<T: Element>(self, value: T, source: u32) -> T {
        self.shuffled(value, Shuffle::Index, source, Location::caller())
    }

    /// The `value` of the lane `distance` below this one. The lowest lanes keep their own.
    #[inline(always)]
    #[track_caller]
    pub fn shuffle_up<T: Element>(self, value: T, distance: u32) -> T {
        self.shuffled(value, Shuffle::Up, distance, Location::caller())
    }

    /// The `value` of the lane `distance` above this one. The highest lanes keep their own.
    #[inline(always)]
    #[track_caller]
    pub fn shuffle_down<T: Element>(self, value: T, distance: u32) -> T {
        self.shuffled(value, Shuffle::Down, distance, Location::caller())
    }

    /// The `value` of lane `self.lane() ^ bits`.
    #[inline(always)]
    #[track_caller]
    pub fn shuffle_xor<T: Element>(self, value: T, bits: u32) -> T {
        self.shuffled(value, Shuffle::Xor, bits, Location::caller())
    }

    /// Bit `i` is set if lane `i` takes part and votes `true`.
    #[inline(always)]
    #[track_caller]
    pub fn ballot(self, vote: bool) -> u32 {
        M::machine_ballot(self.thread, self.lanes, vote, Location::caller())
    }

    /// Whether any lane votes `true`.
    #[inline(always)]
    #[track_caller]
    pub fn any(self, vote: bool) -> bool {
        self.ballot(vote) != 0
    }

    /// Whether all lanes vote `true`.
    #[inline(always)]
    #[track_caller]
    pub fn all(self, vote: bool) -> bool {
        !self.any(!vote)
    }

    /// The sum of `value` over each run of `WIDTH` lanes, a power of two up to 32.
    ///
    /// Neighbours are added first, then neighbouring pairs, and so on. So every lane of a run gets
    /// the same bits, on every machine.
    ///
    /// ```
    /// use firnace_kernels::{Thread, Warp};
    ///
    /// fn mean_of_eight(thread: impl Thread, value: f32) -> f32 {
    ///     Warp::of(thread).sum::<8, _>(value) / 8.0
    /// }
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn sum<const WIDTH: u32, T: Addend>(self, value: T) -> T {
        const {
            assert!(
                WIDTH.is_power_of_two() && WIDTH <= WARP_SIZE,
                "a sum takes 1, 2, 4 to 32 lanes"
            )
        };
        let line = Location::caller();
        unroll_fold!(sum = value, step in 0..WARP_SIZE.ilog2() as usize => match 1 << step {
            bit if bit < WIDTH => T::sum_of(sum, self.shuffled(sum, Shuffle::Xor, bit, line)),
            _ => sum,
        })
    }

    /// A GPU shuffles 32 bits at a time.
    #[inline(always)]
    fn shuffled<T: Element>(self, value: T, shuffle: Shuffle, operand: u32, line: SourceLine) -> T {
        let Self { thread, lanes } = self;
        let mut words = to_words([value]);
        unroll!(at in 0..4 => if 4 * at < size_of::<T>() {
            words[at] = M::machine_shuffle(thread, lanes, shuffle, operand, words[at], line);
        });
        from_words(&words, 0)
    }
}

/// The sum of `value` over a block of `THREADS` threads, a multiple of 32. All must call it, and all
/// get the same bits, on every machine.
///
/// `scratch` is shared memory for `THREADS / 32` elements. It is free again when this returns.
///
/// ```
/// use firnace_kernels::{Span, Thread, View, block_sum};
///
/// /// Takes blocks of 256 threads, with 32 bytes of shared memory.
/// fn normalise(thread: impl Thread, &weights: &Span<f32>) {
///     let own = thread.global(weights).offset((256 * thread.block() + thread.index()).into());
///     let weight = own.load(0);
///     own.store(0, weight / block_sum::<256, _>(thread, weight, thread.shared(0)));
/// }
/// ```
///
/// # Panics
///
/// If the block has another size.
#[inline(always)]
#[track_caller]
pub fn block_sum<const THREADS: u32, T: Addend>(
    thread: impl Thread,
    value: T,
    scratch: impl View<T>,
) -> T {
    const {
        let is_whole_warps = THREADS.is_multiple_of(WARP_SIZE) && matches!(THREADS, 1..=1024);
        assert!(is_whole_warps, "a block sum takes 1 to 32 whole warps");
    };
    let threads = thread.block_size();
    assert!(threads == THREADS, "a sum over {THREADS} threads in a block of {threads}");

    let warp = Warp::of(thread);
    let of_warp = warp.sum::<WARP_SIZE, _>(value);
    if warp.lane() == 0 {
        scratch.store(thread.index() / WARP_SIZE, of_warp);
    }
    thread.sync_block();
    let share = if warp.lane() < THREADS / WARP_SIZE { scratch.load(warp.lane()) } else { T::ZERO };
    thread.sync_block();
    warp.sum::<WARP_SIZE, _>(share)
}
