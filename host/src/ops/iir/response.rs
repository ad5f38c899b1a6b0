//! A recursive filter as the taps of its impulse response, for the settings that need taps.
//!
//! A causal call on `N` samples needs no more than `N` taps. So a slow filter's response is cut at the
//! power of two that covers the call, until a call is long enough to show all of it.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};

use super::backends::{ImpulseResponse, RecursionBackends, SHORT_SIGNAL};
use super::recursion::Recursion;
use crate::array::{Edge, Filter, MAX_TAPS, Method, PerAxis};
use crate::error::{Error, Result};
use crate::exec::{AnyCall, Arrays, Operation, Tuning, any_call};
use crate::lock::lock;
use crate::ops::fir::backends::Backends;
use crate::ops::fir::geometry::Geometry;
use crate::ops::fir::line::{LineFilter, LineSettings};
use crate::ops::fir::line_call::LineCall;
use crate::ops::fir::taps::{check_method, rounded};

pub(crate) struct ResponseFilter {
    /// All but the number of taps.
    pub settings: LineSettings,
    recursion: RecursionBackends,
    tuning: Tuning,
    known: Mutex<Vec<Prefix>>,
}

/// The start of a response, or all of it.
#[derive(Clone)]
struct Prefix {
    /// The limits on its length for which it is the result.
    limits: RangeInclusive<usize>,
    is_whole: bool,
    backends: Arc<Backends>,
}

impl ResponseFilter {
    pub fn new(
        mut settings: LineSettings,
        recursion: Arc<Recursion>,
        tuning: Tuning,
    ) -> Result<Self> {
        if recursion.count > 1 {
            let what = "a recursive filter for each line, with settings that need its taps";
            return Err(Error::unsupported(
                what,
                "use Edge::Zero or Edge::Nearest, and no `up` or method",
            ));
        }
        let recursion =
            RecursionBackends::new(recursion, settings.filter.real_bytes, tuning.scratch_bytes);
        if recursion.longest_response()?.is_none() {
            if settings.filter.method == Method::Fft {
                return Err(Error::unsupported(
                    "an FFT with a filter that does not decay",
                    "its last outputs would drown the first",
                ));
            }
            settings.filter.method = Method::Direct;
        }
        let filter = Self { settings, recursion, tuning, known: Mutex::default() };
        filter.covering(filter.needed_for(1))?;
        Ok(filter)
    }

    /// Plain taps that do for signals of any length.
    pub fn whole(&self) -> Result<LineFilter> {
        let (LineSettings { geometry, pairing, .. }, backends) =
            (self.settings, self.covering(usize::MAX)?);
        Ok(LineFilter {
            geometry: Geometry { taps: backends.filter.len, ..geometry },
            pairing,
            backends,
        })
    }

    /// The taps that the first `outputs` read. With any edge but zeros, that is all.
    fn needed_for(&self, outputs: usize) -> usize {
        if self.settings.filter.edge == Edge::Zero { outputs } else { usize::MAX }
    }

    /// The whole response, or at least `needed` taps of it. It depends on no earlier call.
    fn covering(&self, needed: usize) -> Result<Arc<Backends>> {
        let bound = self.recursion.longest_response()?;
        let limit = if bound.is_some() { MAX_TAPS } else { SHORT_SIGNAL };
        if needed.min(bound.unwrap_or(needed)) > limit {
            return Err(self.recursion.recursion.does_not_decay(limit));
        }
        let Prefix { is_whole, backends, .. } =
            self.first_taps(needed.clamp(SHORT_SIGNAL, limit).next_power_of_two())?;
        if is_whole || backends.filter.len >= needed {
            return Ok(backends);
        }
        Err(self.recursion.recursion.does_not_decay(backends.filter.len))
    }

    fn first_taps(&self, most: usize) -> Result<Prefix> {
        let mut known = lock(&self.known);
        if let Some(prefix) = known.iter().find(|prefix| prefix.limits.contains(&most)) {
            return Ok(prefix.clone());
        }
        let ImpulseResponse { reals, is_whole } = self.recursion.impulse_response(most)?;
        let filter =
            Filter { len: reals.len() / self.settings.filter.tap_parts, ..self.settings.filter };
        check_method(filter.method, filter.up, filter.len)?;
        let mut backends = Backends::new(filter, false, self.tuning.clone(), None);
        backends.take_from_host(rounded(&reals, filter.tap_parts, filter.real_bytes)?);
        let limits = most..=if is_whole { MAX_TAPS } else { most };
        Ok(known.push_mut(Prefix { limits, is_whole, backends: Arc::new(backends) }).clone())
    }
}

impl Operation for ResponseFilter {
    fn types(&self) -> &Filter {
        &self.settings.filter
    }

    fn output_shape(&self, shape: &[usize], axis: Option<usize>) -> Result<PerAxis<usize>> {
        self.settings.output_shape(shape, axis)
    }

    fn call(&self, arrays: &Arrays<'_>) -> Result<AnyCall<'_>> {
        let mut problem = self.settings.problem_of(arrays)?.0;
        let last = problem.start as usize + problem.length.saturating_sub(1) * problem.filter.down;
        let backends =
            self.covering(self.needed_for(if problem.outputs() == 0 { 1 } else { last + 1 }))?;
        problem.filter.len = backends.filter.len;
        Ok(any_call(LineCall { backends, batch: problem.trimmed().into() }))
    }

    fn held_bytes(&self) -> usize {
        self.recursion.held_bytes()
            + lock(&self.known).iter().map(|prefix| prefix.backends.held_bytes()).sum::<usize>()
    }
}

impl fmt::Debug for ResponseFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ResponseFilter").field(&self.settings).finish()
    }
}
