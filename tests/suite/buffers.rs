//! Device buffers, their views, and the order of work on a device.

use std::thread;
use std::time::Duration;

use firnace::ndarray::Axis;
use firnace::{Device, DeviceBuffer, DeviceKind, Error, Fir, Method, Mode, PinnedBuffer, Plan};

use crate::common::{Case, Value, devices, noise};

for_each_type!(contents_come_back);

fn contents_come_back<T: Value>() {
    for device in devices() {
        for len in [0, 1, 1000] {
            let values = noise::<T>(len, 1);
            assert_eq!(
                DeviceBuffer::from_slice(&device, &values).unwrap().to_vec().unwrap(),
                values
            );
            let mut buffer = DeviceBuffer::<T>::zeroed(&device, len).unwrap();
            let mut pinned = PinnedBuffer::<T>::zeroed(&device, len).unwrap();
            assert_eq!(buffer.to_vec().unwrap(), vec![T::default(); len]);
            assert_eq!(*pinned, vec![T::default(); len]);
            buffer.copy_from_host(&values).unwrap();
            buffer.copy_to_host(&mut pinned).unwrap();
            assert_eq!(*pinned, values);
        }
    }
}

#[test]
fn a_view_reaches_its_own_range_only() {
    for device in devices() {
        let source = DeviceBuffer::from_slice(&device, &[1u32, 2, 3, 4]).unwrap();
        let mut buffer = DeviceBuffer::zeroed(&device, 8).unwrap();
        buffer.slice_mut(1..=2).unwrap().copy_from_host(&[8, 9]).unwrap();
        let mut end = buffer.slice_mut(4..).unwrap().slice(1..3).unwrap();
        end.copy_from(source.slice(2..).unwrap()).unwrap();
        assert_eq!(end.view().to_vec().unwrap(), [3, 4]);
        assert_eq!(buffer.to_vec().unwrap(), [0, 8, 9, 0, 0, 3, 4, 0]);

        let addresses = [0, 3].map(|start| buffer.slice(start..).unwrap().address());
        assert_eq!(addresses[0].is_none(), device.kind() == DeviceKind::Cpu);
        assert_eq!(addresses[1], addresses[0].map(|address| address + 12));
    }
}

#[test]
fn a_view_past_the_end_is_refused() {
    for device in devices() {
        let mut buffer = DeviceBuffer::<f32>::zeroed(&device, 10).unwrap();
        let range = |error| match error {
            Error::OutOfBounds { start, end, len: 10, .. } => (start, end),
            other => panic!("{other}"),
        };
        assert_eq!(range(buffer.slice(4..11).unwrap_err()), (4, 11));
        assert_eq!(range(buffer.slice(11..).unwrap_err()), (11, 10));
        assert_eq!(range(buffer.slice_mut(..=usize::MAX).unwrap_err()), (0, usize::MAX));
        assert!(buffer.slice(10..).unwrap().is_empty());

        // The last row needs no gap after it.
        assert_eq!(buffer.view_2d([3, 2], 4).unwrap().shape(), [3, 2]);
        assert_eq!(range(buffer.view_2d([3, 3], 4).unwrap_err()), (0, 11));
        assert!(matches!(
            buffer.view_2d_mut([2, 3], 2),
            Err(Error::Pitch { pitch: 2, columns: 3, .. })
        ));
        assert!(matches!(buffer.view_2d([usize::MAX, 1], usize::MAX), Err(Error::TooLarge { .. })));
        assert!(matches!(buffer.copy_from_host(&[0.0; 9]), Err(Error::Shape { .. })));
        assert!(matches!(buffer.copy_to_host(&mut [0.0; 11]), Err(Error::Shape { .. })));
    }
}

