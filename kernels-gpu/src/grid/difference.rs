//! The two halves of a difference equation that is not a cascade of sections, as sums over the lags that it has.

use crate::thread::index::Divisor;
use crate::{Number, Span, Thread, View};

/// The most threads in a block.
pub const THREADS: u32 = 256;

/// Lines of `len` values. Value `n` of line `(o, c)` lies at `o * outer + n * along + c * inner`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
#[allow(missing_docs, reason = "the formula names the fields")]
pub struct Strided<T> {
    pub values: Span<T>,
    pub len: u32,
    pub outer: i64,
    pub along: i64,
    pub inner: i64,
}

impl<T: Number> Strided<T> {
    #[inline(always)]
    fn at<M: Thread>(&self, thread: M, (outer, inner): (u32, u32), index: u32) -> M::Global<T> {
        let line = i64::from(outer) * self.outer + i64::from(inner) * self.inner;
        thread.global(self.values).offset(line + i64::from(index) * self.along)
    }
}

/// `output[n] = addend[first + n] + sum of factors[k] * source[first + n - lags[k]]`, over the values that exist.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
#[allow(missing_docs, reason = "the formula names the fields")]
pub struct LaggedArguments<T> {
    pub source: Strided<T>,
    pub addend: Strided<T>,
    pub output: Strided<T>,
    pub first: u32,
    /// They rise.
    pub lags: Span<u32>,
    pub factors: Span<T>,
    /// The counts of `outer` and `inner`, and the length of the output.
    pub shape: [Divisor; 3],
}

/// Up to this many terms, a test of each costs less than a search for those that meet a value.
const FEW_TERMS: u32 = 64;

impl<T: Number> LaggedArguments<T> {
    /// How many lags are under `limit`.
    #[inline(always)]
    fn lags_under(&self, thread: impl Thread, limit: u32) -> u32 {
        let (mut low, mut high) = (0, self.lags.len() as u32);
        while low < high {
            let middle = low.midpoint(high);
            let [lag] = thread.global(self.lags).look_up(middle);
            if lag < limit { low = middle + 1 } else { high = middle }
        }
        low
    }

    #[inline(always)]
    fn write(&self, thread: impl Thread, line: (u32, u32), n: u32) {
        let (index, lags) = (self.first + n, thread.global(self.lags));
        let mut sum = if index < self.addend.len {
            self.addend.at(thread, line, index).load(0)
        } else {
            T::ZERO
        };
        let (mut least, mut term) = (0, self.lags.len() as u32);
        if term > FEW_TERMS {
            least = self.lags_under(thread, (index + 1).saturating_sub(self.source.len));
            term = self.lags_under(thread, index + 1);
        }
        while term > least {
            term -= 1;
            let earlier = index.wrapping_sub(lags.look_up::<1>(term)[0]);
            if earlier < self.source.len {
                let [factor] = thread.global(self.factors).look_up(term);
                sum = self.source.at(thread, line, earlier).load(0).fma(factor, sum);
            }
        }
        self.output.at(thread, line, n).store(0, sum);
    }
}

/// A thread for each output.
#[inline(always)]
pub fn feed_forward<M: Thread, T: Number>(thread: M, arguments: &LaggedArguments<T>) {
    let [outers, inners, length] = arguments.shape;
    let (frame, inner) = inners.unravel(thread.block() * THREADS + thread.index());
    let (outer, n) = length.unravel(frame);
    if outer < outers.count {
        arguments.write(thread, (outer, inner), n);
    }
}

/// For a source that is the output. A block takes each line, and has no more threads than the least lag.
#[inline(always)]
pub fn feed_back<M: Thread, T: Number>(thread: M, arguments: &LaggedArguments<T>) {
    let (line, mut first) = (arguments.shape[1].unravel(thread.block()), 0);
    while first < arguments.output.len {
        if first + thread.index() < arguments.output.len {
            arguments.write(thread, line, first + thread.index());
        }
        thread.sync_block();
        first += thread.block_size();
    }
}
