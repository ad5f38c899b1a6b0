//! Overriding the planner.

use crate::settings::Method;

/// Overrides for the choice of GPU kernels.
#[derive(Clone, Debug)]
pub struct Tuning {
    /// A kernel that every call must use, by name.
    pub kernel: Option<&'static str>,
    /// The scratch memory that a call may take, unless the filter's length alone needs more.
    pub scratch_bytes: usize,
}

impl Default for Tuning {
    fn default() -> Self {
        Self { kernel: None, scratch_bytes: 256 << 20 }
    }
}

/// What can be forced.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Choice {
    Simple,
    Direct,
    Decimate,
    Polyphase,
    Column,
    Separable,
    /// Transforms of `points` in a block, under `levels` outer passes.
    Fft {
        points: u32,
        levels: u32,
        wide: bool,
    },
}

/// The names of all choices. Transforms come by outer passes, then by doublings from 1024 points.
pub(crate) const KERNELS: [&str; 26] = [
    "simple",
    "direct",
    "decimate",
    "polyphase",
    "column",
    "separable",
    "fft-1024",
    "fft-2048",
    "fft-4096",
    "fft-8192",
    "fft-16384",
    "3-pass-1024",
    "3-pass-2048",
    "3-pass-4096",
    "3-pass-8192",
    "3-pass-16384",
    "wide-3-pass-1024",
    "wide-3-pass-2048",
    "wide-3-pass-4096",
    "wide-3-pass-8192",
    "wide-3-pass-16384",
    "5-pass-1024",
    "5-pass-2048",
    "5-pass-4096",
    "5-pass-8192",
    "5-pass-16384",
];

impl Choice {
    pub fn name(self) -> &'static str {
        let index = match self {
            Self::Simple => 0,
            Self::Direct => 1,
            Self::Decimate => 2,
            Self::Polyphase => 3,
            Self::Column => 4,
            Self::Separable => 5,
            Self::Fft { points, levels, wide } => {
                6 + 5 * (levels + u32::from(wide || levels > 1)) + (points / 1024).ilog2()
            }
        };
        KERNELS.get(index as usize).unwrap_or(&"multi-pass")
    }

    pub fn method(self) -> Method {
        if matches!(self, Self::Fft { .. }) { Method::Fft } else { Method::Direct }
    }
}
