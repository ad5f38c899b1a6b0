//! Live streams: their outputs, their crossfades, and what a push costs, by counting.

use firnace::design::{Band, butterworth};
use firnace::ndarray::{Array2, Axis};
use firnace::unstable::{Event, count_of};
use firnace::{Complex, Device, DeviceKind, Edge, Error, Fir, Live, Method, Mode, Plan, Scaling};

use crate::allocations::{Usage, usage_of};
use crate::common::{Value, assert_same_bits, devices, gpus, noise, relative_l2, widened};

const BLOCKS: [usize; 9] = [1, 63, 0, 2, 128, 700, 17, 64, 31];

fn causal<T: Value>(fir: firnace::Result<Fir>, device: &Device) -> Plan<T> {
    fir.unwrap().mode(Mode::Causal).plan(device).unwrap()
}

/// Pushes interleaved frames in blocks of these sizes, over and over.
fn push_all<T: Value>(
    live: &mut Live<T>,
    frames: &[T],
    [channels, lines]: [usize; 2],
    blocks: &[usize],
) -> Vec<T> {
    let (mut rest, mut outputs) = (frames, Vec::new());
    for &len in blocks.iter().cycle() {
        let block;
        (block, rest) = rest.split_at((len * channels).min(rest.len()));
        let (count, end) = (live.output_len(block.len() / channels).unwrap(), outputs.len());
        outputs.resize(end + count * lines, T::default());
        assert_eq!(live.push_interleaved(block, &mut outputs[end..]), Ok(count));
        if rest.is_empty() {
            break;
        }
    }
    outputs
}

/// One call on the CPU, which other tests hold to the reference.
fn at_once<T: Value>(fir: &Fir, frames: &[T], channels: usize) -> Array2<T> {
    let frames =
        Array2::from_shape_vec((frames.len() / channels, channels), frames.to_vec()).unwrap();
    causal(Ok(fir.clone()), &Device::cpu()).apply_axis(frames.view(), Axis(0)).unwrap()
}

#[track_caller]
fn assert_close<T: Value>(found: &[T], expected: &[T], context: impl std::fmt::Debug) {
    let error = relative_l2(&widened(found), &widened(expected));
    assert!(error <= T::FFT_L2, "{error:e}: {context:?}");
}

#[track_caller]
fn assert_streams<T: Value>(
    fir: Fir,
    device: &Device,
    [len, channels]: [usize; 2],
    blocks: &[usize],
) {
    let frames = noise::<T>(len * channels, 1);
    let expected = at_once(&fir, &frames, channels);
    let mut live = causal(Ok(fir.clone()), device).live(channels, 256).unwrap();
    let found = push_all(&mut live, &frames, [channels, expected.ncols()], blocks);
    assert_close(&found, &Vec::from_iter(expected), (device, fir));
}

for_each_type!(every_kind_of_filter_gives_the_outputs_of_one_call);

fn every_kind_of_filter_gives_the_outputs_of_one_call<T: Value>() {
    let taps = |len| Fir::new(&noise::<T>(len, 2)).unwrap();
    let rows = Array2::from_shape_vec((2, 200), noise::<T>(400, 3)).unwrap();
    let sections = Fir::sections(&butterworth(2, Band::Lowpass(0.1), 2.0).unwrap()).unwrap();
    let cpu = Device::cpu();
    for len in [1, 64, 65, 1024, 1025] {
        assert_streams::<T>(taps(len), &cpu, [len + 600, 1], &BLOCKS);
    }
    for (fir, channels) in [
        (Fir::new(&noise::<f64>(130, 2)).unwrap(), 3),
        (taps(70).method(Method::Direct), 1),
        (taps(150).rate(1, 7), 2),
        (taps(150).rate(1, 100).method(Method::Direct), 1),
        (taps(100).rate(3, 2), 2),
        (taps(3).rate(5, 1), 1),
        (Fir::per_line(rows.view()).unwrap(), 2),
        (Fir::per_line(rows.view()).unwrap(), 1),
        (Fir::bank(rows.view()).unwrap(), 3),
        (sections, 2),
    ] {
        assert_streams::<T>(fir.clone(), &cpu, [500, channels], &BLOCKS);
        if !T::COMPLEX && size_of::<T>() == 4 {
            gpus()
                .iter()
                .for_each(|gpu| assert_streams::<T>(fir.clone(), gpu, [330, channels], &[1, 300]));
        }
    }
}

