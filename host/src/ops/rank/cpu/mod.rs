//! A rank filter on the CPU, a box of outputs at a time.
//!
//! A box's samples are copied out as keys, with all that its windows reach. A window is then the same offsets from
//! every place in that flat array, and a method leaves each output at the place of its window's first sample.

mod maximum;
mod network;
mod padded;
mod sliding;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use firnace_kernels::network::build::Selection as NetworkShape;
use firnace_kernels::thread::keys::Keys;

use super::passes;
use super::selection::Selection;
use crate::array::{Dimension, InOut, PerAxis, StridedRun, Volume, dense_strides};
use crate::error::Result;
use crate::exec::boxes;
use crate::exec::cache::Recent;
use crate::exec::pool::{Buffer, Held, Pool};
use crate::exec::simd::vectorised;
use crate::size::{self, Bytes};
use network::Network;
use padded::{HostKey, Padded, take};

/// What it takes to turn a sample into a key, and a key into an output, for each of its bytes.
const COPY_NS: f64 = 0.15;
/// A box of maxima goes axis by axis where it would hold this many times its outputs.
const MOST_PADDING: usize = 6;

#[derive(Clone)]
pub(super) enum CpuMethod {
    Maximum,
    Network(Arc<Network>),
    Sliding,
}

impl fmt::Display for CpuMethod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Maximum => write!(f, "running maxima"),
            Self::Network(network) => write!(f, "a network of {} steps", network.steps.len()),
            Self::Sliding => write!(f, "a sliding set of ranks"),
        }
    }
}

#[derive(Default)]
pub(super) struct CpuRank {
    /// `None` for a shape whose network is too large.
    networks: Recent<NetworkShape, Option<Arc<Network>>>,
    scratch: Pool<Scratch>,
}

/// The working memory of one thread. Each method says what it keeps there.
#[derive(Default)]
struct Scratch {
    keys: Buffer<u8>,
    results: Buffer<u8>,
    spare: [Buffer<u8>; 3],
}

impl Held for Scratch {
    fn held_bytes(&self) -> usize {
        self.spare.iter().chain([&self.keys, &self.results]).map(Held::held_bytes).sum()
    }
}

impl CpuRank {
    pub fn held_bytes(&self) -> usize {
        self.scratch.held_bytes()
    }

    /// The fastest method, and its nanoseconds on one core.
    pub fn choose(&self, selection: &Selection, volume: &Volume) -> (CpuMethod, f64) {
        let (outputs, bytes) = (volume.outputs() as f64, f64::from(selection.keys.bytes));
        let (method, each) = if selection.is_maximum() {
            (CpuMethod::Maximum, maximum::nanoseconds(selection, volume))
        } else {
            let sliding = sliding::nanoseconds(selection, volume);
            let network = network::shape(selection, volume, sliding * outputs)
                .and_then(|shape| {
                    self.networks.get_or_insert(&shape, || Network::new(shape).map(Arc::new))
                })
                .map(|network| (network.nanoseconds(bytes), network));
            match network {
                Some((each, network)) if each < sliding => (CpuMethod::Network(network), each),
                _ => (CpuMethod::Sliding, sliding),
            }
        };
        (method, outputs * (each + COPY_NS * bytes))
    }

    pub fn run(
        &self,
        selection: &Selection,
        volume: &Volume,
        input: &[u8],
        output: &mut [u8],
    ) -> Result<()> {
        let padded = volume
            .axes
            .iter()
            .map(|axis| axis.filter.span(axis.length))
            .fold(1, usize::saturating_mul);
        let is_separable = selection.is_maximum() && selection.window.is_box();
        if is_separable && volume.filtered().count() > 1 && padded / MOST_PADDING > volume.outputs()
        {
            return self.run_in_passes(selection, volume, input, output);
        }
        let (method, ns) = self.choose(selection, volume);
        self.run_by(&method, ns, (selection, volume), input, output)
    }

    fn run_in_passes(
        &self,
        selection: &Selection,
        volume: &Volume,
        input: &[u8],
        output: &mut [u8],
    ) -> Result<()> {
        let passes = passes::passes(volume, 1, usize::MAX);
        let bytes = passes::bytes_between(volume, &passes, &volume.shape());
        let (mut from, mut to) = (Bytes::zeroed(bytes)?, Bytes::zeroed(bytes)?);
        passes::for_each(volume, &passes, |number, pass, _| {
            std::mem::swap(&mut from, &mut to);
            let is_last = number + 1 == passes.len();
            self.run(
                selection,
                &pass,
                if number == 0 { input } else { &from },
                if is_last { &mut *output } else { &mut to },
            )
        })
    }

