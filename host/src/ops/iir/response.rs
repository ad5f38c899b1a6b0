//! The taps of a plan that is recursive or has zero phase, made as its calls need them.
//!
//! A causal call on `N` samples needs no more than `N` taps. So a slow filter's response is cut at the
//! power of two that covers the call, until a call is long enough to show all of it.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, OnceLock};

use bytemuck::{cast_slice, cast_slice_mut};

use super::call::ZeroPhaseCall;
use super::recursion::{ImpulseResponse, Recursion};
use super::zero_phase::{Padding, ZeroPhase};
use crate::array::{Edge, Filter, MAX_TAPS, Method, PerAxis};
use crate::error::{Error, Result};
use crate::exec::{AnyCall, Arrays, Call, Operation, Tuning, any_call};
use crate::lock::lock;
use crate::ops::fir::backends::Backends;
use crate::ops::fir::line::LineFilter;
use crate::ops::fir::line_call::LineCall;
use crate::ops::fir::problem::Problem;
use crate::ops::fir::taps::{check_method, rounded};
use crate::size::{self, Bytes};

/// The longest signal for a filter that does not decay. Its taps grow, so an FFT would drown the first
/// outputs in the rounding errors of the last, and a direct sum takes time in the square of the length.
const SHORT_SIGNAL: usize = 1 << 14;

/// A filter along one axis whose taps are a [`Response`].
pub(crate) struct RecursiveFilter {
    /// The settings, with the taps of the shortest calls.
    pub line: LineFilter,
    pub response: Response,
}

impl Operation for RecursiveFilter {
    fn types(&self) -> &Filter {
        self.line.types()
    }

    fn output_shape(&self, shape: &[usize], axis: Option<usize>) -> Result<PerAxis<usize>> {
        self.line.output_shape(shape, axis)
    }

    fn call(&self, arrays: &Arrays<'_>) -> Result<AnyCall<'_>> {
        self.response.call(self.line.problem_of(arrays)?.0)
    }

    fn held_bytes(&self) -> usize {
        self.response.held_bytes()
    }

    fn shortest_line(&self) -> usize {
        self.response.shortest()
    }
}

impl fmt::Debug for RecursiveFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RecursiveFilter").field(&self.line).finish()
    }
}

pub(crate) struct Response {
    recursion: Arc<Recursion>,
    /// All but the number of taps.
    filter: Filter,
    tuning: Tuning,
    /// The padding, and the samples that it adds at each end.
    zero_phase: Option<(Padding, usize)>,
    /// Each with the limits on its length for which it is the result.
    known: Mutex<Vec<(RangeInclusive<usize>, Arc<ResponsePrefix>)>>,
    spare: Mutex<Vec<Bytes>>,
}

/// The start of a response, or all of it.
struct ResponsePrefix {
    is_whole: bool,
    forward: Arc<Backends>,
    two_way: Option<TwoWay>,
}

struct TwoWay {
    /// The forward taps, before they were rounded.
    reals: Vec<f64>,
    backward: Arc<Backends>,
    both: OnceLock<Arc<Backends>>,
}

impl Response {
    pub fn new(
        recursion: Arc<Recursion>,
        mut filter: Filter,
        mut tuning: Tuning,
        zero_phase: Option<(Padding, Option<usize>)>,
    ) -> Result<Self> {
        if !recursion.decays() {
            if filter.method == Method::Fft {
                let what = format!("Method::Fft with a pole of radius {:.6}", recursion.radius);
                return Err(Error::unsupported(
                    what,
                    "a filter that does not decay is summed directly",
                ));
            }
            filter.method = Method::Direct;
        }
        if zero_phase.is_some() && !recursion.gain.is_finite() {
            let reason = "it has no steady state for a pass to start from";
            return Err(Error::unsupported("zero phase with a pole at 1", reason));
        }
        let zero_phase = zero_phase.map(|(padding, len)| match padding {
            Padding::None => (padding, 0),
            _ => (padding, len.unwrap_or(recursion.padding)),
        });
        if zero_phase.is_some() {
            // The working arrays and the passes each get half.
            tuning.scratch_bytes /= 2;
        }
        let (known, spare) = Default::default();
        Ok(Self { recursion, filter, tuning, zero_phase, known, spare })
    }