#[test]
fn the_latest_parts_of_a_long_filter_come_on_time() {
    // A few echoes in each stage, whose sum needs no transform to check.
    let lags = [0, 100, 1500, 8191, 8192, 20_000, 262_143, 262_144, 280_000];
    let (mut taps, signal) = (vec![0.0_f32; 280_001], noise::<f32>(300_000, 1));
    lags.iter().for_each(|&lag| taps[lag] = 1.0);
    let mut live = causal(Fir::new(&taps), &Device::cpu()).live(1, 512).unwrap();
    let echoes =
        |at: usize| lags.iter().filter_map(|&lag| Some(signal[at.checked_sub(lag)?])).sum();
    let expected: Vec<f32> = (0..signal.len()).map(echoes).collect();
    assert_close(&push_all(&mut live, &signal, [1, 1], &[500]), &expected, lags);
}

#[test]
fn blocks_and_layouts_change_no_bits_and_a_reset_starts_over() {
    let mut live =
        causal::<f32>(Fir::new(&noise::<f32>(1100, 2)), &Device::cpu()).live(2, 1).unwrap();
    let frames = noise::<f32>(2 * 1700, 1);
    let singly = push_all(&mut live, &frames, [2, 2], &[1]);
    live.reset();
    let planar = |frames: &[f32]| {
        [0, 1].map(|at| Vec::from_iter(frames[at..].iter().copied().step_by(2))).concat()
    };
    let mut output = vec![7.0; frames.len() + 1];
    assert!(
        live.push(&frames[1..], &mut output).is_err()
            && live.push(&frames, &mut output[2..]).is_err()
    );
    assert_eq!(live.push(&planar(&frames), &mut output), Ok(1700));
    assert_eq!(output.pop(), Some(7.0));
    assert_same_bits(&output, &planar(&singly), "one block against many");
}

#[test]
fn narrow_formats_give_what_converting_first_would_and_allocate_nothing() {
    let plan = causal::<f32>(Fir::new(&noise::<f32>(100, 2)), &Device::cpu());
    let stored = Vec::from_iter(noise::<f32>(600, 1).iter().map(|sample| (sample * 3e4) as i16));
    let samples = Vec::from_iter(stored.iter().map(|&sample| f32::from(sample) / 32_768.0));
    let expected = push_all(&mut plan.live(2, 64).unwrap(), &samples, [2, 2], &[300]);
    let pcm = Scaling { scale: 1.0 / 32_768.0, offset: 0.0 };
    let mut live =
        plan.reading::<i16>(pcm).unwrap().writing::<i16>(pcm).unwrap().live(2, 64).unwrap();
    let mut found = [0; 600];
    assert_eq!(
        usage_of(|| assert_eq!(live.push_interleaved(&stored, &mut found), Ok(300))),
        Usage::default()
    );
    assert!(found.into_iter().eq(expected.iter().map(|y| (y * 32_768.0).round_ties_even() as i16)));
}

#[test]
fn a_sample_that_is_not_finite_spoils_only_its_own_windows() {
    for down in [1, 3] {
        let fir = Fir::new(&noise::<f32>(1100, 2)).unwrap().rate(1, down);
        let mut frames = noise::<f32>(2 * 3000, 1);
        (frames[0], frames[2 * 1500], frames[2 * 1505]) = (f32::NAN, f32::INFINITY, f32::NAN);
        let found = push_all(
            &mut causal(Ok(fir.clone()), &Device::cpu()).live(2, 64).unwrap(),
            &frames,
            [2, 2],
            &BLOCKS,
        );
        for (index, (found, expected)) in found.iter().zip(at_once(&fir, &frames, 2)).enumerate() {
            assert!(
                if expected.is_finite() {
                    (found - expected).abs() < 1e-4
                } else {
                    !found.is_finite()
                },
                "{index}"
            );
        }
    }
}

