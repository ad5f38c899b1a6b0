//! The part of a pass that one thread runs from its first step to its last, a block of frames at a time.

use std::sync::Mutex;

use bytemuck::{cast_slice, cast_slice_mut};
use ndarray::ArrayViewMut3;

use super::frames::{self, Staging};
use super::sections::{FIELDS, SCAN_FRAMES, SectionLanes};
use super::value::Value;
use crate::error::Result;
use crate::exec::simd::vectorised;
use crate::lock::lock;
use crate::ops::fir::cpu::scratch::Scratch;
use crate::ops::iir::pass::{Pass, Start, StateLayout};
use crate::ops::iir::recursion::Form;
use crate::{interrupt, size};

/// A block of frames has about this many values, so that it stays in the first cache.
const BLOCK: usize = 1 << 11;
/// With fewer frames, loading a section would take as long as running it.
const FEWEST_FRAMES: usize = 32;

/// What all units of a pass share.
pub(crate) struct Shared<'a> {
    pub form: Form<'a>,
    pub layout: StateLayout,
    /// How many outputs a sample that is not finite makes NaN, unless it enters the state. It is asked when one is met.
    pub reach: &'a (dyn Fn() -> Result<Option<usize>> + Sync),
    pub initial: &'a [f64],
    pub last: Mutex<&'a mut [f64]>,
}

