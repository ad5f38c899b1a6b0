//! The resampler that interpolates between phases. `design` measures its aliases.

use std::f64::consts::TAU;

use firnace::ndarray::{Array2, Array3, Axis};
use firnace::{Complex, Device, DeviceBuffer, Edge, Error, Fir, Method, Mode, Scaling, Separable};

use crate::allocations::{Usage, usage_of};
use crate::common::{
    EDGES, Value, assert_same_bits, devices, fast_devices, gpus, noise, on_each, relative_l2,
    widened,
};

for_each_type!(a_tone_comes_out_at_its_own_times_in_any_layout);

/// Two tones at any time, with a pitch for each `line`.
fn tones(line: usize, time: f64, highest: f64) -> Complex<f64> {
    let turns = highest * time / (1.0 + line as f64 / 7.0);
    0.5 * Complex::cis(TAU * turns) + 0.5 * Complex::cis(-0.31 * TAU * turns + 1.0)
}

fn a_tone_comes_out_at_its_own_times_in_any_layout<T: Value>() {
    for (ratio, [outer, inner]) in
        [(1.000_037, [1, 1]), (2.693, [3, 1]), (0.918_75, [2, 3]), (0.12, [1, 2])]
    {
        let fir = Fir::variable_resampler(ratio).unwrap();
        let (highest, reach) =
            (0.44 * f64::min(ratio, 1.0), fir.plan::<T>(&Device::cpu()).unwrap().reach().unwrap());
        let samples = reach + (40.0 / ratio) as usize;
        let signal = |line: usize, time: f64| T::rounded(tones(line, time, highest));
        let input = Array3::from_shape_fn((outer, samples, inner), |(o, n, c)| {
            signal(o * inner + c, n as f64)
        });
        on_each(&devices(), |device| {
            let output = fir.plan::<T>(device).unwrap().apply_axis(input.view(), Axis(1)).unwrap();
            assert_eq!(output.dim(), (outer, (samples as f64 * ratio).ceil() as usize, inner));
            let inside = reach as f64 / 2.0..(samples - reach / 2) as f64;
            let checked = output
                .indexed_iter()
                .filter(|((_, m, _), _)| inside.contains(&(*m as f64 / ratio)));
            let errors = checked.map(|((o, m, c), &found)| {
                let [found, exact] = widened(&[found, signal(o * inner + c, m as f64 / ratio)])[..]
                else {
                    unreachable!()
                };
                (found - exact).norm()
            });
            let errors = Vec::from_iter(errors);
            assert!(
                errors.len() >= 39 && errors.iter().all(|&error| error < 2e-6),
                "{ratio} on {device}: {errors:?}"
            );
            output.into_iter().collect()
        });
    }
}

#[test]
fn every_edge_and_mode_gives_a_part_of_the_extended_signals_outputs() {
    let fir = Fir::variable_resampler_within(1.5, 1.5..=1.5).unwrap();
    let signal = noise::<f64>(40, 1);
    for (edge, device) in
        EDGES.into_iter().flat_map(|edge| devices().into_iter().map(move |device| (edge, device)))
    {
        let run = |mode, signal: &[f64], edge| {
            fir.clone()
                .mode(mode)
                .complex_edge(edge)
                .plan::<f64>(&device)
                .unwrap()
                .apply(signal)
                .unwrap()
        };
        // A filter that only delays gives the extended signal, from 200 samples before it on.
        let delay = Vec::from_iter((0..401).map(|tap| f64::from(tap == 200)));
        let extend =
            Fir::new(&delay).unwrap().mode(Mode::Full).method(Method::Direct).complex_edge(edge);
        let extended = extend.plan::<f64>(&Device::cpu()).unwrap().apply(&signal).unwrap();
        let all = run(Mode::Same, &extended, Edge::Zero);
        // The filter has 192 taps, and so delays by 144 outputs.
        for (mode, first, len) in
            [(Mode::Same, 300, 60), (Mode::Causal, 156, 60), (Mode::Full, 156, 347)]
        {
            let error = relative_l2(
                &widened(&run(mode, &signal, edge)),
                &widened(&all[first..first + len]),
            );
            assert!(error < 1e-6, "{edge:?}, {mode:?} on {device}: {error}");
        }
        let kept = fir.clone().complex_edge(edge).outputs(7..20).plan::<f64>(&device).unwrap();
        assert_eq!(kept.apply(&signal).unwrap(), run(Mode::Same, &signal, edge)[7..20]);
    }
}

