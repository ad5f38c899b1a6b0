//! The extended signal, in runs that can be copied whole.

use firnace_kernels::block::signal::{EdgeRule, Extent};

use super::settings::Edge;

/// A stretch of the extended signal that goes through the samples in one direction.
pub(crate) struct Run {
    /// Its first sample, or `None` for the constant.
    pub first: Option<usize>,
    /// 1, -1, or 0 where one value repeats.
    pub direction: isize,
    pub len: usize,
}

impl<T> Edge<T> {
    /// The rule as the kernels know it, where zero is a constant like any other.
    pub(crate) fn rule(&self) -> EdgeRule {
        match self {
            Self::Zero | Self::Constant(_) => EdgeRule::Constant,
            Self::Nearest => EdgeRule::Nearest,
            Self::Reflect => EdgeRule::Reflect,
            Self::Mirror => EdgeRule::Mirror,
            Self::Wrap => EdgeRule::Wrap,
        }
    }

    /// The run that starts at index `at` of a signal of `samples`, by the kernels' own rule.
    pub(crate) fn run_at(&self, samples: usize, at: i64) -> Run {
        let extent = Extent { samples: samples as i64, rule: self.rule(), fill: () };
        let first = extent.source(at).map(|first| first as usize);
        let is_flat = matches!(extent.rule, EdgeRule::Constant | EdgeRule::Nearest) || samples == 1;
        let (direction, len) = match first {
            Some(first) if first as i64 == at => (1, samples - first),
            Some(first) if !is_flat && extent.source(at + 1) == Some(first as i64 - 1) => {
                (-1, first + 1)
            }
            Some(first) if !is_flat && extent.source(at + 1) == Some(first as i64) => (0, 1),
            Some(first) if !is_flat => (1, samples - first),
            _ => (0, if at < 0 { at.unsigned_abs() as usize } else { usize::MAX }),
        };
        Run { first, direction, len }
    }
}
