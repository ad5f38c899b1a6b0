//! A causal filter for a live signal: each sample's output at once, at an even cost.
//!
//! The first taps, the [`head`], are summed directly. The others are cut into parts that grow with their
//! lag, and the parts of one size are a [`stage`], which works by FFT. A late part is not needed until long
//! after its samples have come, so its work is spread over that time.
//!
//! Where the cuts fall depends on nothing, not even on the filter's length. So any shorter filter can take
//! over the spectra that a stream has kept of its input. While one fades into another, each has one of two *slots*.
//!
//! All lines here are real, and called *planes*: a complex line is two.

mod aligned;
mod formats;
mod head;
mod history;
mod stage;
mod taps;

use bytemuck::{cast_slice, cast_slice_mut};
use pulp::{Arch, Simd, WithSimd};

use self::Precision::{Double, Single};
pub(crate) use self::formats::Lines;
use self::head::Head;
pub(crate) use self::head::LiveBlock;
pub(crate) use self::history::History;
use self::stage::{FftStage, Ring};
use self::taps::{PartitionedTaps, PlaneTerms, TICK, cuts, routes};
use crate::array::{Filter, InOut};
use crate::error::Result;
use crate::exec::simd::Real;
use crate::ops::fir::pairing::Pairing;
use crate::size;

/// A filter's taps as a live stream takes them.
pub(crate) struct CpuLiveTaps(Precision<PartitionedTaps<f32>, PartitionedTaps<f64>>);

/// What a stream keeps of its input, and the work in progress.
pub(crate) struct LiveState(Precision<TypedLiveState<f32>, TypedLiveState<f64>>);

enum Precision<S, D> {
    Single(S),
    Double(D),
}

impl CpuLiveTaps {
    pub fn new(filter: &Filter, taps: &[u8]) -> Result<Self> {
        Ok(Self(match filter.real_bytes {
            4 => Single(PartitionedTaps::new(filter, cast_slice(taps))?),
            _ => Double(PartitionedTaps::new(filter, cast_slice(taps))?),
        }))
    }
}

impl LiveState {
    /// A step ends on a multiple of this many samples, or before.
    pub const TICK: usize = TICK;

    /// For `filter` and shorter ones, in steps of up to `outputs`.
    pub fn new(filter: &Filter, pairing: Pairing, channels: usize, outputs: usize) -> Result<Self> {
        let routes = routes(filter, pairing, channels)?;
        let mut state = Self(match filter.real_bytes {
            4 => Single(TypedLiveState::new(filter, routes, channels, outputs)?),
            _ => Double(TypedLiveState::new(filter, routes, channels, outputs)?),
        });
        // Fresh pages would otherwise be mapped during the first pushes.
        std::hint::black_box(&mut state).reset();
        Ok(state)
    }

    pub fn reset(&mut self) {
        match &mut self.0 {
            Single(state) => state.reset(),
            Double(state) => state.reset(),
        }
    }

    /// Starts `slot` afresh with a `filter`, and tells after how many samples its outputs are whole.
    pub fn enter(&mut self, slot: usize, filter: &Filter) -> usize {
        match &mut self.0 {
            Single(state) => state.enter(slot, filter),
            Double(state) => state.enter(slot, filter),
        }
    }

    /// Takes a block, channel after channel. Each filter that has an output gets it, line after line.
    pub fn step(
        &mut self,
        filters: [Option<&CpuLiveTaps>; 2],
        block: LiveBlock,
        input: &[u8],
        outputs: [Option<&mut [u8]>; 2],
    ) {
        macro_rules! advance {
            ($state:ident, $precision:ident) => {{
                let taps = |slot: usize| match filters[slot] {
                    Some(CpuLiveTaps($precision(taps))) => Some(taps),
                    _ => None,
                };
                let (filters, input) = ([taps(0), taps(1)], cast_slice(input));
                let outputs = outputs.map(|output| output.map(cast_slice_mut));
                $state.arch.dispatch(Advance { state: $state, filters, block, input, outputs })
            }};
        }
        match &mut self.0 {
            Single(state) => advance!(state, Single),
            Double(state) => advance!(state, Double),
        }
    }
}

struct TypedLiveState<R: Real> {
    arch: Arch,
    filter: Filter,
    /// One for each plane of the output.
    routes: Vec<PlaneTerms>,
    head: Head<R>,
    stages: Vec<FftStage<R>>,
    ring: Ring<R>,
    /// For each plane, the number of samples up to its latest that was not finite. 0 if there was none.
    flawed_until: Vec<u64>,
    /// The outputs of one plane.
    sums: Vec<R>,
    /// The samples of each channel so far.
    now: u64,
}

