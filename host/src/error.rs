//! The one error type.

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Each variant holds the offending values.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A filter was given no taps.
    #[error("a filter needs at least one tap")]
    NoTaps,

    /// A polynomial was given no coefficients.
    #[error("a polynomial needs at least one coefficient")]
    NoCoefficients,

    /// A tap is NaN or infinite in the precision that the filter runs in.
    #[error("tap {index} is {value:e}, but every tap must be finite in the samples' precision")]
    #[non_exhaustive]
    TapNotFinite {
        /// Its place among the taps as given, row after row.
        index: usize,
        /// The part of it that is not finite, or too large, as given.
        value: f64,
    },

    /// A coefficient of a recursive filter is not finite, or is a zero that leads a denominator.
    #[error("coefficient {name} is {value}, but must be {requirement}")]
    #[non_exhaustive]
    Coefficient {
        /// Which one, such as `a[0] of section 2`.
        name: String,
        /// Its value, or the part of it that is not finite.
        value: f64,
        /// What it must be.
        requirement: &'static str,
    },

    /// A recursive filter's response lasts too long for what needs it as taps, or needs its end.
    #[error(
        "the filter has a pole of radius {radius:.9}, so its response does not die away within {limit} \
         samples, as this needs it to: {advice}"
    )]
    #[non_exhaustive]
    DoesNotDecay {
        /// The magnitude of the pole farthest from the origin.
        radius: f64,
        /// The most taps that the response can have.
        limit: usize,
        /// What to do instead.
        advice: &'static str,
    },

    /// A signal is too short for the padding of a zero-phase filter.
    #[error("zero phase needs more samples than its padding of {padding}, but got {samples}")]
    #[non_exhaustive]
    SignalTooShort {
        /// The length of a line.
        samples: usize,
        /// The samples to add at each end.
        padding: usize,
    },

    /// The origin of [`Mode::Centered`](crate::Mode::Centered) lies outside the filter.
    #[error("origin {origin} is outside -{}..={} for {taps} taps", taps / 2, taps.saturating_sub(1) / 2)]
    #[non_exhaustive]
    Origin {
        /// The origin given.
        origin: isize,
        /// The number of taps.
        taps: usize,
    },

    /// A rate factor is zero.
    #[error("rate factors must be at least 1, but up is {up} and down is {down}")]
    #[non_exhaustive]
    Rate {
        /// The upsampling factor given.
        up: usize,
        /// The downsampling factor given.
        down: usize,
    },

    /// The array has no such axis.
    #[error("there is no axis {axis} in an array of {rank} dimensions")]
    #[non_exhaustive]
    Axis {
        /// The axis given.
        axis: usize,
        /// The number of axes that the array has.
        rank: usize,
    },

    /// An array or buffer has the wrong length or shape.
    #[error("{what} has shape {found:?}, but {expected:?} is needed")]
    #[non_exhaustive]
    Shape {
        /// Which one.
        what: &'static str,
        /// The shape that the call needs.
        expected: Vec<usize>,
        /// The shape given.
        found: Vec<usize>,
    },

    /// The number of filters does not fit the number of lines to filter.
    #[error("there are taps for {filters} lines, but the input has {lines}")]
    #[non_exhaustive]
    Lines {
        /// The number of lines that the filter takes.
        filters: usize,
        /// The number of lines given.
        lines: usize,
    },

    /// A view would reach outside what it views.
    #[error("the range {start}..{end} does not lie within 0..{len}")]
    #[non_exhaustive]
    OutOfBounds {
        /// The start of the range asked for.
        start: usize,
        /// Its end.
        end: usize,
        /// The length that there is.
        len: usize,
    },

    /// The rows of a 2-D view would overlap.
    #[error("a pitch of {pitch} is less than the {columns} columns of a row")]
    #[non_exhaustive]
    Pitch {
        /// The distance between rows, in elements.
        pitch: usize,
        /// The length of a row.
        columns: usize,
    },

    /// A size is past a stated limit, or past what the machine can count.
    #[error("{what} is {size}, past the limit of {limit}")]
    #[non_exhaustive]
    TooLarge {
        /// Which size.
        what: &'static str,
        /// Its value, or `u128::MAX` if it is larger still.
        size: u128,
        /// The largest value allowed.
        limit: u128,
    },

    /// Settings or arguments that do not go together.
    #[error("{what} is not supported: {reason}")]
    #[non_exhaustive]
    Unsupported {
        /// The combination.
        what: String,
        /// Why not, or what to do instead.
        reason: &'static str,
    },

    /// A stream in [`Mode::Valid`](crate::Mode::Valid) ended before it covered the filter.
    #[error(
        "a stream in mode Valid needs at least as many samples as its {taps} taps, but got {samples}"
    )]
    #[non_exhaustive]
    StreamTooShort {
        /// The samples pushed to each channel.
        samples: u64,
        /// The number of taps.
        taps: usize,
    },

    /// A parameter of a filter design is out of range.
    #[error("cannot design the filter: {parameter} is {value}, but must be {requirement}")]
    #[non_exhaustive]
    Design {
        /// Which parameter.
        parameter: &'static str,
        /// Its value.
        value: f64,
        /// What it must be.
        requirement: String,
    },

    /// Host memory ran out.
    #[error("out of host memory: cannot allocate {bytes} bytes")]
    #[non_exhaustive]
    OutOfHostMemory {
        /// The size asked for.
        bytes: usize,
    },

    /// Device memory ran out. The device still works.
    #[error("out of device memory: cannot allocate {bytes} bytes")]
    #[non_exhaustive]
    OutOfDeviceMemory {
        /// The size asked for.
        bytes: usize,
    },

    /// Even the smallest piece of a job does not fit in the device's memory budget.
    #[error(
        "a budget of {budget} bytes of device memory is too small for the job; {needed} are enough"
    )]
    #[non_exhaustive]
    Budget {
        /// A budget that it runs in. A smaller one may do.
        needed: usize,
        /// The budget set.
        budget: usize,
    },

    /// A buffer lives on another device than the one asked to use it.
    #[error("the buffer is on {found}, but the call runs on {expected}")]
    #[non_exhaustive]
    WrongDevice {
        /// The device that runs the call.
        expected: String,
        /// The device that holds the buffer.
        found: String,
    },

    /// The CUDA device asked for cannot be had.
    #[error("no CUDA device: {reason}")]
    #[non_exhaustive]
    NoDevice {
        /// What is missing.
        reason: String,
    },

    /// The Python package ended the call, at Ctrl-C.
    #[doc(hidden)]
    #[error("the call was interrupted")]
    Interrupted,

    /// The CUDA driver reported a failure.
    #[error("CUDA error {code} while {operation}: {advice}")]
    #[non_exhaustive]
    Cuda {
        /// The driver's `CUresult`.
        code: i32,
        /// What the library was doing.
        operation: &'static str,
        /// What the code means and what to do, with the compiler's log if there is one.
        advice: String,
    },

    /// A kernel cannot do a call: it was forced on it, or launched outside its limits.
    #[error("kernel {kernel} cannot do this call: {reason}")]
    #[non_exhaustive]
    KernelRefused {
        /// The kernel's name.
        kernel: &'static str,
        /// Why not.
        reason: String,
    },

    /// The simulator caught a kernel doing what would be undefined on a GPU.
    #[error("the simulator stopped kernel {kernel}: {fault}")]
    #[non_exhaustive]
    SimulatorFault {
        /// The kernel's name.
        kernel: &'static str,
        /// What it did, and where.
        fault: String,
    },
}

impl Error {
    pub(crate) fn unsupported(what: impl Into<String>, reason: &'static str) -> Self {
        Self::Unsupported { what: what.into(), reason }
    }

    pub(crate) fn shape(what: &'static str, expected: &[usize], found: &[usize]) -> Self {
        Self::Shape { what, expected: expected.to_vec(), found: found.to_vec() }
    }
}
