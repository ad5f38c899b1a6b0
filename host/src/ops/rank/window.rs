//! The samples that an output is chosen from, and which of them it is.

use firnace_kernels::grid::rank::AXES;
use firnace_kernels::grid::rank::select::MOST_SAMPLES;
use ndarray::{ArrayView, ArrayViewD, Dimension};

use crate::array::MAX_TAPS;
use crate::error::{Error, Result};
use crate::size;

/// Which of the `n` samples of a window a [`RankFilter`](crate::RankFilter) gives, once they are in rising order.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Rank {
    /// Number `n / 2`. For an even `n` that is the upper of the middle two, as in SciPy.
    Median,
    /// The first: an erosion.
    Minimum,
    /// The last: a dilation, by the window turned end for end.
    Maximum,
    /// The one of this number, from 0. A negative number counts from -1 for the last.
    Index(isize),
    /// Number `n * percent / 100`, rounded down, or the last for 100. A negative percentage counts from 100.
    Percentile(f64),
}

impl Rank {
    /// Its number among `count` samples.
    pub(super) fn among(self, count: usize) -> Result<usize> {
        let number = match self {
            Self::Median => Some(count / 2),
            Self::Minimum => Some(0),
            Self::Maximum => Some(count - 1),
            Self::Index(index @ ..0) => count.checked_add_signed(index),
            Self::Index(index) => Some(index as usize),
            Self::Percentile(percent @ -100.0..=100.0) => {
                let percent = if percent < 0.0 { percent + 100.0 } else { percent };
                Some(((count as f64 * percent / 100.0) as usize).min(count - 1))
            }
            Self::Percentile(_) => None,
        };
        number.filter(|&number| number < count).ok_or_else(|| {
            let what = format!("the rank {self:?} in a window of {count} samples");
            Error::unsupported(what, "it must be that of one of them")
        })
    }
}

/// A box, or some of its samples.
#[derive(Clone, Debug)]
pub struct Window {
    shape: Vec<usize>,
    /// Unless it is all of the box: which are in it, in row-major order.
    cells: Option<Vec<bool>>,
    count: usize,
}

/// Neighbouring samples of a window, along one of its axes.
#[derive(Clone, Copy)]
pub(super) struct Chord {
    /// The row-major index of the first in the window's box.
    pub first: usize,
    pub len: usize,
}

impl Window {
    /// A whole box.
    pub fn of_size(shape: &[usize]) -> Result<Self> {
        if shape.is_empty() || shape.contains(&0) {
            let what = format!("a window of shape {shape:?}");
            return Err(Error::unsupported(what, "it needs at least one sample"));
        }
        size::at_most("the number of a window's axes", shape.len() as u128, AXES)?;
        for &len in shape {
            size::at_most("the length of a window", len as u128, MAX_TAPS)?;
        }
        let count = size::product("the number of samples in a window", shape)?;
        Ok(Self { shape: shape.to_vec(), cells: None, count })
    }

    /// The samples of a box that are true.
    pub fn of_footprint<D: Dimension>(footprint: ArrayView<'_, bool, D>) -> Result<Self> {
        let whole = Self::of_size(footprint.shape())?;
        size::at_most("the size of a footprint", whole.count as u128, MAX_TAPS)?;
        if footprint.iter().all(|&cell| cell) {
            return Ok(whole);
        }
        whole.check_size()?;
        let cells: Vec<bool> = footprint.iter().copied().collect();
        match cells.iter().filter(|&&cell| cell).count() {
            0 => Err(Error::unsupported(
                "a footprint that is all false",
                "it needs at least one sample",
            )),
            count => Ok(Self { cells: Some(cells), count, ..whole }),
        }
    }

    /// Refuses a box that is too large for anything but its minimum and its maximum.
    pub(super) fn check_size(&self) -> Result<()> {
        size::at_most("the number of samples in a window's box", self.area() as u128, MOST_SAMPLES)
            .map(drop)
    }

    pub(crate) fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The samples in it.
    pub(super) fn count(&self) -> usize {
        self.count
    }

    /// The samples in its box.
    pub(super) fn area(&self) -> usize {
        self.shape.iter().product()
    }

    pub(super) fn is_box(&self) -> bool {
        self.cells.is_none()
    }

    /// Whether it holds the sample with this row-major index in its box.
    fn holds(&self, index: usize) -> bool {
        self.cells.as_ref().is_none_or(|cells| cells[index])
    }

    /// The row-major indices of its samples in its box.
    pub(super) fn cells(&self) -> impl Iterator<Item = usize> {
        (0..self.area()).filter(|&index| self.holds(index))
    }

    /// The window with these of its axes, in this order. Those left out must be 1 long.
    pub(super) fn arranged(&self, axes: &[usize]) -> Self {
        let others = (0..self.shape.len()).filter(|axis| !axes.contains(axis));
        let order: Vec<usize> = axes.iter().copied().chain(others).collect();
        let cells = self.cells.as_ref().map(|cells| {
            let cells = ArrayViewD::from_shape(&*self.shape, cells).expect("they fill the box");
            cells.permuted_axes(order).iter().copied().collect()
        });
        Self {
            shape: axes.iter().map(|&axis| self.shape[axis]).collect(),
            cells,
            count: self.count,
        }
    }

    /// Its chords along its first axis.
    pub(super) fn slowest_chords(&self) -> impl Iterator<Item = Chord> {
        self.chords(self.shape[0], self.area() / self.shape[0])
    }

    /// Its chords along an axis of `len` samples, which lie `stride` apart in the row-major box.
    pub(super) fn chords(&self, len: usize, stride: usize) -> impl Iterator<Item = Chord> {
        let place = move |index: usize| index / stride % len;
        let starts = (0..self.area()).filter(move |&index| {
            self.holds(index) && (place(index) == 0 || !self.holds(index - stride))
        });
        starts.map(move |first| {
            let inside =
                (0..len - place(first)).take_while(|step| self.holds(first + step * stride));
            Chord { first, len: inside.count() }
        })
    }
}

/// How far the sample with this row-major `index` in a window along `axes` lies from its first, under these `strides`.
pub(super) fn offset_of(
    mut index: usize,
    axes: &[crate::array::Dimension],
    strides: &[usize],
) -> usize {
    let along = axes.iter().zip(strides).rev().map(|(axis, stride)| {
        let own = index % axis.filter.len;
        index /= axis.filter.len;
        own * stride
    });
    along.sum()
}
