//! A signal in device memory, extended past its ends.

use core::ops::Range;

use crate::{Plain, View, unroll};

/// How a signal continues past its ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum EdgeRule {
    /// With one value.
    Constant,
    /// With the sample at that end.
    Nearest,
    /// Backwards, repeating the sample at that end.
    Reflect,
    /// Backwards, about the sample at that end.
    Mirror,
    /// From the other end.
    Wrap,
}

/// The length of a signal, and what lies beyond it.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Extent<T> {
    /// The number of samples, at least 1.
    pub samples: i64,
    /// How they continue.
    pub rule: EdgeRule,
    /// The value for [`EdgeRule::Constant`].
    pub fill: T,
}

impl<T> Extent<T> {
    /// The sample that stands at `index`, or `None` for the constant.
    #[inline(always)]
    pub fn source(&self, index: i64) -> Option<i64> {
        let samples = self.samples;
        if (index as u64) < samples as u64 {
            return Some(index);
        }
        let (period, turn) = match self.rule {
            EdgeRule::Constant => return None,
            EdgeRule::Nearest => return Some(if index < 0 { 0 } else { samples - 1 }),
            EdgeRule::Reflect => (2 * samples, 2 * samples - 1),
            EdgeRule::Mirror => (2 * samples - 2, 2 * samples - 2),
            EdgeRule::Wrap => (samples, 0),
        };
        let period = period.max(1) as u64;
        // Counting back from -1 keeps the division unsigned. No window reaches 2^32 past an end, so after
        // one period it is 32-bit too.
        let mut distance = if index < 0 { !index } else { index } as u64;
        if distance >= period {
            distance -= period;
        }
        if distance >= period {
            distance = (distance as u32 % (period as u32).max(1)).into();
        }
        let within_period = if index < 0 { period - 1 - distance } else { distance } as i64;
        Some(if within_period < samples { within_period } else { turn - within_period })
    }

    /// The `n` in `0..count` for which `first + n * step` is the index of a sample.
    #[inline(always)]
    pub fn inside(&self, first: i64, step: u32, count: u32) -> Range<u32> {
        let reach = i64::from(step) * i64::from(count);
        if first >= 0 && first + reach - i64::from(step) < self.samples {
            return 0..count;
        }
        let steps_to = |index: i64| {
            ((index - first).max(0).min(reach) as u64).div_ceil(step.max(1).into()) as u32
        };
        steps_to(0)..steps_to(self.samples)
    }
}

/// A signal, however it is stored.
pub trait Source<T: Plain>: Copy {
    /// A place among samples that are stored as they are.
    type Plain: View<T>;

    /// The signal as those, if its type says so.
    fn plain(&self) -> Option<&Signal<Self::Plain, T>>;

    /// The values at `first` and every `step` from there, if they can be had in one batch.
    #[inline(always)]
    fn inner<const N: usize, const HALVES: usize>(
        &self,
        _first: i64,
        _step: u32,
    ) -> Option<[[T; N]; HALVES]> {
        None
    }

    /// The value at any index, inside the signal or not.
    fn extended(&self, index: i64) -> T;

    /// Calls `store(n, value)` with the value at `first + n * step`, for each `n` in `0..count`.
    ///
    /// `BATCH` and `EXTRA` are as in [`copy`].
    fn gather<const BATCH: usize, const EXTRA: usize>(
        &self,
        first: i64,
        step: u32,
        count: u32,
        store: impl Fn(u32, T),
    );
}

/// One line of an array.
#[derive(Clone, Copy)]
pub struct Signal<V, T> {
    /// The line's first sample.
    pub view: V,
    /// The distance between samples.
    pub stride: i64,
    /// The line's length and edge rule.
    pub extent: Extent<T>,
}

impl<V: View<T>, T: Plain> Signal<V, T> {
    /// The place of sample `index`.
    #[inline(always)]
    pub fn at(&self, index: i64) -> V {
        self.view.offset(index * self.stride)
    }

    /// The values before and after the signal, if each side has only one.
    #[inline(always)]
    pub fn flat_ends(&self) -> Option<[T; 2]> {
        match self.extent.rule {
            EdgeRule::Constant => Some([self.extent.fill; 2]),
            EdgeRule::Nearest => {
                Some([self.view.load(0), self.at(self.extent.samples - 1).load(0)])
            }
            EdgeRule::Reflect | EdgeRule::Mirror | EdgeRule::Wrap => None,
        }
    }
}

