//! Short-time spectra, their inverse and the analytic signal, against a plain DFT.

mod analytic;
mod case;
mod inverse;

use bytemuck::{cast_slice, cast_slice_mut};
use firnace::binding::{self, Element, SpectralSettings};
use firnace::design::Window;
use firnace::ndarray::{Array2, Array3, Axis, array, s};
use firnace::reference::{dft, widen};
use firnace::unstable::{self, DeviceProperties, allocations, peak_memory};
use firnace::{Complex, Detrend, Device, DeviceBuffer, Edge, Mode, Scaling, Spectra};
use proptest::prelude::*;
use proptest::sample::select;

use self::case::{C64, Case, DETRENDS, OUTPUTS, Output, noisy};
use crate::common::{
    EDGES, MODES, Value, assert_same_bits, devices, fast_devices, gpus, noise, on_each, property,
    relative_l2, widened,
};

/// A GPU whose blocks hold so little that short frames go through scratch memory too.
pub fn cramped() -> Device {
    unstable::simulator_with(DeviceProperties {
        shared_bytes_per_block: 6 << 10,
        ..DeviceProperties::H100
    })
}

/// It comes last, since a GPU has the bits of the first simulator.
fn with_cramped() -> Vec<Device> {
    [devices(), vec![cramped()]].concat()
}

for_each_type!(
    any_settings_match_the_definition,
    powers_of_two_match_the_definition,
    frames_past_a_block_match_the_definition,
    frames_without_a_transform_lose_only_their_trend
);

fn any_settings_match_the_definition<T: Value>() {
    let len = prop_oneof![
        1..70_usize,
        (0..9_u32).prop_map(|power| 1 << power),
        select(&[100, 120, 147, 210, 400][..])
    ];
    let sizes = (len, 1..90_usize, select(&[0, 0, 0, 1, 8, 33][..]), 0..12_usize);
    let lines = (1..4_usize, select(&[1, 1, 1, 2, 3, 19][..]));
    let settings = (
        select(&DETRENDS[..]),
        select(&MODES[..]),
        select(&EDGES[..]),
        any::<bool>(),
        select(&OUTPUTS[..]),
    );
    property(
        40,
        (sizes, lines, settings),
        |(
            (len, hop, padding, more),
            (outer, inner),
            (detrend, mode, edge, is_two_sided, output),
        )| {
            let (hop, size, edge) = (hop.max(len / 8), len + padding, edge.map(|value| value.re));
            let case = Case {
                len,
                hop,
                size,
                detrend,
                mode,
                edge,
                is_two_sided: is_two_sided && padding < 8,
                output,
            };
            let samples = if mode == Mode::Valid { len } else { 1 } + more * hop / inner.min(3);
            case.check(&devices(), &noisy::<T>([outer, samples, inner], 3));
        },
    );
}

/// Each size of the kernel for them, on rows and on interleaved lines, with frames that are whole, padded or past an end.
fn powers_of_two_match_the_definition<T: Value>() {
    let sizes = (7..12).flat_map(|power| [1 << (power + u32::from(!T::COMPLEX)); 2]);
    for (number, size) in sizes.enumerate() {
        let case = Case {
            size,
            detrend: DETRENDS[(number + 1) % 3],
            mode: [Mode::Valid, Mode::Same][number / 2 % 2],
            edge: Edge::Mirror,
            ..Case::new(size - [0, 0, 0, 5][number % 4], size / 2 + number % 3, OUTPUTS[number % 6])
        };
        let signal = noisy::<T>([1, size + size / 2 + 2, 1 + 2 * (number % 2)], 21);
        let explanation = case.run(&Device::simulator(), [signal.view(); 2]).1;
        assert!(explanation.contains("power-of-two"), "{case:?}: {explanation}");
        case.check(&devices(), &signal);
    }
}

