//! The settings of a filter.

use std::fmt;

/// Which outputs a filter gives, for `N` samples and `K` taps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mode {
    /// All `N + K - 1` outputs, as in `scipy.signal.convolve`.
    Full,
    /// The middle `N` outputs, as in `scipy.signal.convolve`.
    #[default]
    Same,
    /// The `|N - K| + 1` outputs where one operand covers the other, as in `scipy.signal.convolve`.
    Valid,
    /// The first `N` outputs, as in `scipy.signal.lfilter(taps, 1, signal)`.
    Causal,
    /// `N` outputs placed as in `scipy.ndimage.convolve1d`.
    Centered {
        /// Shifts the filter. It must lie in `-(K / 2) ..= (K - 1) / 2`.
        origin: isize,
    },
}

/// How a signal `a b c d` continues past its ends, without limit. The names are `scipy.ndimage`'s.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Edge<T> {
    /// `0 0 | a b c d | 0 0`
    #[default]
    Zero,
    /// `v v | a b c d | v v`
    Constant(T),
    /// `a a | a b c d | d d`
    Nearest,
    /// `b a | a b c d | d c`
    Reflect,
    /// `c b | a b c d | c b`
    Mirror,
    /// `c d | a b c d | a b`
    Wrap,
}

impl<T> Edge<T> {
    /// This rule, with its constant converted.
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Edge<U> {
        match self {
            Self::Zero => Edge::Zero,
            Self::Constant(value) => Edge::Constant(convert(value)),
            Self::Nearest => Edge::Nearest,
            Self::Reflect => Edge::Reflect,
            Self::Mirror => Edge::Mirror,
            Self::Wrap => Edge::Wrap,
        }
    }
}

/// How the sum is computed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Method {
    /// Whichever is faster for the call. Either way, an output's error goes by its own window alone.
    #[default]
    Auto,
    /// Tap by tap: exact on small integers, and the same bits however a signal is cut.
    Direct,
    /// By a plain overlap-save FFT, in which a loud sample adds error to quiet outputs nearby.
    Fft,
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Auto => "auto",
            Self::Direct => "direct",
            Self::Fft => "fft",
        })
    }
}
