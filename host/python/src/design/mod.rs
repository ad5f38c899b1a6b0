//! A step in Python, as one of the library's plans.

mod rank;
mod spectral;

use firnace::binding::{self, AnyPlan, Element, Join, Order};
use firnace::half::{bf16, f16};
use firnace::ndarray::{ArrayView, Axis};
use firnace::reference::widen;
use firnace::{
    Channelizer, Complex, Device, DeviceView, Edge, Fir, FirNd, Iir, Method, Mode, Padding, Sample,
    Scaling,
};
use pyo3::prelude::*;

use crate::error::{Result, invalid};
use crate::host::{HostArray, typed};

/// `firnace._step.Step`, which explains the fields.
#[derive(FromPyObject)]
pub struct Step {
    kind: String,
    axes: Vec<usize>,
    mode: String,
    origins: Vec<isize>,
    edges: Vec<String>,
    fill: (f64, f64),
    correlate: bool,
    up: usize,
    down: usize,
    outputs: Option<(usize, usize)>,
    method: String,
    in_chunks: bool,
    once: bool,
    skips_zeros: bool,
    gains: Vec<f64>,
    is_of_ndimage: bool,
    join: String,
    shift: Option<f64>,
    lengths: Vec<usize>,
    padding: Option<String>,
    padlen: Option<usize>,
    bands: usize,
    state: String,
    rank: (String, f64),
    fill_bits: u64,
    omits_nan: bool,
    framing: spectral::Framing,
    ratios: Vec<f64>,
}

/// `firnace._types.Types`, which explains the fields.
#[derive(FromPyObject)]
pub struct Types {
    pub samples: String,
    pub taps: String,
    pub reads: String,
    pub writes: String,
}

#[derive(FromPyObject)]
pub enum Taps {
    /// For a stream: the address of one row of [`Types::taps`] on its device.
    Card(u64),
    /// `f64`, or pairs of them if that type is complex.
    Host(HostArray),
}

/// The type that NumPy calls `name`.
pub fn element(name: &str) -> Result<Element> {
    Ok(match name {
        "uint8" => Element::of::<u8>(),
        "int8" => Element::of::<i8>(),
        "uint16" => Element::of::<u16>(),
        "int16" => Element::of::<i16>(),
        "float16" => Element::of::<f16>(),
        "bfloat16" => Element::of::<bf16>(),
        _ => with_sample!(name, T => Ok(Element::of::<T>()))?,
    })
}

/// The size of an element of that type.
pub fn size_of(name: &str) -> Result<usize> {
    rank::order(name).map(Order::size).or_else(|_| element(name).map(Element::size))
}

/// Evaluates `$body` with `$type` as the sample type that NumPy calls `$name`.
macro_rules! with_sample {
    ($name:expr, $type:ident => $body:expr) => {
        $crate::design::with_sample!($name, $type => $body;
            "float32": f32, "float64": f64,
            "complex64": firnace::Complex<f32>, "complex128": firnace::Complex<f64>)
    };
    ($name:expr, $type:ident => $body:expr; $($known:literal: $sample:ty),*) => {
        match &*$name {
            $($known => {
                type $type = $sample;
                $body
            })*
            other => Err($crate::error::invalid(format!("{other} is not a type of samples"))),
        }
    };
}
pub(crate) use with_sample;

/// All that a plan is made from, but for the values of its taps.
#[derive(FromPyObject)]
pub struct Design(
    pub Step,
    pub Types,
    /** A kernel's lengths, rows of taps, or one row. */ pub Vec<usize>,
);

/// Work in products of a direct sum. This much takes about a tenth of a second.
const LONG_WORK: f64 = 2e9;
/// What a sample costs at the least, and what a coefficient adds to each sample of a recursion.
const SAMPLE_WORK: f64 = 256.0;
const COEFFICIENT_WORK: f64 = 16.0;
/// The samples of its response that even the shortest call may follow.
const LEAST_RESPONSE: f64 = 65_536.0;

