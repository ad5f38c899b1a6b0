//! The frequency shift and the channelizer, against their definitions.

use std::f64::consts::TAU;

use firnace::ndarray::{Array2, Array3, Axis};
use firnace::reference::{self, Reference, widen};
use firnace::unstable::{self, DeviceProperties, Tuning};
use firnace::{
    Channelizer, Complex, Device, DeviceBuffer, Edge, Error, Fir, Method, Mode, Padding, Scaling,
    Separable, Stored, Streaming,
};
use proptest::prelude::*;
use proptest::sample::select;

use crate::common::{
    Case, EDGES, METHODS, MODES, Value, agrees, assert_same_bits, devices, gpus, method_of, noise,
    on_each, only, property, relative_l2, widened,
};

type C32 = Complex<f32>;
type C64 = Complex<f64>;

const BYTES: Scaling = Scaling { scale: 1.0 / 128.0, offset: 127.5 };

fn bytes(len: usize, seed: u64) -> Vec<Complex<u8>> {
    noise::<C64>(len, seed).into_iter().map(|sample| reference::store(sample, BYTES)).collect()
}

fn loaded<S: Stored>(signal: &[S], scaling: Scaling) -> Vec<C64> {
    signal.iter().map(|&sample| reference::load(sample, scaling)).collect()
}

/// Pushes chunks of these `lengths`, over and over, and flushes.
fn streamed<I: Stored>(
    stream: &mut Streaming<C32, I>,
    mut signal: &[I],
    lengths: &[usize],
) -> Vec<C32> {
    let mut outputs = Vec::new();
    for &len in lengths.iter().cycle() {
        let (chunk, later) = signal.split_at(len.min(signal.len()));
        outputs.extend(stream.push(chunk).unwrap());
        if later.is_empty() {
            break;
        }
        signal = later;
    }
    outputs.extend(stream.flush().unwrap());
    outputs
}

/// For samples of up to 1 in each part, each output is within a few roundings of `sum(abs(h))`.
#[track_caller]
fn assert_close<T: Value>(found: &[T], exact: &[C64], taps: &[f32], context: &str) {
    let bound = 4.0 * T::EPSILON * taps.iter().map(|tap| f64::from(tap.abs())).sum::<f64>();
    assert_eq!(found.len(), exact.len(), "{context}");
    for (index, (&found, &exact)) in found.iter().zip(exact).enumerate() {
        assert!(agrees(widen(found), exact, bound), "{context}: {index} is {found:?}, not {exact}");
    }
}

fn shifts_match_the_reference<T: Value>() {
    let rate = prop_oneof![Just((1, 1)), (Just(1), 2..14_usize), (2..4_usize, 1..5_usize)];
    let placing = (select(&MODES[..]), select(&EDGES[..]), select(&METHODS[..]), rate);
    let strategy = (4..70_usize, [1..3_usize, 1..300, 1..3], -3.0..3.0, placing);
    property(40, strategy, |(len, shape, turns, (mode, edge, method, (up, down)))| {
        let (taps, mode) = (noise::<f32>(len, 1), if up > 1 { Mode::Full } else { mode });
        let case = Case { mode, edge, up, down, ..Case::new(&taps) };
        let samples = noise::<T>(shape.iter().product(), 2);
        let input = firnace::ndarray::ArrayView3::from_shape(shape, &samples).unwrap();
        on_each(&devices(), |device| {
            let plan = case.fir(method).shift(turns).plan::<T>(device).unwrap();
            let found = plan.apply_axis(input, Axis(1)).unwrap();
            for (line, found) in input.lanes(Axis(1)).into_iter().zip(found.lanes(Axis(1))) {
                let exact = case.reference().shift(turns).apply(&line.to_vec()).unwrap();
                assert_close(&found.to_vec(), &exact, &taps, &format!("{device}"));
            }
            found.into_iter().collect()
        });
    });
}

#[test]
fn shifts_match_the_reference_in_f32() {
    shifts_match_the_reference::<C32>();
}

#[test]
fn shifts_match_the_reference_in_f64() {
    shifts_match_the_reference::<C64>();
}

