//! Checks a filter's settings, and chooses the operation that computes it.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use num_complex::Complex;

use super::{Coefficients, Fir};
use crate::api::plan::Plan;
use crate::array::{Edge, Element, Filter, Method, Mode, Sample, shift_by};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::ops::fir::backends::Backends;
use crate::ops::fir::geometry::Geometry;
use crate::ops::fir::line::{LineFilter, LineSettings};
use crate::ops::fir::pairing::Pairing;
use crate::ops::fir::taps::check_method;
use crate::ops::iir::backends::RecursionBackends;
use crate::ops::iir::causal::RecursiveFilter;
use crate::ops::iir::response::ResponseFilter;
use crate::ops::iir::zero_phase::ZeroPhaseFilter;
use crate::plan::AnyPlan;

/// Direct sums are as fast for a shorter box. Samples of a longer one could not be counted in `f32`.
const LONG_BOXES: Range<usize> = 33..1 << 24;

impl Fir {
    /// Checks the settings and makes a plan for samples of type `T` on `device`.
    ///
    /// This is cheap. Tables are computed and kernels compiled by the first call that needs them.
    pub fn plan<T: Sample>(&self, device: &Device) -> Result<Plan<T>> {
        Ok(Plan(self.plan_any(Element::of::<T>(), device)?, PhantomData))
    }

    /// [`Fir::plan`] for samples of a type that is a value. It must be that of a [`Sample`].
    #[doc(hidden)]
    pub fn plan_any(&self, samples: Element, device: &Device) -> Result<AnyPlan> {
        let Geometry { taps: len, up, down, .. } = self.geometry;
        let needs_taps =
            self.method == Method::Fft || self.zero_phase.is_some() || (up, down) != (1, 1);
        if needs_taps && let Some(exact) = self.with_exact_phases()? {
            return exact.plan_any(samples, device);
        }
        self.check(samples.parts == 2)?;
        let real_bytes = samples.real_bytes();
        let round = |part: f64| if real_bytes == 4 { f64::from(part as f32) } else { part };
        let gain = self.gain.filter(|_| (real_bytes, samples.parts) == (4, 1));
        let filter = Filter {
            len,
            count: match &self.source {
                Coefficients::Taps(taps) => taps.shape[0],
                Coefficients::Recursion(recursion) => recursion.count,
                Coefficients::Resampler(_) => 1,
            },
            skipped: 0,
            up,
            down,
            edge: self.edge.map(|value| Complex::new(round(value.re), round(value.im))),
            // A transform would round the offset that differences leave out.
            method: if gain.is_some_and(|gain| gain != 1.0) { Method::Direct } else { self.method },
            is_plain: self.method == Method::Fft,
            in_chunks: self.in_chunks,
            skips_zeros: self.skips_zeros,
            gain,
            is_box: self.is_box
                && (self.method, samples.parts) == (Method::Auto, 1)
                && LONG_BOXES.contains(&len),
            once: self.once,
            is_phase: false,
            chains: None,
            real_bytes,
            parts: samples.parts,
            tap_parts: self.tap_parts(),
        };
        let shift = self.shift.map(|turns| shift_by(turns, &filter)).transpose()?;
        let mut plan = self.plan_filter(filter, device)?;
        plan.conversion.shift = shift.unwrap_or_default();
        Ok(plan)
    }

    fn plan_filter(&self, filter: Filter, device: &Device) -> Result<AnyPlan> {
        let taps = match (&self.source, self.zero_phase) {
            (Coefficients::Taps(taps), None) => taps,
            (Coefficients::Resampler(design), _) => {
                return Ok(AnyPlan::new(design.interpolating(filter, self.geometry)?, device));
            }
            _ => return self.plan_causal(filter, device),
        };
        // A correlation takes the taps in the other order than they were baked in.
        let baked = self.baked.clone().filter(|_| !self.geometry.correlate);
        let mut backends =
            Backends::new(filter, self.geometry.correlate, self.tuning.clone(), baked);
        taps.give(&mut backends, device)?;
        let (geometry, pairing) = (self.geometry, self.pairing);
        Ok(AnyPlan::new(LineFilter { geometry, pairing, backends: Arc::new(backends) }, device))
    }

