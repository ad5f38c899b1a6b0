//! A plan's recursion, with what it keeps for the CPU and for a GPU.

use std::sync::{Arc, Mutex, OnceLock};

use bytemuck::{cast_slice, cast_slice_mut};

use super::gpu::{CascadeKernel, CascadeName, EquationKernels, GpuTables, Nans};
use super::pass::{Pass, Start, StateKind, StateLayout};
use super::recursion::{Form, Recursion};
use super::{cpu, decay};
use crate::array::{Filter, InOut};
use crate::error::Result;
use crate::exec::cache::kept;
use crate::exec::{Launchable, Step};
use crate::ops::fir::cpu::scratch::ScratchPool;
use crate::ops::fir::problem::Problem;
use crate::runtime::Allocator;
use crate::size;

/// A response up to this long is run, to find where it ends. For a longer one the bound has to do.
const LONGEST_RUN_RESPONSE: usize = 1 << 16;
/// The share of the rounding error that the bound on a response leaves for its tail.
const TAIL_SHARE: f64 = 1.0 / 16.0;

/// The most taps of a filter that does not decay. They grow, so an FFT would drown the first outputs in the rounding
/// errors of the last, and a direct sum takes time in the square of the length.
pub(super) const SHORT_SIGNAL: usize = 1 << 14;

pub(crate) struct RecursionBackends {
    pub recursion: Arc<Recursion>,
    /// The size of a real in the plan's samples.
    real_bytes: usize,
    /// The most scratch memory that a call may take.
    scratch_bytes: usize,
    longest_response: OnceLock<Option<usize>>,
    reach: OnceLock<Option<usize>>,
    pool: ScratchPool<f64>,
    tables: GpuTables,
}

pub(crate) struct ImpulseResponse {
    /// [`Recursion::parts`] for each tap.
    pub reals: Vec<f64>,
    /// Whether all that follows is negligible.
    pub is_whole: bool,
}

impl RecursionBackends {
    pub fn new(recursion: Arc<Recursion>, real_bytes: usize, scratch_bytes: usize) -> Self {
        Self {
            recursion,
            real_bytes,
            scratch_bytes,
            longest_response: OnceLock::new(),
            reach: OnceLock::new(),
            pool: ScratchPool::default(),
            tables: GpuTables::new(),
        }
    }

    pub fn held_bytes(&self) -> usize {
        self.recursion.held_bytes() + self.pool.held_bytes() + self.tables.held_bytes()
    }

    /// The scratch memory that a call may take, as a `factor` on the usual. It is on the CPU for `None`.
    pub(super) fn scratch_limit(&self, allocator: Option<&Allocator>, factor: usize) -> usize {
        let bytes = self.scratch_bytes.saturating_mul(factor);
        allocator.map_or(bytes, |allocator| allocator.scratch_limit(bytes))
    }

    pub fn form(&self, kind: StateKind) -> Result<(Form<'_>, StateLayout)> {
        Ok(match kind {
            StateKind::SciPy => (
                self.recursion.given_form(),
                StateLayout { values: self.recursion.order, has_count: false },
            ),
            StateKind::Stream => {
                let form = self.recursion.best_form()?;
                (form, StateLayout { values: form.order(), has_count: true })
            }
        })
    }

    /// The samples after which it has forgotten one, if it decays.
    pub(super) fn memory(&self, is_of_integers: bool) -> Result<Option<usize>> {
        match self.recursion.best_form()? {
            Form::Cascade(cascade) => Ok(cascade.memory(is_of_integers)),
            Form::Equations(_) => self.recursion.decay(decay::NEGLIGIBLE),
        }
    }

    /// A bound on the length of its impulse response, if it decays.
    pub fn longest_response(&self) -> Result<Option<usize>> {
        let find = || self.recursion.decay(TAIL_SHARE * decay::rounding(self.real_bytes));
        kept(&self.longest_response, find).copied()
    }

    /// The outputs that a sample changes by more than a rounding, if it decays.
    pub fn reach(&self) -> Result<Option<usize>> {
        let find = || match self.longest_response()? {
            Some(..=LONGEST_RUN_RESPONSE) if self.recursion.count == 1 => Ok(Some(
                self.impulse_response(LONGEST_RUN_RESPONSE)?.reals.len() / self.recursion.parts,
            )),
            bound => Ok(bound),
        };
        kept(&self.reach, find).copied()
    }

