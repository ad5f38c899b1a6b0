//! Fits a file of taps or sections to the signal: its kind, its rate and its delay.

use anyhow::{Context, Result, bail, ensure};
use firnace::{Device, Fir, Mode};
use ndarray::{ArrayD, ArrayViewD, Axis, Slice};
use num_complex::Complex64;

use crate::files::Numbers;
use crate::note;
use crate::ratio::factors;
use crate::signal::Signal;
use crate::value::Value;

/// How far mirrored taps may differ, as a share of the largest: a little more than `f32`'s rounding.
const SYMMETRY_TOLERANCE: f64 = 1e-5;

/// Where a response lies in its taps, along their last axis.
#[derive(Clone, Copy)]
pub struct Alignment {
    pub len: usize,
    /// Symmetric or antisymmetric, so that its delay is half its length.
    pub is_linear_phase: bool,
    /// The taps at each end that are only the ringing of a change of rate.
    pub margin: usize,
}

impl Alignment {
    pub fn of<T: Value>(taps: ArrayViewD<T>, axis: Axis) -> Self {
        let is_linear_phase = taps.lanes(axis).into_iter().all(|row| {
            let row = || row.iter().map(|tap| tap.to_wide());
            let limit = SYMMETRY_TOLERANCE * row().map(|tap| tap.norm()).fold(0.0, f64::max);
            let mirrors: [fn(Complex64) -> Complex64; 4] =
                [|tap| tap, |tap| -tap, |tap| tap.conj(), |tap| -tap.conj()];
            mirrors.iter().any(|mirror| {
                row().zip(row().rev()).all(|(tap, other)| (tap - mirror(other)).norm() <= limit)
            })
        });
        Self { len: taps.len_of(axis), is_linear_phase, margin: 0 }
    }

    /// The input that the first output belongs to, in time. In modes `full` and `valid`, that is the one
    /// under the middle of taps with linear phase, and under the first of any others.
    pub fn first(self, mode: Mode, frames: Option<usize>) -> i64 {
        let delay = if self.is_linear_phase { (self.len - 1) / 2 } else { self.margin };
        let start = match mode {
            Mode::Full => self.margin,
            Mode::Valid => frames.unwrap_or(self.len).clamp(1, self.len) - 1,
            _ => return 0,
        };
        start as i64 - delay as i64
    }

    /// The mode to run in, and the outputs to drop at each end, so that the margin adds no delay or length.
    pub fn without_margin(
        self,
        mode: Mode,
        [up, down]: [usize; 2],
        correlates: bool,
    ) -> Result<(Mode, usize)> {
        let (len, margin) = (self.len as isize, self.margin as isize);
        Ok(match mode {
            _ if margin == 0 => (mode, 0),
            Mode::Full => (mode, self.margin / down),
            Mode::Causal if up > 1 => bail!("--mode causal with --up needs taps at the new rate"),
            Mode::Causal if correlates => (Mode::Centered { origin: (len - 1) / 2 - margin }, 0),
            Mode::Causal => (Mode::Centered { origin: margin - len / 2 }, 0),
            _ => (mode, 0),
        })
    }
}

/// Refuses a design of another kind than its flag says, or for another rate than the filter runs at.
pub fn check_design(file: &Numbers, is_recursive: bool, signal: &Signal, up: usize) -> Result<()> {
    let (name, input) = (&file.name, &signal.reader.name);
    let Some(design) = &file.design else { return Ok(()) };
    match (design.is_recursive, is_recursive) {
        (true, false) => {
            bail!("{name} holds second-order sections, not taps; give it to convolve as --sos")
        }
        (false, true) => bail!("{name} holds taps, not second-order sections; give it as --taps"),
        _ => {}
    }
    let Some(rate) = signal.rate().map(|rate| rate * up as f64) else { return Ok(()) };
    let after = if up > 1 { " after --up" } else { "" };
    ensure!(
        (design.rate / rate - 1.0).abs() < 1e-9,
        "{name} was designed for {} Hz, but {input} has a rate of {rate} Hz{after}; design it with --rate {rate}",
        design.rate
    );
    Ok(())
}

/// Checks a design, and resamples a recorded response to the rate that the filter runs at. Its margin is a
/// multiple of `down`.
pub fn fit(taps: &mut Numbers, signal: &Signal, [up, down]: [usize; 2]) -> Result<Alignment> {
    check_design(taps, false, signal, up)?;
    let time = Axis(taps.values.ndim() - 1);
    let alignment = Alignment::of(taps.values.view(), time);
    let (Some(from), Some(to)) = (taps.rate, signal.rate().map(|rate| rate * up as f64)) else {
        return Ok(alignment);
    };
    // The plan refuses a factor that is out of range.
    if from == to || [up, down].iter().any(|factor| !(1..=Fir::MAX_RATE).contains(factor)) {
        return Ok(alignment);
    }
    let context = format!("cannot resample {} from {from} to {to} Hz", taps.name);
    // The taps are padded by several times the factors.
    let factors = factors(from, to, 1 << 19).context(context.clone())?;
    let alignment = resample(&mut taps.values, alignment, factors, down).context(context)?;
    note!("{} is resampled from {from} to {to} Hz", taps.name);
    Ok(alignment)
}

/// Keeps the ringing before the first tap, without which a direct sound there would lose much of its level.
fn resample(
    taps: &mut ArrayD<Complex64>,
    old: Alignment,
    [up, down]: [usize; 2],
    step: usize,
) -> Result<Alignment> {
    let (time, ratio) = (Axis(taps.ndim() - 1), up as f64 / down as f64);
    let plan = Fir::resampler(up, down)?.plan::<Complex64>(&Device::cpu())?;
    let margin = ((plan.reach()? as f64 / 2.0 * ratio).ceil() as usize).next_multiple_of(step);
    let own = match old.is_linear_phase {
        true => 2.0 * ((old.len - 1) as f64 / 2.0 * ratio).round() + 1.0,
        false => (old.len as f64 * ratio).ceil(),
    };
    let len = (own as usize).saturating_add(2 * margin);
    let count = len.saturating_mul(taps.len() / old.len);
    ensure!(count <= Fir::MAX_TAPS, "that makes {count} taps; the limit is {}", Fir::MAX_TAPS);

    // Zeros in multiples of `down` put the first tap on an output.
    let periods = margin.div_ceil(up) + 1;
    let mut shape = taps.raw_dim();
    shape[time.0] += 2 * periods * down;
    let mut padded = ArrayD::zeros(shape);
    padded.slice_axis_mut(time, Slice::from(periods * down..periods * down + old.len)).assign(taps);
    let (resampled, start) = (plan.apply_axis(padded.view(), time)?, periods * up - margin);
    // A filter's gain is a sum over its taps, so more of them must each be smaller.
    *taps = resampled.slice_axis(time, Slice::from(start..start + len)).mapv(|tap| tap / ratio);
    Ok(Alignment { len, margin, ..old })
}