#[test]
fn a_fill_value_or_a_nan_reaches_only_its_own_windows() {
    for (device, value) in devices()
        .into_iter()
        .flat_map(|device| [f32::NAN, 1e30].map(|value| (device.clone(), value)))
    {
        let mut signal = vec![0.0; 600];
        signal[300] = value;
        let output =
            Fir::variable_resampler(1.25).unwrap().plan(&device).unwrap().apply(&signal).unwrap();
        for (index, output) in output.into_iter().enumerate() {
            let distance = (index as f64 / 1.25 - 300.0).abs();
            assert!(
                distance == 96.0 || (output == 0.0) == (distance > 96.0),
                "{output} at {index} on {device}"
            );
        }
    }
}

#[test]
fn narrow_samples_and_a_shift_are_converted_on_the_way() {
    let stored =
        Vec::from_iter(noise::<f32>(500, 1).into_iter().map(|sample| (9000.0 * sample) as i16));
    let turn = |(n, &sample): (usize, &i16)| f64::from(sample) * Complex::cis(TAU * 0.2 * n as f64);
    let fir = Fir::variable_resampler(0.77).unwrap();
    let turned = Vec::from_iter(stored.iter().enumerate().map(turn));
    let exact = fir.plan(&Device::cpu()).unwrap().apply(&turned).unwrap();
    for device in devices() {
        let plan = fir.clone().shift(0.2).plan::<Complex<f32>>(&device).unwrap();
        let plan = plan
            .reading::<i16>(Scaling::NONE)
            .unwrap()
            .writing::<Complex<i16>>(Scaling::NONE)
            .unwrap();
        let found = plan.apply(&stored).unwrap();
        assert_eq!(found.len(), exact.len());
        for (found, exact) in found.iter().zip(&exact) {
            let error = Complex::new(f64::from(found.re), f64::from(found.im)) - exact;
            assert!(error.re.abs().max(error.im.abs()) < 0.51, "{found} for {exact} on {device}");
        }
    }
}

#[test]
fn a_stream_gives_the_bits_of_one_call_however_it_is_cut() {
    let input = Array2::from_shape_vec((700, 2), noise::<f32>(1400, 1)).unwrap();
    for (device, mode) in devices().into_iter().zip([Mode::Same, Mode::Full, Mode::Same]) {
        let plan = Fir::variable_resampler(0.7312)
            .unwrap()
            .mode(mode)
            .edge(Edge::Reflect)
            .plan::<f32>(&device)
            .unwrap();
        let (mut stream, mut found) = (plan.streaming(2).unwrap(), Vec::new());
        let (mut rest, mut output) = (input.as_slice().unwrap(), [0.0; 2000]);
        for frames in [0, 1, 90, 1, 1, 300, 7, 300] {
            let count = stream
                .push_interleaved(rest.split_off(..2 * frames).unwrap(), &mut output)
                .unwrap();
            found.extend(&output[..2 * count]);
        }
        found.extend(stream.flush().unwrap());
        assert_same_bits(
            &found,
            plan.apply_axis(input.view(), Axis(0)).unwrap().as_slice().unwrap(),
            device,
        );
    }
}

/// The calls of `set_ratio`, each before a chunk of that length.
const GLIDES: [(f64, usize, usize); 5] =
    [(1.0, 0, 400), (1.9, 500, 130), (0.6, 90, 250), (0.5, 0, 1), (1.3, 3000, 300)];

/// Runs [`GLIDES`] at `scale` times their lengths through `push`, which sets the ratio first. The outputs must follow
/// a tone at the times that the ratios give, `late` samples behind.
fn assert_follows_glides(
    scale: usize,
    late: f64,
    mut push: impl FnMut((f64, usize), &[f32]) -> Vec<f32>,
) {
    let tone = |time: f64| tones(0, time, 0.22).re;
    let (mut pushed, mut time, mut step, mut checked) = (0, -late, 1.0, 0);
    for (ratio, glide, len) in GLIDES.map(|(ratio, glide, len)| (ratio, scale * glide, scale * len))
    {
        let chunk = Vec::from_iter((pushed..pushed + len).map(|index| tone(index as f64) as f32));
        let (outputs, from) = (push((ratio, glide), &chunk), step);
        let step_at = |index: usize| {
            from + (ratio.recip() - from) * ((index + 1) as f64 / (glide + 1) as f64).min(1.0)
        };
        for (index, &output) in outputs.iter().enumerate() {
            assert!(
                time < 200.0 || (f64::from(output) - tone(time)).abs() < 3e-6,
                "{output} for {} at {time}",
                tone(time)
            );
            (time, checked) = (time + step_at(index), checked + usize::from(time >= 200.0));
        }
        (pushed, step) = (pushed + len, step_at(outputs.len()));
    }
    assert!(
        checked > 400 * scale && (pushed as f64 - 192.0 - time).abs() < 2.0,
        "{checked} outputs, up to {time}"
    );
}

fn gliding(device: &Device) -> firnace::Plan<f32> {
    Fir::variable_resampler_within(1.0, 0.5..=2.0).unwrap().plan(device).unwrap()
}

