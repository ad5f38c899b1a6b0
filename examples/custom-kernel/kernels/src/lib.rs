//! A baked filter, a baked series, and kernels written by hand.

#![no_std]

pub mod histogram;
pub mod sums;

use firnace_kernels::{
    Part, Span, Thread, View, baked_filter, baked_polynomial, kernels, unroll_fold,
};

baked_filter! {
    /// A Savitzky-Golay smoother: the parabola that fits five samples best.
    pub static SMOOTH: f32 = [-3.0 / 35.0, 12.0 / 35.0, 17.0 / 35.0, 12.0 / 35.0, -3.0 / 35.0];
}

baked_polynomial! {
    /// The exponential function, for small arguments.
    pub static EXP: f64 = inverse_factorials::<16>();
}

/// `1 / (N - 1)!` down to `1 / 0!`.
const fn inverse_factorials<const N: usize>() -> [f64; N] {
    let mut values = [1.0; N];
    let mut power = 1;
    while power < N {
        values[N - 1 - power] = values[N - power] / power as f64;
        power += 1;
    }
    values
}

/// The threads in a block of [`PEAKS`].
pub const THREADS: u32 = 256;
/// The samples under each output of [`PEAKS`].
pub const WINDOW: usize = 8;

/// The arguments of [`PEAKS`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Peaks {
    /// `WINDOW - 1` more samples than there are outputs.
    pub input: Span<f32>,
    pub output: Span<f32>,
    pub part: Part,
}

#[inline(always)]
fn peaks(thread: impl Thread, job: &Peaks) {
    let Some(index) = job.part.guarded(thread) else { return };
    let window = thread.global(job.input).offset(index as i64);
    let peak = unroll_fold!(peak = 0f32, i in 0..WINDOW => peak.max(window.load(i as u32).abs()));
    thread.global(job.output).offset(index as i64).store(0, peak);
}

kernels! {
    /// The largest magnitude in each window.
    pub static PEAKS: Peaks = peaks, threads = THREADS;
}
