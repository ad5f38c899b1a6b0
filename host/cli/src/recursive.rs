//! The flags of `convolve` for second-order sections and for zero phase.

use anyhow::{Context, Result, ensure};
use firnace::{Fir, Padding};

use crate::files::Numbers;

/// The padding's flags name them too, since clap forgets a requirement that conflicts with what is given.
const CONFLICTS: [&str; 6] = ["mode", "origin", "edge", "correlate", "up", "kernel"];

#[derive(clap::Args)]
#[group(skip)]
pub struct ZeroPhase {
    /// Filter forwards and then backwards, as scipy.signal.sosfiltfilt and filtfilt do
    #[arg(long, conflicts_with_all = CONFLICTS)]
    pub zero_phase: bool,
    /// How --zero-phase extends the signal
    #[arg(long, default_value = "odd", requires = "zero_phase", conflicts_with_all = CONFLICTS)]
    padtype: PaddingName,
    /// The samples that --zero-phase adds at each end [default: SciPy's]
    #[arg(long, value_name = "N", requires = "zero_phase", conflicts_with_all = CONFLICTS)]
    padlen: Option<usize>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum PaddingName {
    Odd,
    Even,
    Constant,
    None,
}

impl ZeroPhase {
    pub fn apply_to(&self, fir: Fir) -> Fir {
        let padding = match self.padtype {
            PaddingName::Odd => Padding::Odd,
            PaddingName::Even => Padding::Even,
            PaddingName::Constant => Padding::Constant,
            PaddingName::None => Padding::None,
        };
        if self.zero_phase { fir.zero_phase(padding, self.padlen) } else { fir }
    }
}

/// The filter whose sections are the rows of a file. A list of six numbers is one section.
pub fn sections(Numbers { name, values, complex, .. }: Numbers) -> Result<Fir> {
    ensure!(
        matches!(values.shape(), [6] | [_, 6]),
        "{name} has shape {:?}, but each row must be a section of six numbers: b0 b1 b2 a0 a1 a2",
        values.shape()
    );
    let values: Vec<_> = values.iter().copied().collect();
    let reals: Vec<_> = values.iter().map(|value| value.re).collect();
    match complex {
        true => Fir::sections(values.as_chunks().0),
        false => Fir::sections(reals.as_chunks().0),
    }
    .context(name)
}