#[test]
fn a_ratio_glides_with_no_jump_in_time() {
    for device in devices() {
        let mut stream = gliding(&device).streaming(1).unwrap();
        assert_follows_glides(1, 0.0, |(ratio, glide), chunk| {
            stream.set_ratio(ratio, glide).unwrap();
            stream.push(chunk).unwrap()
        });
    }
    let mut live = gliding(&Device::auto()).live(1, 64).unwrap();
    assert_follows_glides(9, 192.0, |(ratio, glide), chunk| {
        live.set_ratio(ratio, glide).unwrap();
        let mut output = vec![f32::NAN; live.output_len(chunk.len()).unwrap()];
        live.push(chunk, &mut output).unwrap();
        output
    });
}

#[test]
fn a_live_output_of_the_largest_size_always_suffices() {
    let cpu = Device::cpu();
    for (plan, ratios) in [
        (gliding(&cpu), &[2.0, 0.5, 2.0, 1.37][..]),
        (Fir::resampler(160, 147).unwrap().plan(&cpu).unwrap(), &[]),
    ] {
        for block in [1, 7, 256] {
            let mut live = plan.live(2, block).unwrap();
            let most = live.max_output_len(block).unwrap();
            let (input, mut output) = (vec![0.0; 2 * block], vec![0.0; 2 * most]);
            let counts = (0..200).map(|number| {
                if let Some(&ratio) = ratios.get(number / 50) {
                    live.set_ratio(ratio, number % 2 * 30).unwrap();
                }
                live.push_interleaved(&input, &mut output).unwrap()
            });
            assert!(counts.max().unwrap() + 2 >= most);
        }
    }
}

/// A small budget cuts a chunk from the host into many pieces, each of which must get all its samples.
#[test]
fn pieces_of_a_glide_join() {
    for device in gpus() {
        let mut stream = gliding(&device.with_memory_budget(160 << 10)).streaming(2).unwrap();
        assert_follows_glides(200, 0.0, |(ratio, glide), chunk| {
            stream.set_ratio(ratio, glide).unwrap();
            // The second channel is the first one's negative.
            let both = Vec::from_iter(chunk.iter().copied().chain(chunk.iter().map(|x| -x)));
            let mut first = stream.push(&both).unwrap();
            let second = first.split_off(first.len() / 2);
            assert!(first.iter().zip(second).all(|(&a, b)| a == -b));
            first
        });
    }
}

#[test]
fn a_long_signal_keeps_its_time_on_the_host_and_on_the_device() {
    let (ratio, len) = (48_000.0 / 44_100.0, 44_100 * 30);
    let signal = Vec::from_iter((0..len).map(|index| tones(0, index as f64, 0.4).re as f32));
    for device in fast_devices() {
        let plan = Fir::variable_resampler(ratio).unwrap().plan::<f32>(&device).unwrap();
        let found = plan.apply(&signal).unwrap();
        assert_eq!(found.len(), 48_000 * 30);
        for (index, &found) in found.iter().enumerate().skip(200).take(48_000 * 30 - 400) {
            assert!(
                (f64::from(found) - tones(0, index as f64 / ratio, 0.4).re).abs() < 2e-6,
                "{index} on {device}"
            );
        }
        let mut output = DeviceBuffer::zeroed(&device, found.len()).unwrap();
        plan.enqueue(&DeviceBuffer::from_slice(&device, &signal).unwrap(), &mut output).unwrap();
        assert_same_bits(&output.to_vec().unwrap(), &found, device);
    }
}

#[test]
fn a_push_on_the_cpu_allocates_nothing() {
    let plan = Fir::variable_resampler(1.0884).unwrap().plan::<f32>(&Device::cpu()).unwrap();
    let (mut live, mut stream) = (plan.live(2, 128).unwrap(), plan.streaming(2).unwrap());
    let (block, mut output) = (noise::<f32>(20_000, 1), vec![0.0; 30_000]);
    stream.push_interleaved(&block[..1024], &mut output).unwrap();
    let usage = usage_of(|| {
        for round in 0..200 {
            let ratio = 1.0884 + 0.01 * f64::from(round).sin();
            live.set_ratio(ratio, 100).and_then(|()| stream.set_ratio(ratio, 100)).unwrap();
            live.push_interleaved(&block[..[2, 256, 20_000][round as usize % 3]], &mut output)
                .unwrap();
            stream.push_interleaved(&block[..1024], &mut output).unwrap();
        }
        live.reset();
    });
    assert_eq!(usage, Usage::default());
}