/// The filters of a frame's lanes, with their states.
enum Lanes<'a, V> {
    Sections(SectionLanes<'a, V>),
    /// Each lane's state in turn.
    Equations(&'a mut [V]),
}

impl<V: Value> Lanes<'_, V> {
    fn for_each_state(&mut self, lane: usize, order: usize, mut visit: impl FnMut(usize, &mut V)) {
        let visit = |(index, value)| visit(index, value);
        match self {
            Self::Sections(sections) => sections.state(lane).enumerate().for_each(visit),
            Self::Equations(states) => {
                states[lane * order..][..order].iter_mut().enumerate().for_each(visit)
            }
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Unit<'a, 's> {
    pub shared: &'a Shared<'s>,
    pub pass: &'a Pass,
    pub is_scanned: bool,
}

impl Unit<'_, '_> {
    pub fn run<V: Value>(
        &self,
        input: &[u8],
        mut output: ArrayViewMut3<'_, u8>,
        scratch: &mut Scratch<f64>,
    ) -> Result<()> {
        let (Self { shared, pass, is_scanned }, order) = (*self, self.shared.form.order());
        let reals = pass.problem.lines() * pass.problem.filter.parts;
        let (width, fewest) = (reals / V::PARTS, (BLOCK / reals).max(FEWEST_FRAMES));
        let (block, each) = match shared.form {
            Form::Cascade(cascade) => {
                (if is_scanned { SCAN_FRAMES } else { fewest }, FIELDS * cascade.len)
            }
            Form::Equations(_) => (fewest.max(order), order),
        };
        let block = block.min(pass.steps);
        let values = cast_slice_mut(scratch.lane_taps.take(each * reals)?);
        let mut lanes = self.lanes::<V>(values, width);
        let frames = scratch.samples.take(block * reals)?;
        let own = block * reals / pass.problem.outer;
        let mut staging = Staging {
            doubles: scratch.line.take(own)?,
            singles: cast_slice_mut(scratch.line_results.take(own)?),
        };
        let memory = cast_slice_mut(scratch.transform.take((2 * block + order) * V::PARTS)?);
        // For each lane, the step until which its outputs are NaN.
        let nan_until = scratch.sums.take(width)?;
        let marks = &mut scratch.places;
        self.resume(&mut lanes, nan_until);

        for steps in size::parts(pass.steps, block) {
            interrupt::check()?;
            let frames = &mut frames[..steps.len() * reals];
            frames::read(pass, input, steps.clone(), frames, &mut staging);
            let values = cast_slice_mut(frames);
            self.remove_nans::<V>(values, steps.start, nan_until, marks)?;
            if steps.start == 0 && pass.start == Start::Steady {
                self.settle(&mut lanes, &values[..width]);
            }
            self.filter(&mut lanes, values, memory)?;
            marks.iter().for_each(|&index| values[index] = V::NAN);
            frames::write(pass, frames, steps, &mut output, &mut staging);
        }
        self.save(&mut lanes, nan_until);
        Ok(())
    }

    /// The number of a lane's line, and which of its parts the lane is.
    fn line_of<V: Value>(&self, lane: usize) -> (usize, usize) {
        let (problem, split) = (&self.pass.problem, self.pass.problem.filter.parts / V::PARTS);
        let (outer, inner) = (lane / split / problem.inner, lane / split % problem.inner);
        (problem.filters.first + outer * problem.filters.per_outer + inner, lane % split)
    }

    fn filter_of<V: Value>(&self, lane: usize) -> usize {
        match self.pass.problem.filter.count {
            1 => 0,
            count => self.line_of::<V>(lane).0 % count,
        }
    }

    /// Where each number of a lane's state lies among all.
    fn state_places<V: Value>(&self, lane: usize) -> impl Fn(usize) -> usize {
        let ((line, part), split) =
            (self.line_of::<V>(lane), self.pass.problem.filter.parts / V::PARTS);
        move |index| (line * self.shared.layout.pitch() + index) * split + part
    }

    /// At rest.
    fn lanes<'a, V: Value>(&self, values: &'a mut [V], width: usize) -> Lanes<'a, V> {
        let Form::Cascade(cascade) = self.shared.form else {
            values.fill(V::default());
            return Lanes::Equations(values);
        };
        let mut lanes =
            SectionLanes { values, width, sections: cascade.len, is_scanned: self.is_scanned };
        (0..width)
            .for_each(|lane| lanes.set_filter(lane, cascade.filter(self.filter_of::<V>(lane))));
        Lanes::Sections(lanes)
    }

    fn resume<V: Value>(&self, lanes: &mut Lanes<'_, V>, nan_until: &mut [f64]) {
        let (StateLayout { values, has_count }, initial) =
            (self.shared.layout, cast_slice::<_, V>(self.shared.initial));
        nan_until.fill(0.0);
        for (lane, nan_until) in
            nan_until.iter_mut().enumerate().filter(|_| self.pass.start == Start::Resumed)
        {
            let place = self.state_places::<V>(lane);
            lanes.for_each_state(lane, self.shared.form.order(), |index, value| {
                if index < values {
                    *value = initial[place(index)];
                }
            });
            *nan_until = if has_count { initial[place(values)].complex().re } else { 0.0 };
        }
    }

    fn save<V: Value>(&self, lanes: &mut Lanes<'_, V>, nan_until: &[f64]) {
        if !self.pass.saves {
            return;
        }
        let (StateLayout { values, has_count }, mut last) =
            (self.shared.layout, lock(&self.shared.last));
        let last = cast_slice_mut::<_, V>(&mut last);
        for (lane, nan_until) in nan_until.iter().enumerate() {
            let place = self.state_places::<V>(lane);
            lanes.for_each_state(lane, self.shared.form.order(), |index, value| {
                if index < values {
                    last[place(index)] = *value;
                }
            });
            if has_count {
                last[place(values)] = V::of((nan_until - self.pass.steps as f64).max(0.0).into());
            }
        }
    }

    /// Puts each lane in the steady state of its level.
    fn settle<V: Value>(&self, lanes: &mut Lanes<'_, V>, levels: &[V]) {
        for (lane, level) in levels.iter().enumerate() {
            let (filter, order) = (self.filter_of::<V>(lane), self.shared.form.order());
            let set = |(value, steady): (&mut V, _)| *value = level.times(V::of(steady));
            match (&mut *lanes, self.shared.form) {
                (Lanes::Sections(sections), Form::Cascade(cascade)) => {
                    sections
                        .state(lane)
                        .zip(cascade.steady_states(filter).flatten().map(|value| value.rounded()))
                        .for_each(set);
                }
                (Lanes::Equations(states), Form::Equations(equations)) => {
                    states[lane * order..][..order]
                        .iter_mut()
                        .rev()
                        .zip(equations[filter].steady_state_backwards())
                        .for_each(set);
                }
                _ => unreachable!("the lanes are those of the form"),
            }
        }
    }

    /// Replaces the samples that are not finite by zeros, and lists in `marks` the outputs that are then NaN.
    fn remove_nans<V: Value>(
        &self,
        frames: &mut [V],
        first_step: usize,
        nan_until: &mut [f64],
        marks: &mut Vec<usize>,
    ) -> Result<()> {
        marks.clear();
        let is_clean = || {
            vectorised(
                #[inline(always)]
                || frames.iter().fold(0, |flaws, value| flaws | u64::from(!value.is_finite())) == 0,
            )
        };
        if !self.shared.layout.has_count
            || (nan_until.iter().all(|&until| until <= first_step as f64) && is_clean())
        {
            return Ok(());
        }
        let (Some(reach), width) = ((self.shared.reach)()?, nan_until.len()) else { return Ok(()) };
        size::reserve(marks, frames.len())?;
        for (index, frame) in frames.chunks_exact_mut(width).enumerate() {
            let step = (first_step + index) as f64;
            for (lane, (value, until)) in frame.iter_mut().zip(&mut *nan_until).enumerate() {
                if !value.is_finite() {
                    (*value, *until) = (V::default(), step + reach as f64);
                }
                if step < *until {
                    marks.push(index * width + lane);
                }
            }
        }
        Ok(())
    }

    fn filter<V: Value>(
        &self,
        lanes: &mut Lanes<'_, V>,
        frames: &mut [V],
        memory: &mut [V],
    ) -> Result<()> {
        match (lanes, self.shared.form) {
            (Lanes::Sections(sections), Form::Cascade(cascade))
                if self.is_scanned && frames.len() == SCAN_FRAMES * sections.width =>
            {
                for lane in 0..sections.width {
                    let tables = &cascade.cpu_tables()?[self.filter_of::<V>(lane) * cascade.len..];
                    sections.scan(lane, tables, frames, memory);
                }
            }
            (Lanes::Sections(sections), _) => sections.run(frames),
            (Lanes::Equations(states), Form::Equations(equations)) => {
                let (order, width) = (equations[0].order, states.len() / equations[0].order);
                for (lane, state) in states.chunks_exact_mut(order).enumerate() {
                    super::equation::run(
                        &equations[self.filter_of::<V>(lane)],
                        state,
                        (&mut frames[lane..], width),
                        memory,
                    )?;
                }
            }
            (Lanes::Equations(_), _) => unreachable!("the lanes are those of the form"),
        }
        Ok(())
    }
}