#[test]
fn kernels_that_shift_as_they_load_take_any_decimation() {
    let signal = bytes(9000, 3);
    let cases = [1, 6, 7, 10, 12, 25, 50].map(|down| ("decimate", down));
    for (kernel, down) in cases.into_iter().chain([("batched-fft-4096", 1)]) {
        let taps = noise::<f32>(9 * down + 2, 4);
        let exact = Reference::new(&taps).shift(0.3).rate(1, down).apply(&loaded(&signal, BYTES));
        let fir = Fir::new(&taps).unwrap().shift(0.3).rate(1, down);
        on_each(&gpus(), |device| {
            let run = |kernel| {
                let plan = fir.clone().tuning(only(kernel)).plan::<C32>(device).unwrap();
                plan.reading(BYTES).unwrap().apply(&signal).unwrap()
            };
            let found = run(kernel);
            assert_close(&found, exact.as_ref().unwrap(), &taps, kernel);
            if method_of(kernel) == Method::Direct {
                assert_same_bits(&found, &run("simple"), format_args!("down {down}"));
            }
            found
        });
    }
}

#[test]
fn a_shifted_stream_gives_the_bits_of_one_call() {
    let (taps, signal) = (noise::<f32>(41, 5), bytes(3000, 6));
    for (device, edge) in devices().iter().flat_map(|d| [(d, Edge::Zero), (d, Edge::Reflect)]) {
        let fir = Fir::new(&taps).unwrap().shift(-0.071).rate(1, 10).edge(edge);
        // So small a budget makes the longest chunk one that is filtered where it lies.
        let plan = fir.method(Method::Direct).plan::<C32>(&device.with_memory_budget(1 << 18));
        let plan = plan.unwrap().reading(BYTES).unwrap();
        let found = streamed(&mut plan.streaming(1).unwrap(), &signal, &[1, 0, 77, 1500, 9]);
        assert_same_bits(&found, &plan.apply(&signal).unwrap(), device);
    }
}

#[test]
fn a_live_stream_shifts_real_samples() {
    let (taps, signal) = (noise::<f32>(300, 7), noise::<f32>(1000, 8));
    let exact = Reference::new(&taps).mode(Mode::Causal).shift(0.2).apply(&signal).unwrap();
    let fir = Fir::new(&taps).unwrap().mode(Mode::Causal).shift(0.2);
    for device in devices() {
        let plan = fir.plan::<C32>(&device).unwrap().reading::<f32>(Scaling::NONE).unwrap();
        let (mut live, mut found) = (plan.live(1, 128).unwrap(), vec![C32::ZERO; 1000]);
        live.push(&signal[..3], &mut found).unwrap();
        live.reset();
        for (block, output) in signal.chunks(111).zip(found.chunks_mut(111)) {
            live.push(block, output).unwrap();
        }
        assert_close(&found, &exact, &taps, "live");
    }
}

#[test]
fn the_phase_does_not_drift() {
    for device in devices() {
        let at = |turns: f64, index: u64| {
            let plan = Fir::new(&[1.0]).unwrap().shift(turns).plan::<C32>(&device).unwrap();
            let mut stream = plan.streaming(1).unwrap();
            stream.start_at(index - 5);
            widen(streamed(&mut stream, &[C32::ONE; 6], &[2, 3, 1])[5])
        };
        let far = at(1.0 / 24.0, 1_000_000_003);
        assert!((far - C64::new(0.258_819, -0.965_926)).norm() < 1e-6, "{far}");
        for turns in [0.1, -0.499_999, 1.234_567e-7, 3e-13, 1234.567] {
            // A product with a power of two is exact.
            let exact = C64::cis(TAU * (turns * 2_f64.powi(40)).fract());
            assert!((at(turns, 1 << 40) - exact).norm() < 1e-6, "{turns} on {device}");
        }
    }
}

#[test]
fn retuning_keeps_the_phase() {
    let (taps, signal) = (noise::<f32>(50, 9), noise::<C32>(2 * 400, 10));
    let signal = Array2::from_shape_vec((400, 2), signal).unwrap();
    let steps = [(0.25, 3), (0.1, 120), (0.1, 7), (0.0, 20), (-0.37, 0), (0.01, 250)];
    let phases = steps.iter().flat_map(|&(turns, len)| std::iter::repeat_n(turns, len));
    let phasors = phases.scan(0.25 * 7.0, |phase: &mut f64, turns| {
        Some(C64::cis(TAU * std::mem::replace(phase, (*phase + turns).fract())))
    });
    let turned: Vec<_> = phasors.zip(signal.column(1)).map(|(w, &x)| w * widen(x)).collect();
    let exact = Reference::new(&taps).rate(1, 3).apply(&turned).unwrap();
    on_each(&devices(), |device| {
        let plan = Fir::new(&taps).unwrap().shift(0.25).rate(1, 3).plan::<C32>(device).unwrap();
        let (mut stream, mut rest, mut found) =
            (plan.streaming(2).unwrap(), signal.view(), Vec::<C32>::new());
        stream.start_at(7);
        for (turns, len) in steps {
            let (chunk, later) = rest.split_at(Axis(0), len);
            stream.retune(turns).unwrap();
            found.extend(stream.push_axis(chunk, Axis(0)).unwrap().column(1));
            rest = later;
        }
        found.extend(stream.flush_axis(Axis(0)).unwrap().column(1));
        assert_close(&found, &exact, &taps, "retuned");
        found
    });
}

