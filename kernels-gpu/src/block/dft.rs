//! Discrete Fourier transforms of any size, several to a block, in place in shared memory.
//!
//! The host lists the passes, with the place and the factors of every butterfly. So one kernel takes all
//! sizes, and a convolution, such as Bluestein's for large prime factors, is only a longer list.

use core::ops::Mul;

use crate::block::signal::for_strided;
use crate::machine::{high_product, opaque, unknown_zero};
use crate::thread::radix;
use crate::{Complex, Plain, Real, Span, Thread, View, unroll};

/// A block of any kernel that transforms.
pub const THREADS: u32 = 256;

/// The most places that a transform may span.
pub const MOST_PLACES: usize = 1 << 15;

/// The largest radix for reals of that size. A butterfly must fit in a thread's registers.
pub const fn largest_radix(real_bytes: usize) -> usize {
    if real_bytes == 4 { 16 } else { 8 }
}

/// A thread's part in a block's transforms.
#[derive(Clone, Copy)]
pub struct Share {
    /// Its transform among the block's.
    pub slot: u32,
    /// Its number among the threads of that transform.
    pub lane: u32,
    /// The number of those, a power of two.
    pub lanes: u32,
}

impl Share {
    /// For `2^slots` transforms. Neighbouring threads take different ones if they go `across`, which meets no
    /// bank twice and shares the tables' loads. Otherwise they take neighbouring points.
    #[inline(always)]
    pub fn of(thread: impl Thread, slots: u32, across: bool) -> Self {
        // Without the zero, all that follows from a share would stay in registers from the start.
        Self::exactly(thread, slots + unknown_zero(), across)
    }

    #[inline(always)]
    fn exactly(thread: impl Thread, slots: u32, across: bool) -> Self {
        let (index, lanes) = (thread.index(), THREADS.ilog2() - slots);
        let low = if across { slots } else { lanes };
        let (above, below) = (index >> low, index & ((1 << low) - 1));
        let (slot, lane) = if across { (below, above) } else { (above, below) };
        Self { slot, lane, lanes: 1 << lanes }
    }

    /// Calls `visit` for this thread's share of `0..count`.
    #[inline(always)]
    pub fn for_each(self, count: u32, visit: impl FnMut(u32)) {
        for_strided(self.lane, count, self.lanes, visit);
    }
}

/// One pass, as it lies in [`Dft::places`].
#[derive(Clone, Copy, Debug)]
pub struct Pass {
    /// The points of a butterfly. With 1, the pass only multiplies.
    pub radix: u32,
    /// The distance between those points.
    pub stride: u32,
    /// The butterflies of a transform.
    pub butterflies: u32,
    /// The columns of its factors, which have a row for each point of a butterfly. 0 if it has none.
    pub columns: u32,
    /// Whether the rows are instead the powers 1, 2, 4 and 8 of a twiddle factor, which fold into the butterfly.
    pub has_powers: bool,
    /// Where its butterflies start in [`Dft::places`]. Each has its place in the low half, and its column in the high.
    pub places: u32,
    /// Where its factors start in [`Dft::factors`].
    pub factors: u32,
}

impl Pass {
    /// Its four words.
    pub const fn packed(self) -> [u32; 4] {
        let Self { radix, stride, butterflies, columns, has_powers, places, factors } = self;
        [
            radix | (has_powers as u32) << 8 | stride << 16,
            butterflies | columns << 16,
            places,
            factors,
        ]
    }

    #[inline(always)]
    fn unpacked([first, second, places, factors]: [u32; 4]) -> Self {
        let ((radix, stride), (butterflies, columns)) = (halves(first), halves(second));
        Self {
            radix: radix & 0xff,
            stride,
            butterflies,
            columns,
            has_powers: radix > 0xff,
            places,
            factors,
        }
    }
}

#[inline(always)]
fn halves(word: u32) -> (u32, u32) {
    (word & 0xffff, word >> 16)
}

/// Replaces each value by `product(value, entry)`, with the entries of a table that lie `step` apart.
#[inline(always)]
pub fn weigh<R: Real, const N: usize>(
    values: &mut [Complex<R>; N],
    entries: impl View<Complex<R>>,
    mut step: u32,
    product: impl Fn(Complex<R>, Complex<R>) -> Complex<R>,
) {
    unroll!(k in 0..N => {
        // Tying the step to a product makes later loads wait, so that all do not need registers at once.
        if k == 8 {
            step += values[0].re.part(0) as u32 & (step >> 15);
        }
        values[k] = product(values[k], entries.offset(k as i64 * i64::from(step)).look_up::<1>(0)[0]);
    });
}

/// What is done to the points as the first pass takes them.
pub trait Taper<R> {
    /// Whether it does anything.
    const APPLIES: bool = true;