    fn run_by(
        &self,
        method: &CpuMethod,
        ns: f64,
        (selection, volume): (&Selection, &Volume),
        input: &[u8],
        output: &mut [u8],
    ) -> Result<()> {
        let shape = if let CpuMethod::Sliding = method {
            sliding::shape(volume)
        } else {
            boxes::shape(volume, 4)
        };
        let run_box = match selection.keys.bytes {
            1 => run_box::<u8>,
            2 => run_box::<u16>,
            4 => run_box::<u32>,
            _ => run_box::<u64>,
        };
        boxes::for_each(volume, &shape, ns, output, &|outputs, output| {
            let (part, offsets) = volume.part(outputs);
            let (input, mut is_done) = (&input[offsets.input..], false);
            self.scratch.lend(|scratch| {
                is_done = run_box(method, (selection, &part), input, output, scratch)?;
                Ok(())
            })?;
            if is_done {
                Ok(())
            } else {
                self.run_by(&CpuMethod::Sliding, 0.0, (selection, &part), input, output)
            }
        })
    }
}

/// It gives false, and writes nothing, if the method is a network and the box has NaNs to leave out.
fn run_box<K: HostKey>(
    method: &CpuMethod,
    (selection, part): (&Selection, &Volume),
    input: &[u8],
    output: &mut [u8],
    scratch: &mut Scratch,
) -> Result<bool> {
    let windows: PerAxis<_> = part.axes.iter().map(Dimension::window).collect();
    let spans: PerAxis<_> =
        windows.iter().map(|window| (window.end - window.start) as usize).collect();
    let (len, strides) =
        (size::product("the size of a window", &spans)?, dense_strides(spans.iter().copied()));
    let mut volume = part.clone();
    volume.axes.iter_mut().zip(&strides).for_each(|(axis, &stride)| axis.strides.input = stride);
    let places =
        1 + volume.axes.iter().map(|axis| (axis.length - 1) * axis.strides.input).sum::<usize>();
    let padded = Padded { selection, volume: &volume, strides, len, places };

    let slack =
        if let CpuMethod::Network(network) = method { network.slack::<K>(&padded) } else { 0 };
    let Scratch { keys, results, spare } = scratch;
    let (keys, results) = (take::<K>(keys, len + slack)?, take::<K>(results, len + slack)?);
    load(&selection.keys, part, &windows, cast_slice(input), keys);
    let results = match method {
        CpuMethod::Maximum => maximum::run(&padded, keys, results, &mut spare[0])?,
        CpuMethod::Sliding => {
            sliding::run(&padded, &keys[..len], results, spare)?;
            results
        }
        CpuMethod::Network(network) => {
            let (largest, nan) = (K::low(selection.keys.largest), K::low(selection.keys.nan));
            let has_nan = largest < K::low(u64::MAX) && maximum::of_all(&keys[..len]) > largest;
            if has_nan && selection.omits_nan {
                return Ok(false);
            }
            network.run(&padded, keys, results, spare)?;
            if has_nan {
                let [first, second, _] = spare;
                let maxima = maximum::run(&padded, keys, take(first, len)?, second)?;
                for (result, &most) in results[..places].iter_mut().zip(maxima) {
                    *result = if most > largest { nan } else { *result };
                }
            }
            results
        }
    };
    store(&selection.keys, &volume, results, cast_slice_mut(output));
    Ok(true)
}

fn load<K: HostKey>(
    order: &Keys,
    part: &Volume,
    windows: &[Range<i64>],
    input: &[K],
    mut keys: &mut [K],
) {
    part.for_each_run(windows, &mut |StridedRun { first, step, len }| {
        let run = keys.split_off_mut(..len).expect("the runs fill the box");
        match first {
            None => run.fill(K::low(order.fill)),
            Some(first) if step == 1 => convert(&input[first..][..len], run, *order, K::key),
            Some(first) => (0..).zip(run).for_each(|(index, key)| {
                *key = input[first.wrapping_add_signed(index * step)].key(order)
            }),
        }
    });
}

fn store<K: HostKey>(order: &Keys, volume: &Volume, results: &[K], output: &mut [K]) {
    volume.for_each_row(|at, &Dimension { length, strides, .. }| {
        let (results, output) = (&results[at.input..], &mut output[at.output..]);
        if strides == InOut::both(1) {
            return convert(&results[..length], &mut output[..length], *order, K::bits);
        }
        (0..length).for_each(|index| {
            output[index * strides.output] = results[index * strides.input].bits(order)
        });
    });
}

#[inline(always)]
fn convert<K: HostKey>(from: &[K], to: &mut [K], order: Keys, change: impl Fn(K, &Keys) -> K) {
    vectorised(
        #[inline(always)]
        move || to.iter_mut().zip(from).for_each(|(to, &from)| *to = change(from, &order)),
    );
}