#[test]
fn bad_settings_are_refused() {
    let (fir, cpu) = (Fir::new(&[1.0, 2.0]).unwrap(), Device::cpu());
    let channelizer = Channelizer::new(&[1.0], 4).unwrap();
    let stream = |fir: &Fir| fir.plan::<C32>(&cpu).unwrap().streaming(1).unwrap();
    let refusals = [
        (fir.clone().shift(f64::NAN).plan::<C32>(&cpu).err(), "shift of NaN"),
        (fir.clone().shift(0.1).plan::<f32>(&cpu).err(), "Plan::reading"),
        (fir.clone().shift(0.1).zero_phase(Padding::Odd, None).plan::<C32>(&cpu).err(), "shift"),
        (Separable::<C32>::new(&fir, &fir.clone().shift(0.1), &cpu).err(), "frequency shift"),
        (stream(&fir).retune(f64::INFINITY).err(), "shift of inf"),
        (stream(&fir.clone().edge(Edge::Nearest)).retune(0.1).err(), "Edge::Zero"),
        (fir.plan::<f32>(&cpu).unwrap().streaming(1).unwrap().retune(0.1).err(), "complex"),
        (Channelizer::new(&[1.0], 0).err(), "0 bands"),
        (Channelizer::new(&[1.0], usize::MAX).err(), "number of bands"),
        (channelizer.clone().down(0).plan::<C32>(&cpu).err(), "down is 0"),
        (channelizer.plan::<f32>(&cpu).err(), "real outputs"),
        (channelizer.plan(&cpu).unwrap().apply_into(&[C32::ONE], &mut []).err(), "[4]"),
        (channelizer.plan::<C32>(&cpu).unwrap().output_shape(1 << 62).err(), "limit"),
        (Reference::new(&[1.0]).band(4, 4).output_len(1).err(), "band 4 of 4"),
    ];
    for (error, words) in refusals {
        let message = error.as_ref().map(Error::to_string).unwrap_or_default();
        assert!(message.contains(words), "{message:?} does not say {words:?}");
    }
}

#[test]
fn bands_are_in_the_order_of_an_fft() {
    let signal: Vec<_> = (0..12).map(|n| C32::I.powi(n)).collect();
    let channelizer = Channelizer::new(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0], 4).unwrap();
    let exact = [(1, 0), (3, 2), (-4, 4), (1, 0), (15, 0), (36, 0)]
        .into_iter()
        .chain([(1, 0), (3, -2), (-4, -4), (1, 0), (3, 0), (-4, 0)])
        .map(|(re, im)| C64::new(re.into(), im.into()));
    let exact: Vec<_> = exact.collect();
    for device in devices() {
        let frames = channelizer.plan::<C32>(&device).unwrap().apply(&signal).unwrap();
        let bands: Vec<_> = frames.t().iter().copied().collect();
        assert!(relative_l2(&widened(&bands), &exact) < 1e-7, "{frames} on {device}");
        let frames = channelizer.clone().down(2).plan(&device).unwrap().apply(&signal).unwrap();
        assert_eq!(frames.column(1).map(|y| y.re).to_vec(), [1.0, 6.0, 15.0, 28.0, 36.0, 36.0]);
        assert_eq!(channelizer.plan::<C32>(&device).unwrap().apply(&[]).unwrap().dim(), (0, 4));
    }
}

/// A channelizer, and the length of its signal.
#[derive(Clone, Copy, Debug)]
struct Split {
    bands: usize,
    down: usize,
    taps: usize,
    samples: usize,
    mode: Mode,
    shift: f64,
}

impl Split {
    fn new(bands: usize, down: usize, taps: usize, frames: usize) -> Self {
        Self {
            bands,
            down,
            taps,
            samples: frames * down - down / 3,
            mode: Mode::Causal,
            shift: 0.0,
        }
    }

    fn channelizer(&self) -> Channelizer {
        let channelizer = Channelizer::new(&noise::<f32>(self.taps, 11), self.bands).unwrap();
        channelizer.down(self.down).mode(self.mode).shift(self.shift)
    }