fn frames_past_a_block_match_the_definition<T: Value>() {
    for (number, output) in OUTPUTS.into_iter().enumerate() {
        // Smooth and prime, even and odd.
        let size = [2048, 1575, 1009, 2 * 523, 1680][number % 5];
        let case = Case {
            size,
            detrend: DETRENDS[number % 3],
            ..Case::new(size - number % 4, 700, output)
        };
        let case =
            if number == 0 { Case { mode: Mode::Same, edge: Edge::Mirror, ..case } } else { case };
        let signal = noisy::<T>([1, size + 701, 1 + number % 2], 4);
        assert!(case.run(&cramped(), [signal.view(); 2]).1.contains("scratch"), "{case:?}");
        case.check(&with_cramped(), &signal);
    }
}

#[test]
fn every_size_up_to_130_has_a_transform() {
    for size in 1..=130 {
        let case = Case::new(size, size, Output::Stft);
        case.check(&devices(), &noisy::<f32>([1, 2 * size, 1], 5));
        case.check(&devices(), &noisy::<Complex<f64>>([1, size, 1], 6));
    }
}

#[test]
fn long_transforms_agree_with_the_cpu_in_double() {
    for size in [4096, 16_384, 44_100, 50_021, 1 << 17] {
        let (signal, window) = (noise::<f32>(size, 7), vec![1.0; size]);
        let spectra = Spectra::new(&window).unwrap().detrend(Detrend::Linear);
        let double = spectra.stft::<f64>(&Device::cpu()).unwrap().reading(Scaling::NONE).unwrap();
        let exact = double.apply(&signal).unwrap().into_raw_vec_and_offset().0;
        on_each(&devices(), |device| {
            let found = spectra
                .stft::<f32>(device)
                .unwrap()
                .apply(&signal)
                .unwrap()
                .into_raw_vec_and_offset()
                .0;
            assert!(relative_l2(&widened(&found), &exact) < f32::FFT_L2, "{size} on {device}");
            found
        });
    }
}

#[test]
fn a_loud_frame_or_a_nan_reaches_no_other() {
    let mut signal = noisy::<f32>([1, 1500, 3], 8);
    signal.slice_mut(s![0, 100..500, 0]).fill(0.0);
    signal.slice_mut(s![0, 800..1200, 0]).mapv_inplace(|sample| sample * 1e-12);
    signal.slice_mut(s![0, 200..700, 1]).fill(-9999.0);
    (signal[[0, 600, 0]], signal[[0, 1300, 0]], signal[[0, 900, 1]]) =
        (1e12, f32::NAN, f32::INFINITY);
    for (len, detrend, output) in [
        (64, Detrend::None, Output::Stft),
        (50, Detrend::Constant, Output::Bands),
        (37, Detrend::Linear, Output::Cross),
        (256, Detrend::Constant, Output::Power),
    ] {
        let case = Case { detrend, ..Case::new(len, 16.max(len / 4), output) };
        case.check(&devices(), &signal);
        case.check(&devices(), &signal.slice(s![.., .., ..1]).to_owned());
    }
    Case::new(64, 32, Output::Welch).check(&devices(), &signal);
}

#[test]
fn a_magnitude_outlasts_its_square() {
    for level in [1e-30, 1e30] {
        Case::new(32, 16, Output::Magnitude)
            .check(&devices(), &noisy::<f32>([1, 100, 1], 9).mapv(|sample| sample * level));
    }
    Case::new(32, 16, Output::Magnitude)
        .check(&devices(), &noisy::<f64>([1, 100, 1], 9).mapv(|sample| sample * 1e200));
}

#[test]
fn an_offset_costs_no_digits_under_detrending() {
    for (len, detrend) in [
        (256, Detrend::Constant),
        (255, Detrend::Linear),
        (1800, Detrend::Linear),
        (1701, Detrend::Constant),
    ] {
        let case = Case { detrend, ..Case::new(len, len / 2, Output::Stft) };
        case.check(
            &with_cramped(),
            &noisy::<f32>([1, 2 * len, 1], 10).mapv(|sample| 101_325.0 + sample),
        );
        case.check(
            &with_cramped(),
            &noisy::<C64>([1, len, 2], 11).mapv(|sample| C64::new(1e13, -1e9) + sample),
        );
    }
}

