//! A box of an array, extended past its ends, as runs of elements that can be copied together.

use std::ops::Range;

use super::dimension::Dimension;
use super::edge::Run;
use super::in_out::InOut;
use super::volume::Volume;

/// Elements at even distances.
#[derive(Clone, Copy)]
pub(crate) struct StridedRun {
    /// The place of the first, or `None` for the edge's constant.
    pub first: Option<usize>,
    pub step: isize,
    pub len: usize,
}

impl Volume {
    /// Visits the input's `samples` in row-major order.
    pub fn for_each_run(&self, samples: &[Range<i64>], visit: &mut dyn FnMut(StridedRun)) {
        // The last axes, as far as they make one block without gaps.
        let (mut rank, mut offset, mut block) = (self.axes.len(), 0, 1);
        while rank > 1 {
            let (axis, Range { start, end }) = (&self.axes[rank - 1], samples[rank - 1].clone());
            if start < 0
                || end > axis.samples as i64
                || (end - start > 1 && axis.strides.input != block)
            {
                break;
            }
            (rank, offset) = (rank - 1, offset + start as usize * axis.strides.input);
            block *= (end - start) as usize;
        }
        walk(&self.axes[..rank], samples, Some(offset), block, visit);
    }

    /// Visits the outputs in row-major order, each row with its place in the input and in the output.
    /// The last argument is the axis along a row.
    pub fn for_each_row(&self, mut visit: impl FnMut(InOut<usize>, &Dimension)) {
        fn rows(
            axes: &[Dimension],
            at: InOut<usize>,
            visit: &mut impl FnMut(InOut<usize>, &Dimension),
        ) {
            match axes {
                [] => {}
                [last] => visit(at, last),
                [first, later @ ..] => (0..first.length).for_each(|index| {
                    rows(later, at.zip_with(first.strides, |at, stride| at + index * stride), visit)
                }),
            }
        }
        let places =
            self.axes.iter().map(|axis| Dimension::batch(&axis.filter, axis.length, axis.strides));
        rows(&Self { axes: places.collect(), ..*self }.merged().axes, InOut::both(0), &mut visit);
    }
}

fn walk(
    axes: &[Dimension],
    samples: &[Range<i64>],
    base: Option<usize>,
    block: usize,
    visit: &mut dyn FnMut(StridedRun),
) {
    let (axis, Range { start: mut at, end }) = (&axes[0], samples[0].clone());
    while at < end {
        let Run { first, direction, len } = axis.filter.edge.run_at(axis.samples, at);
        let (len, step) = (len.min((end - at) as usize), direction * axis.strides.input as isize);
        let first = base.zip(first).map(|(base, first)| base + first * axis.strides.input);
        let places = (0..len as isize)
            .map(|index| first.map(|first| first.wrapping_add_signed(index * step)));
        if axes.len() > 1 {
            places.for_each(|base| walk(&axes[1..], &samples[1..], base, block, visit));
        } else if block == 1 {
            visit(StridedRun { first, step, len });
        } else if first.is_none() || step == block as isize {
            visit(StridedRun { first, step: 1, len: len * block });
        } else {
            places.for_each(|first| visit(StridedRun { first, step: 1, len: block }));
        }
        at += len as i64;
    }
}

/// Copies `len` elements of `size` bytes. Each side has the number of its first, and a step.
pub(crate) fn copy_elements(
    size: usize,
    len: usize,
    from: (&[u8], usize, isize),
    to: (&mut [u8], usize, isize),
) {
    fn each<const SIZE: usize>(
        len: usize,
        from: (&[u8], usize, isize),
        to: (&mut [u8], usize, isize),
    ) {
        let (source, target) = (from.0.as_chunks::<SIZE>().0, to.0.as_chunks_mut::<SIZE>().0);
        for index in 0..len as isize {
            target[to.1.wrapping_add_signed(index * to.2)] =
                source[from.1.wrapping_add_signed(index * from.2)];
        }
    }
    match size {
        _ if (from.2, to.2) == (1, 1) => {
            to.0[to.1 * size..][..len * size]
                .copy_from_slice(&from.0[from.1 * size..][..len * size]);
        }
        1 => each::<1>(len, from, to),
        2 => each::<2>(len, from, to),
        4 => each::<4>(len, from, to),
        8 => each::<8>(len, from, to),
        _ => each::<16>(len, from, to),
    }
}