impl Design {
    /// Without taps it is for a handle, which gets them with each call.
    pub fn plan(&self, taps: Option<&Taps>, device: &Device) -> Result<AnyPlan> {
        let Self(step, types, shape) = self;
        match (taps, &*step.kind) {
            (Some(Taps::Host(footprint)), "rank") => {
                return step.rank_filter(&types.samples, typed(footprint.bytes())?, device);
            }
            (Some(Taps::Host(taps)), "spectra" | "inverse") => {
                return self.spectra(typed(taps.bytes())?, device);
            }
            _ => {}
        }
        let on = (element(&types.samples)?, device);
        let plan = match taps {
            _ if let [ratio, lowest, highest] = step.ratios[..] => {
                step.line(Fir::variable_resampler_within(ratio, lowest..=highest)?, on)
            }
            Some(Taps::Host(taps)) if step.kind == "bands" => step.bands(typed(taps.bytes())?, on),
            Some(Taps::Host(taps)) if types.taps.starts_with("complex") => {
                self.on_host::<Complex<f64>>(typed(taps.bytes())?, on)
            }
            Some(Taps::Host(taps)) => self.on_host::<f64>(typed(taps.bytes())?, on),
            Some(&Taps::Card(address)) => with_sample!(types.taps, H => {
                // SAFETY: the package vouches for the address, and orders the device's stream.
                let taps = unsafe { DeviceView::<H>::from_raw(device, address, self.row_len()) }?;
                step.line(Fir::on_device(taps)?, on)
            }),
            None if step.is_recursive() => {
                let lengths = <[usize; 2]>::try_from(&step.lengths[..]).unwrap_or([3, 3]);
                let filters = if let [rows, _] = shape[..] { rows } else { 1 };
                let sections = self.row_len() / (lengths[0] + lengths[1]).max(1);
                let coefficients = element(&types.taps)?;
                step.line(
                    binding::recursion_per_call([filters, sections], lengths, coefficients)?,
                    on,
                )
            }
            None if step.axes.len() > 1 => {
                step.kernel(binding::kernel_per_call(shape, element(&types.taps)?)?, on)
            }
            None => step.line(binding::taps_per_call(shape, element(&types.taps)?)?, on),
        }?;
        let plan = plan.reading(element(&types.reads)?, Scaling::NONE)?;
        Ok(plan.writing(element(&types.writes)?, Scaling::NONE)?)
    }

    fn on_host<H: Sample>(&self, taps: &[H], on: (Element, &Device)) -> Result<AnyPlan> {
        let (Self(step, _, shape), mut rest) = (self, taps);
        if step.is_recursive() {
            return step.line(self.recursive(taps)?, on);
        }
        let parts = step.lengths.iter().map(|&len| rest.split_off(..len));
        let parts = parts.collect::<Option<Vec<_>>>().ok_or_else(|| invalid("too few taps"))?;
        match (&*step.kind, &shape[..], &parts[..]) {
            ("separable", _, [_, _, ..]) => {
                let pass = |(number, taps)| step.pass(number, step.weights(taps)?);
                let passes = parts.into_iter().enumerate().map(pass).collect::<Result<Vec<_>>>()?;
                let passes: Vec<_> =
                    step.axes.iter().copied().map(Axis).cycle().zip(&passes).collect();
                let (first, second) = passes.split_at(step.axes.len().min(passes.len()));
                Ok(match &*step.join {
                    "sum" => binding::two_terms([first, second], Join::Sum, on.0, on.1),
                    "magnitude" => binding::two_terms([first, second], Join::Magnitude, on.0, on.1),
                    _ => binding::separable(first, on.0, on.1),
                }?)
            }
            (_, shape, _) if step.axes.len() > 1 => {
                step.kernel(FirNd::new(ArrayView::from_shape(shape, taps).map_err(invalid)?)?, on)
            }
            (_, &[rows, len], _) => {
                let rows = ArrayView::from_shape([rows, len], taps).map_err(invalid)?;
                step.line(Fir::per_line(rows)?, on)
            }
            _ => step.line(step.weights(taps)?, on),
        }
    }

    /// `taps` are one row of joined coefficients, or a row for each line.
    fn recursive<H: Sample>(&self, taps: &[H]) -> Result<Fir> {
        let (step, len) = (&self.0, self.row_len());
        let rows = ArrayView::from_shape([taps.len() / len.max(1), len], taps).map_err(invalid)?;
        let iir = match step.lengths[..] {
            [b, _] if b <= len => {
                let (b, a) = rows.split_at(Axis(1), b);
                Iir::per_line(b, a)
            }
            _ => Iir::sections_per_line(
                rows.into_shape_with_order([rows.nrows(), len / 6, 6]).map_err(invalid)?,
            ),
        }?;
        Ok(iir.into())
    }

    /// The axis that its calls name.
    pub fn axis(&self) -> Option<usize> {
        if let [axis] = self.0.axes[..] { Some(axis) } else { None }
    }

    /// The taps in one of the rows that a handle takes.
    pub fn row_len(&self) -> usize {
        match self.2[..] {
            [_, len] if self.axis().is_some() => len,
            _ => self.2.iter().product(),
        }
    }

    /// Whether a call on so many samples may take long enough for Ctrl-C to matter.
    pub fn is_long(&self, samples: usize) -> bool {
        let (Self(step, _, shape), samples) = (self, samples as f64);
        let taps = shape.iter().product::<usize>() as f64;
        let work = if step.kind == "rank" {
            let window: f64 = step.lengths.iter().map(|&len| len as f64).product();
            samples * (SAMPLE_WORK + COEFFICIENT_WORK * window)
        } else if matches!(&*step.kind, "spectra" | "inverse") {
            samples * SAMPLE_WORK * (1.0 + step.framing.overlap())
        } else if step.is_recursive() {
            let (summed, each) =
                (if step.method == "direct" { samples } else { 0.0 }, self.row_len() as f64);
            // The search for a denominator's roots takes time in the square of its order.
            samples.max(LEAST_RESPONSE) * (SAMPLE_WORK + COEFFICIENT_WORK * each + summed)
                + LEAST_RESPONSE * taps * each.sqrt()
        } else {
            (samples + SAMPLE_WORK) * (taps / step.up as f64 + SAMPLE_WORK)
        };
        work > LONG_WORK
    }
}