impl<V: View<T>, T: Plain> Source<T> for Signal<V, T> {
    type Plain = V;

    #[inline(always)]
    fn plain(&self) -> Option<&Self> {
        Some(self)
    }

    #[inline(always)]
    fn extended(&self, index: i64) -> T {
        match self.extent.source(index) {
            Some(index) => self.at(index).load(0),
            None => self.extent.fill,
        }
    }

    #[inline(always)]
    fn gather<const BATCH: usize, const EXTRA: usize>(
        &self,
        first: i64,
        step: u32,
        count: u32,
        store: impl Fn(u32, T),
    ) {
        let inside = self.extent.inside(first, step, count);
        let distance = i64::from(step) * self.stride;
        let from = self.at(first).offset(i64::from(inside.start) * distance);
        copy::<_, _, T, BATCH, EXTRA, 6>(&inside, from, distance, T::ZERO, |at| at.load(0), &store);
        for_outside(&inside, count, 0, 1, |n| {
            store(n, self.extended(first + i64::from(n) * i64::from(step)));
        });
    }
}

/// Where a line's outputs go, however they are stored.
pub trait Sink<T: Plain>: Copy {
    /// A place among samples that are stored as they are.
    type Plain: View<T>;

    /// The line's first place, if it is one of those.
    fn plain(&self) -> Option<Self::Plain>;

    /// Stores the first `count` of `values`, at `first` and every `distance` from there.
    fn put<const N: usize>(&self, first: i64, distance: i64, count: u32, values: [[T; 1]; N]);
}

/// Outputs that are stored as they are, from this place on.
#[derive(Clone, Copy)]
pub struct OutputLine<G>(pub G);

impl<G: View<T>, T: Plain> Sink<T> for OutputLine<G> {
    type Plain = G;

    #[inline(always)]
    fn plain(&self) -> Option<G> {
        Some(self.0)
    }

    #[inline(always)]
    fn put<const N: usize>(&self, first: i64, distance: i64, count: u32, values: [[T; 1]; N]) {
        unroll!(k in 0..N => if (k as u32) < count {
            self.0.offset(first + k as i64 * distance).store(0, values[k][0]);
        });
    }
}

/// Calls `store(n, read(place))` for each `n` in `range`, with places `distance` apart from `from` on.
///
/// `BATCH` reads and up to `EXTRA` more are in flight at a time, and at the end up to `TAIL`. Those two
/// have a test each and stay few, because a thread has seven predicates, and the assembler would
/// rather wait for memory than compute one twice.
#[inline(always)]
pub fn copy<
    G: View<T>,
    V: Copy,
    T: Plain,
    const BATCH: usize,
    const EXTRA: usize,
    const TAIL: usize,
>(
    range: &Range<u32>,
    mut from: G,
    distance: i64,
    blank: V,
    read: impl Fn(G) -> V,
    store: impl Fn(u32, V),
) {
    let mut n = range.start;
    macro_rules! batch {
        ($untested:expr, $tested:expr) => {{
            let (mut untested, mut tested) = ([blank; $untested], [blank; $tested]);
            let left = range.end - n - $untested as u32;
            unroll!(k in 0..$untested => {
                untested[k] = read(from);
                from = from.offset(distance);
            });
            unroll!(k in 0..$tested => {
                if (k as u32) < left {
                    tested[k] = read(from);
                }
                from = from.offset(distance);
            });
            unroll!(k in 0..$untested => store(n + k as u32, untested[k]));
            n += $untested as u32;
            unroll!(k in 0..$tested => if (k as u32) < left {
                store(n + k as u32, tested[k]);
            });
            n += $tested as u32;
        }};
    }
    while n + BATCH as u32 <= range.end {
        batch!(BATCH, EXTRA);
    }
    while n < range.end {
        batch!(0, TAIL);
    }
}

/// Calls `visit` for the indices in `0..count` that are not `inside`: the one after the first
/// `skip` of them, and every `step`-th from there.
#[inline(always)]
pub fn for_outside(inside: &Range<u32>, count: u32, skip: u32, step: u32, visit: impl Fn(u32)) {
    let gap = inside.end - inside.start;
    for_strided(skip, count - gap, step, |n| visit(if n < inside.start { n } else { n + gap }));
}

/// Calls `visit` for `first`, `first + step`, ... below `end`.
#[inline(always)]
pub fn for_strided(first: u32, end: u32, step: u32, mut visit: impl FnMut(u32)) {
    let mut index = first;
    while index < end {
        visit(index);
        index += step;
    }
}