#[test]
fn a_buffer_of_another_device_is_refused() {
    let mut devices = devices();
    devices.push(Device::simulator());
    for (ours, device) in devices.iter().enumerate() {
        let plan =
            Fir::new(&[2.0]).unwrap().plan::<f32>(&device.with_memory_budget(1 << 20)).unwrap();
        for (theirs, holder) in devices.iter().enumerate() {
            let [mut own, mut other] =
                [device, holder].map(|on| DeviceBuffer::zeroed(on, 1).unwrap());
            let outcomes = [
                plan.enqueue(&other, &mut own),
                plan.enqueue(&own, &mut other),
                own.view_mut().copy_from(&other),
                plan.streaming(1).unwrap().enqueue(&other, &mut own).map(drop),
                plan.streaming(1).unwrap().enqueue(&own, &mut other).map(drop),
            ];
            for outcome in outcomes {
                match outcome {
                    Err(Error::WrongDevice { expected, found, .. }) => {
                        assert!(ours != theirs && expected != found)
                    }
                    outcome => assert!(ours == theirs && outcome.is_ok(), "{outcome:?}"),
                }
            }
        }
    }
}

#[test]
fn one_column_of_an_image_is_filtered_in_place_of_another() {
    for device in devices() {
        let plan = Fir::new(&[1.0, 10.0]).unwrap().mode(Mode::Causal).plan::<f32>(&device).unwrap();
        let image = DeviceBuffer::from_slice(&device, &[0.0, 1.0, 0.0, 2.0, 0.0, 3.0]).unwrap();
        for rows in [2, 3, 1] {
            let mut output = DeviceBuffer::from_slice(&device, &[7.0; 7]).unwrap();
            let column = image.slice(1..).unwrap().into_2d([rows, 1], 2).unwrap();
            plan.enqueue_axis(column, Axis(0), output.view_2d_mut([rows, 1], 3).unwrap()).unwrap();
            let mut expected = [1.0, 7.0, 7.0, 12.0, 7.0, 7.0, 23.0];
            expected[3 * rows - 2..].fill(7.0);
            assert_eq!(output.to_vec().unwrap(), expected);
        }
    }
}

#[test]
fn threads_share_a_plan_and_an_input() {
    fn shareable<T: Send + Sync>(value: T) -> T {
        value
    }
    let (signal, case) = (noise::<f32>(3000, 1), Case::new(&noise::<f32>(40, 2)));
    for device in devices() {
        let plan: Plan<f32> = shareable(case.fir(Method::Fft).plan(&device).unwrap());
        let input = shareable(DeviceBuffer::from_slice(&device, &signal).unwrap());
        let work = |start: usize| {
            let mut output = DeviceBuffer::zeroed(&device, signal.len() - start).unwrap();
            plan.enqueue(input.slice(start..).unwrap(), &mut output).unwrap();
            let expected = case.expect(&signal[start..]);
            expected.check_noise(&output.to_vec().unwrap(), Method::Fft, &device);
            expected.check_noise(&plan.apply(&signal[start..]).unwrap(), Method::Fft, &device);
        };
        thread::scope(|scope| {
            (0..8).for_each(|thread| _ = scope.spawn(move || work(301 * thread)))
        });
    }
}

#[test]
fn timing_covers_the_work_and_passes_its_error_on() {
    for device in devices() {
        let mut buffer = DeviceBuffer::<f32>::zeroed(&device, 1 << 16).unwrap();
        let elapsed = device.time(|| buffer.copy_from_host(&vec![1.0; 1 << 16])).unwrap();
        assert!(elapsed > Duration::ZERO);
        assert_eq!(device.time(|| Err(Error::NoTaps)), Err(Error::NoTaps));
    }
}

#[test]
fn running_out_of_memory_on_purpose_leaves_the_device_working() {
    for device in devices() {
        let error = DeviceBuffer::<u8>::zeroed(&device, 1 << 50).unwrap_err();
        let (Error::OutOfDeviceMemory { bytes, .. } | Error::OutOfHostMemory { bytes, .. }) = error
        else {
            panic!("{device}: {error}");
        };
        assert_eq!(bytes, 1 << 50);
        assert_eq!(
            Fir::new(&[2.0]).unwrap().plan(&device).unwrap().apply(&[3.0f32]).unwrap(),
            [6.0]
        );
    }
}