    /// Compares some outputs with the reference, and where all are not finite with the windows.
    #[track_caller]
    fn check<T: Value, I: Stored>(&self, devices: &[Device], signal: &[I], scaling: Scaling) {
        let (taps, wide) = (noise::<f32>(self.taps, 11), loaded(signal, scaling));
        let reference = Reference::new(&taps).mode(self.mode).rate(1, self.down);
        let frames = reference.apply(&wide).unwrap();
        let count = frames.len() * self.bands;
        let spots = (0..count).rev().step_by((count / (100_000 / self.taps).clamp(8, 300)) | 1);
        let exact = spots.clone().map(|index| {
            let band = reference.clone().shift(self.shift).band(index % self.bands, self.bands);
            band.output(wide.len(), |at| wide[at], index / self.bands).unwrap()
        });
        let exact: Vec<_> = exact.collect();
        on_each(devices, |device| {
            let plan = self.channelizer().plan::<T>(device).unwrap().reading(scaling).unwrap();
            let context = format!("{self:?}, {}", plan.explain(signal.len()).unwrap());
            let (found, _) = plan.apply(signal).unwrap().into_raw_vec_and_offset();
            assert_eq!(found.len(), count, "{context}");
            for (index, &output) in found.iter().enumerate() {
                let is_finite = frames[index / self.bands].is_finite();
                assert_eq!(widen(output).is_finite(), is_finite, "{context}: output {index}");
            }
            let some: Vec<_> = spots.clone().map(|index| found[index]).collect();
            assert_close(&some, &exact, &taps, &context);
            if exact.len() >= 64 && exact.iter().all(|output| output.is_finite()) {
                assert!(relative_l2(&widened(&some), &exact) <= T::FFT_L2, "{context}");
            }
            found
        });
    }
}

#[test]
fn channelizers_match_the_reference() {
    let bands = prop_oneof![1..40_usize, (0..8_u32).prop_map(|power| 1 << power)];
    let sizes = (bands, 0..4_usize, 1..50_usize, 1..400_usize, 1..1500_usize);
    let strategy = (sizes, select(&MODES[..]), select(&[0.0, 0.0, 0.37][..]), 0..4);
    property(60, strategy, |((bands, pace, down, taps, samples), mode, shift, kind)| {
        let down = [bands, bands.div_ceil(2), (3 * bands).div_ceil(4), down][pace];
        let split = Split { bands, down, taps, samples: samples.min(60 * down), mode, shift };
        let mut signal = noise::<C32>(split.samples, 12);
        if taps % 2 == 0 {
            signal[taps % split.samples].im = [f32::NAN, f32::INFINITY][taps / 2 % 2];
        }
        let (devices, plain) = (&devices(), Scaling::NONE);
        match kind {
            0 => split.check::<C32, _>(devices, &signal, plain),
            1 => split.check::<C32, _>(devices, &bytes(split.samples, 13), BYTES),
            2 => split.check::<C32, _>(devices, &noise::<f32>(split.samples, 14), plain),
            _ => split.check::<C64, _>(devices, &widened(&signal), plain),
        }
    });
}

#[test]
fn a_channelizer_splits_each_line_of_an_array() {
    for (bands, shape) in [(8, [3, 100, 1]), (12, [2, 130, 5]), (11, [1, 4000, 3])] {
        let split = Split { shift: 0.02, ..Split::new(bands, bands - 3, 40, 1) };
        let signal =
            Array3::from_shape_vec(shape, noise::<C32>(shape.iter().product(), 17)).unwrap();
        let single = split.channelizer().plan::<C32>(&Device::cpu()).unwrap();
        let exact = signal
            .lanes(Axis(1))
            .into_iter()
            .flat_map(|line| single.apply(&line.to_vec()).unwrap());
        let exact = widened(&exact.collect::<Vec<_>>());
        on_each(&devices(), |device| {
            let plan =
                split.channelizer().plan::<C32>(&device.with_memory_budget(300 << 10)).unwrap();
            let found =
                plan.apply_axis(signal.view(), Axis(1)).unwrap().permuted_axes(&[0, 2, 1, 3][..]);
            let found: Vec<_> = found.iter().copied().collect();
            assert!(relative_l2(&widened(&found), &exact) < C32::FFT_L2, "{split:?} on {device}");
            found
        });
    }
}

#[test]
fn bands_past_a_block_go_through_scratch_memory() {
    for bands in [30_000, 15_013] {
        let split = Split::new(bands, bands, bands + 5, 2);
        split.check::<C32, _>(&devices(), &noise::<C32>(split.samples, 18), Scaling::NONE);
    }
}

