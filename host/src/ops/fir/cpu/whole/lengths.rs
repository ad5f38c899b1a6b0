//! The sizes of a whole convolution.

/// One filtered axis.
#[derive(Clone, Copy)]
pub(super) struct Lengths {
    /// The samples under some window. The zeros past a signal's ends are left out.
    pub samples: usize,
    pub taps: usize,
    /// Where the outputs start in the full convolution of those. It is less than `taps`.
    pub first: usize,
    pub outputs: usize,
}

impl Lengths {
    /// The least size at which nothing wraps around onto an output.
    pub fn circle(self) -> usize {
        let Self { samples, taps, first, outputs } = self;
        (samples + taps - 1 - first).max(first + outputs).max(samples).max(taps)
    }
}
