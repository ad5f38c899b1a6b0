//! Cuts a call of any rank into boxes of outputs, and shares them among rayon's threads.

use std::cmp::Reverse;
use std::ops::Range;

use super::threads::{self, SMALLEST_TASK_NS};
use crate::array::{PerAxis, Volume};
use crate::error::Result;
use crate::interrupt;
use crate::size::even_part;

/// The outputs of a piece under short filters, so that it stays in the second-level cache.
const OUTPUTS: usize = 1 << 16;
/// The outputs of one of its rows.
const ROW: usize = 1 << 10;

/// Computes one box. It gets that box, and the output from its first element on.
pub(crate) type BoxWork<'a> = dyn Fn(&[Range<usize>], &mut [u8]) -> Result<()> + Sync + 'a;

/// A shape that spans `lengths` of each filter, has long rows, and otherwise fits in the cache.
pub(crate) fn shape(volume: &Volume, lengths: usize) -> PerAxis<usize> {
    let (mut shape, mut outputs) = (volume.shape(), 1);
    for (number, axis) in volume.axes.iter().enumerate().rev() {
        let before = volume.filtered().filter(|&other| other < number).count();
        let room = if before == 0 {
            OUTPUTS / outputs
        } else {
            (ROW / outputs).max(usize::from(axis.is_filtered()) * 16)
        };
        let fewest = if axis.is_filtered() {
            (lengths * axis.filter.len).div_ceil(axis.filter.down)
        } else {
            1
        };
        shape[number] = even_part(axis.length, room.max(fewest));
        outputs *= shape[number];
    }
    shape
}

/// Runs `work` on each box of at most `shape`. All of them take about `ns`.
pub(crate) fn for_each(
    volume: &Volume,
    shape: &[usize],
    ns: f64,
    output: &mut [u8],
    work: &BoxWork,
) -> Result<()> {
    let mut order: PerAxis<usize> = (0..shape.len()).collect();
    order.sort_unstable_by_key(|&axis| Reverse(volume.axes[axis].strides.output));
    let all = volume.axes.iter().map(|axis| 0..axis.length).collect();
    let output = &mut output[..volume.extents().output * volume.sizes().output];
    Cutting { volume, shape, work }.along(&order, all, ns, output)
}

struct Cutting<'a> {
    volume: &'a Volume,
    shape: &'a [usize],
    work: &'a BoxWork<'a>,
}

impl Cutting<'_> {
    /// Cuts `axes` in turn. Threads share the work for as long as each can have a slice to itself.
    fn along(
        &self,
        axes: &[usize],
        outputs: PerAxis<Range<usize>>,
        ns: f64,
        output: &mut [u8],
    ) -> Result<()> {
        let Some((&number, later)) = axes.split_first() else {
            return interrupt::check().and_then(|()| (self.work)(&outputs, output));
        };
        let (axis, most) = (&self.volume.axes[number], self.shape[number]);
        let (count, bytes) =
            (axis.length.div_ceil(most), most * axis.strides.output * self.volume.sizes().output);
        let part = |(index, output): (usize, &mut [u8])| {
            let mut outputs = outputs.clone();
            outputs[number] = index * most..axis.length.min((index + 1) * most);
            let ns = if outputs[number].len() == 1 { ns / count as f64 } else { 0.0 };
            self.along(later, outputs, ns, output)
        };
        if count == 1 || ns < 2.0 * SMALLEST_TASK_NS {
            return (0..count).try_for_each(|index| part((index, &mut output[index * bytes..])));
        }
        let len = output.len().min(count * bytes);
        threads::for_chunks(&mut output[..len], bytes, true, part)
    }
}