#[test]
fn new_taps_fade_in_over_the_whole_past() {
    for device in devices() {
        let (lens, gap) = if device.kind() == DeviceKind::Cpu {
            ([9000, 1500, 8500, 40], 9001)
        } else {
            ([40, 9, 30, 1], 150)
        };
        for (down, fade_len) in [(1, 100), (3, 0)] {
            let firs =
                lens.map(|len| Fir::new(&noise::<f32>(len, len as u64)).unwrap().rate(1, down));
            let frames = noise::<f32>(4 * gap, 1);
            let outputs = firs.each_ref().map(|fir| Vec::from_iter(at_once(fir, &frames, 1)));
            let mut live = causal(Ok(firs[0].clone()), &device).live(1, 128).unwrap();
            let (mut found, mut expected) = (Vec::new(), outputs[0].clone());
            for (turn, frames) in frames.chunks(gap).enumerate() {
                if turn > 0 {
                    let prepare =
                        || causal::<f32>(Ok(firs[turn].clone()), &device).live_taps().unwrap();
                    let mut taps = std::thread::scope(|scope| scope.spawn(prepare).join().unwrap());
                    let wait = live.replace(&mut taps, fade_len).unwrap();
                    assert!(wait < 8192 && live.is_fading() == (wait + fade_len > 0));
                    for (step, index) in (found.len() + wait..expected.len()).enumerate() {
                        let share = ((step + 1) as f32 / (fade_len + 1) as f32).min(1.0);
                        expected[index] =
                            expected[index] * (1.0 - share) + outputs[turn][index] * share;
                    }
                }
                found.extend(push_all(&mut live, frames, [1, 1], &[50, 97]));
            }
            assert_close(&found, &expected, (&device, down));
        }
    }
}

#[test]
fn a_push_allocates_nothing_takes_no_lock_keeps_its_thread_and_does_an_even_share() {
    const BLOCK: usize = 128;
    let plan = causal::<f32>(Fir::new(&noise::<f32>(144_000, 2)), &Device::auto());
    let (mut live, mut taps) = (plan.live(1, BLOCK).unwrap(), plan.live_taps().unwrap());
    assert_eq!(format!("{:?}", (plan.device(), live.device())), "(Device(auto), Device(cpu))");
    let (block, mut output, mut work) = (noise::<f32>(BLOCK, 1), [0.0; BLOCK], [0; 96]);
    let counts = || [Event::Lock, Event::Pool].map(count_of);
    let before = counts();
    let usage = usage_of(|| {
        for (push, work) in work.iter_mut().enumerate() {
            if push == 32 {
                live.replace(&mut taps, 100).unwrap();
            }
            let before = count_of(Event::LiveWork);
            live.push(&block, &mut output).unwrap();
            *work = count_of(Event::LiveWork) - before;
        }
        assert!(!live.is_fading());
        live.reset();
    });
    assert_eq!((usage, counts()), (Usage::default(), before));
    // Unspread, one push in 32 would do the largest stage's whole work: 16 times the mean.
    let (most, mean) = (work.iter().max().unwrap(), work.iter().sum::<usize>() / work.len());
    assert!(mean > 0 && *most < 4 * mean, "{most} against {mean}");

    causal::<f32>(Fir::new(&[1.0; 100]), &Device::cpu()).apply(&[0.0; 1 << 17]).unwrap();
    assert!(
        counts().iter().zip(before).all(|(now, before)| *now > before),
        "the counts are broken"
    );
}

#[test]
fn what_a_live_stream_cannot_do_is_refused() {
    let cpu = Device::cpu();
    let fir = Fir::new(&[1.0, 2.0]).unwrap().mode(Mode::Causal);
    for fir in
        [fir.clone().mode(Mode::Full), fir.clone().edge(Edge::Nearest), fir.clone().outputs(1..)]
    {
        assert!(matches!(
            fir.plan::<f32>(&cpu).unwrap().live(1, 8),
            Err(Error::Unsupported { .. })
        ));
    }
    let plan = fir.plan::<Complex<f32>>(&cpu).unwrap();
    assert!(
        plan.live(0, 8).is_err() && plan.live(1, 0).is_err() && plan.live(usize::MAX, 8).is_err()
    );

    let mut live = plan.live(1, usize::MAX).unwrap();
    let mut replace = |fir| live.replace(&mut causal(fir, &cpu).live_taps().unwrap(), 5);
    assert!(matches!(replace(Fir::new(&[1.0; 3])), Err(Error::TooLarge { size: 3, limit: 2, .. })));
    assert!(
        replace(Ok(fir.clone().rate(1, 2))).is_err()
            && replace(Fir::new(&[Complex::<f32>::I])).is_err()
    );
    let mut taps = plan.live_taps().unwrap();
    assert_eq!(live.replace(&mut taps, 5), Ok(0));
    assert!(
        live.replace(&mut plan.live_taps().unwrap(), 5)
            .unwrap_err()
            .to_string()
            .contains("not ended")
    );
    live.reset();
    assert!(live.replace(&mut taps, 5).unwrap_err().to_string().contains("used already"));
}