#[test]
fn a_spike_spoils_no_mean_wherever_it_lies() {
    let case = Case { detrend: Detrend::Constant, ..Case::new(500, 1, Output::Stft) };
    let mut signal = Array3::from_elem((1, 999, 1), 0.1_f32);
    signal[[0, 499, 0]] = 1000.7;
    let exact = case.run(&Device::cpu(), [signal.mapv(f64::from).view(); 2]).0;
    for device in devices() {
        let found = case.run(&device, [signal.view(); 2]).0;
        let error = found
            .iter()
            .zip(&exact)
            .map(|(found, exact)| (found - exact).norm())
            .fold(0.0, f64::max);
        assert!(error < 16.0 * f32::EPSILON as f64 * 1000.0, "{error} on {device}");
    }
}

#[test]
fn a_mean_over_a_million_frames_keeps_its_digits_and_its_bits() {
    let signal: Vec<f32> = [0.1, 0.7, -0.3, 0.2].repeat(1 << 20);
    let exact = dft(&widened(&signal[..4]), 4);
    for device in fast_devices() {
        let plan = Spectra::new(&[1.0; 4]).unwrap().hop(4).welch::<f32>(&device).unwrap();
        let (input, mut output) = (
            DeviceBuffer::from_slice(&device, &signal).unwrap(),
            DeviceBuffer::zeroed(&device, 3).unwrap(),
        );
        plan.enqueue(&input, &[signal.len()], Axis(0), &mut output).unwrap();
        let from_host = plan.apply(&signal).unwrap();
        assert_eq!(from_host, plan.apply(&signal).unwrap(), "{device}");
        for found in [output.to_vec().unwrap(), from_host.into_raw_vec_and_offset().0] {
            for (&found, exact) in found.iter().zip(&exact) {
                assert!(
                    (f64::from(found) / exact.norm_sqr() - 1.0).abs() < 2e-6,
                    "{device}: {found} for {exact}"
                );
            }
        }
    }
}

#[test]
fn a_block_sums_many_frames_and_the_workspace_does_not_grow() {
    let small =
        unstable::simulator_with(DeviceProperties { multiprocessors: 1, ..DeviceProperties::H100 });
    for output in [Output::Welch, Output::Csd] {
        let case = Case { detrend: Detrend::Constant, ..Case::new(256, 64, output) };
        case.check(std::slice::from_ref(&small), &noisy::<f32>([1, 9000, 1], 12));
    }
    for device in gpus() {
        let plan = Spectra::new(&[1.0; 256]).unwrap().welch::<f32>(&device).unwrap();
        assert!(plan.workspace_bytes(&[1 << 38], Axis(0)).unwrap() < 17 << 20, "{device}");
    }
}

#[test]
fn host_data_goes_through_a_small_budget() {
    const BUDGET: usize = 400 << 10;
    for device in gpus() {
        for (output, inner) in [
            (Output::Stft, 1),
            (Output::Bands, 3),
            (Output::Welch, 2),
            (Output::Cross, 1),
            (Output::Csd, 1),
        ] {
            let (limited, case) = (
                device.with_memory_budget(BUDGET),
                Case { mode: Mode::Same, edge: Edge::Reflect, ..Case::new(16, 13, output) },
            );
            case.check(
                std::slice::from_ref(&limited),
                &noisy::<f64>([2, 16_000 / inner, inner], 13),
            );
            assert!(peak_memory(&limited) <= BUDGET, "{case:?}");
        }
    }
    let case = Case::new(1600, 1500, Output::WelchOfBands);
    case.check(&[cramped().with_memory_budget(BUDGET)], &noisy::<f32>([1, 20_000, 2], 14));
}

