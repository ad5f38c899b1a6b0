//! From spectra back to a signal: the steps before and after the transforms.
//!
//! The inverse of a transform is the conjugate of the transform of the conjugate.

use crate::block::bins::Bins;
use crate::block::dft::THREADS;
use crate::thread::index::Divisor;
use crate::thread::phasor::Angle;
use crate::{Complex, Number, Plain, Real, Span, Thread, View};

/// The arguments of both kernels.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct InverseArguments<R> {
    /// The bins of each frame of each line.
    pub input: Span<Complex<R>>,
    /// The points of each frame of each line, without gaps.
    pub points: Span<Complex<R>>,
    /// The lines.
    pub output: Span<R>,
    /// The window, over the size of a transform.
    pub window: Span<Complex<R>>,
    /// Empty, or for each of its samples what a frame adds to the divisor of an output.
    pub weights: Span<R>,
    /// The distances between lines in the input and in the output.
    pub pitches: [i64; 2],
    /// How the bins were made. Their factors are applied again, with the phases reversed.
    pub bins: Bins<R>,
    /// The points of a frame.
    pub frame_points: Divisor,
    /// The frames of a line.
    pub frames: Divisor,
    /// The outputs of a line.
    pub outputs: Divisor,
    /// The distance between frames.
    pub hop: Divisor,
    /// Where output 0 lies in frame 0.
    pub start: i32,
    /// The samples of a frame.
    pub len: u32,
    /// The lines.
    pub lines: u32,
    /// Whether the outputs are complex.
    pub is_complex: bool,
}

/// Outputs whose divisor is no more than this are left undivided, as in SciPy.
pub const LEAST_DIVISOR: f64 = 1e-10;

/// A thread gives one point of a transform.
#[inline(always)]
pub fn pack_bins<M: Thread, R: Real>(thread: M, arguments: &InverseArguments<R>) {
    let &InverseArguments { input, points, ref bins, frame_points, frames, .. } = arguments;
    let index = thread.block() * THREADS + thread.index();
    if u64::from(index) >= points.len() {
        return;
    }
    let (row, point) = frame_points.unravel(index);
    let (line, frame) = frames.unravel(row);
    let first =
        i64::from(line) * arguments.pitches[0] + i64::from(frame) * i64::from(bins.last + 1);
    macro_rules! bin {
        ($bin:expr) => {{
            let mut value = thread.global(input).offset(first).load($bin).scale(bins.gain($bin));
            if bins.phases.angle != Angle::ZERO {
                value = value * bins.phases.angle.times($bin).conj();
            }
            value
        }};
    }
    let mirrored = frame_points.count - point;
    let value = if bins.paired > 0 {
        let (mut low, mut high) = (bin!(point), bin!(mirrored));
        if point == 0 {
            (low.im, high.im) = (R::ZERO, R::ZERO);
        }
        let odd = (low.conj() - high) * bins.roots.angle.times(point);
        low.conj() + high + Complex::new(odd.im, -odd.re)
    } else {
        let value = bin!(if point <= bins.last { point } else { mirrored });
        if point <= bins.last { value.conj() } else { value }
    };
    thread.global(points).store(index, value);
}

/// A thread sums one output over the frames that cover it, the earliest first.
#[inline(always)]
pub fn overlap_add<M: Thread, R: Real>(thread: M, arguments: &InverseArguments<R>) {
    let &InverseArguments { window, weights, frame_points, frames, hop, len, .. } = arguments;
    let (line, output) = arguments.outputs.unravel(thread.block() * THREADS + thread.index());
    if line >= arguments.lines {
        return;
    }
    let (place, paired) = (output as i32 + arguments.start, arguments.bins.paired);
    // The frames that start before a place.
    let before = |place: i32| hop.unravel(place.max(0) as u32 + hop.count - 1).0.min(frames.count);
    let (mut sum, mut divisor) = (Complex::ZERO, R::ZERO);
    for frame in before(place + 1 - len as i32)..before(place + 1) {
        let sample = place as u32 - frame * hop.count;
        let index = (line * frames.count + frame) * frame_points.count + (sample >> paired);
        let point = thread.global(arguments.points).load(index).conj();
        let value = if sample & paired == 0 { point } else { Complex::new(point.im, R::ZERO) };
        let factor = thread.global(window).look_up::<1>(sample)[0];
        sum = if arguments.is_complex {
            value.fma(factor, sum)
        } else {
            value.scale_add(factor.re, sum)
        };
        if !weights.is_empty() {
            divisor = divisor + thread.global(weights).look_up::<1>(sample)[0];
        }
    }
    if divisor > R::from_f64(LEAST_DIVISOR) {
        sum = sum.scale(crate::math::reciprocal(divisor));
    }
    let to = thread.global(arguments.output).offset(i64::from(line) * arguments.pitches[1]);
    if arguments.is_complex {
        to.store_array(2 * output, [sum.re, sum.im])
    } else {
        to.store(output, sum.re)
    }
}