/// An impulse at sample 500 must peak `delay` outputs late in a live stream, and on time in one that holds back as many.
#[test]
fn a_resampler_goes_live_as_it_is_and_both_streams_tell_their_delay() {
    let impulse = Vec::from_iter((0..1500).map(|index| f64::from(index == 500)));
    let centre = |outputs: &[f64]| {
        outputs.iter().enumerate().map(|(index, output)| index as f64 * output).sum::<f64>()
            / outputs.iter().sum::<f64>()
    };
    for (fir, ratio) in [
        (Fir::resampler(160, 147), 160.0 / 147.0),
        (Fir::resampler(2, 5), 0.4),
        (Fir::resampler(96_001, 44_100), 96_001.0 / 44_100.0),
        (Fir::variable_resampler(0.83), 0.83),
        (Fir::gaussian(3.0).map(|fir| fir.edge(Edge::Zero)), 1.0),
    ] {
        let plan = fir.unwrap().plan::<f64>(&Device::cpu()).unwrap();
        let (mut live, mut stream) = (plan.live(1, 1500).unwrap(), plan.streaming(1).unwrap());
        let mut late = vec![0.0; live.output_len(1500).unwrap()];
        live.push(&impulse, &mut late).unwrap();
        assert!(
            (centre(&late) - 500.0 * ratio - live.delay()).abs() < 1e-2,
            "{ratio}: {}",
            live.delay()
        );
        let on_time = stream.push(&impulse).unwrap();
        assert!((centre(&on_time) - 500.0 * ratio).abs() < 1e-2, "{ratio}");
        assert!((stream.flush_len().unwrap() as f64 - stream.delay()).abs() <= 1.0, "{ratio}");
        assert!((stream.delay() - live.delay()).abs() < 1e-9 && live.delay() >= 12.0, "{ratio}");
    }
    let echo = Fir::new(&[1.0, 0.0, 0.5]).unwrap().plan::<f32>(&Device::cpu()).unwrap();
    assert_eq!((echo.live(1, 8).unwrap().delay(), echo.streaming(1).unwrap().delay()), (0.0, 1.0));
}

#[test]
fn large_factors_interpolate_unless_a_setting_needs_their_taps() {
    let (cpu, signal) =
        (Device::cpu(), Vec::from_iter((0..400).map(|index| tones(0, f64::from(index), 0.1).re)));
    let huge = Fir::resampler((1 << 40) + 1, 1 << 40).unwrap().plan::<f64>(&cpu).unwrap();
    assert!(huge.explain(400).unwrap().to_string().contains("between"));
    let fir = Fir::resampler_with(40_001, 40_000, 0.8, 200.0).unwrap();
    let between = fir.plan(&cpu).unwrap().apply(&signal).unwrap();
    let column = Array2::from_shape_vec((400, 1), signal).unwrap();
    let exact = Separable::<f64>::new(&fir, &Fir::new(&[1.0]).unwrap(), &cpu)
        .unwrap()
        .apply(column.view())
        .unwrap();
    assert_eq!((between.len(), exact.len()), (401, 401));
    assert!((100..300).all(|index| (between[index] - exact[[index, 0]]).abs() < 1e-9));
}

#[test]
fn bad_ratios_and_settings_are_refused() {
    for ratio in [0.0, -1.0, f64::NAN, f64::INFINITY, 1e-300, 1e-7, 1e8] {
        assert!(Fir::variable_resampler(ratio).is_err(), "{ratio}");
    }
    for (lowest, highest) in [(1.1, 2.0), (0.0, 2.0), (2.0, 0.5), (0.5, f64::NAN)] {
        assert!(matches!(
            Fir::variable_resampler_within(1.0, lowest..=highest),
            Err(Error::Design { .. })
        ));
    }
    let (cpu, fir) = (Device::cpu(), Fir::variable_resampler(1.0).unwrap());
    for fir in
        [fir.clone().method(Method::Fft), fir.clone().rate(1, 2), fir.clone().mode(Mode::Valid)]
    {
        assert!(matches!(fir.plan::<f32>(&cpu), Err(Error::Unsupported { .. })));
    }
    let plan = fir.plan::<f32>(&cpu).unwrap();
    assert!(plan.output_len(usize::MAX).is_err() && plan.live_taps().is_err());
    assert_eq!(plan.apply(&[]).unwrap(), []);
    let mut stream = plan.streaming(1).unwrap();
    for (ratio, glide) in [(0.98, 0), (1.02, 0), (f64::NAN, 0), (1.0, usize::MAX)] {
        assert!(stream.set_ratio(ratio, glide).is_err());
    }
    assert_eq!(stream.push(&[0.0; 1096]).unwrap().len(), 1000);
    let fixed = Fir::resampler(3, 2).unwrap().plan::<f32>(&cpu).unwrap();
    assert!(
        fixed.streaming(1).unwrap().set_ratio(1.5, 0).is_err()
            && fixed.live(1, 8).unwrap().set_ratio(1.5, 0).is_err()
    );
}