    /// The filter for the shortest calls.
    pub fn first(&self) -> Result<Arc<Backends>> {
        Ok(self.covering(self.needed_for(1))?.forward.clone())
    }

    /// The one filter that does for signals of any length, unless there are two passes.
    pub fn whole(&self) -> Result<Arc<Backends>> {
        if self.zero_phase.is_some() {
            let reason = "it runs backwards from the end of each line, along one axis";
            return Err(Error::unsupported("a zero-phase filter in a stream or an image", reason));
        }
        Ok(self.covering(usize::MAX)?.forward.clone())
    }

    /// The fewest samples in a line.
    pub fn shortest(&self) -> usize {
        self.zero_phase.map_or(1, |(_, added)| added.saturating_add(1))
    }

    pub fn reach(&self) -> Result<usize> {
        Ok(self.covering(usize::MAX)?.forward.filter.reach().max(self.shortest()))
    }

    /// The memory of every stretch that has been made, and the working memory that calls left.
    pub fn held_bytes(&self) -> usize {
        let of_stretch = |(_, stretch): &(_, Arc<ResponsePrefix>)| {
            let of_two_way = |TwoWay { reals, backward, both }: &TwoWay| {
                let backends = both.get().into_iter().chain([backward]);
                size_of_val(&**reals)
                    + backends.map(|backends| backends.held_bytes()).sum::<usize>()
            };
            stretch.forward.held_bytes() + stretch.two_way.as_ref().map_or(0, of_two_way)
        };
        let stretches: usize = lock(&self.known).iter().map(of_stretch).sum();
        let spare: usize = lock(&self.spare).iter().map(|memory| memory.len()).sum();
        self.recursion.held_bytes() + stretches + spare
    }