impl Step {
    fn is_recursive(&self) -> bool {
        matches!(&*self.kind, "sections" | "recursive")
    }

    /// One row of taps on the host. `ndimage` may take a mean of equal weights as a box.
    fn weights<H: Sample>(&self, taps: &[H]) -> Result<Fir> {
        let (fir, equal) = (Fir::new(taps)?, Complex::from((taps.len() as f64).recip()));
        let is_box = self.is_of_ndimage && taps.iter().all(|&tap| widen(tap) == equal);
        Ok(if is_box { binding::box_mean(fir) } else { fir })
    }

    fn line(&self, fir: Fir, (samples, device): (Element, &Device)) -> Result<AnyPlan> {
        Ok(self.pass(0, fir)?.plan_any(samples, device)?)
    }

    /// `fir` with the settings for that one of the filters. Those of a second term go over the axes again.
    fn pass(&self, number: usize, fir: Fir) -> Result<Fir> {
        let axis = number % self.axes.len().max(1);
        let mut fir = fir.mode(self.mode(axis)?).complex_edge(self.edge(axis)?);
        fir = fir.method(self.method()?).rate(self.up, self.down);
        if self.correlate {
            fir = fir.correlate();
        }
        if let Some((first, end)) = self.outputs {
            fir = fir.outputs(first..end);
        }
        if let Some(turns) = self.shift {
            fir = fir.shift(turns);
        }
        if let Some(padding) = self.padding()? {
            fir = fir.zero_phase(padding, self.padlen);
        }
        if self.in_chunks {
            fir = binding::in_chunks(fir);
        }
        if self.once {
            fir = binding::once(fir);
        }
        if self.skips_zeros {
            fir = binding::without_zeros(fir);
        }
        if let Some(&gain) = self.gains.get(number) {
            fir = binding::by_parts(fir, gain);
        }
        if !self.state.is_empty() {
            fir = binding::with_state(fir, self.state == "scipy", self.state != "begins");
        }
        Ok(fir)
    }

    fn kernel(&self, fir: FirNd, (samples, device): (Element, &Device)) -> Result<AnyPlan> {
        let fir = match self.mode(0)? {
            Mode::Centered { .. } => fir.centered(&self.origins),
            mode => fir.mode(mode),
        };
        let fir = fir.complex_edge(self.edge(0)?).method(self.method()?);
        let fir = if self.correlate { fir.correlate() } else { fir };
        let fir = if self.skips_zeros { binding::kernel_without_zeros(fir) } else { fir };
        let fir = if self.once { binding::kernel_once(fir) } else { fir };
        let axes: Vec<_> = self.axes.iter().copied().map(Axis).collect();
        Ok(fir.plan_any(&axes, samples, device)?)
    }

    fn bands(&self, prototype: &[f64], (samples, device): (Element, &Device)) -> Result<AnyPlan> {
        let bands = Channelizer::new(prototype, self.bands)?.down(self.down).mode(self.mode(0)?);
        Ok(self.shift.into_iter().fold(bands, Channelizer::shift).plan_any(samples, device)?)
    }

    fn mode(&self, number: usize) -> Result<Mode> {
        Ok(match (&*self.mode, self.origins.get(number)) {
            ("full", _) => Mode::Full,
            ("same", _) => Mode::Same,
            ("valid", _) => Mode::Valid,
            ("causal", _) => Mode::Causal,
            ("centered", Some(&origin)) => Mode::Centered { origin },
            (other, _) => return Err(invalid(format!("there is no mode '{other}'"))),
        })
    }

    fn edge(&self, number: usize) -> Result<Edge<Complex<f64>>> {
        Ok(match self.edges.get(number).map_or("constant", String::as_str) {
            "constant" if self.fill == (0.0, 0.0) => Edge::Zero,
            "constant" => Edge::Constant(Complex::new(self.fill.0, self.fill.1)),
            "nearest" => Edge::Nearest,
            "reflect" => Edge::Reflect,
            "mirror" => Edge::Mirror,
            "wrap" => Edge::Wrap,
            other => return Err(invalid(format!("there is no edge rule '{other}'"))),
        })
    }

    fn method(&self) -> Result<Method> {
        Ok(match &*self.method {
            "auto" => Method::Auto,
            "direct" => Method::Direct,
            "fft" => Method::Fft,
            other => return Err(invalid(format!("there is no method '{other}'"))),
        })
    }

    fn padding(&self) -> Result<Option<Padding>> {
        let named = |name| match name {
            "odd" => Ok(Padding::Odd),
            "even" => Ok(Padding::Even),
            "constant" => Ok(Padding::Constant),
            "none" => Ok(Padding::None),
            other => Err(invalid(format!("there is no padding '{other}'"))),
        };
        self.padding.as_deref().map(named).transpose()
    }
}
