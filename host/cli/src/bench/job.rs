//! A filter case made concrete: its taps, its shapes, and what it must give.

use std::ops::Range;

use anyhow::{Context, Result};
use firnace::reference::Reference;
use firnace::unstable::Tuning;
use firnace::{Device, Edge, Fir, Method, Plan};
use ndarray::{ArrayView2, Axis};
use num_complex::Complex64;

use super::Bench;
use super::case::{Filter, Layout};
use super::check::{self, Expected, noise};
use super::report::Record;
use super::timing;
use super::workspace::Workspace;
use crate::value::Value;

pub const IMAGE_SIDE: usize = 8192;
const PER_ROW_SHAPE: [usize; 2] = [1024, 65_536];

pub struct Job {
    device: Device,
    filter: Filter,
    /// A row for each filter.
    taps: Vec<Complex64>,
    edge: Edge<f64>,
    axis: usize,
    input_shape: [usize; 2],
    output_shape: [usize; 2],
    /// The index of an input sample that the caller has made NaN.
    pub nan_at: Option<usize>,
}

impl Job {
    pub fn new(bench: &Bench, filter: Filter) -> Result<Self> {
        let shrunk = |shape: [usize; 2]| shape.map(|side| side / bench.shrink);
        let (input_shape, axis, edge) = match filter.layout {
            Layout::Signal(bytes) => {
                ([1, bench.samples(bytes / filter.kind.bytes())], 1, Edge::Zero)
            }
            Layout::Image(axis) => (shrunk([IMAGE_SIDE; 2]), axis, Edge::Nearest),
            Layout::PerRow => (shrunk(PER_ROW_SHAPE), 1, Edge::Zero),
        };
        let filters = if filter.layout == Layout::PerRow { input_shape[0] } else { 1 };
        let count = Some(filters * filter.taps).filter(|&count| count <= Fir::MAX_TAPS);
        let count =
            count.with_context(|| format!("the case needs more than {} taps", Fir::MAX_TAPS))?;
        let taps = check::random_taps(count, filter.complex_taps);
        let mut output_shape = input_shape;
        output_shape[axis] = (input_shape[axis] * filter.up).div_ceil(filter.down);
        Ok(Self {
            device: bench.device.clone(),
            filter,
            taps,
            edge,
            axis,
            input_shape,
            output_shape,
            nan_at: None,
        })
    }

    pub fn input(&self) -> Range<usize> {
        self.range(self.input_shape)
    }

    pub fn output(&self) -> Range<usize> {
        self.range(self.output_shape)
    }

    fn range(&self, [rows, columns]: [usize; 2]) -> Range<usize> {
        self.filter.offset..self.filter.offset + rows * columns
    }

    pub fn workspace<'a, T: Value>(&self, bench: &'a mut Bench) -> Result<&'a mut Workspace<T>> {
        bench.workspaces.get(&self.device, self.input().end.max(self.output().end))
    }

    pub fn plan<T: Value>(&self, tuning: &Tuning) -> firnace::Result<Plan<T>> {
        let Filter { layout, taps, complex_taps, method, up, down, .. } = self.filter;
        let real = || self.taps.iter().map(|tap| tap.re).collect::<Vec<f64>>();
        let fir = if layout == Layout::PerRow {
            let real = real();
            Fir::per_line(
                ArrayView2::from_shape((real.len() / taps, taps), &real)
                    .expect("they are whole rows"),
            )?
        } else if complex_taps {
            Fir::new(&self.taps)?
        } else {
            Fir::new(&real())?
        };
        fir.edge(self.edge).method(method).rate(up, down).tuning(tuning.clone()).plan(&self.device)
    }

    pub fn enqueue<T: Value>(
        &self,
        plan: &Plan<T>,
        workspace: &mut Workspace<T>,
    ) -> firnace::Result<()> {
        let (input, output) =
            (workspace.input.slice(self.input())?, workspace.output.slice_mut(self.output())?);
        if self.input_shape[0] == 1 {
            return plan.enqueue(input, output);
        }
        let input = input.into_2d(self.input_shape, self.input_shape[1])?;
        plan.enqueue_axis(
            input,
            Axis(self.axis),
            output.into_2d(self.output_shape, self.output_shape[1])?,
        )
    }

    pub fn expected<T: Value>(&self) -> Result<Expected> {
        let Filter { taps, up, down, offset, .. } = self.filter;
        let reference = |taps| Reference::new(taps).edge(self.edge).rate(up, down);
        let references: Vec<Reference> = self.taps.chunks(taps).map(reference).collect();
        let mut spots = check::spots(self.output_shape, taps.div_ceil(up));
        let mut non_finite = 0;
        if let Some(nan) = self.nan_at {
            let last_output = self.output_shape[1] - 1;
            let (first, last) =
                (nan.saturating_sub((taps - 1) / 2), last_output.min(nan + taps / 2));
            spots.extend([first.saturating_sub(1), first, last, last_output.min(last + 1)]);
            non_finite = last - first + 1;
        }
        let sample = |index: usize| {
            if self.nan_at == Some(index) { nan() } else { noise::<T>(offset + index) }
        };
        let [rows, columns] = self.input_shape;
        let mut expected = Expected::new(spots, &|index| {
            let (row, column) = (index / self.output_shape[1], index % self.output_shape[1]);
            match self.axis {
                0 => references[0].output(rows, |row| sample(row * columns + column), row),
                _ => references[row % references.len()].output(
                    columns,
                    |column| sample(row * columns + column),
                    column,
                ),
            }
        })?;
        expected.non_finite = non_finite;
        Ok(expected)
    }

    /// Poisons the output, times the plan, and checks what it wrote.
    pub fn measure<T: Value>(
        &self,
        plan: &Plan<T>,
        workspace: &mut Workspace<T>,
        expected: &Expected,
        yardstick: (&'static str, f64),
    ) -> Result<Record> {
        workspace.poison(self.output())?;
        let ms = timing::on_device(&self.device, &mut || self.enqueue(plan, workspace))?;
        self.record(plan, workspace, expected, ms, yardstick)
    }

    /// Checks what the plan wrote.
    pub fn record<T: Value>(
        &self,
        plan: &Plan<T>,
        workspace: &mut Workspace<T>,
        expected: &Expected,
        ms: f64,
        yardstick: (&'static str, f64),
    ) -> Result<Record> {
        let (method, recipe) = self.explain(plan)?;
        let tolerance =
            check::tolerance(T::KIND, method, self.filter.taps.div_ceil(self.filter.up));
        let error =
            workspace.check(self.output(), expected, tolerance).with_context(|| recipe.clone())?;
        Ok(Record { device: self.device.to_string(), ms, yardstick, error, recipe })
    }

    pub fn explain<T: Value>(&self, plan: &Plan<T>) -> firnace::Result<(Method, String)> {
        let explanation = plan.explain_enqueue(&self.input_shape, Axis(self.axis))?;
        Ok((explanation.method(), explanation.to_string()))
    }
}

pub fn nan<T: Value>() -> T {
    T::from_wide(f64::NAN.into())
}
