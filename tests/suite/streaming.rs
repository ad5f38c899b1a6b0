//! Any chunking gives the result of one call.

use firnace::ndarray::{Array2, ArrayView2, Axis, concatenate, s};
use firnace::{Device, DeviceBuffer, Edge, Error, Fir, Method, Mode, Plan, Streaming};
use proptest::collection::vec;
use proptest::prelude::any;
use proptest::sample::select;

use crate::common::{
    Case, EDGES, METHODS, MODES, Value, assert_same_bits, devices, integers, noise, property,
    values,
};

for_each_type!(an_empty_chunk_disturbs_nothing, any_chunking);

/// The ways to hand over a chunk.
#[derive(Clone, Copy, Debug)]
enum Way {
    Slice,
    Interleaved,
    OnDevice,
}

const WAYS: [Way; 3] = [Way::Slice, Way::Interleaved, Way::OnDevice];

/// Pushes a chunk with a row for each channel, or flushes, and checks the length that was announced.
fn step<T: Value>(
    device: &Device,
    stream: &mut Streaming<T>,
    lines: usize,
    way: Way,
    chunk: Option<ArrayView2<T>>,
) -> Array2<T> {
    let count =
        chunk.map_or_else(|| stream.flush_len(), |chunk| stream.output_len(chunk.ncols())).unwrap();
    let planar = |chunk: ArrayView2<T>| chunk.iter().copied().collect::<Vec<_>>();
    let output = match (way, chunk) {
        (Way::Slice, Some(chunk)) => {
            Array2::from_shape_vec((lines, count), stream.push(&planar(chunk)).unwrap()).unwrap()
        }
        (Way::Slice, None) => {
            Array2::from_shape_vec((lines, count), stream.flush().unwrap()).unwrap()
        }
        (Way::Interleaved, Some(chunk)) => {
            stream.push_axis(chunk.t(), Axis(0)).unwrap().reversed_axes()
        }
        (Way::Interleaved, None) => stream.flush_axis(Axis(0)).unwrap().reversed_axes(),
        (Way::OnDevice, _) => {
            let (pitch, untouched) = (count + 3, T::real(77.0));
            let mut buffer =
                DeviceBuffer::from_slice(device, &vec![untouched; lines * pitch]).unwrap();
            let output = buffer.view_2d_mut([lines, count + 1], pitch).unwrap();
            let written = chunk.map(|chunk| {
                (DeviceBuffer::from_slice(device, &planar(chunk)).unwrap(), chunk.dim())
            });
            let written = match &written {
                Some((input, shape)) => {
                    stream.enqueue(input.view_2d((*shape).into(), shape.1).unwrap(), output)
                }
                None => stream.enqueue_flush(output),
            };
            assert_eq!(written, Ok(count));
            let rows = Array2::from_shape_vec((lines, pitch), buffer.to_vec().unwrap()).unwrap();
            assert!(rows.slice(s![.., count..]).iter().all(|&value| value == untouched));
            rows.slice_move(s![.., ..count])
        }
    };
    assert_eq!(output.dim(), (lines, count));
    output
}

/// Streams a whole signal in chunks of these lengths, and flushes it in the last one's way.
fn stream_all<T: Value>(
    plan: &Plan<T>,
    stream: &mut Streaming<T>,
    signal: ArrayView2<T>,
    chunks: &[(usize, Way)],
) -> Array2<T> {
    let lines = plan.output_shape(signal.shape(), Axis(1)).unwrap()[0];
    let (mut start, mut parts) = (0, Vec::new());
    for &(len, way) in chunks {
        parts.push(step(
            plan.device(),
            stream,
            lines,
            way,
            Some(signal.slice(s![.., start..start + len])),
        ));
        start += len;
    }
    assert_eq!(start, signal.ncols());
    parts.push(step(plan.device(), stream, lines, chunks[chunks.len() - 1].1, None));
    concatenate(Axis(1), &parts.iter().map(|part| part.view()).collect::<Vec<_>>()).unwrap()
}

/// A budget so small that windows hold little more than the filter, and so fill and move often.
fn cramped(device: &Device) -> Device {
    device.with_memory_budget(256 << 10)
}

fn an_empty_chunk_disturbs_nothing<T: Value>() {
    let case = Case { mode: Mode::Causal, ..Case::new(&[1.0, 10.0, 100.0]) };
    let chunks: [&[f64]; 4] = [&[1.0], &[], &[2.0], &[3.0, 4.0]];
    let answers: [&[f64]; 4] = [&[1.0], &[], &[12.0], &[123.0, 234.0]];
    for device in devices() {
        for method in METHODS {
            let mut stream = case.fir(method).plan::<T>(&device).unwrap().streaming(1).unwrap();
            let found = chunks.map(|chunk| stream.push(&values(chunk)).unwrap());
            assert_eq!(found.each_ref().map(Vec::len), answers.map(<[_]>::len));
            assert_eq!(stream.flush().unwrap(), []);
            case.expect(&values::<T>(&chunks.concat())).check(&found.concat(), method, &device);
            if method == Method::Direct {
                assert_eq!(found, answers.map(values::<T>));
            }
        }
    }
}

