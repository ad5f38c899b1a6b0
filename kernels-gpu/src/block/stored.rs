//! Arrays whose format is known only at run time: conversion as a step of the load and the store.
//!
//! A kernel chooses by format once for a whole batch of accesses, so those stay in flight together.

use core::marker::PhantomData;

use super::segment::Packed;
use super::signal::{Extent, Signal, Sink, Source, for_outside};
use crate::machine::{Narrow, unknown_zero};
use crate::thread::phasor::{Shift, phasor};
use crate::{Bf16, Complex, F16, Number, Plain, Real, Span, Thread, View, unroll};

/// How one real number is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
#[allow(missing_docs, reason = "each is the type of that name")]
pub enum Encoding {
    U8,
    I8,
    U16,
    I16,
    F16,
    Bf16,
    /// `f32` or `f64`, as its size tells. Arithmetic in `f64` takes only integers beside it, and
    /// only if it is real.
    Float,
}

/// An array of samples whose reals are `R`, as it is stored.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Stored<R> {
    /// The array's memory.
    pub bytes: Span<u8>,
    /// A load gives `(stored - offset) * scale`, and a store writes `value * scale + offset`.
    pub scale: R,
    /// The stored value of 0.
    pub offset: R,
    /// Whether `scale` and `offset` change anything.
    pub is_scaled: bool,
    /// Whether an element is two reals. Of the narrow ones, only `U8`, `I8` and `I16` come in pairs.
    pub is_paired: bool,
    /// The size of an element, as a power of two.
    pub size_log2: u32,
    /// The type of its reals.
    pub encoding: Encoding,
}

/// The two arrays of a launch.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Conversion<R> {
    /// The samples.
    pub input: Stored<R>,
    /// The outputs.
    pub output: Stored<R>,
    /// The frequency shift of the samples.
    pub shift: Shift,
}

/// Calls `$self.$method::<E, PARTS, ..>` with the type of the stored reals, and their number in an
/// element. Only the formats that samples `T` can be read from, or written to, are compiled.
macro_rules! by_format {
    ($self:ident.$method:ident::<$($count:ident),+>$arguments:tt, $is_paired:expr) => {{
        let is_single = const { size_of::<T::Real>() == 4 };
        let encoding = match $self.array.encoding {
            Encoding::F16 | Encoding::Bf16 if !is_single => Encoding::Float,
            encoding if is_single || const { T::PER_POINT == 2 } => encoding,
            _ => Encoding::Float,
        };
        let is_narrowed = !is_single && $self.array.real_bytes() == 4;
        match (const { T::PER_POINT == 1 } && $is_paired, encoding) {
            (true, _) if is_narrowed => $self.$method::<f32, 2, $($count),+>$arguments,
            (false, _) if is_narrowed => $self.$method::<f32, 1, $($count),+>$arguments,
            (true, Encoding::U8) => $self.$method::<u8, 2, $($count),+>$arguments,
            (true, Encoding::I8) => $self.$method::<i8, 2, $($count),+>$arguments,
            (true, Encoding::I16) => $self.$method::<i16, 2, $($count),+>$arguments,
            (true, _) => $self.$method::<T::Real, 2, $($count),+>$arguments,
            (false, Encoding::U8) => $self.$method::<u8, 1, $($count),+>$arguments,
            (false, Encoding::I8) => $self.$method::<i8, 1, $($count),+>$arguments,
            (false, Encoding::U16) => $self.$method::<u16, 1, $($count),+>$arguments,
            (false, Encoding::I16) => $self.$method::<i16, 1, $($count),+>$arguments,
            (false, Encoding::F16) => $self.$method::<F16, 1, $($count),+>$arguments,
            (false, Encoding::Bf16) => $self.$method::<Bf16, 1, $($count),+>$arguments,
            (false, Encoding::Float) => $self.$method::<T::Real, 1, $($count),+>$arguments,
        }
    }};
}

impl<R: Real> Stored<R> {
    /// Asks for element `offset`, if there is one, to be brought into the cache.
    #[inline(always)]
    pub fn prefetch(&self, thread: impl Thread, offset: i64) {
        let byte = offset << self.size_log2;
        if (byte as u64) < self.bytes.len() {
            thread.global(self.bytes).offset(byte).prefetch(0);
        }
    }

    /// The size of a real as it is stored.
    #[inline(always)]
    fn real_bytes(&self) -> usize {
        1 << (self.size_log2 - u32::from(self.is_paired))
    }

    /// The elements that one prefetch brings.
    #[inline(always)]
    pub fn per_cache_line(&self) -> u32 {
        128 >> self.size_log2
    }

    /// The place `offset` elements in, from which samples `T` are loaded or to which they are stored.
    #[inline(always)]
    pub fn at<M: Thread, T: Packed<Real = R>>(
        &self,
        thread: M,
        offset: i64,
    ) -> StoredView<'_, M, T> {
        StoredView { thread, array: self, offset, sample: PhantomData }
    }
}