    /// The call for `problem`, whose filter has any number of taps.
    fn call(&self, mut problem: Problem) -> Result<AnyCall<'_>> {
        if problem.outputs() == 0 {
            return Ok(any_call(LineCall { backends: self.first()?, batch: problem.into() }));
        }
        let Some((padding, added)) = self.zero_phase else {
            let last = problem.start as usize + (problem.length - 1) * problem.filter.down;
            let backends = self.covering(self.needed_for(last + 1))?.forward.clone();
            problem.filter.len = backends.filter.len;
            return Ok(any_call(LineCall { backends, batch: problem.trimmed().into() }));
        };
        if problem.samples <= added {
            return Err(Error::SignalTooShort { samples: problem.samples, padding: added });
        }
        let stretch = self.covering(problem.samples.saturating_add(2 * added))?;
        let two_way = stretch.two_way.as_ref().expect("a zero-phase response has both directions");
        problem.filter = two_way.backward.filter;
        let (gain, is_whole) = (self.recursion.gain, stretch.is_whole);
        let sum = ZeroPhase { problem, padding, added, gain, is_whole };
        let both = (sum.in_one_pass() > 0).then(|| self.both(two_way)).transpose()?;
        let passes = [Some(stretch.forward.clone()), Some(two_way.backward.clone()), both];
        Ok(any_call(ZeroPhaseCall {
            sum,
            passes,
            limit: self.tuning.scratch_bytes,
            spare: &self.spare,
        }))
    }

    /// The taps that the first `outputs` read. With any edge but zeros, that is all.
    fn needed_for(&self, outputs: usize) -> usize {
        if self.filter.edge == Edge::Zero { outputs } else { usize::MAX }
    }

    /// The whole response, or at least `needed` taps of it. It depends on no earlier call.
    fn covering(&self, needed: usize) -> Result<Arc<ResponsePrefix>> {
        let recursion = &*self.recursion;
        let limit = if recursion.decays() { MAX_TAPS } else { SHORT_SIGNAL };
        // This spares following a response for 2^26 samples, only to refuse it.
        let is_hopeless = needed > limit && 8.0 * recursion.time_constant() > limit as f64;
        let most = if is_hopeless { 0 } else { needed.min(limit) };
        let stretch = self.stretch(most.max(SHORT_SIGNAL).next_power_of_two())?;
        if stretch.is_whole || stretch.forward.filter.len >= needed {
            return Ok(stretch);
        }
        Err(Error::DoesNotDecay {
            radius: recursion.radius,
            limit: if recursion.decays() { limit } else { stretch.forward.filter.len },
            advice: match recursion.is_fragile() {
                true => "rounding (b, a) may have moved the pole, so use second-order sections",
                false => "move the pole further inside the unit circle",
            },
        })
    }

    fn stretch(&self, most: usize) -> Result<Arc<ResponsePrefix>> {
        let mut known = lock(&self.known);
        if let Some((_, stretch)) = known.iter().find(|(limits, _)| limits.contains(&most)) {
            return Ok(stretch.clone());
        }
        let ImpulseResponse { reals, is_whole } =
            self.recursion.impulse_response(most, self.filter.real_bytes)?;
        let stretch = Arc::new(match self.zero_phase {
            None => ResponsePrefix {
                is_whole,
                forward: self.backends(&reals, self.filter)?,
                two_way: None,
            },
            Some(_) => {
                let forward = self.backends(&reals, Filter { down: 1, ..self.filter })?;
                let backward = self.backends(&self.reversed(&reals)?, self.filter)?;
                let two_way = Some(TwoWay { reals, backward, both: OnceLock::new() });
                ResponsePrefix { is_whole, forward, two_way }
            }
        });
        known.push((most..=if is_whole { MAX_TAPS } else { most }, stretch.clone()));
        Ok(stretch)
    }

    /// The forward taps convolved with the backward ones, in `f64`.
    fn both(&self, TwoWay { reals, both, .. }: &TwoWay) -> Result<Arc<Backends>> {
        if let Some(backends) = both.get() {
            return Ok(backends.clone());
        }
        let parts = self.filter.tap_parts;
        let exact = Filter { parts, real_bytes: 8, down: 1, once: true, ..self.filter };
        let exact = self.backends(reals, exact)?;
        let len = exact.filter.len;
        let (problem, mut taps) = (
            Problem::dense(exact.filter, [1, len, 1], 0, 2 * len - 1),
            size::zeros::<f64>((2 * len - 1) * parts)?,
        );
        let backward = self.reversed(reals)?;
        LineCall { backends: exact, batch: problem.into() }
            .run_on_cpu(cast_slice(&backward), cast_slice_mut(&mut taps))?;
        let backends = self.backends(&taps, self.filter)?;
        Ok(both.get_or_init(|| backends).clone())
    }

    fn reversed(&self, reals: &[f64]) -> Result<Vec<f64>> {
        let (mut reversed, parts) = (size::zeros(reals.len())?, self.filter.tap_parts);
        let pairs = reversed.chunks_exact_mut(parts).zip(reals.rchunks_exact(parts));
        pairs.for_each(|(place, tap)| place.copy_from_slice(tap));
        Ok(reversed)
    }

    fn backends(&self, reals: &[f64], filter: Filter) -> Result<Arc<Backends>> {
        let filter = Filter { len: reals.len() / filter.tap_parts, ..filter };
        check_method(filter.method, filter.up, filter.len)?;
        let mut backends = Backends::new(filter, false, self.tuning.clone(), None);
        backends.take_from_host(rounded(reals, filter.tap_parts, filter.real_bytes)?);
        Ok(Arc::new(backends))
    }
}