fn any_chunking<T: Value>() {
    let len = select(&[0usize, 0, 1, 1, 2, 3, 7, 16, 33, 64, 150, 700][..]);
    let rate = select(
        &[(1usize, 1usize), (1, 1), (1, 1), (1, 2), (1, 9), (1, 50), (2, 1), (3, 7), (11, 4)][..],
    );
    let settings =
        (1..40usize, select(&MODES[..]), select(&EDGES[..5]), any::<bool>(), rate, any::<bool>());
    let devices = devices();
    property(
        40,
        (settings, 1..4usize, vec((len, select(&WAYS[..])), 1..7), 0..1000u64),
        |(settings, channels, chunks, seed)| {
            let (taps, mode, edge, correlate, (up, down), fft) = settings;
            let samples: usize = chunks.iter().map(|chunk| chunk.0).sum();
            let mode = match mode {
                Mode::Valid | Mode::Centered { .. } if up > 1 => Mode::Same,
                Mode::Valid if samples < taps => Mode::Full,
                Mode::Centered { .. } => {
                    Mode::Centered { origin: (seed as usize % taps) as isize - taps as isize / 2 }
                }
                mode => mode,
            };
            let method = if fft && up == 1 { Method::Fft } else { Method::Direct };
            let case =
                Case { mode, edge, correlate, up, down, ..Case::new(&noise::<T>(taps, seed)) };
            let signal = Array2::from_shape_vec(
                (channels, samples),
                noise::<T>(channels * samples, seed + 1),
            )
            .unwrap();
            let expected: Vec<_> =
                signal.rows().into_iter().map(|row| case.expect(&row.to_vec())).collect();
            for device in &devices {
                let device = if method == Method::Direct { &cramped(device) } else { device };
                let plan = case.fir(method).plan(device).unwrap();
                let found = stream_all(
                    &plan,
                    &mut plan.streaming(channels).unwrap(),
                    signal.view(),
                    &chunks,
                );
                let whole = plan.apply_axis(signal.view(), Axis(1)).unwrap();
                for ((found, whole), expected) in
                    found.rows().into_iter().zip(whole.rows()).zip(&expected)
                {
                    expected.check(&found.to_vec(), method, device);
                    if method == Method::Direct {
                        assert_same_bits(
                            &found.to_vec(),
                            &whole.to_vec(),
                            format_args!("{device}, {case}"),
                        );
                    }
                }
            }
        },
    );
}

/// Chunks that fill the window, and chunks that bypass it, on the CPU as well.
#[test]
fn long_chunks_and_many_channels() {
    let lens = [3, 900, 1000, 0, 1, 2500, 700, 800, 1100, 5];
    let signal = Array2::from_shape_vec((64, 7009), integers::<f32>(64 * 7009, 1)).unwrap();
    for (index, (up, down, edge)) in
        [(1, 3, EDGES[3]), (2, 5, EDGES[4]), (1, 8, EDGES[1])].into_iter().enumerate()
    {
        let chunks: Vec<_> = lens.into_iter().zip(WAYS.into_iter().cycle().skip(index)).collect();
        let case = Case { up, down, edge, mode: Mode::Full, ..Case::new(&integers::<f32>(6, 2)) };
        let whole = case
            .fir(Method::Direct)
            .plan(&Device::cpu())
            .unwrap()
            .apply_axis(signal.view(), Axis(1))
            .unwrap();
        case.expect(&signal.row(63).to_vec()).check(
            &whole.row(63).to_vec(),
            Method::Direct,
            "one call",
        );
        for device in devices() {
            let plan = case.fir(Method::Direct).plan(&device).unwrap();
            let found = stream_all(&plan, &mut plan.streaming(64).unwrap(), signal.view(), &chunks);
            assert!(found == whole, "{device}, {case}");
        }
    }
}

#[test]
fn each_channel_may_have_its_own_taps_and_a_bank_takes_one() {
    let taps = Array2::from_shape_vec((3, 5), integers::<f32>(15, 1)).unwrap();
    let chunks = [
        (2, Way::Slice),
        (40, Way::OnDevice),
        (1500, Way::Interleaved),
        (9, Way::Slice),
        (1500, Way::OnDevice),
    ];
    for (fir, channels) in [(Fir::per_line(taps.view()), 3), (Fir::bank(taps.view()), 1)] {
        let signal =
            Array2::from_shape_vec((channels, 3051), integers::<f32>(channels * 3051, 2)).unwrap();
        let fir = fir.unwrap().method(Method::Direct);
        for device in devices() {
            let plan = fir.plan(&cramped(&device)).unwrap();
            let found =
                stream_all(&plan, &mut plan.streaming(channels).unwrap(), signal.view(), &chunks);
            for (line, found) in found.rows().into_iter().enumerate() {
                let expected = Case::new(&taps.row(line).to_vec())
                    .expect(&signal.row(line % channels).to_vec());
                expected.check(&found.to_vec(), Method::Direct, &device);
            }
        }
    }
}