    pub fn reach_or_refusal(&self) -> Result<usize> {
        self.reach()?.ok_or_else(|| self.recursion.does_not_decay(SHORT_SIGNAL))
    }

    /// The first filter's response, cut where the rest of `sum(abs(h))` is under the samples' rounding error, or after `most` taps.
    ///
    /// One that grows ends before it would overflow.
    pub(super) fn impulse_response(&self, most: usize) -> Result<ImpulseResponse> {
        let (parts, bound) = (self.recursion.parts, self.longest_response()?);
        let (len, is_whole) =
            (bound.unwrap_or(most).min(most), bound.is_some_and(|bound| bound <= most));
        let [mut impulse, mut reals] =
            [size::zeros::<f64>(len * parts)?, size::zeros(len * parts)?];
        impulse[0] = 1.0;
        let filter = Filter { parts, tap_parts: parts, ..Filter::pointwise(size_of::<f64>()) };
        let pass = Pass::over(Problem::dense(filter, [1, len, 1], 0, len), Start::Rest);
        self.run_on_cpu(&pass, cast_slice(&impulse), cast_slice_mut(&mut reals), (&[], &mut []))?;

        let magnitudes = reals
            .chunks_exact(parts)
            .map(|tap| tap.iter().fold(0.0, |sum: f64, part| sum.hypot(*part)));
        let taps = if is_whole {
            let mut allowance = (1.0 - TAIL_SHARE)
                * decay::rounding(self.real_bytes)
                * magnitudes.clone().sum::<f64>();
            let negligible = magnitudes.rev().take_while(|magnitude| {
                allowance -= magnitude;
                allowance >= 0.0
            });
            len - negligible.count()
        } else {
            let largest = if self.real_bytes == 4 { f64::from(f32::MAX) } else { f64::MAX };
            magnitudes.take_while(|&magnitude| magnitude <= largest).count()
        };
        reals.truncate(taps.max(1) * parts);
        Ok(ImpulseResponse { reals, is_whole })
    }

    /// The time of a pass on one core.
    pub(super) fn cpu_ns(&self, pass: &Pass) -> f64 {
        cpu::ns(self.recursion.given_form(), pass)
    }

    pub(super) fn explain_on_cpu(&self, pass: &Pass) -> Result<String> {
        Ok(match self.form(pass.state_kind)?.0 {
            form @ Form::Cascade(cascade) if cpu::is_scanned(form, pass) => {
                format!("a scan of {} sections", cascade.len)
            }
            Form::Cascade(cascade) => format!("{} sections", cascade.len),
            Form::Equations(equations) => {
                format!("a difference equation of order {}", equations[0].order)
            }
        })
    }

    /// The states are those of all lines from number 0 on, before the pass and after it.
    pub fn run_on_cpu(
        &self,
        pass: &Pass,
        input: &[u8],
        output: &mut [u8],
        (initial, last): (&[f64], &mut [f64]),
    ) -> Result<()> {
        let (form, layout) = self.form(pass.state_kind)?;
        let shared =
            cpu::Shared { form, layout, reach: &|| self.reach(), initial, last: Mutex::new(last) };
        cpu::run(&shared, &self.pool, pass, input, output)
    }

    /// Lends `take` the kernels of a pass.
    pub(super) fn on_gpu(
        &self,
        pass: Pass,
        allocator: &Allocator,
        take: impl FnOnce(&dyn Launchable) -> Result<()>,
    ) -> Result<()> {
        Step::check_count(pass.problem.lines() as u128 * pass.steps as u128)?;
        let ((form, layout), limit) =
            (self.form(pass.state_kind)?, self.scratch_limit(Some(allocator), 1));
        let (tables, is_per_call) = (&self.tables, self.recursion.is_per_call());
        let reach = if layout.has_count && !is_per_call { self.reach()? } else { None };
        match form {
            Form::Cascade(cascade) => {
                let (name, in_step_order) =
                    (CascadeName::Filter(pass.state_kind), InOut::both(false));
                let nans = match layout.has_count && is_per_call {
                    true => Nans::InTables,
                    false => reach.map_or(Nans::Enter, Nans::Reach),
                };
                take(&CascadeKernel {
                    tables,
                    allocator,
                    name,
                    cascade,
                    pass,
                    layout,
                    nans,
                    in_step_order,
                    limit: limit / 4,
                })
            }
            Form::Equations(equations) => take(&EquationKernels::new(
                (tables, allocator),
                equations,
                (pass, layout),
                reach,
                limit,
            )?),
        }
    }
}