#[test]
fn launches_are_cut_to_fit_their_scratch_memory() {
    let (device, signal) =
        (cramped().with_memory_budget(200 << 10), noisy::<f32>([2, 5000, 3], 15));
    let spectra =
        Case { detrend: Detrend::Constant, ..Case::new(2048, 1000, Output::Stft) }.spectra();
    for plan in [Spectra::welch::<f32>, Spectra::power::<f32>] {
        let exact =
            plan(&spectra, &Device::cpu()).unwrap().apply_axis(signal.view(), Axis(1)).unwrap();
        let input = DeviceBuffer::from_slice(&device, signal.as_slice().unwrap()).unwrap();
        let mut output = DeviceBuffer::zeroed(&device, exact.len()).unwrap();
        plan(&spectra, &device)
            .unwrap()
            .enqueue(&input, signal.shape(), Axis(1), &mut output)
            .unwrap();
        let error =
            relative_l2(&widened(&output.to_vec().unwrap()), &widened(exact.as_slice().unwrap()));
        assert!(error < f32::FFT_L2, "{error}");
    }
}

#[test]
fn narrow_samples_give_the_bits_of_their_floats_wherever_they_start() {
    let samples: Vec<i16> =
        noise::<f32>(700, 16).into_iter().map(|sample| (sample * 3e4) as i16).collect();
    let scaling = Scaling { scale: 1.0 / 32_768.0, offset: 4.0 };
    let floats: Vec<f32> =
        samples.iter().map(|&sample| (f32::from(sample) - 4.0) / 32_768.0).collect();
    for (device, (hop, skipped)) in devices()
        .into_iter()
        .flat_map(|device| [(32, 0), (32, 1), (31, 0)].map(|place| (device.clone(), place)))
    {
        // A budget of its own keeps other tests' allocations out of the count.
        let device = device.with_memory_budget(usize::MAX);
        let plan = Case { detrend: Detrend::Linear, ..Case::new(64, hop, Output::Stft) }
            .spectra()
            .stft::<f32>(&device)
            .unwrap();
        let expected = plan.apply(&floats[skipped..]).unwrap().into_raw_vec_and_offset().0;
        let (input, mut output) = (
            DeviceBuffer::from_slice(&device, &samples).unwrap(),
            DeviceBuffer::zeroed(&device, expected.len()).unwrap(),
        );
        let mut prepared = plan
            .reading::<i16>(scaling)
            .unwrap()
            .prepare(&[samples.len() - skipped], Axis(0))
            .unwrap();
        let before = allocations(&device);
        prepared.enqueue(input.slice(skipped..).unwrap(), &mut output).unwrap();
        assert_eq!(allocations(&device), before);
        assert_same_bits(&output.to_vec().unwrap(), &expected, format!("{device}, hop {hop}"));
    }
}

#[test]
fn a_stream_gives_the_bits_of_one_call() {
    let signal = Array2::from_shape_vec((2, 900), noise::<f32>(1800, 17)).unwrap();
    for device in devices() {
        for (mode, edge, hop) in [
            (Mode::Valid, Edge::Zero, 25),
            (Mode::Same, Edge::Mirror, 16),
            (Mode::Full, Edge::Nearest, 90),
        ] {
            let case =
                Case { mode, edge, detrend: Detrend::Constant, ..Case::new(60, hop, Output::Stft) };
            let plan = case.spectra().stft::<f32>(&device).unwrap();
            let (whole, mut stream) =
                (plan.apply_axis(signal.view(), Axis(1)).unwrap(), plan.streaming(2).unwrap());
            let mut chunks: Vec<_> = [0..1, 1..70, 70..71, 71..900]
                .map(|range| stream.push_axis(signal.slice(s![.., range]), Axis(1)).unwrap())
                .into();
            chunks.push(stream.flush_axis(Axis(1)).unwrap());
            let joined: Vec<_> = (0..2)
                .flat_map(|line| chunks.iter().flat_map(move |chunk| chunk.row(line).to_vec()))
                .collect();
            assert_same_bits(&joined, whole.as_slice().unwrap(), format!("{case:?} on {device}"));
        }
    }
}

