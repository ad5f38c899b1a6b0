//! Device arrays of any rank, and handles that are prepared for them.

use firnace::ndarray::{Array2, ArrayD, Axis, Dimension};
use firnace::unstable::Tuning;
use firnace::{Device, DeviceBuffer, DeviceKind, Error, Fir, Method, Mode, PlanNd};

use crate::common::{Case, devices, integers, on_each};

fn array(shape: &[usize]) -> ArrayD<f32> {
    ArrayD::from_shape_vec(shape, integers(shape.iter().product(), 1)).unwrap()
}

fn taps(filters: usize) -> Array2<f32> {
    Array2::from_shape_vec((filters, 5), integers(filters * 5, 2)).unwrap()
}

/// Checks each way to filter an array. `source` gives an output line's input line and its filter.
fn check(
    fir: &Fir,
    filters: usize,
    shape: &[usize],
    axis: usize,
    source: impl Fn(&[usize]) -> (Vec<usize>, usize),
) {
    let (input, axis, fir) =
        (array(shape), Axis(axis), fir.clone().mode(Mode::Full).method(Method::Direct));
    on_each(&devices(), |device| {
        let plan = fir.plan::<f32>(device).unwrap();
        let expected = ArrayD::from_shape_fn(plan.output_shape(shape, axis).unwrap(), |index| {
            let (mut place, filter) = source(index.slice());
            let case = Case { mode: Mode::Full, ..Case::new(&taps(filters).row(filter).to_vec()) };
            let line: Vec<f32> = (0..shape[axis.0])
                .map(|at| {
                    place[axis.0] = at;
                    input[&place[..]]
                })
                .collect();
            case.reference().output(line.len(), |at| line[at], index[axis.0]).unwrap().re as f32
        });
        assert_eq!(plan.apply_axis(input.view(), axis).unwrap(), expected, "{device}, {shape:?}");

        let (flat, buffer) = (
            expected.as_slice().unwrap(),
            DeviceBuffer::from_slice(device, input.as_slice().unwrap()).unwrap(),
        );
        let mut outputs = [(); 2].map(|()| DeviceBuffer::zeroed(device, flat.len()).unwrap());
        plan.enqueue_array(&buffer, shape, axis, &mut outputs[0]).unwrap();
        plan.prepare(shape, axis).unwrap().enqueue(&buffer, &mut outputs[1]).unwrap();
        outputs
            .iter()
            .for_each(|output| assert_eq!(output.to_vec().unwrap(), flat, "{device}, {shape:?}"));
        if let (&[rows, columns], &[out_rows, out_columns]) = (shape, expected.shape()) {
            let mut pitched = DeviceBuffer::zeroed(device, out_rows * (out_columns + 3)).unwrap();
            let output = pitched.view_2d_mut([out_rows, out_columns], out_columns + 3).unwrap();
            plan.enqueue_axis(buffer.view_2d([rows, columns], columns).unwrap(), axis, output)
                .unwrap();
            let rows = pitched.to_vec().unwrap();
            assert!(rows.chunks(out_columns + 3).flat_map(|row| &row[..out_columns]).eq(flat));
        }
        flat.to_vec()
    });
}

#[test]
fn one_filter_takes_any_axis_of_any_rank() {
    let fir = Fir::new(&taps(1).row(0).to_vec()).unwrap();
    for shape in [&[7][..], &[3, 0, 4], &[2, 3, 4, 5]] {
        (0..shape.len()).for_each(|axis| check(&fir, 1, shape, axis, |index| (index.to_vec(), 0)));
    }
}

#[test]
fn a_bank_takes_any_channels_along_any_axis() {
    for (filters, shape) in
        [(3, &[1, 900][..]), (3, &[900, 1]), (2, &[5, 40]), (4, &[40, 2]), (2, &[3, 4, 5])]
    {
        let fir = Fir::bank(taps(filters).view()).unwrap();
        for axis in 0..shape.len() {
            check(&fir, filters, shape, axis, |index| {
                let (mut place, grown) = (index.to_vec(), usize::from(axis == 0));
                place[grown] %= shape[grown];
                (place, index[grown] / shape[grown])
            });
        }
    }
}

#[test]
fn a_filter_for_each_channel_broadcasts() {
    let fir = Fir::per_line(taps(3).view()).unwrap();
    for (shape, axis, channel) in
        [([2, 3, 9], 2, 1), ([7, 3, 9], 2, 1), ([2, 9, 3], 1, 2), ([9, 4, 3], 0, 2)]
    {
        check(&fir, 3, &shape, axis, |index| (index.to_vec(), index[channel]));
    }
    check(&fir, 3, &[1, 9], 1, |index| (vec![0, 0], index[0]));
    check(&fir, 3, &[9, 1], 0, |index| (vec![0, 0], index[1]));
    let refusal = fir.plan::<f32>(&Device::cpu()).unwrap().output_shape(&[3, 2, 9], Axis(2));
    assert!(matches!(refusal, Err(Error::Lines { filters: 3, lines: 6, .. })));
}