#[test]
fn a_resampler_streams_to_the_result_of_one_call() {
    let signal = Array2::from_shape_vec((1, 700), noise::<f32>(700, 1)).unwrap();
    let chunks =
        [(1, Way::Slice), (146, Way::OnDevice), (147, Way::Slice), (406, Way::Interleaved)];
    for device in devices() {
        for (up, down) in [(160, 147), (1, 4), (40, 1), (5, 5)] {
            let plan = Fir::resample_poly(up, down)
                .unwrap()
                .method(Method::Direct)
                .plan(&cramped(&device))
                .unwrap();
            let found = stream_all(&plan, &mut plan.streaming(1).unwrap(), signal.view(), &chunks);
            assert!(
                found == plan.apply_axis(signal.view(), Axis(1)).unwrap(),
                "{device}, {up}/{down}"
            );
        }
    }
}

#[test]
fn a_nan_stays_in_its_windows_across_chunks() {
    let mut signal = Array2::from_shape_vec((1, 300), noise::<f32>(300, 1)).unwrap();
    signal[[0, 99]] = f32::NAN;
    let case = Case::new(&noise::<f32>(21, 2));
    let expected = case.expect(&signal.row(0).to_vec());
    for device in devices() {
        for method in METHODS {
            let plan = case.fir(method).plan(&device).unwrap();
            let chunks = [100, 15, 5, 1, 179].map(|len| (len, Way::Slice));
            let found = stream_all(&plan, &mut plan.streaming(1).unwrap(), signal.view(), &chunks);
            expected.check(&found.row(0).to_vec(), method, &device);
        }
    }
}

#[test]
fn reflections_wait_for_the_samples_that_they_show() {
    let fir = Fir::new(&[1.0; 4]).unwrap().mode(Mode::Causal);
    for (edge, counts) in [
        (Edge::Nearest, [1, 1, 1, 1, 1]),
        (Edge::Reflect, [0, 0, 3, 1, 1]),
        (Edge::Mirror, [0, 0, 0, 4, 1]),
    ] {
        let mut stream = fir.clone().edge(edge).plan(&Device::cpu()).unwrap().streaming(1).unwrap();
        assert_eq!(counts.map(|_| stream.push(&[1.0f32]).unwrap().len()), counts, "{edge:?}");
    }
}

#[test]
fn reset_and_flush_start_a_new_signal() {
    let fir =
        Fir::new(&[1.0, 10.0, 100.0]).unwrap().mode(Mode::Full).rate(1, 2).method(Method::Direct);
    for device in devices() {
        let mut stream = fir.plan::<f32>(&device).unwrap().streaming(1).unwrap();
        stream.push(&[f32::NAN; 3]).unwrap();
        stream.reset();
        for _ in 0..2 {
            assert_eq!(stream.push(&[1.0, 2.0, 3.0]).unwrap(), [1.0, 123.0]);
            assert_eq!(stream.flush().unwrap(), [300.0]);
        }
        assert_eq!(stream.flush().unwrap(), []);
    }
}

#[test]
fn a_refused_call_loses_nothing() {
    let fir = Fir::new(&[1.0, 10.0, 100.0]).unwrap().mode(Mode::Valid).method(Method::Direct);
    for device in devices() {
        let wrapping = fir.clone().edge(Edge::Wrap).plan::<f32>(&device).unwrap();
        assert!(wrapping.streaming(1).unwrap_err().to_string().contains("Wrap"));
        let plan = fir.plan::<f32>(&device).unwrap();
        assert!(matches!(plan.streaming(0), Err(Error::Unsupported { .. })));

        let mut stream = plan.streaming(2).unwrap();
        assert_eq!(stream.push(&[1.0, 2.0, 5.0, 6.0]).unwrap(), []);
        assert!(matches!(stream.flush(), Err(Error::StreamTooShort { samples: 2, taps: 3, .. })));
        assert!(
            stream.push(&[9.0; 3]).unwrap_err().to_string().contains("3 samples for 2 channels")
        );
        assert!(matches!(stream.push_into(&[9.0; 2], &mut [0.0]), Err(Error::Shape { .. })));
        assert!(matches!(
            stream.push_axis(Array2::ones((2, 3)).view(), Axis(0)),
            Err(Error::Shape { .. })
        ));
        assert!(matches!(
            stream.push_axis(Array2::ones((2, 2)).view(), Axis(2)),
            Err(Error::Axis { .. })
        ));
        let mut roomy = [0.0; 3];
        assert_eq!(stream.push_into(&[3.0, 7.0], &mut roomy), Ok(1));
        assert_eq!(roomy, [123.0, 567.0, 0.0]);
    }
}