/// A place in a [`Stored`] array.
#[derive(Clone, Copy)]
pub struct StoredView<'a, M, T: Number> {
    thread: M,
    array: &'a Stored<T::Real>,
    offset: i64,
    sample: PhantomData<T>,
}

/// `sample` with `change` applied to it as a complex number.
#[inline(always)]
fn as_point<T: Packed>(sample: T, change: impl Fn(Complex<T::Real>) -> Complex<T::Real>) -> T {
    T::unpack(0, change(sample.point()))
}

impl<M: Thread, T: Packed> StoredView<'_, M, T> {
    /// The place `elements` further on.
    #[inline(always)]
    #[must_use]
    pub fn offset(self, elements: i64) -> Self {
        Self { offset: self.offset + elements, ..self }
    }

    #[inline(always)]
    fn view<E: Narrow, const PARTS: usize>(&self) -> M::Global<E> {
        let bytes = self.array.bytes;
        let span = Span::new(bytes.address(), bytes.len() / size_of::<E>() as u64);
        self.thread.global(span).offset(self.offset * PARTS as i64)
    }

    /// `N` groups of `P` samples that lie `distance` apart. Groups that are not `live` are not read.
    #[inline(always)]
    pub fn load<const P: usize, const N: usize>(
        &self,
        distance: i64,
        live: impl Fn(usize) -> bool,
    ) -> [[T; P]; N] {
        let mut samples = by_format!(self.load_as::<P, N>(distance, live), self.array.is_paired);
        let Stored { scale, offset, is_scaled, is_paired, .. } = *self.array;
        if is_scaled {
            let offsets = Complex::new(offset, if is_paired { offset } else { T::Real::ZERO });
            unroll!(group in 0..N => unroll!(k in 0..P => {
                samples[group][k] = as_point(samples[group][k], |point| {
                    let Complex { re, im } = point - offsets;
                    Complex::new(re * scale, im * scale)
                });
            }));
        }
        samples
    }

    #[inline(always)]
    fn load_as<E: Narrow, const PARTS: usize, const P: usize, const N: usize>(
        &self,
        distance: i64,
        live: impl Fn(usize) -> bool,
    ) -> [[T; P]; N] {
        // The two cases of bytes would share their addresses, which then take registers from every case.
        let is_hidden = const { size_of::<E>() == 1 && size_of::<T::Real>() == 8 && P > 1 };
        let offset =
            if is_hidden { self.offset * i64::from(1 + unknown_zero()) } else { self.offset };
        let (mut from, mut raw) =
            (Self { offset, ..*self }.view::<E, PARTS>(), const { [[[E::ZERO; PARTS]; P]; N] });
        unroll!(group in 0..N => if live(group) {
            unroll!(k in 0..P => {
                raw[group][k] = from.load_array(0);
                from = from.offset(distance * PARTS as i64);
            });
        });
        let mut samples = const { [[T::ZERO; P]; N] };
        unroll!(group in 0..N => unroll!(k in 0..P => {
            let im = if PARTS == 2 { raw[group][k][PARTS - 1].widen() } else { T::Real::ZERO };
            samples[group][k] = T::unpack(0, Complex::new(raw[group][k][0].widen(), im));
        }));
        samples
    }

    /// One sample.
    #[inline(always)]
    pub fn load_one(&self) -> T {
        self.load::<1, 1>(0, |_| true)[0][0]
    }

    /// Stores the first `count` of `samples`, `distance` apart.
    #[inline(always)]
    pub fn store<const P: usize, const N: usize>(
        &self,
        distance: i64,
        count: u32,
        mut samples: [[T; P]; N],
    ) {
        let Stored { scale, offset, is_scaled, .. } = *self.array;
        if is_scaled {
            unroll!(group in 0..N => unroll!(k in 0..P => {
                samples[group][k] = as_point(samples[group][k], |point| {
                    point.scale_add(scale, Complex::new(offset, offset))
                });
            }));
        }
        by_format!(self.store_as::<P, N>(distance, count, samples), true);
    }

    #[inline(always)]
    fn store_as<E: Narrow, const PARTS: usize, const P: usize, const N: usize>(
        &self,
        distance: i64,
        count: u32,
        samples: [[T; P]; N],
    ) {
        let mut to = self.view::<E, PARTS>();
        unroll!(group in 0..N => unroll!(k in 0..P => {
            let Complex { re, im } = samples[group][k].point();
            let mut raw = [E::narrow(re); PARTS];
            if PARTS == 2 {
                raw[PARTS - 1] = E::narrow(im);
            }
            if ((group * P + k) as u32) < count {
                to.store_array(0, raw);
            }
            to = to.offset(distance * PARTS as i64);
        }));
    }
}

