//! What all cases share.

use firnace::Device;
use firnace::unstable::Tuning;

use super::report::Report;
use super::workspace::Workspaces;

/// The device, the settings and the report of one run of the command.
pub struct Bench {
    pub device: Device,
    pub tuning: Tuning,
    /// Divides each side of an image.
    pub shrink: usize,
    pub seed: u64,
    pub workspaces: Workspaces,
    pub report: Report,
}

impl Bench {
    pub fn samples(&self, full_size: usize) -> usize {
        full_size / self.shrink.pow(2)
    }
}