#[test]
fn powers_of_two_take_one_kernel_or_two() {
    let small_card = [unstable::simulator_with(DeviceProperties::T4)];
    for power in 3..=17 {
        let bands = 1 << power;
        let frames = if power < 9 { 70 } else { (20 << 10) / bands + 2 };
        let taps = if power < 9 { 17 * bands + 3 } else { bands + 5 };
        let split = Split::new(bands, bands >> (power % 2), taps, frames);
        let signal = noise::<C32>(split.samples, 15);
        split.check::<C32, _>(&devices(), &signal, Scaling::NONE);
        let how =
            |device: &Device| split.channelizer().plan::<C32>(device).unwrap().explain(1).unwrap();
        let kernels = if bands <= 1024 { "one kernel" } else { "two kernels" };
        assert!(how(&Device::simulator()).to_string().contains(kernels), "{bands}");
        if matches!(bands, 512 | 1024) {
            assert!(how(&small_card[0]).to_string().contains("two kernels"), "{bands}");
            split.check::<C32, _>(&small_card, &signal, Scaling::NONE);
        }
    }
}

#[test]
fn a_channelizer_gives_the_same_bits_however_its_signal_arrives() {
    for split in [Split::new(16, 8, 150, 500), Split::new(12, 9, 100, 500)] {
        let (signal, split) = (bytes(split.samples, 16), Split { shift: 0.01, ..split });
        for device in devices() {
            let tuning = Tuning { scratch_bytes: 5000, ..Tuning::default() };
            let plan = |channelizer: Channelizer, device: &Device| {
                channelizer.mode(Mode::Full).plan::<C32>(device).unwrap().reading(BYTES).unwrap()
            };
            let whole = plan(split.channelizer().tuning(tuning), &device);
            let frugal = plan(split.channelizer(), &device.with_memory_budget(100_000));
            let (expected, _) = whole.apply(&signal).unwrap().into_raw_vec_and_offset();
            let in_pieces = frugal.apply(&signal).unwrap();
            assert_same_bits(in_pieces.as_slice().unwrap(), &expected, "in pieces");
            let found = streamed(&mut frugal.streaming().unwrap(), &signal, &[5, 0, 300, 2000, 1]);
            assert_same_bits(&found, &expected, "streamed");

            let input = DeviceBuffer::from_slice(&device, &signal).unwrap();
            let fresh = || DeviceBuffer::zeroed(&device, expected.len()).unwrap();
            let (mut queued, mut prepared, mut chunked) = (fresh(), fresh(), fresh());
            whole.enqueue(&input, &mut queued).unwrap();
            let bytes = whole.workspace_bytes(signal.len()).unwrap();
            let mut workspace = DeviceBuffer::zeroed(&device, bytes).unwrap();
            let mut handle = whole.prepare_in(signal.len(), &mut workspace).unwrap();
            handle.enqueue(&input, &mut prepared).unwrap();
            let (mut stream, mut done) = (whole.streaming().unwrap(), 0);
            for chunk in [0..1001, 1001..signal.len()] {
                let output = chunked.slice_mut(done..).unwrap();
                done += stream.enqueue(input.slice(chunk).unwrap(), output).unwrap();
            }
            stream.enqueue_flush(chunked.slice_mut(done..).unwrap()).unwrap();
            for output in [queued, prepared, chunked] {
                assert_same_bits(&output.to_vec().unwrap(), &expected, "on the device");
            }
        }
    }
}

#[test]
fn a_channelizer_can_start_at_any_index() {
    let (split, start) = (Split::new(12, 12, 40, 9), (1 << 40) + 3);
    let signal = noise::<C32>(split.samples, 17);
    for device in devices() {
        let plan = split.channelizer().plan::<C32>(&device).unwrap();
        let turned = plan.apply(&signal).unwrap().into_iter().zip(0..).map(|(output, index)| {
            widen(output) * C64::cis(-TAU * (index * start % 12) as f64 / 12.0)
        });
        let mut stream = plan.streaming().unwrap();
        stream.start_at(start);
        let found = widened(&streamed(&mut stream, &signal, &[31]));
        assert!(relative_l2(&found, &turned.collect::<Vec<_>>()) < 1e-6, "{device}");
    }
}

#[test]
fn a_chunk_with_too_many_outputs_cannot_be_explained() {
    let channelizer = Channelizer::new(&[1.0; 9], 1 << 12).unwrap().down(1);
    let stream = channelizer.plan::<Complex<f32>>(&Device::cpu()).unwrap().streaming().unwrap();
    assert!(stream.explain(1 << 58).is_err());
}
