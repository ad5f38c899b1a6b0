//! A filter case made concrete: its taps, its shapes, and what it must give.

use std::ops::Range;

use anyhow::{Context, Result};
use firnace::reference::Reference;
use firnace::unstable::Tuning;
use firnace::{Device, Edge, Fir, Method, Plan, Sample};
use ndarray::{ArrayView2, Axis};
use num_complex::Complex64;

use super::case::{Filter, INPUT_BYTES, Layout};
use super::check::{self, Expected, noise};
use super::context::Bench;
use super::report::Record;
use super::timing;
use super::workspace::Workspace;
use crate::value::Value;

pub const COPY: &str = "copy";
pub const IMAGE_SIDE: usize = 8192;

pub struct Job {
    device: Device,
    filter: Filter,
    /// A row for each filter.
    pub taps: Vec<Complex64>,
    edge: Edge<f64>,
    /// Both are filtered along their middle axis.
    pub input_shape: [usize; 3],
    output_shape: [usize; 3],
    /// The index of an input sample that the caller has made NaN.
    pub nan_at: Option<usize>,
}

impl Job {
    pub fn new(bench: &Bench, filter: Filter) -> Result<Self> {
        let shrunk = |side: usize| side.div_ceil(bench.shrink);
        let all = bench.samples(INPUT_BYTES / filter.kind.bytes());
        let length = |samples: usize| (samples * filter.up).div_ceil(filter.down);
        let (input_shape, filters) = match filter.layout {
            Layout::Signal(bytes) => ([1, bench.samples(bytes / filter.kind.bytes()), 1], 1),
            Layout::Image(0) => ([1, shrunk(IMAGE_SIDE), shrunk(IMAGE_SIDE)], 1),
            Layout::Image(_) => ([shrunk(IMAGE_SIDE), shrunk(IMAGE_SIDE), 1], 1),
            Layout::PerRow([rows, samples]) => ([shrunk(rows), shrunk(samples), 1], shrunk(rows)),
            Layout::Bank(filters) => ([1, all.div_ceil(filters), 1], filters),
            Layout::Lines { samples, channels } => {
                let longest = all / channels * filter.down / filter.up.max(filter.down);
                let samples = samples.min(longest).max(1);
                ([(all / channels / samples.max(length(samples))).max(1), samples, channels], 1)
            }
        };
        let edge = if let Layout::Image(_) = filter.layout { Edge::Nearest } else { Edge::Zero };
        let count = Some(filters * filter.taps).filter(|&count| count <= Fir::MAX_TAPS);
        let count =
            count.with_context(|| format!("the case needs more than {} taps", Fir::MAX_TAPS))?;
        let taps = check::random_taps(count, filter.complex_taps);
        let [outer, samples, inner] = input_shape;
        let output_shape = [outer.max(filters), length(samples), inner];
        Ok(Self {
            device: bench.device.clone(),
            filter,
            taps,
            edge,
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

    fn range(&self, shape: [usize; 3]) -> Range<usize> {
        self.filter.offset..self.filter.offset + shape.iter().product::<usize>()
    }

    pub fn workspace<'a, T: Value>(&self, bench: &'a mut Bench) -> Result<&'a mut Workspace<T>> {
        bench.workspaces.get(&self.device, self.input().end.max(self.output().end))
    }

    /// The time to read the input and write the output once, at the speed of a large copy.
    pub fn copy_time<T: Value>(&self, bench: &mut Bench) -> Result<(&'static str, f64)> {
        let large = bench.samples(INPUT_BYTES / size_of::<T>());
        let ms = bench.workspaces.get::<T>(&self.device, large)?.copy_ms(large)?;
        Ok((COPY, ms * (self.input().len() + self.output().len()) as f64 / (2 * large) as f64))
    }

    pub fn plan<T: Value>(&self, tuning: &Tuning) -> firnace::Result<Plan<T>> {
        let Filter { complex_taps, method, up, down, .. } = self.filter;
        let real = || self.taps.iter().map(|tap| tap.re).collect::<Vec<f64>>();
        let fir = if complex_taps { self.fir(&self.taps) } else { self.fir(&real()) }?;
        fir.edge(self.edge).method(method).rate(up, down).tuning(tuning.clone()).plan(&self.device)
    }

    fn fir<H: Sample>(&self, taps: &[H]) -> firnace::Result<Fir> {
        let rows = ArrayView2::from_shape((taps.len() / self.filter.taps, self.filter.taps), taps);
        let rows = rows.expect("they are whole rows");
        match self.filter.layout {
            Layout::PerRow(_) => Fir::per_line(rows),
            Layout::Bank(_) => Fir::bank(rows),
            _ => Fir::new(taps),
        }
    }

    pub fn enqueue<T: Value>(
        &self,
        plan: &Plan<T>,
        workspace: &mut Workspace<T>,
    ) -> firnace::Result<()> {
        let (input, output) =
            (workspace.input.slice(self.input())?, workspace.output.slice_mut(self.output())?);
        plan.enqueue_array(input, &self.input_shape, Axis(1), output)
    }

    /// The most products in one output.
    fn terms(&self) -> usize {
        self.filter.taps.div_ceil(self.filter.up)
    }

    pub fn expected<T: Value>(&self) -> Result<Expected> {
        let Filter { taps, up, down, offset, .. } = self.filter;
        let reference = |taps| Reference::new(taps).edge(self.edge).rate(up, down);
        let references: Vec<Reference> = self.taps.chunks(taps).map(reference).collect();
        let ([outer, samples, inner], [rows, length, _]) = (self.input_shape, self.output_shape);
        let mut spots = check::spots(
            if rows > 1 { [rows, length * inner] } else { [length, inner] },
            self.terms(),
        );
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
        let mut expected = Expected::new(spots, &|index| {
            let (row, column) = (index / inner / length, index % inner);
            let line = |at: usize| sample((row % outer * samples + at) * inner + column);
            references[row % references.len()].output(samples, line, index / inner % length)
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
        let tolerance = check::tolerance(T::KIND, method, self.terms());
        let error =
            workspace.check(self.output(), expected, tolerance).with_context(|| recipe.clone())?;
        Ok(Record { device: self.device.to_string(), ms, yardstick, error, recipe })
    }

    pub fn explain<T: Value>(&self, plan: &Plan<T>) -> firnace::Result<(Method, String)> {
        let explanation = plan.explain_enqueue(&self.input_shape, Axis(1))?;
        Ok((explanation.method(), explanation.to_string()))
    }
}

pub fn nan<T: Value>() -> T {
    T::from_wide(f64::NAN.into())
}
