//! The working memory of threads, kept from call to call.

use std::sync::Mutex;

use crate::array::Filter;
use crate::error::Result;
use crate::exec::simd::{CACHE_LINE, Real};
use crate::lock::lock;
use crate::size;

/// At most one entry for each thread that has worked at the same time.
#[derive(Default)]
pub(crate) struct ScratchPool<R>(Mutex<Vec<Scratch<R>>>);

impl<R: Real> ScratchPool<R> {
    pub fn lend(&self, work: impl FnOnce(&mut Scratch<R>) -> Result<()>) -> Result<()> {
        let mut scratch = lock(&self.0).pop().unwrap_or_default();
        let result = work(&mut scratch);
        lock(&self.0).push(scratch);
        result
    }

    pub fn held_bytes(&self) -> usize {
        lock(&self.0).iter().map(Scratch::held_bytes).sum()
    }
}

/// The working memory of one thread. Its size follows the tile and the filter, not the signal.
#[derive(Default)]
pub(crate) struct Scratch<R> {
    pub samples: Buffer<R>,
    pub results: Buffer<R>,
    pub offsets: Offsets,
    pub lane_taps: Buffer<R>,
    pub line: Buffer<R>,
    pub line_results: Buffer<R>,
    pub transform: Buffer<R>,
    pub sums: Buffer<f64>,
    pub between_passes: [Buffer<R>; 2],
    /// Where the terms of a kernel of several dimensions find their samples.
    pub places: Vec<usize>,
}

impl<R> Scratch<R> {
    fn held_bytes(&self) -> usize {
        // Every field is named, so that a new one cannot be left out.
        let Self {
            samples,
            results,
            offsets,
            lane_taps,
            line,
            line_results,
            transform,
            sums,
            between_passes: [first, second],
            places,
        } = self;
        let reals = [samples, results, lane_taps, line, line_results, transform, first, second];
        let reals: usize = reals.iter().map(|buffer| size_of_val(&*buffer.0)).sum();
        reals + size_of_val(&*sums.0) + size_of_val(&*offsets.table) + size_of_val(&**places)
    }
}

/// Memory that only grows.
#[derive(Default)]
pub(crate) struct Buffer<R>(Vec<R>);

impl<R: Real> Buffer<R> {
    /// `len` values that start on a cache line and hold whatever was left there.
    pub fn take(&mut self, len: usize) -> Result<&mut [R]> {
        let padded = len.saturating_add(CACHE_LINE);
        if self.0.len() < padded {
            self.0 = size::zeros(padded)?;
        }
        let skip = self.0.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<R>();
        Ok(&mut self.0[skip..][..len])
    }
}

/// How a tile's frames lie in scratch memory.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct FrameLayout {
    pub width: usize,
    pub planes: usize,
    pub plane_len: usize,
}

/// Where each term of a sum finds its frame. Most tiles of a call can reuse the table of the one before.
#[derive(Default)]
pub(crate) struct Offsets {
    /// With the filter's reach.
    made_for: (FrameLayout, usize),
    table: Vec<usize>,
}

impl Offsets {
    pub fn get(&mut self, filter: &Filter, layout: FrameLayout) -> Result<&[usize]> {
        let FrameLayout { width, planes, plane_len } = layout;
        if self.made_for != (layout, filter.reach()) {
            let len = (planes + filter.reach()) * filter.tap_parts;
            if self.table.len() < len {
                self.table = size::zeros(len)?;
            }
            for (frame, terms) in self.table[..len].chunks_exact_mut(filter.tap_parts).enumerate() {
                for (part, offset) in terms.iter_mut().enumerate() {
                    *offset = (part * planes + frame % planes) * plane_len + frame / planes * width;
                }
            }
            self.made_for = (layout, filter.reach());
        }
        Ok(&self.table)
    }
}