impl<R: Real> TypedLiveState<R> {
    fn new(
        filter: &Filter,
        routes: Vec<PlaneTerms>,
        channels: usize,
        outputs: usize,
    ) -> Result<Self> {
        let planes = size::product("the number of lines", &[channels, filter.parts])?;
        let counts = InOut { input: planes, output: routes.len() };
        let stages = cuts(filter).map(|cut| FftStage::new(cut, counts));
        Ok(Self {
            arch: Arch::new(),
            filter: *filter,
            head: Head::new(filter, planes, outputs)?,
            stages: stages.collect::<Result<_>>()?,
            ring: Ring::new(planes, cuts(filter).last().map_or(0, |cut| cut.size))?,
            flawed_until: size::zeros(planes)?,
            sums: size::zeros(outputs)?,
            routes,
            now: 0,
        })
    }

    fn reset(&mut self) {
        self.head.history.reset();
        self.stages.iter_mut().for_each(FftStage::reset);
        self.ring.reset();
        self.flawed_until.fill(0);
        self.now = 0;
    }

    fn enter(&mut self, slot: usize, filter: &Filter) -> usize {
        self.stages.iter_mut().for_each(|stage| stage.silence(slot));
        let waits = cuts(filter).map(|cut| cut.first_whole_output(self.now) - self.now);
        waits.max().unwrap_or(0) as usize
    }

    /// Sets the outputs of a plane to NaN whose windows of `len` hold a sample that the stages took as 0.
    fn mark(&mut self, plane: usize, len: usize, block: LiveBlock) {
        let (mut flawed_until, mut seen) = (self.flawed_until[plane], 0);
        let samples = self.head.history.latest(plane, block.samples);
        for (index, sum) in self.sums[..block.outputs].iter_mut().enumerate() {
            let end = block.start + index * self.filter.down + 1;
            if let Some(at) = samples[seen..end].iter().rposition(|sample| !sample.is_finite()) {
                flawed_until = self.now + (seen + at) as u64 + 1;
            }
            seen = end;
            if flawed_until > 0 && self.now + (end as u64) < flawed_until + len as u64 {
                *sum = R::NAN;
            }
        }
    }
}

struct Advance<'a, R: Real> {
    state: &'a mut TypedLiveState<R>,
    filters: [Option<&'a PartitionedTaps<R>>; 2],
    block: LiveBlock,
    input: &'a [R],
    outputs: [Option<&'a mut [R]>; 2],
}

impl<R: Real> WithSimd for Advance<'_, R> {
    type Output = ();

    /// The plain loops that are inlined here get the machine's vector width too.
    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { state, filters, block, input, mut outputs } = self;
        let (Filter { parts, down, .. }, now) = (state.filter, state.now);
        if now.is_multiple_of(TICK as u64) {
            for (index, stage) in state.stages.iter_mut().enumerate() {
                let spectra = filters.map(|taps| taps.and_then(|taps| taps.stages.get(index)));
                stage.tick(simd, now, &state.ring, spectra, &state.routes);
            }
        }

        let mut is_flawed = false;
        state.head.history.advance(block.samples);
        for plane in 0..state.flawed_until.len() {
            let samples = state.head.history.latest_mut(plane, block.samples);
            let channel = &input[plane / parts * block.samples * parts..][..block.samples * parts];
            if parts == 1 {
                samples.copy_from_slice(channel);
            } else {
                let pairs = samples.iter_mut().zip(channel.as_chunks::<2>().0);
                pairs.for_each(|(sample, pair)| *sample = pair[plane % 2]);
            }
            is_flawed |= !state.stages.is_empty() && !state.ring.write(plane, now, samples);
        }

        for (slot, (taps, output)) in filters.into_iter().zip(&mut outputs).enumerate() {
            let (Some(taps), Some(output), 1..) = (taps, output, block.outputs) else { continue };
            for plane in 0..state.routes.len() {
                let (route, sums) = (state.routes[plane], &mut state.sums[..block.outputs]);
                state.head.sum(simd, &taps.head, route, block, sums);
                for stage in &state.stages[..taps.stages.len()] {
                    let tail = &stage.playing(slot, plane, now)[block.start..];
                    if down == 1 {
                        sums.iter_mut().zip(tail).for_each(|(sum, &term)| *sum = *sum + term);
                    } else {
                        let kept = sums.iter_mut().zip(tail.iter().step_by(down));
                        kept.for_each(|(sum, &term)| *sum = *sum + term);
                    }
                }
                for &(source, _) in route.terms() {
                    let until = state.flawed_until[source];
                    if is_flawed || (until > 0 && now < until + taps.len as u64) {
                        state.mark(source, taps.len, block);
                    }
                }
                let (sums, line) = (&state.sums[..block.outputs], plane / parts * block.outputs);
                if parts == 1 {
                    output[line..][..block.outputs].copy_from_slice(sums);
                } else {
                    let pairs = output.as_chunks_mut::<2>().0[line..].iter_mut().zip(sums);
                    pairs.for_each(|(pair, &sum)| pair[plane % 2] = sum);
                }
            }
        }

        for (plane, until) in state.flawed_until.iter_mut().enumerate().filter(|_| is_flawed) {
            let samples = state.head.history.latest(plane, block.samples);
            let latest = samples.iter().rposition(|sample| !sample.is_finite());
            *until = latest.map_or(*until, |at| now + at as u64 + 1);
        }
        state.now += block.samples as u64;
    }
}
