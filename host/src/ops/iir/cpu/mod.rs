//! A pass on the CPU, which is cut into *units* for threads.
//!
//! Units take different lines. Where those are few and the filter forgets soon, they also take different steps, and
//! start early. The bits do not depend on the number of threads.

mod equation;
mod frames;
mod sections;
mod unit;
pub(super) mod value;

use ndarray::{ArrayViewMut3, Axis, ShapeBuilder};
use num_complex::Complex64;

use self::frames::MOST_COLUMNS;
use self::sections::{LANES, SCAN_FRAMES};
pub(super) use self::unit::Shared;
use self::unit::Unit;
use super::pass::Pass;
use super::recursion::Form;
use crate::error::Result;
use crate::exec::threads::{self, SMALLEST_TASK_NS};
use crate::ops::fir::cpu::scratch::ScratchPool;
use crate::ops::fir::problem::Problem;

/// What a real sample takes to load and store, in one section among others, and in one term of an equation.
const SAMPLE_NS: f64 = 0.8;
const SECTION_NS: f64 = 0.3;
const TERM_NS: f64 = 0.3;

/// A unit is at least this many times as long as its early start, and has at least this many steps.
const RUN_UPS: usize = 16;
const FEWEST_STEPS: usize = 1 << 16;
/// With this many lines, all threads of a large machine have some.
const MANY_LINES: usize = 256;

/// The time of a pass on one core.
pub(super) fn ns(form: Form<'_>, pass: &Pass) -> f64 {
    let Problem { filter, .. } = pass.problem;
    let each = match form {
        Form::Cascade(cascade) => SECTION_NS * cascade.len as f64,
        Form::Equations(all) => TERM_NS * (all[0].forward.len() + all[0].feedback.len()) as f64,
    };
    (SAMPLE_NS + each * filter.tap_parts as f64)
        * (pass.problem.lines() * filter.parts) as f64
        * pass.steps as f64
}

/// Whether the lanes of a vector take stretches of one line, since there are too few lines for them and for threads.
pub(super) fn is_scanned(form: Form<'_>, pass: &Pass) -> bool {
    let Problem { inner, filter, .. } = pass.problem;
    let [beside, lanes] =
        [inner, pass.problem.lines()].map(|lines| lines * filter.parts / filter.tap_parts);
    let most = if pass.steps < FEWEST_STEPS { LANES / 2 } else { 2 * LANES };
    matches!(form, Form::Cascade(_))
        && pass.steps >= 4 * SCAN_FRAMES
        && beside < LANES / 4
        && lanes < most
}

pub(super) fn run(
    shared: &Shared<'_>,
    pool: &ScratchPool<f64>,
    pass: &Pass,
    input: &[u8],
    output: &mut [u8],
) -> Result<()> {
    let (Problem { outer, length, inner, output: strides, .. }, size) =
        (pass.problem, pass.problem.sizes().output);
    // An array of no outputs has no strides.
    let strides =
        if length == 0 { (0, 0, 0) } else { (strides.outer * size, strides.along * size, 1) };
    let output = ArrayViewMut3::from_shape((outer, length, inner * size).strides(strides), output)
        .expect("a call's outputs lie within its slice and do not overlap");
    let run_up = match shared.form {
        Form::Cascade(cascade) if shared.layout.has_count && pass.problem.lines() < MANY_LINES => {
            cascade.memory(pass.is_of_integers)
        }
        _ => None,
    };
    let is_large = ns(shared.form, pass) >= 2.0 * SMALLEST_TASK_NS;
    let threads = if is_large { threads::count() } else { 1 };
    Cutting { shared, pool, is_scanned: is_scanned(shared.form, pass), run_up }
        .run(pass, threads, input, output)
}

struct Cutting<'a, 's> {
    shared: &'a Shared<'s>,
    pool: &'a ScratchPool<f64>,
    is_scanned: bool,
    /// The steps by which a unit starts early, if units may share a line.
    run_up: Option<usize>,
}

impl Cutting<'_, '_> {
    /// Halves the pass until it is a unit, and gives work to at least `threads`.
    fn run(
        &self,
        pass: &Pass,
        threads: usize,
        input: &[u8],
        output: ArrayViewMut3<'_, u8>,
    ) -> Result<()> {
        let Problem { outer, inner, .. } = pass.problem;
        let is_cascade = matches!(self.shared.form, Form::Cascade(_));
        // The lines of a unit fill whole vectors.
        let lanes = if is_cascade && !self.is_scanned { LANES } else { 1 };
        let half = |len: usize, unit: usize| (len / 2).next_multiple_of(unit);
        let (outers, columns) =
            ((lanes / inner).max(1), if is_cascade { MOST_COLUMNS } else { LANES });
        let run_up = self
            .run_up
            .filter(|run_up| pass.steps / 2 >= run_up.saturating_mul(RUN_UPS).max(FEWEST_STEPS));

        let (halves, outputs): ([(Pass, usize); 2], _) = if let Some(run_up) = run_up {
            let middle = half(pass.steps, SCAN_FRAMES);
            let mut halves =
                [0..middle, middle..pass.steps].map(|steps| pass.of_steps(steps, run_up));
            halves.rotate_left(usize::from(pass.is_backward));
            let outputs = output.split_at(Axis(1), halves[0].1.end);
            (halves.map(|(pass, _)| (pass, 0)), outputs)
        } else if outer > outers {
            let middle = half(outer, outers);
            let halves = [0..middle, middle..outer].map(|outer| pass.of_lines(outer, 0..inner));
            (halves.map(|(pass, offsets)| (pass, offsets.input)), output.split_at(Axis(0), middle))
        } else if inner > columns || (threads > 1 && inner >= 2 * LANES) {
            let middle = half(inner, LANES);
            let halves = [0..middle, middle..inner].map(|inner| pass.of_lines(0..outer, inner));
            let outputs = output.split_at(Axis(2), middle * pass.problem.sizes().output);
            (halves.map(|(pass, offsets)| (pass, offsets.input)), outputs)
        } else {
            let unit = Unit { shared: self.shared, pass, is_scanned: self.is_scanned };
            return self.pool.lend(|scratch| match pass.problem.filter.tap_parts {
                1 => unit.run::<f64>(input, output, scratch),
                _ => unit.run::<Complex64>(input, output, scratch),
            });
        };

        let run = |(pass, offset): &(Pass, usize), output| {
            self.run(pass, threads.div_ceil(2), &input[*offset..], output)
        };
        let (first, second) = (|| run(&halves[0], outputs.0), || run(&halves[1], outputs.1));
        if ns(self.shared.form, pass) < 2.0 * SMALLEST_TASK_NS {
            return first().and_then(|()| second());
        }
        let (first, second) = threads::join(first, second);
        first.and(second)
    }
}
