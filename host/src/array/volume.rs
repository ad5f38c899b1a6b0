//! A call on an array of any rank: the one sum along some of its axes.

use std::ops::Range;

use smallvec::SmallVec;

use super::dimension::{Dimension, Role};
use super::filter::Filter;
use super::format::Conversion;
use super::in_out::InOut;

/// The most axes of a call, once it is [merged](Volume::merged).
pub(crate) const MAX_AXES: usize = firnace_kernels::block::plane::AXES;

/// A value for each axis. Common ranks take no allocation.
pub(crate) type PerAxis<T> = SmallVec<[T; 4]>;

/// It has at least one axis, and a backend gets none of length zero.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Volume {
    pub axes: PerAxis<Dimension>,
    /// Its shift goes along the first axis that is filtered.
    pub conversion: Conversion,
}

/// The strides of a row-major array without gaps.
pub(crate) fn dense_strides(shape: impl DoubleEndedIterator<Item = usize>) -> PerAxis<usize> {
    let after = |stride: &mut usize, len: usize| {
        Some(std::mem::replace(stride, stride.saturating_mul(len)))
    };
    let mut strides: PerAxis<usize> = shape.rev().scan(1, after).collect();
    strides.reverse();
    strides
}

/// The boxes of at most `most` that tile one of `shape`, in row-major order.
pub(crate) fn boxes(
    shape: PerAxis<usize>,
    most: PerAxis<usize>,
) -> impl Iterator<Item = PerAxis<Range<usize>>> {
    let counts: PerAxis<usize> =
        shape.iter().zip(&most).map(|(len, &most)| len.div_ceil(most)).collect();
    let (count, strides) = (counts.iter().product(), dense_strides(counts.iter().copied()));
    (0..count).map(move |index: usize| {
        let first = |axis: usize| index / strides[axis] % counts[axis] * most[axis];
        (0..shape.len())
            .map(|axis| first(axis)..shape[axis].min(first(axis) + most[axis]))
            .collect()
    })
}

impl Volume {
    /// A line of so many reals, each output of which depends on the sample at its own index alone.
    pub fn pointwise(real_bytes: usize, len: usize) -> Self {
        let line = Dimension::batch(&Filter::pointwise(real_bytes), len, InOut::both(1));
        let axes = [Dimension { role: Role::Pass(0), ..line }][..].into();
        Self { axes, conversion: Conversion::default() }
    }

    /// The first filter, for the types of the samples and the taps, and for the settings of a kernel.
    pub fn types(&self) -> &Filter {
        &self.axes[self.filtered().next().unwrap_or(0)].filter
    }

    /// The sizes of an element of the input and of the output.
    pub fn sizes(&self) -> InOut<usize> {
        self.conversion.sizes(self.types())
    }

    /// The output's shape.
    pub fn shape(&self) -> PerAxis<usize> {
        self.axes.iter().map(|axis| axis.length).collect()
    }

    pub fn outputs(&self) -> usize {
        self.axes.iter().map(|axis| axis.length).product()
    }

    /// The bytes that it must read and write.
    pub fn bytes(&self) -> f64 {
        let samples: f64 =
            self.axes.iter().map(|axis| axis.most_copied(axis.length) as f64).product();
        samples * self.sizes().input as f64 + self.outputs() as f64 * self.sizes().output as f64
    }

    /// The elements from the first to the last, in the input and in the output.
    pub fn extents(&self) -> InOut<usize> {
        self.axes.iter().fold(InOut::both(1), |extents, axis| InOut {
            input: extents.input + (axis.samples - 1) * axis.strides.input,
            output: extents.output + (axis.length - 1) * axis.strides.output,
        })
    }

    /// The numbers of the axes that are filtered.
    pub fn filtered(&self) -> impl DoubleEndedIterator<Item = usize> + Clone {
        (0..self.axes.len()).filter(|&axis| self.axes[axis].is_filtered())
    }

    /// The taps of a kernel.
    pub fn taps(&self) -> usize {
        self.axes.iter().map(|axis| axis.filter.len).product()
    }

    pub fn with_dense_input(mut self) -> Self {
        let strides = dense_strides(self.axes.iter().map(|axis| axis.samples));
        self.axes.iter_mut().zip(strides).for_each(|(axis, stride)| axis.strides.input = stride);
        self
    }

    pub fn with_dense_output(mut self) -> Self {
        let strides = dense_strides(self.axes.iter().map(|axis| axis.length));
        self.axes.iter_mut().zip(strides).for_each(|(axis, stride)| axis.strides.output = stride);
        self
    }

    /// The volume in the fewest axes. The axes of a batch must start at 0.
    pub fn merged(self) -> Self {
        let (mut axes, last) = (PerAxis::<Dimension>::new(), self.axes[self.axes.len() - 1]);
        for axis in self.axes.into_iter().filter(|axis| axis.is_filtered() || axis.length != 1) {
            match axes.last_mut() {
                Some(before)
                    if !before.is_filtered()
                        && !axis.is_filtered()
                        && before.strides
                            == axis.strides.map(|stride| stride.saturating_mul(axis.length)) =>
                {
                    *before = Dimension::batch(
                        &axis.filter,
                        before.length.saturating_mul(axis.length),
                        axis.strides,
                    );
                }
                _ => axes.push(axis),
            }
        }
        axes.extend(axes.is_empty().then_some(last));
        Self { axes, ..self }
    }

    /// A box of its outputs, and how many bytes into the input and the output that starts.
    ///
    /// The input shrinks to what is needed, except along the first axis that is filtered.
    pub fn part(&self, outputs: &[Range<usize>]) -> (Self, InOut<usize>) {
        let (mut part, mut offsets, first) = (self.clone(), InOut::both(0), self.filtered().next());
        for (number, (axis, outputs)) in part.axes.iter_mut().zip(outputs).enumerate() {
            *axis = axis.part(outputs);
            offsets.output += outputs.start * axis.strides.output;
            if Some(number) != first {
                let needed = axis.needed();
                offsets.input += needed.start as usize * axis.strides.input;
                *axis = axis.on(&needed);
            }
        }
        (part, offsets.zip_with(self.sizes(), |offset, size| offset * size))
    }

    /// The first of its parts of that shape.
    pub fn first_part(&self, shape: &[usize]) -> Self {
        self.part(&shape.iter().map(|&len| 0..len).collect::<PerAxis<_>>()).0
    }

    /// Its parts of at most that shape.
    pub fn parts(&self, most: PerAxis<usize>) -> impl Iterator<Item = (Self, InOut<usize>)> {
        boxes(self.shape(), most).map(|outputs| self.part(&outputs))
    }

    /// Its outputs, computed from a dense copy of these `samples`.
    pub fn on_copy_of(mut self, samples: &[Range<i64>]) -> Self {
        let first = self.filtered().next().map_or(0, |axis| samples[axis].start);
        self.conversion.shift = self.conversion.shift.from(first);
        self.axes.iter_mut().zip(samples).for_each(|(axis, samples)| *axis = axis.on(samples));
        self.with_dense_input()
    }
}
