//! A filter's description in Python, as the library's builders.

use firnace::ndarray::{ArrayView, Axis};
use firnace::{
    Channelizer, Complex, Device, DeviceView, Edge, Fir, FirNd, Method, Mode, Padding, Sample,
    binding,
};
use pyo3::prelude::*;

use crate::error::{Result, invalid};
use crate::host::{HostArray, typed};

/// `firnace._job.Job`, which explains the fields.
#[derive(FromPyObject)]
pub struct Job {
    pub step: Step,
    pub taps_shape: Vec<usize>,
    pub taps_type: String,
    pub sample_type: String,
    pub reads: String,
    pub writes: String,
}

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
    sums_directly: bool,
    shift: Option<f64>,
    lengths: Vec<usize>,
    padding: Option<String>,
    padlen: Option<usize>,
    bands: usize,
}

#[derive(FromPyObject)]
pub enum Taps {
    /// For a stream: the address of one row of [`Job::taps_type`] on its device.
    Card(u64),
    /// `f64`, or pairs of them if that type is complex.
    Host(HostArray),
}

pub enum Design {
    Lines(Fir, Axis),
    Kernel(FirNd, Vec<Axis>),
    Separable(Vec<(Axis, Fir)>),
    Bands(Channelizer),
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

impl Job {
    /// Without taps it is for a handle, which gets them with each call.
    pub fn design(&self, taps: Option<&Taps>, device: &Device) -> Result<Design> {
        let len = self.taps_shape.iter().product();
        match taps {
            Some(Taps::Host(taps)) if self.taps_type.starts_with("complex") => {
                self.on_host::<Complex<f64>>(typed(taps.bytes())?)
            }
            Some(Taps::Host(taps)) if self.step.kind == "bands" => {
                self.step.bands(typed(taps.bytes())?)
            }
            Some(Taps::Host(taps)) => self.on_host::<f64>(typed(taps.bytes())?),
            Some(&Taps::Card(address)) => with_sample!(self.taps_type, H => {
                // SAFETY: the package vouches for the address, and orders the device's stream.
                let taps = unsafe { DeviceView::<H>::from_raw(device, address, len) }?;
                self.step.lines(Fir::on_device(taps)?)
            }),
            None => with_sample!(self.taps_type, H => self.per_call::<H>()),
        }
    }

    fn on_host<H: Sample>(&self, taps: &[H]) -> Result<Design> {
        let step = &self.step;
        let mut rest = taps;
        let parts = step.lengths.iter().map(|&len| rest.split_off(..len));
        let parts = parts.collect::<Option<Vec<_>>>().ok_or_else(|| invalid("too few taps"))?;
        match (&*step.kind, &self.taps_shape[..], &parts[..]) {
            ("sections", ..) => step.lines(Fir::sections(taps.as_chunks().0)?),
            ("recursive", _, [b, a]) => step.lines(Fir::recursive(b, a)?),
            ("separable", _, [_, _, ..]) => {
                let pass = |(number, taps)| step.pass(number, Fir::new(taps)?);
                let passes = parts.into_iter().enumerate().map(pass);
                Ok(Design::Separable(passes.collect::<Result<_>>()?))
            }
            (_, shape, _) if step.axes.len() > 1 => {
                step.kernel(FirNd::new(ArrayView::from_shape(shape, taps).map_err(invalid)?)?)
            }
            (_, &[rows, len], _) => step
                .lines(Fir::per_line(ArrayView::from_shape([rows, len], taps).map_err(invalid)?)?),
            _ => step.lines(Fir::new(taps)?),
        }
    }

    fn per_call<H: Sample>(&self) -> Result<Design> {
        if self.step.axes.len() > 1 {
            return self.step.kernel(binding::kernel_per_call::<H>(&self.taps_shape)?);
        }
        self.step.lines(binding::taps_per_call::<H>(self.rows(), self.taps_shape.len() == 2)?)
    }

    /// The taps as the rows that a handle takes.
    pub fn rows(&self) -> [usize; 2] {
        match self.taps_shape[..] {
            [rows, len] if self.step.axes.len() == 1 => [rows, len],
            _ => [1, self.taps_shape.iter().product()],
        }
    }
}

impl Step {
    fn lines(&self, fir: Fir) -> Result<Design> {
        self.pass(0, fir).map(|(axis, fir)| Design::Lines(fir, axis))
    }

    /// `fir` with the settings for that one of the filtered axes.
    fn pass(&self, number: usize, fir: Fir) -> Result<(Axis, Fir)> {
        let axis = *self.axes.get(number).ok_or_else(|| invalid("too few axes"))?;
        let mut fir = fir.mode(self.mode(number)?).complex_edge(self.edge(number)?);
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
        Ok((Axis(axis), fir))
    }

    fn kernel(&self, fir: FirNd) -> Result<Design> {
        let fir = match self.mode(0)? {
            Mode::Centered { .. } => fir.centered(&self.origins),
            mode => fir.mode(mode),
        };
        let fir = fir.complex_edge(self.edge(0)?).method(self.method()?);
        let axes = self.axes.iter().copied().map(Axis).collect();
        Ok(Design::Kernel(if self.correlate { fir.correlate() } else { fir }, axes))
    }

    fn bands(&self, prototype: &[f64]) -> Result<Design> {
        let bands = Channelizer::new(prototype, self.bands)?.down(self.down).mode(self.mode(0)?);
        Ok(Design::Bands(self.shift.into_iter().fold(bands, Channelizer::shift)))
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
            "auto" if self.sums_directly => Method::Direct,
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
