//! Two filters over an image, one after the other.

use std::ops::Range;

use super::sum::{Problem, Strides};

/// Single filters without a rate change: down an image's columns, then along its rows. Between the
/// two lies an array without gaps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Image(pub [Problem; 2]);

impl Image {
    /// The rows and columns of the output.
    pub fn shape(&self) -> [usize; 2] {
        self.0.map(|pass| pass.length)
    }

    /// The same with the rows of the input and of the output these distances apart.
    pub fn pitched(self, [input, output]: [usize; 2]) -> Self {
        let Self([mut down, mut along]) = self;
        down.input = Strides { outer: 0, along: input };
        along.output.outer = output;
        Self([down, along])
    }

    /// The part that gives these `rows` of the output, and how many bytes into the output they start.
    pub fn band(&self, rows: Range<usize>) -> (Self, usize) {
        let [down, along] = &self.0;
        let down = down.part([0..1, rows.clone(), 0..down.inner]).problem;
        let along = along.part([rows, 0..along.length, 0..1]);
        (Self([down, along.problem]), along.offsets[1])
    }

    /// The size of the array between the two filters.
    pub fn bytes_between(&self) -> usize {
        self.0[0].outputs().saturating_mul(self.0[0].filter.sample_bytes())
    }
}
