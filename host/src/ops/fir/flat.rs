//! A kernel of several dimensions as one long filter, for a transform.
//!
//! In a padded box without gaps, the kernel's rows lie a fixed distance apart, with zeros between them.
//! The wider the box, the less of it is padding, but the longer is that filter. So along each filtered axis
//! but the first, the array is cut into *strips* of a chosen *span*, which follow each other in one line.

use firnace_kernels::block::tap_box::TapBox;

use super::problem::Problem;
use crate::array::{
    Conversion, Dimension, Edge, Filter, InOut, Method, PerAxis, Role, Volume, dense_strides,
};
use crate::size::even_part;

/// Rows of strips start on a sector, and so do the outputs of wide ones.
const ALIGNMENT: usize = 8;

/// Transforms count positions in 32 bits.
const LONGEST: usize = 1 << 28;

/// For each axis, the samples across a strip: 1 for a batch, and the kernel's own length for the first
/// filtered axis.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Flat {
    pub spans: PerAxis<usize>,
}

/// Where the strips of one axis lie.
#[derive(Clone, Copy)]
pub(crate) struct Strips {
    pub count: usize,
    /// The outputs across one, and its samples.
    pub step: usize,
    pub span: usize,
    /// The distances between strips, and between the samples across one.
    pub pitch: usize,
    pub stride: usize,
}

/// The next of few enough round numbers that arrays of many sizes share their spectra.
fn rounded_up(len: usize) -> usize {
    len.next_multiple_of((len.next_power_of_two() / 32).max(1))
}

impl Flat {
    /// The ways to try, from narrow strips to whole rows.
    pub fn ways(volume: &Volume) -> impl Iterator<Item = Self> {
        let (first, last) = (volume.filtered().next(), volume.filtered().next_back());
        let mut before = None;
        // Past a few dozen kernels across, there is no more padding to save.
        let ways = (1..=16).map(move |rung| {
            let span = |(number, axis): (usize, &Dimension)| {
                let (len, round) =
                    (axis.filter.len, if Some(number) == last { ALIGNMENT } else { 1 });
                let step = even_part(
                    axis.length,
                    (len as f64 * (2f64.powf(f64::from(rung) / 3.0) - 1.0)) as usize,
                );
                let span = rounded_up(step + len - 1).next_multiple_of(round);
                if axis.is_filtered() && Some(number) != first { span } else { len }
            };
            Self { spans: volume.axes.iter().enumerate().map(span).collect() }
        });
        let fits = |flat: &Self| {
            flat.spans
                .iter()
                .try_fold(1, |len: usize, &span| len.checked_mul(span))
                .is_some_and(|len| len <= LONGEST)
        };
        ways.take_while(fits)
            .filter(move |flat| before.replace(flat.clone()).as_ref() != Some(flat))
    }

    /// The strips of each axis. Those of a batch are lines of their own.
    pub fn strips(&self, volume: &Volume) -> PerAxis<Strips> {
        let (first, last) = (volume.filtered().next(), volume.filtered().next_back());
        let strips = |(number, (axis, &span)): (usize, (&Dimension, &usize))| {
            let span = if Some(number) == first { axis.filter.span(axis.length) } else { span };
            let mut step = span + 1 - axis.filter.len;
            if Some(number) == last && step < axis.length && step >= 8 * ALIGNMENT {
                step -= step % ALIGNMENT;
            }
            Strips { count: axis.length.div_ceil(step), step, span, pitch: 0, stride: 0 }
        };
        let mut strips: PerAxis<Strips> =
            volume.axes.iter().zip(&self.spans).enumerate().map(strips).collect();
        let mut stride = 1_usize;
        for strips in strips.iter_mut().rev() {
            (strips.stride, stride) = (stride, stride.saturating_mul(strips.span));
        }
        let batches = (0..strips.len()).filter(|&axis| !volume.axes[axis].is_filtered());
        for axis in batches.chain(volume.filtered()).rev() {
            (strips[axis].pitch, stride) = (stride, stride.saturating_mul(strips[axis].count));
        }
        strips
    }

    /// The sum along the lines of strips. An output lies where its oldest sample does.
    pub fn problem(&self, volume: &Volume) -> Problem {
        let (mut lines, mut samples, mut len) = (1_usize, 1_usize, 1);
        for (axis, strips) in volume.axes.iter().zip(self.strips(volume)) {
            let size = if axis.is_filtered() { &mut samples } else { &mut lines };
            *size = size.saturating_mul(strips.count).saturating_mul(strips.span);
            len += (axis.filter.len - 1) * strips.stride;
        }
        let filter = Filter { len, edge: Edge::Zero, method: Method::Fft, ..*volume.types() };
        let mut problem =
            Problem::dense(filter, [lines, samples, 1], len as i64 - 1, samples + 1 - len);
        problem.output = problem.input;
        problem
    }

    /// Where the kernel's taps lie in that filter.
    pub fn taps(&self, volume: &Volume) -> TapBox {
        let axes = volume.axes.iter().zip(dense_strides(self.spans.iter().copied())).rev();
        let mut axes = axes
            .filter(|(axis, _)| axis.is_filtered())
            .map(|(axis, stride)| (axis.filter.len as u32, stride as u32));
        let run = TapBox::line(axes.next().map_or(1, |(taps, _)| taps));
        axes.fold(run, |runs, (taps, stride)| runs.repeated(taps, stride))
    }

    /// The copy that spreads the kernel's taps out into that filter's, with some zeros after them.
    pub fn spreading(&self, volume: &Volume) -> Volume {
        let axes =
            volume.axes.iter().zip(&self.spans).zip(dense_strides(self.spans.iter().copied()));
        let axes = axes.filter_map(|((axis, &length), stride)| {
            let Role::Kernel(tap_stride) = axis.role else { return None };
            let filter = Filter {
                parts: axis.filter.tap_parts,
                ..Filter::pointwise(axis.filter.real_bytes)
            };
            let (samples, strides) = (axis.filter.len, InOut { input: tap_stride, output: stride });
            Some(Dimension { role: Role::Pass(0), filter, samples, start: 0, length, strides })
        });
        Volume { axes: axes.collect(), conversion: Conversion::default() }
    }
}
