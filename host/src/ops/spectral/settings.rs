//! What spectra are planned from, and the sizes that follow.

use std::sync::Arc;

use firnace_kernels::block::bins::Quantity;
use firnace_kernels::block::frames::Detrend;
use firnace_kernels::thread::phasor::Angle;
use num_complex::Complex64;

use super::bands::BandMatrix;
use crate::array::{Edge, Element, Filter, Format, Method, Mode};
use crate::error::{Error, Result};
use crate::ops::fir::geometry::Geometry;
use crate::size;

/// The most samples in a frame with its padding, and from one frame to the next.
pub const MAX_SIZE: usize = 1 << 28;

/// All that spectra or their inverse are planned from, but for the type of the samples.
#[derive(Clone, Debug)]
pub struct SpectralSettings {
    /// A value for each sample of a frame, or one for all.
    pub window: Arc<[f64]>,
    /// Empty, or the imaginary parts of the window.
    pub imaginary: Arc<[f64]>,
    /// The factor on the window.
    pub scale: f64,
    /// The samples of a frame.
    pub len: usize,
    /// The distance between frames.
    pub hop: usize,
    /// The samples of a transform.
    pub size: usize,
    /// Where the frames lie, as for a filter of `len` taps.
    pub mode: Mode,
    /// In place of the mode: the frames lie within the signal, once so many samples are added before and after it.
    pub margins: Option<[i64; 2]>,
    /// What lies past the signal's ends.
    pub edge: Edge<Complex64>,
    /// What is subtracted from each frame.
    pub detrend: Detrend,
    /// Whether real samples give the negative frequencies too, as complex ones always do.
    pub is_two_sided: bool,
    /// What is given for each bin.
    pub quantity: Quantity,
    /// If not, a row is the frame itself, after its detrending and its window. A real one has an even size.
    pub transforms: bool,
    /// The factor on that in one-sided spectra, for all bins but 0 and the one at half the sample rate.
    pub interior: f64,
    /// The sample of a frame at which phases are measured.
    pub time_origin: usize,
    /// Weights on magnitudes or powers.
    pub bands: Option<Arc<BandMatrix>>,
    /// Whether a line gives the mean of its rows. For an inverse, whether each output is divided by the sum of its
    /// frames' squared windows.
    pub averages: bool,
}

impl SpectralSettings {
    /// The complex spectra of frames that neither overlap nor lie past the signal's ends, with no window.
    pub fn plain(len: usize) -> Self {
        Self {
            window: [1.0].into(),
            imaginary: [].into(),
            scale: 1.0,
            len,
            hop: len,
            size: len,
            mode: Mode::Valid,
            margins: None,
            edge: Edge::Zero,
            detrend: Detrend::None,
            is_two_sided: false,
            quantity: Quantity::Complex,
            transforms: true,
            interior: 1.0,
            time_origin: 0,
            bands: None,
            averages: false,
        }
    }
}

/// Settings that have been checked, for one type of samples.
#[derive(Debug)]
pub(super) struct Framing {
    pub settings: SpectralSettings,
    /// The frames as the windows of a filter.
    pub filter: Filter,
    pub bins: usize,
}

impl Framing {
    pub fn new(settings: &SpectralSettings, samples: Element) -> Result<Self> {
        let mut settings = settings.clone();
        settings.is_two_sided |= samples.parts == 2 || !settings.imaginary.is_empty();
        settings.interior = if settings.is_two_sided { 1.0 } else { settings.interior };
        let SpectralSettings { len, hop, size, edge, quantity, .. } = settings;
        let refuse = |what: String, reason| Err(Error::unsupported(what, reason));
        for (what, count) in
            [("the length of a frame", len), ("the hop", hop), ("the size of a transform", size)]
        {
            if size::at_most(what, count as u128, MAX_SIZE)? == 0 {
                return refuse(format!("0 as {what}"), "it must be at least 1");
            }
        }
        for margin in settings.margins.into_iter().flatten() {
            size::at_most("the padding of the signal", margin.unsigned_abs().into(), 2 * MAX_SIZE)?;
        }
        if size < len {
            return refuse(
                format!("a transform of {size} samples for frames of {len}"),
                "it must hold a frame",
            );
        } else if ![1, len].contains(&settings.window.len())
            || ![0, len].contains(&settings.imaginary.len())
        {
            return Err(Error::shape("the window", &[len], &[settings.window.len()]));
        } else if quantity == Quantity::Analytic && settings.is_two_sided {
            return refuse("the analytic signal of complex samples".into(), "they must be real");
        } else if samples.parts == 1 && matches!(edge, Edge::Constant(value) if value.im != 0.0) {
            return refuse("a complex edge for real samples".into(), "plan for a complex type");
        }
        let is_plain = quantity == Quantity::Complex
            && !settings.averages
            && settings.bands.is_none()
            && settings.imaginary.is_empty();
        if !(settings.transforms || is_plain && (settings.is_two_sided || size.is_multiple_of(2))) {
            return refuse(
                "frames without a transform".into(),
                "they are only stored, and real ones in pairs",
            );
        }
        let bins =
            if settings.is_two_sided || quantity == Quantity::Analytic || !settings.transforms {
                size
            } else {
                size / 2 + 1
            };
        if let Some(bands) = &settings.bands {
            size::expect_shape(
                "the band weights",
                &[bands.count(), bins],
                &[bands.count(), bands.bins],
            )?;
            if quantity.parts() == 2 {
                return refuse(
                    "band weights on complex outputs".into(),
                    "they weigh magnitudes or powers",
                );
            }
        }
        let (parts, method) = (samples.parts, Method::Fft);
        let filter = Filter {
            len,
            down: hop,
            edge,
            method,
            parts,
            ..Filter::pointwise(samples.real_bytes())
        };
        let framing = Self { settings, filter, bins };
        Geometry { down: 1, ..framing.geometry() }.check()?;
        Ok(framing)
    }