#[test]
fn small_cases_give_scipys_numbers() {
    let close =
        |found: &[C64], exact: &[C64]| assert!(relative_l2(found, exact) < 1e-6, "{found:?}");
    let (signal, flat) = ([1.0, 2.0, 3.0, 4.0, 0.0, 0.0, 1.0, 5.0], |len| {
        Spectra::new(&vec![1.0; len]).unwrap().density(1.0)
    });
    for device in &devices() {
        let welch = |spectra: Spectra| {
            widened(
                spectra.welch::<f64>(device).unwrap().apply(&signal).unwrap().as_slice().unwrap(),
            )
        };
        close(&welch(flat(4)), &widened(&[15.416_667, 9.833_333, 1.75]));
        close(&welch(flat(3).hop(3)), &widened(&[8.666_667, 6.333_333]));
        let pair = array![[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0]];
        let cross = flat(4).csd::<f64>(device).unwrap().apply_axis(pair.view(), Axis(1)).unwrap();
        close(cross.as_slice().unwrap(), &[0.25.into(), -0.5 * C64::I, (-0.25).into()]);
        let analytic =
            Spectra::analytic::<f64>(4, device).unwrap().apply(&[1.0, 2.0, 0.0, 0.0]).unwrap();
        close(
            analytic.as_slice().unwrap(),
            &[1.0 - C64::I, 2.0 + 0.5 * C64::I, C64::I, -0.5 * C64::I],
        );
        let tone = Spectra::new(&Window::Hann.periodic(8).unwrap())
            .unwrap()
            .mean_square()
            .power::<f64>(device)
            .unwrap();
        close(
            &widened(tone.apply(&[2.0, 0.0, -2.0, 0.0].repeat(2)).unwrap().as_slice().unwrap()),
            &widened(&[0.0, 0.5, 2.0, 0.5, 0.0]),
        );
    }
}

#[test]
fn bad_settings_are_refused() {
    let (cpu, spectra) = (&Device::cpu(), || Spectra::new(&[1.0; 8]).unwrap());
    let (power, pair) = (spectra().power::<f32>(cpu).unwrap(), Array2::<f32>::zeros((3, 8)));
    for (error, words) in [
        (Spectra::new::<f32>(&[]).err(), "empty window"),
        (spectra().hop(0).power::<f32>(cpu).err(), "the hop"),
        (spectra().size(7).power::<f32>(cpu).err(), "must hold a frame"),
        (spectra().size(1 << 40).power::<f32>(cpu).err(), "268435456"),
        (spectra().density(-1.0).power::<f32>(cpu).err(), "sample rate"),
        (spectra().mode(Mode::Centered { origin: 9 }).power::<f32>(cpu).err(), "origin"),
        (spectra().bands(pair.view()).unwrap().power::<f32>(cpu).err(), "band weights"),
        (
            spectra().two_sided().bands(pair.view()).unwrap().stft::<f32>(cpu).err(),
            "complex outputs",
        ),
        (spectra().two_sided().inverse::<f32>(cpu).err(), "complex type"),
        (spectra().inverse::<f32>(cpu).unwrap().apply(&[Complex::ONE; 5]).err(), "axis of frames"),
        (
            spectra().inverse::<f32>(cpu).unwrap().output_shape(&[2, 4], Axis(0)).err(),
            "the spectra",
        ),
        (spectra().inverse::<f32>(cpu).unwrap().streaming(1).err(), "inverse"),
        (spectra().welch::<f32>(cpu).unwrap().streaming(1).err(), "mean"),
        (spectra().welch::<f32>(cpu).unwrap().apply(&[]).err(), "no frames"),
        (spectra().csd::<f32>(cpu).unwrap().apply_axis(pair.view(), Axis(1)).err(), "two signals"),
        (power.apply(&[0.0; 7]).err(), "shorter frames"),
        (power.apply_axis(pair.view(), Axis(2)).err(), "axis 2"),
        (power.output_shape(&[1 << 31, 1 << 31], Axis(1)).err(), "size in bytes"),
        (Spectra::analytic::<f32>(0, cpu).err(), "at least 1"),
    ] {
        let message = error.expect(words).to_string();
        assert!(message.contains(words), "{message} lacks {words}");
    }
    assert_eq!(power.apply(&[]).unwrap().shape(), [0, 5]);
}

