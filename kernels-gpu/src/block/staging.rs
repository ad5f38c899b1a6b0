//! A warp's samples on their way between lines of any layout and format, and its threads' registers.
//!
//! Neighbouring lanes touch neighbouring elements of device memory, but each thread filters `LEN` samples in a row.
//! So samples pass through shared memory both ways, where they have the precision of the arithmetic.

use super::segment::Packed;
use super::signal::{EdgeRule, Extent, Source, for_outside};
use super::stored::{Encoding, Stored, StoredSignal};
use crate::machine::primitives::WARP_SIZE;
use crate::machine::{opaque, unknown_zero};
use crate::thread::phasor::Shift;
use crate::thread::section::is_single;
use crate::{Complex, Real, Thread, View, unroll, unroll_array};

/// The loads and the stores that a thread has in flight, in a tile that is not whole.
const LOADS: usize = 8;
const STORES: usize = 4;

/// Lines in an array of either precision. Element `n` of line `(o, c)` lies at `origin + o * outer + n * along + c`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
#[allow(missing_docs, reason = "the formula names the fields")]
pub struct StoredLines {
    pub single: Stored<f32>,
    pub double: Stored<f64>,
    /// Which of those two it is. Arithmetic in single precision takes only the first.
    pub is_double: bool,
    pub origin: i64,
    pub outer: i64,
    /// It is negative for a line that is taken backwards.
    pub along: i64,
}

impl StoredLines {
    /// With its format a constant, so that no path for another is compiled.
    #[inline(always)]
    fn double(&self) -> Stored<f64> {
        let size_log2 = 3 + u32::from(self.double.is_paired);
        Stored { size_log2, encoding: Encoding::Float, ..self.double }
    }

    /// Where line `(o, c)` starts.
    #[inline(always)]
    pub fn start_of(&self, (outer, inner): (u32, u32)) -> i64 {
        self.origin + i64::from(outer) * self.outer + i64::from(inner)
    }
}

/// The `value`, hidden so that the assembler does not keep what follows from it in registers from one tile to the next.
#[inline(always)]
fn hidden(value: i64) -> i64 {
    value + i64::from(unknown_zero())
}

/// The samples that a recursion runs over: step `t` takes sample `first + t` of the padded line.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Input {
    /// The array.
    pub lines: StoredLines,
    /// The length of a line.
    pub samples: i64,
    /// How it is padded.
    pub rule: EdgeRule,
    /// Whether the padding is also turned upside down about the end sample.
    pub is_odd: bool,
    /// The frequency shift of complex samples.
    pub shift: Shift,
    /// The sample of step 0.
    pub first: i64,
    /// The number of steps.
    pub steps: i64,
}

/// The outputs that are kept: element `m` is that of step `first + m * down`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Output {
    /// The array.
    pub lines: StoredLines,
    /// The step of element 0.
    pub first: i64,
    /// The length of a line.
    pub length: i64,
    /// The steps between elements.
    pub down: u32,
    /// Whether the elements of finite outputs stay as they are.
    pub only_nans: bool,
}

/// A real or complex number, with its like in both precisions.
#[allow(missing_docs, reason = "the bounds say which is which")]
pub trait Staged: Packed {
    type Single: Packed<Real = f32>;
    type Double: Packed<Real = f64>;
}

impl<R: Real> Staged for R {
    type Single = f32;
    type Double = f64;
}

impl<R: Real> Staged for Complex<R> {
    type Single = Complex<f32>;
    type Double = Complex<f64>;
}

/// The shared memory of a warp. Gaps after each thread's `len` samples and after each line keep lanes in different banks.
pub const fn shared_bytes<T>(len: usize) -> u32 {
    (WARP_SIZE * (len as u32 + 1) + WARP_SIZE / 2) * size_of::<T>() as u32
}

/// One line's part of a warp's shared memory, as one of the threads of that line sees it.
#[derive(Clone, Copy)]
pub struct Staging<M: Thread, T: Packed, const LEN: usize, const WIDTH: u32> {
    thread: M,
    /// The thread's, in its block.
    index: u32,
    line: M::Shared<T>,
}