    pub fn geometry(&self) -> Geometry {
        let SpectralSettings { len, hop, mode, .. } = self.settings;
        Geometry { taps: len, mode, correlate: true, up: 1, down: hop, kept: None }
    }

    /// The samples before the signal that frame 0 covers.
    pub fn lead(&self) -> i64 {
        let by_mode = self.settings.len as i64 - 1 - self.geometry().start(u64::MAX) as i64;
        self.settings.margins.map_or(by_mode, |[before, _]| before)
    }

    /// The frames of a signal of `samples`. An empty one has none.
    pub fn frames(&self, samples: usize) -> Result<usize> {
        let SpectralSettings { len, hop, mode, margins, .. } = self.settings;
        let by_mode = self.geometry().length(samples)?;
        let Some([before, after]) = margins.or((mode == Mode::Valid).then_some([0, 0])) else {
            return Ok(by_mode);
        };
        match samples as i128 + i128::from(before + after) - len as i128 {
            _ if samples == 0 => Ok(0),
            room @ 0.. => Ok(room as usize / hop + 1),
            _ => Err(Error::unsupported(
                format!("a frame of {len} samples in a signal of {samples}"),
                "take shorter frames, or a mode that extends the signal",
            )),
        }
    }

    /// Whether a GPU takes two samples as one point.
    pub fn is_paired(&self) -> bool {
        !self.settings.is_two_sided && self.settings.size.is_multiple_of(2)
    }

    /// Whether it then parts the spectra of the even and the odd samples.
    pub fn is_parted(&self) -> bool {
        self.is_paired() && self.settings.transforms && self.settings.quantity != Quantity::Analytic
    }

    /// The points of a frame on a GPU.
    pub fn points(&self) -> usize {
        self.settings.size >> usize::from(self.is_paired())
    }

    /// The outputs in a row.
    pub fn width(&self) -> usize {
        self.settings.bands.as_ref().map_or(self.bins, |bands| bands.count())
    }

    /// The reals in an output.
    pub fn parts(&self) -> usize {
        let SpectralSettings { quantity, transforms, is_two_sided, .. } = self.settings;
        if transforms || is_two_sided { quantity.parts() as usize } else { 1 }
    }

    /// The signals that it takes.
    pub fn signals(&self) -> usize {
        1 << self.settings.quantity.signals()
    }

    /// That of an element of so many reals.
    pub fn format(&self, parts: usize) -> Format {
        Format::plain(&Filter { parts, ..self.filter })
    }

    /// A sample of the window, without the scale. It is 0 past the frame's end.
    pub fn window(&self, sample: usize) -> Complex64 {
        let SpectralSettings { window, imaginary, len, .. } = &self.settings;
        match sample < *len {
            true => Complex64::new(
                window[sample.min(window.len() - 1)],
                *imaginary.get(sample).unwrap_or(&0.0),
            ),
            false => Complex64::ZERO,
        }
    }

    /// What the phase of each bin gains over that of the one below.
    pub fn phase_step(&self) -> Angle {
        let SpectralSettings { time_origin, size, .. } = self.settings;
        Angle::new((time_origin % size) as i64, size as u32)
    }

    /// `1 / len`, and the reciprocal of the sum of the samples' squared distances from a frame's middle.
    pub fn trend_norms(&self) -> [f64; 2] {
        let len = self.settings.len as f64;
        let has_slope = self.settings.detrend == Detrend::Linear && len > 1.0;
        [len.recip(), if has_slope { 12.0 / (len * (len * len - 1.0)) } else { 0.0 }]
    }

    /// Three samples of a frame that no likely period joins. Trends are summed over differences from their median.
    pub fn pivots(&self) -> [usize; 3] {
        [0.27, 0.53, 0.71].map(|share| (share * self.settings.len as f64) as usize)
    }

    pub fn held_bytes(&self) -> usize {
        let SpectralSettings { window, imaginary, bands, .. } = &self.settings;
        let bands = bands.as_ref().map_or(0, |bands| bands.runs.len() + bands.weights.len());
        8 * (window.len() + imaginary.len() + bands)
    }
}