/// Python's `detrend`. The longest frames are past a block of the cramped GPU.
fn frames_without_a_transform_lose_only_their_trend<T: Value>() {
    for (len, inner) in [(1, 1), (37, 3), (512, 1), (3001, 2)] {
        let size = if T::COMPLEX { len } else { usize::next_multiple_of(len, 2) };
        let settings = SpectralSettings {
            size,
            transforms: false,
            detrend: Detrend::Linear,
            ..SpectralSettings::plain(len)
        };
        let input = noise::<T>(2 * len * inner, 3);
        let places = Vec::from_iter((0..len).map(|place| place as f64 - (len - 1) as f64 / 2.0));
        let spread = places.iter().map(|place| place * place).sum::<f64>().max(1.0);
        let expected = Vec::from_iter((0..2 * inner).flat_map(|line| {
            let samples = widened(&input[line / inner * len * inner + line % inner..]);
            let pairs = Vec::from_iter(samples.into_iter().step_by(inner).zip(&places));
            let mean = pairs.iter().map(|pair| pair.0).sum::<C64>() / len as f64;
            let slope = pairs.iter().map(|(sample, place)| sample * *place).sum::<C64>() / spread;
            pairs
                .into_iter()
                .map(move |(sample, place)| sample - mean - slope * place)
                .chain([C64::ZERO])
                .take(size)
        }));
        for device in with_cramped() {
            let plan = binding::spectra(&settings, Element::of::<T>(), &device).unwrap();
            let mut found = vec![T::default(); expected.len()];
            plan.apply_bytes(
                (&[2, len, inner], Some(1), None),
                cast_slice(&input),
                cast_slice_mut(&mut found),
            )
            .unwrap();
            let is_close = |(&found, expected): (&T, &C64)| {
                (widen(found) - expected).norm() < 8.0 * T::EPSILON
            };
            assert!(found.iter().zip(&expected).all(is_close), "{device}, {len} by {inner}");
        }
    }
}

#[test]
fn a_tone_peaks_in_the_bin_of_its_frequency() {
    for (size, hertz) in [(16, 375.0), (15, -400.0), (16, -500.0)] {
        let spectra = Spectra::new(&vec![1.0; size]).unwrap();
        let turn = |index| Complex::cis(std::f64::consts::TAU * hertz * index as f64 / 1000.0);
        let (tone, cpu) = (Vec::from_iter((0..size).map(turn)), Device::cpu());
        let peak = |powers: firnace::ndarray::ArrayD<f64>, frequencies: Vec<f64>| {
            assert_eq!(powers.len(), frequencies.len());
            powers.into_iter().zip(frequencies).max_by(|a, b| a.0.total_cmp(&b.0)).unwrap().1
        };
        let powers = spectra.welch(&cpu).unwrap().apply(&tone).unwrap();
        assert_eq!(peak(powers, spectra.frequencies::<Complex<f64>>(1000.0)), hertz);
        let real = Vec::from_iter(tone.iter().map(|sample| sample.re));
        let powers = spectra.welch(&cpu).unwrap().apply(&real).unwrap();
        assert_eq!(peak(powers, spectra.frequencies::<f64>(1000.0)), f64::abs(hertz));
    }
}