/// One line of a [`Stored`] array: converted, extended past its ends, and then shifted in frequency.
#[derive(Clone, Copy)]
pub struct StoredSignal<'a, M, T: Number> {
    /// The line's first sample.
    pub place: StoredView<'a, M, T>,
    /// The distance between samples.
    pub stride: i64,
    /// The line's length and edge rule.
    pub extent: Extent<T>,
    /// The frequency shift, which real samples ignore.
    pub shift: Shift,
}

impl<M: Thread, T: Packed> StoredSignal<'_, M, T> {
    /// Calls `store(k, sample)` for the first `count` of `N` samples that lie `step` apart inside the
    /// signal, from `first` on. It has at least `SURE`.
    #[inline(always)]
    fn batch<const N: usize, const SURE: usize>(
        &self,
        (first, step): (i64, u32),
        count: u32,
        store: impl Fn(u32, T),
    ) {
        let live = |k: usize| k < SURE || (k as u32) < count;
        let place = self.place.offset(first * self.stride);
        let mut samples = place.load::<1, N>(i64::from(step) * self.stride, live);
        if const { T::PER_POINT == 1 } && self.shift.turns() {
            let (mut phase, step) =
                (self.shift.from(first).phase, self.shift.step.wrapping_mul(step.into()));
            unroll!(k in 0..N => {
                samples[k][0] = as_point(samples[k][0], #[inline(always)] |point| point * phasor(phase));
                phase = phase.wrapping_add(step);
            });
        }
        unroll!(k in 0..N => if live(k) {
            store(k as u32, samples[k][0]);
        });
    }
}

impl<M: Thread, T: Packed> Source<T> for StoredSignal<'_, M, T> {
    type Plain = M::Global<T>;

    #[inline(always)]
    fn plain(&self) -> Option<&Signal<Self::Plain, T>> {
        None
    }

    #[inline(always)]
    fn inner<const N: usize, const HALVES: usize>(
        &self,
        first: i64,
        step: u32,
    ) -> Option<[[T; N]; HALVES]> {
        let is_inside =
            first >= 0 && first + i64::from(step) * (N * HALVES) as i64 <= self.extent.samples;
        let is_turned = const { T::PER_POINT == 1 } && self.shift.turns();
        (is_inside && !is_turned).then(
            #[inline(always)]
            || self.place.offset(first * self.stride).load(i64::from(step) * self.stride, |_| true),
        )
    }

    #[inline(always)]
    fn extended(&self, index: i64) -> T {
        let sample = match self.extent.source(index) {
            Some(index) => self.place.offset(index * self.stride).load_one(),
            None => self.extent.fill,
        };
        if const { T::PER_POINT == 1 } && self.shift.turns() {
            return as_point(
                sample,
                #[inline(always)]
                |point| point * phasor(self.shift.from(index).phase),
            );
        }
        sample
    }

    /// Keeps `BATCH` loads in flight, and no extra ones.
    #[inline(always)]
    fn gather<const BATCH: usize, const EXTRA: usize>(
        &self,
        first: i64,
        step: u32,
        count: u32,
        store: impl Fn(u32, T),
    ) {
        const TAIL: usize = 6;
        let inside = self.extent.inside(first, step, count);
        let (index, mut n) = (|n: u32| first + i64::from(n) * i64::from(step), inside.start);
        // A last batch that repeats some samples costs less than several tails.
        while inside.end - inside.start >= BATCH as u32 && n + (TAIL as u32) < inside.end {
            n = n.min(inside.end - BATCH as u32);
            self.batch::<BATCH, BATCH>(
                (index(n), step),
                0,
                #[inline(always)]
                |k, sample| store(n + k, sample),
            );
            n += BATCH as u32;
        }
        while n < inside.end {
            self.batch::<TAIL, 1>(
                (index(n), step),
                inside.end - n,
                #[inline(always)]
                |k, sample| store(n + k, sample),
            );
            n += TAIL as u32;
        }
        for_outside(
            &inside,
            count,
            0,
            1,
            #[inline(always)]
            |n| store(n, self.extended(index(n))),
        );
    }
}

impl<M: Thread, T: Packed> Sink<T> for StoredView<'_, M, T> {
    type Plain = M::Global<T>;

    #[inline(always)]
    fn plain(&self) -> Option<M::Global<T>> {
        let Stored { encoding, is_paired, is_scaled, bytes, .. } = *self.array;
        let is_own = size_of::<T::Real>() == 4 || self.array.real_bytes() == 8;
        let is_plain =
            is_own && encoding == Encoding::Float && is_paired == (T::PER_POINT == 1) && !is_scaled;
        let span = Span::new(bytes.address(), bytes.len() / size_of::<T>() as u64);
        is_plain.then(|| self.thread.global(span).offset(self.offset))
    }

    #[inline(always)]
    fn put<const N: usize>(&self, first: i64, distance: i64, count: u32, values: [[T; 1]; N]) {
        self.offset(first).store(distance, count, values);
    }
}