    /// `values` are the points `first`, `first + step` and so on.
    fn apply<const N: usize>(&self, values: &mut [Complex<R>; N], first: u32, step: u32);
}

impl<R> Taper<R> for () {
    const APPLIES: bool = false;

    #[inline(always)]
    fn apply<const N: usize>(&self, _: &mut [Complex<R>; N], _: u32, _: u32) {}
}

/// The tables of one size of transform.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Dft<R> {
    /// The passes, and then what they and the fields below point to.
    pub places: Span<u32>,
    /// The factors on the points of every pass.
    pub factors: Span<Complex<R>>,
    /// The number of passes.
    pub passes: u32,
    /// The points that the first pass reads.
    pub points: u32,
    /// Those lie in order, with a gap after each run of some length. This is `2^32` over that, rounded up, or 0 for no gaps.
    pub gaps: u32,
    /// Where the places of the results start. The first is repeated after the last.
    pub outputs: u32,
    /// The distance between a block's transforms.
    pub pitch: u32,
    /// Their number, as a power of two.
    pub slots: u32,
}

impl<R: Real> Dft<R> {
    /// The shared memory that the transforms take, from its start on.
    pub const fn shared_bytes(&self) -> u32 {
        (self.pitch * size_of::<Complex<R>>() as u32) << self.slots
    }

    #[inline(always)]
    fn points_of<M: Thread>(&self, thread: M, slot: u32) -> M::Shared<Complex<R>> {
        thread.shared(opaque(slot * self.pitch * size_of::<Complex<R>>() as u32))
    }

    #[inline(always)]
    fn word(&self, thread: impl Thread, list: u32, index: u32) -> u32 {
        thread.global(self.places).look_up::<1>(list + index)[0]
    }

    /// The place of an input.
    #[inline(always)]
    pub fn input<M: Thread>(&self, thread: M, slot: u32, point: u32) -> M::Shared<Complex<R>> {
        self.points_of(thread, slot).offset((point + high_product(point, self.gaps)).into())
    }

    /// A result.
    #[inline(always)]
    pub fn get(&self, thread: impl Thread, slot: u32, point: u32) -> Complex<R> {
        self.points_of(thread, slot).load(self.word(thread, self.outputs, point))
    }

    /// Runs the passes from number `first` on.
    #[inline(always)]
    pub fn run(&self, thread: impl Thread, first: u32) {
        for number in first..self.passes {
            self.run_pass(thread, number, &());
        }
    }

    /// Runs one pass, and a barrier after it.
    #[inline(always)]
    pub fn run_pass(&self, thread: impl Thread, number: u32, taper: &impl Taper<R>) {
        let pass = Pass::unpacked(thread.global(self.places).look_up(4 * number));
        macro_rules! by_radix {
            ($($radix:literal)*) => {
                match pass.radix {
                    $($radix if const { $radix <= largest_radix(size_of::<R>()) } => {
                        self.pass::<$radix, _>(thread, pass, taper)
                    })*
                    _ => {}
                }
            };
        }
        by_radix!(1 2 3 4 5 7 8 16);
        thread.sync_block();
    }

    #[inline(always)]
    fn pass<const N: usize, W: Taper<R>>(&self, thread: impl Thread, pass: Pass, taper: &W) {
        // The table's bit is 0, and keeps what follows from the share out of the other passes' registers.
        let share = Share::exactly(thread, self.slots + (pass.stride >> 15), true);
        let points = self.points_of(thread, share.slot);
        share.for_each(
            pass.butterflies,
            #[inline(always)]
            |butterfly| {
                let (place, column) = halves(self.word(thread, pass.places, butterfly));
                // Adding a 0 that the compilers cannot know keeps the multiples of a stride out of registers.
                let zeros = [place >> 15, column >> 15];
                let (mut values, points) =
                    (const { [Complex::ZERO; N] }, points.offset(place.into()));
                let stride = pass.stride + zeros[0];
                unroll!(k in 0..N => values[k] = points.load(k as u32 * stride));
                let factors = thread.global(self.factors).offset((pass.factors + column).into());
                let step = pass.columns + zeros[0];
                if const { N > 1 && N.is_power_of_two() && !W::APPLIES } && pass.has_powers {
                    values = radix::twisted::<_, N, false>(
                        values,
                        #[inline(always)]
                        |e| factors.offset(i64::from(e) * i64::from(step)).look_up::<1>(0)[0],
                    );
                } else {
                    taper.apply(&mut values, butterfly + zeros[0], pass.butterflies + zeros[0]);
                    if pass.columns > 0 {
                        weigh(&mut values, factors, step, Complex::mul);
                    }
                    values = radix::dft(values);
                }
                let stride = if const { N > 8 } { pass.stride + zeros[1] } else { stride };
                unroll!(k in 0..N => points.store(k as u32 * stride, values[k]));
            },
        );
    }
}