    /// For a recursive filter, and for zero phase.
    fn plan_causal(&self, filter: Filter, device: &Device) -> Result<AnyPlan> {
        let what = if self.zero_phase.is_some() { "zero phase" } else { "a recursive filter" };
        let refuse =
            |setting: &str, reason| Error::unsupported(format!("{what} with {setting}"), reason);
        let Geometry { mode, correlate, up, .. } = self.geometry;
        if correlate {
            return Err(refuse("correlation", "leave that out"));
        } else if mode != Mode::Causal && (self.zero_phase.is_none() || mode != Mode::Same) {
            return Err(refuse(&format!("mode {mode:?}"), "it gives an output for each sample"));
        } else if self.zero_phase.is_some() && filter.edge != Edge::Zero {
            return Err(refuse("an edge rule", "choose its padding instead"));
        } else if self.zero_phase.is_some() && up > 1 {
            return Err(refuse(&format!("up = {up}"), "resample first"));
        } else if self.zero_phase.is_some() && self.shift.is_some() {
            return Err(refuse("a frequency shift", "shift first"));
        }
        let geometry = Geometry { mode: Mode::Causal, ..self.geometry };
        let (settings, tuning) =
            (LineSettings { filter, geometry, pairing: self.pairing }, &self.tuning);
        Ok(match (&self.source, self.zero_phase) {
            (Coefficients::Taps(taps), padding) => {
                let reals = taps.reals().filter(|_| self.pairing == Pairing::Shared);
                let reals =
                    reals.ok_or_else(|| refuse("rows of taps or taps on a GPU", "use Fir::new"))?;
                AnyPlan::new(
                    ZeroPhaseFilter::of_taps(settings, reals, padding.unwrap_or_default(), tuning)?,
                    device,
                )
            }
            (Coefficients::Resampler(_), _) => unreachable!("it has its own plan"),
            (Coefficients::Recursion(recursion), padding)
                if recursion.is_per_call()
                    && (padding.is_some()
                        || (filter.edge, filter.method, up) != (Edge::Zero, Method::Auto, 1)) =>
            {
                return Err(refuse(
                    "these settings and coefficients on a GPU",
                    "give them on the host",
                ));
            }
            (Coefficients::Recursion(recursion), Some(padding)) => AnyPlan::new(
                ZeroPhaseFilter::of_recursion(settings, recursion.clone(), padding, tuning)?,
                device,
            ),
            (Coefficients::Recursion(recursion), None) => {
                let backends = RecursionBackends::new(
                    recursion.clone(),
                    filter.real_bytes,
                    tuning.scratch_bytes,
                );
                if self.needs_taps(&filter, &backends)? {
                    return Ok(AnyPlan::new(
                        ResponseFilter::new(settings, recursion.clone(), tuning.clone())?,
                        device,
                    ));
                }
                AnyPlan::new(RecursiveFilter::new(settings, backends, self.state)?, device)
            }
        })
    }

    /// Whether a recursion cannot have these settings.
    fn needs_taps(&self, filter: &Filter, backends: &RecursionBackends) -> Result<bool> {
        let has_start =
            filter.edge == Edge::Zero || (filter.edge == Edge::Nearest && self.shift.is_none());
        Ok(match filter.method {
            _ if !has_start || filter.up > 1 || self.tuning.kernel.is_some() => true,
            Method::Direct => backends.longest_response()?.is_some(),
            method => method == Method::Fft,
        })
    }

    fn tap_parts(&self) -> usize {
        match &self.source {
            Coefficients::Taps(taps) => taps.parts,
            Coefficients::Recursion(recursion) => recursion.parts,
            Coefficients::Resampler(_) => 1,
        }
    }

    fn check(&self, complex_samples: bool) -> Result<()> {
        self.geometry.check()?;
        if let Coefficients::Taps(_) = self.source {
            check_method(self.method, self.geometry.up, self.geometry.taps)?;
        }
        let advice = "convert the samples to a complex type";
        match self.edge {
            _ if complex_samples => Ok(()),
            _ if self.tap_parts() == 2 => {
                let advice =
                    "convert the samples to a complex type, or plan for one and call Plan::reading";
                Err(Error::unsupported("a complex filter on real samples", advice))
            }
            Edge::Constant(value) if value.im != 0.0 => Err(Error::unsupported(
                format!("the edge constant {value} on real samples"),
                advice,
            )),
            _ => Ok(()),
        }
    }
}