#[inline(always)]
fn converted<A: Packed, B: Packed>(value: A) -> B {
    let Complex { re, im } = value.point();
    B::unpack(0, Complex::new(Real::from_f64(re.to_f64()), Real::from_f64(im.to_f64())))
}

impl<M: Thread, T: Staged, const LEN: usize, const WIDTH: u32> Staging<M, T, LEN, WIDTH> {
    /// The threads of a line in a warp.
    const ROWS: u32 = WARP_SIZE / WIDTH;

    /// For a warp across `WIDTH` lines. The warps' shared memory starts at `byte_offset`.
    #[inline(always)]
    pub fn new(thread: M, index: u32, byte_offset: u32) -> Self {
        let warp = thread.shared(byte_offset + index / WARP_SIZE * shared_bytes::<T>(LEN));
        let pitch = Self::ROWS * (LEN as u32 + 1) + Self::ROWS / 2;
        Self { thread, index, line: warp.offset((index % WIDTH * pitch).into()) }
    }

    /// This thread's number among the line's threads in its warp.
    #[inline(always)]
    pub fn row(&self) -> u32 {
        self.index % WARP_SIZE / WIDTH
    }

    /// The place of the warp's sample `step`.
    #[inline(always)]
    fn slot(&self, step: u32) -> u32 {
        step + step / LEN as u32
    }

    /// The place of the `n`-th of the samples that this thread loads or stores.
    #[inline(always)]
    fn moved(&self, n: u32) -> M::Shared<T> {
        let within = if Self::ROWS > LEN as u32 { self.slot(self.row()) } else { self.row() };
        self.line.offset(within.into()).offset(self.slot(n * Self::ROWS).into())
    }

    #[inline(always)]
    fn own(&self) -> M::Shared<T> {
        self.line.offset((self.row() * (LEN as u32 + 1)).into())
    }

    /// This thread's samples.
    #[inline(always)]
    pub fn take(&self) -> [T; LEN] {
        unroll_array!(k in 0..LEN => self.own().load(k as u32))
    }

    /// The first of them.
    #[inline(always)]
    pub fn first(&self) -> T {
        self.own().load(0)
    }

    /// Puts its outputs in their place.
    #[inline(always)]
    pub fn put(&self, outputs: &[T; LEN]) {
        unroll!(k in 0..LEN => self.own().store(k as u32, outputs[k]));
    }

    /// Replaces each of its samples by `change` of its index and its value.
    #[inline(always)]
    pub fn update(&self, mut change: impl FnMut(u32, T) -> T) {
        // It is rare, so its length is hidden and it stays a loop.
        let (mut index, len) = (0, opaque(LEN as u32));
        while index < len {
            self.own().store(index, change(index, self.own().load(index)));
            index += 1;
        }
    }

    /// Loads the warp's samples from step `first` on. Those past the last step are zeros.
    #[inline(always)]
    pub fn load(&self, input: &Input, line: (u32, u32), first: i64) {
        let left = (input.steps - first).max(0).min((LEN as u32 * Self::ROWS).into()) as u32;
        let count = (left + Self::ROWS - 1 - self.row()) / Self::ROWS;
        self.thread.sync_warp();
        if const { !is_single::<T>() } && input.lines.is_double {
            self.gather::<T::Double>(input, &input.lines.double(), (line, first, count));
        } else {
            self.gather::<T::Single>(input, &input.lines.single, (line, first, count));
        }
        for_outside(&(0..count), LEN as u32, 0, 1, |n| {
            self.moved(n).store(0, T::ZERO);
        });
        self.thread.sync_warp();
    }

