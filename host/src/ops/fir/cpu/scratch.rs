//! The working memory of a thread that sums taps.

use crate::array::Filter;
use crate::error::Result;
use crate::exec::pool::{Buffer, Held, Pool};
use crate::size;

pub(crate) type ScratchPool<R> = Pool<Scratch<R>>;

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

impl<R> Held for Scratch<R> {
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
        let reals: usize = reals.iter().map(|buffer| buffer.held_bytes()).sum();
        reals + sums.held_bytes() + size_of_val(&*offsets.table) + size_of_val(&**places)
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