#[test]
fn a_borrowed_workspace_may_start_anywhere_but_must_be_large_enough() {
    let tuning = Tuning { kernel: Some("direct"), ..Tuning::default() };
    let fir = Fir::new(&[1.0, 10.0]).unwrap().mode(Mode::Causal).tuning(tuning);
    for device in devices() {
        let (plan, image) = (
            fir.plan::<f32>(&device).unwrap(),
            PlanNd::<f32>::separable(&[(Axis(0), &fir), (Axis(1), &fir)], &device).unwrap(),
        );
        let bytes = [plan.workspace_bytes(&[2, 2], Axis(0)), image.workspace_bytes(&[2, 2])]
            .map(Result::unwrap);
        assert_eq!(bytes.map(|bytes| bytes > 0), [device.kind() != DeviceKind::Cpu; 2]);
        let input = DeviceBuffer::from_slice(&device, &[1.0, 2.0, 3.0, 4.0]).unwrap();
        for (which, expected) in
            [[1.0, 2.0, 13.0, 24.0], [1.0, 12.0, 13.0, 154.0]].into_iter().enumerate()
        {
            let mut workspace = DeviceBuffer::<u8>::zeroed(&device, 1 + bytes[which]).unwrap();
            let mut run = |skipped: usize| {
                let workspace = workspace.slice_mut(skipped..)?;
                let mut handle = match which {
                    0 => plan.prepare_in(&[2, 2], Axis(0), workspace),
                    _ => image.prepare_in(&[2, 2], workspace),
                }?;
                let mut output = DeviceBuffer::zeroed(&device, 4)?;
                assert!(matches!(
                    handle.enqueue(input.slice(1..)?, &mut output),
                    Err(Error::Shape { .. })
                ));
                assert!(matches!(
                    handle.enqueue(&input, output.slice_mut(1..)?),
                    Err(Error::Shape { .. })
                ));
                handle.enqueue(&input, &mut output).and_then(|()| output.to_vec())
            };
            assert_eq!(run(1).unwrap(), expected);
            assert!(bytes[which] == 0 || matches!(run(2), Err(Error::Shape { .. })));
        }
        let mut elsewhere = DeviceBuffer::<u8>::zeroed(&Device::simulator(), 1 << 16).unwrap();
        assert!(matches!(
            plan.prepare_in(&[2, 2], Axis(0), &mut elsewhere),
            Err(Error::WrongDevice { .. })
        ));
    }
}

#[test]
fn a_handle_moves_to_another_workspace() {
    let tuning = Tuning { kernel: Some("direct"), ..Tuning::default() };
    let fir = Fir::new(&[1.0, 10.0]).unwrap().mode(Mode::Causal).tuning(tuning);
    for device in devices().into_iter().filter(|device| device.kind() != DeviceKind::Cpu) {
        let plan = fir.plan::<f32>(&device).unwrap();
        let bytes = plan.workspace_bytes(&[2, 2], Axis(0)).unwrap();
        let [mut first, mut second, mut short] =
            [bytes, bytes, bytes - 1].map(|len| DeviceBuffer::zeroed(&device, len).unwrap());
        let input = DeviceBuffer::from_slice(&device, &[1.0, 2.0, 3.0, 4.0]).unwrap();
        let mut output = DeviceBuffer::zeroed(&device, 4).unwrap();

        let mut handle = plan.prepare_in(&[2, 2], Axis(0), &mut first).unwrap();
        handle.set_workspace(&mut second).unwrap();
        assert!(matches!(handle.set_workspace(&mut short), Err(Error::Shape { .. })));
        handle.enqueue(&input, &mut output).unwrap();
        drop(handle);

        assert_eq!(output.to_vec().unwrap(), [1.0, 2.0, 13.0, 24.0]);
        let is_used = |memory: DeviceBuffer<u8>| memory.to_vec().unwrap() != vec![0; memory.len()];
        assert_eq!([first, second, short].map(is_used), [false, true, false]);
    }
}

#[test]
fn a_call_on_device_memory_is_explained_where_it_runs() {
    let (fir, long) = (Fir::new(&[1.0, 2.0]).unwrap(), Fir::new(&[1.0; 3000]).unwrap());
    for device in devices().into_iter().chain([Device::auto()]) {
        let plan = fir.plan::<f32>(&device).unwrap();
        let queued = plan.explain_enqueue(&[100], Axis(0)).unwrap();
        assert_eq!(queued.device(), device.to_string());
        assert_eq!(plan.prepare(&[100], Axis(0)).unwrap().explain().unwrap(), queued);
        for (along, method) in [(&fir, Method::Direct), (&long, Method::Fft)] {
            let image =
                PlanNd::<f32>::separable(&[(Axis(0), &fir), (Axis(1), along)], &device).unwrap();
            let queued = image.explain_enqueue(&[4000; 2]).unwrap();
            assert_eq!((queued.device(), queued.method()), (&*device.to_string(), method));
        }
    }
    let small = PlanNd::<f32>::separable(&[(Axis(0), &fir), (Axis(1), &fir)], &Device::auto())
        .unwrap()
        .explain(&[9; 2])
        .unwrap();
    assert_eq!((small.device(), small.method()), ("cpu", Method::Direct));
}

#[test]
fn a_bank_refuses_shapes_that_have_no_output_shape() {
    let bank = Fir::bank(firnace::ndarray::Array2::<f32>::ones([4, 2]).view()).unwrap();
    let plan = bank.plan::<f32>(&Device::simulator()).unwrap();
    assert!(matches!(plan.workspace_bytes(&[0, 1 << 62], Axis(0)), Err(Error::TooLarge { .. })));
    assert!(matches!(plan.prepare(&[9], Axis(0)), Err(Error::Unsupported { .. })));
}