    #[inline(always)]
    fn gather<S: Packed>(
        &self,
        input: &Input,
        array: &Stored<S::Real>,
        (line, first, count): ((u32, u32), i64, u32),
    ) {
        let signal = StoredSignal {
            place: array.at::<M, S>(self.thread, input.lines.start_of(line)),
            stride: hidden(input.lines.along),
            extent: Extent { samples: hidden(input.samples), rule: input.rule, fill: S::ZERO },
            shift: input.shift,
        };
        let (first, rows) = (input.first + first + i64::from(self.row()), Self::ROWS);
        // A whole tile inside the line has places that are known at compile time.
        let is_turned = const { S::PER_POINT == 1 } && input.shift.turns();
        if count == LEN as u32
            && first >= 0
            && first + i64::from((LEN as u32 - 1) * rows) < input.samples
            && !is_turned
        {
            let [samples] = signal
                .place
                .offset(first * signal.stride)
                .load::<LEN, 1>(i64::from(rows) * signal.stride, |_| true);
            return unroll!(n in 0..LEN => self.moved(n as u32).store(0, converted::<S, T>(samples[n])));
        }
        signal.gather::<LOADS, 0>(
            first,
            rows,
            count,
            #[inline(always)]
            |n, sample| self.moved(n).store(0, converted::<S, T>(sample)),
        );
        if input.is_odd {
            for_outside(
                &signal.extent.inside(first, rows, count),
                count,
                0,
                1,
                #[inline(always)]
                |n| {
                    let end =
                        if first + i64::from(n * rows) < 0 { 0 } else { signal.extent.samples - 1 };
                    let end =
                        converted::<S, T>(signal.place.offset(end * signal.stride).load_one());
                    self.moved(n).store(0, end + (end - self.moved(n).load(0)));
                },
            );
        }
    }

    /// Asks for the warp's samples from step `first` on to be brought into the cache.
    #[inline(always)]
    pub fn prefetch(&self, input: &Input, line: (u32, u32), first: i64) {
        // The lines' threads take different steps, since lines that lie side by side share their cache lines.
        let own = self.index * LEN as u32 / WIDTH;
        // Each asks for every 128 bytes of its samples.
        unroll!(half in 0..2 => if half * 128 < LEN * size_of::<T>() {
            let step = self.row() * LEN as u32 + (own + (half * LEN / 2) as u32) % LEN as u32;
            let offset = input.lines.start_of(line) + (input.first + first + i64::from(step)) * input.lines.along;
            // Both arrays have the same bytes and size of an element.
            input.lines.single.prefetch(self.thread, offset);
        });
    }

    /// Stores those of the warp's outputs from step `first` on that are kept. The warp must have been synchronised.
    #[inline(always)]
    pub fn store(&self, output: &Output, line: (u32, u32), first: i64) {
        if const { !is_single::<T>() } && output.lines.is_double {
            self.scatter::<T::Double>(output, &output.lines.double(), (line, first));
        } else {
            self.scatter::<T::Single>(output, &output.lines.single, (line, first));
        }
    }

    #[inline(always)]
    fn scatter<S: Packed>(
        &self,
        output: &Output,
        array: &Stored<S::Real>,
        (line, first): ((u32, u32), i64),
    ) {
        let (along, down) = (hidden(output.lines.along), output.down);
        let (rows, steps) = (Self::ROWS, LEN as u32 * Self::ROWS);
        let elements_before = |step: i64| {
            let distance = (step - output.first).max(0) as u64;
            (if down == 1 { distance } else { distance.div_ceil(down.max(1).into()) } as i64)
                .min(output.length)
        };
        let element = elements_before(first) + i64::from(self.row());
        let left = (elements_before(first + i64::from(steps)) - element).max(0) as u32;
        let mut count = left.div_ceil(rows);
        let mut step = (output.first + element * i64::from(down) - first) as u32;
        let mut to = array.at::<M, S>(self.thread, output.lines.start_of(line) + element * along);
        let (distance, stride) = (i64::from(rows) * along, rows * down);
        if down == 1 && count == LEN as u32 && step == self.row() && !output.only_nans {
            return to.store::<1, LEN>(
                distance,
                LEN as u32,
                unroll_array!(n in 0..LEN => [converted::<T, S>(self.moved(n as u32).load(0))]),
            );
        }
        while count > 0 {
            // A step past the warp's end wraps around, to a value that is not stored.
            let values: [[S; 1]; STORES] = unroll_array!(k in 0..STORES => {
                [converted::<T, S>(self.line.load(self.slot(step.wrapping_add(stride.wrapping_mul(k as u32)) & (steps - 1))))]
            });
            let (taken, stored) = match output.only_nans {
                true => (1, u32::from(!values[0][0].is_finite())),
                false => (count.min(STORES as u32), count),
            };
            to.store(distance, stored, values);
            to = to.offset(i64::from(taken) * distance);
            (count, step) = (count - taken, step.wrapping_add(stride.wrapping_mul(taken)));
        }
    }
}
