//! A 3-second stereo reverb at 48 kHz, block by block, beside `fft-convolver`'s two-stage convolver.
//!
//! Every run does the same work in the same push. So a push's time is its least in several runs, which
//! leaves out what other processes cost it.

use std::time::Instant;

use anyhow::Result;
use fft_convolver::{TwoStageFFTConvolver, compute_tail_block_size};
use firnace::ndarray::ArrayView2;
use firnace::reference::Reference;
use firnace::{Device, Fir, Mode};

use crate::{check, noise};

const CHANNELS: usize = 2;
const TAPS: usize = 3 * 48_000;
const FRAMES: usize = 1 << 20;
const RUNS: usize = 5;

pub fn print_table() -> Result<()> {
    let reverb = Reverb { taps: noise(CHANNELS * TAPS), signal: noise(CHANNELS * FRAMES) };
    println!("| Block | firnace: mean, µs | 99.9% | worst | fft-convolver: mean | 99.9% | worst |");
    println!("|--:|--:|--:|--:|--:|--:|--:|");
    for block in [1, 32, 128, 512] {
        let cells = |times: [f64; 3]| times.map(|time| format!("{time:.2}")).join(" | ");
        let rival = if block > 1 { cells(reverb.two_stage(block)?) } else { "| |".into() };
        println!("| {block} | {} | {rival} |", cells(reverb.firnace(block)?));
    }
    Ok(())
}

struct Reverb {
    /// A row for each channel.
    taps: Vec<f32>,
    /// Block after block, each with its channels one after another.
    signal: Vec<f32>,
}

impl Reverb {
    /// The mean, the 99.9th percentile and the worst of the pushes, in microseconds.
    fn time<Push: FnMut(&[f32], &mut [f32]) -> Result<()>>(
        &self,
        name: &str,
        block: usize,
        start: impl Fn() -> Result<Push>,
    ) -> Result<[f64; 3]> {
        let mut times = vec![f64::INFINITY; FRAMES / block];
        let mut output = vec![f32::NAN; self.signal.len()];
        for _ in 0..RUNS {
            let mut push = start()?;
            let blocks =
                self.signal.chunks(CHANNELS * block).zip(output.chunks_mut(CHANNELS * block));
            for (time, (input, output)) in times.iter_mut().zip(blocks) {
                let begun = Instant::now();
                push(input, output)?;
                *time = time.min(begun.elapsed().as_secs_f64() * 1e6);
            }
        }
        for (channel, taps) in self.taps.chunks(TAPS).enumerate() {
            let [signal, output] = [&self.signal, &output].map(|blocks| {
                Vec::from_iter(
                    blocks.chunks(block).skip(channel).step_by(CHANNELS).flatten().copied(),
                )
            });
            check(name, &Reference::new(taps).mode(Mode::Causal), &signal, &output)?;
        }
        times.sort_by(f64::total_cmp);
        let mean = times.iter().sum::<f64>() / times.len() as f64;
        Ok([mean, times[times.len() * 999 / 1000], times[times.len() - 1]])
    }

    fn firnace(&self, block: usize) -> Result<[f64; 3]> {
        let fir = Fir::per_line(ArrayView2::from_shape((CHANNELS, TAPS), &self.taps)?)?;
        let plan = fir.mode(Mode::Causal).plan::<f32>(&Device::auto())?;
        self.time("firnace", block, || {
            let mut live = plan.live(CHANNELS, block)?;
            Ok(move |input: &[f32], output: &mut [f32]| Ok(live.push(input, output).map(drop)?))
        })
    }

    /// Each figure is its best among the tail size that it recommends and three others.
    fn two_stage(&self, block: usize) -> Result<[f64; 3]> {
        let (usual, mut best) = (compute_tail_block_size(block, TAPS), [f64::INFINITY; 3]);
        for tail in [usual / 4, usual / 2, usual, 2 * usual] {
            let times = self.time("fft-convolver", block, || {
                let mut convolvers: [TwoStageFFTConvolver<f32>; CHANNELS] = Default::default();
                for (convolver, taps) in convolvers.iter_mut().zip(self.taps.chunks(TAPS)) {
                    convolver.init(block, tail, taps)?;
                }
                Ok(move |input: &[f32], output: &mut [f32]| {
                    let channels = input.chunks(block).zip(output.chunks_mut(block));
                    for (convolver, (input, output)) in convolvers.iter_mut().zip(channels) {
                        convolver.process(input, output)?;
                    }
                    Ok(())
                })
            })?;
            best = [0, 1, 2].map(|figure| best[figure].min(times[figure]));
        }
        Ok(best)
    }
}
