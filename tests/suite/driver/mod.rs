//! The CUDA backend against a mock driver, which can fail on demand and needs no GPU.
//!
//! Each test runs in a process of its own, which finds the mock as `libcuda.so.1`.

#![allow(unsafe_code)]

mod fallback;
mod guest;
mod harness;

use std::time::Duration;

use firnace::unstable::{launch_empty, peak_memory, round_trip_copy};
use firnace::{Complex, Device, DeviceBuffer, Error, Fir, Method, Mode, PinnedBuffer};

use self::harness::with_mock;
use crate::common::noise;

#[test]
fn cards_are_listed_and_opened_once() {
    with_mock(|mock| {
        let cards = Device::list().unwrap();
        assert_eq!(cards[0].to_string(), "cuda:0 (Mock), 1.0 GiB, compute capability 9.0");
        assert_eq!(mock.count(c"cuDevicePrimaryCtxRetain"), 0);
        assert!(Device::cuda(1).unwrap_err().to_string().contains("6.0, but the kernels need 7.5"));
        assert!(Device::cuda(2).unwrap_err().to_string().contains("no cuda:2; the last is cuda:1"));
        let streams =
            [Device::cuda(0).unwrap(), Device::auto()].map(|device| device.raw_stream().unwrap());
        assert_eq!((streams[0], mock.count(c"cuDevicePrimaryCtxRetain")), (streams[1], 1));
    });
}

#[test]
fn a_small_one_off_job_does_not_start_the_driver() {
    with_mock(|mock| {
        assert_eq!(firnace::convolve(&[1.0, 2.0], &[3.0], Mode::Full).unwrap(), [3.0, 6.0]);
        assert_eq!(mock.count(c"cuInit"), 0);
    });
}

#[test]
fn an_automatic_device_takes_the_card_sooner_with_fewer_threads() {
    with_mock(|mock| {
        let place = |threads, taps, samples: usize| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let plan = Fir::new(&vec![1.0; taps]).unwrap().plan::<f32>(&Device::auto()).unwrap();
            pool.install(|| plan.explain(samples)).unwrap().device().to_owned()
        };
        for (threads, taps, samples) in
            [(1, 16_384, 1 << 20), (2, 1024, 1 << 22), (16, 1024, 1 << 25), (16, 16, 1 << 34)]
        {
            assert_eq!(place(threads, taps, samples), "cpu", "{threads} threads, {taps} taps");
        }
        assert_eq!(mock.count(c"cuInit"), 0);
        for (threads, taps, samples) in [(2, 1024, 1 << 23), (16, 1024, 1 << 26), (2, 16, 1 << 26)]
        {
            assert_eq!(place(threads, taps, samples), "cuda:0 (Mock)", "{threads}, {taps} taps");
        }
    });
}

#[test]
fn an_automatic_device_waits_for_work_queued_through_another_handle() {
    with_mock(|mock| {
        let device = Device::auto();
        device.synchronize().unwrap();
        assert_eq!(mock.count(c"cuInit"), 0);

        let limited = device.with_memory_budget(1 << 20);
        let source = DeviceBuffer::from_slice(&limited, &[1, 2, 3]).unwrap();
        let mut target = DeviceBuffer::zeroed(&limited, 3).unwrap();
        target.slice_mut(..).unwrap().copy_from(&source).unwrap();
        assert_ne!(mock.count(c"queued"), 0);
        device.synchronize().unwrap();
        assert_eq!(mock.count(c"queued"), 0);
    });
}

#[test]
fn a_pitch_that_the_driver_refuses_is_copied_row_by_row() {
    with_mock(|mock| {
        let device = Device::cuda(0).unwrap();
        let taps = DeviceBuffer::<f32>::zeroed(&device, 6).unwrap();
        let copy = || Fir::bank_on_device(taps.view_2d([3, 1], 2)?).map(drop);
        mock.fail(c"cuMemcpy2DAsync_v2", 0, 1);
        assert_eq!((copy(), mock.count(c"cuMemcpyDtoDAsync_v2")), (Ok(()), 3));
        mock.fail(c"cuMemcpy2DAsync_v2", 0, 700);
        assert!(matches!(copy(), Err(Error::Cuda { code: 700, .. })));
    });
}

#[test]
fn the_large_lane_of_a_long_filter_is_not_multiplied_by_later_jobs() {
    with_mock(|_| {
        let device = Device::cuda(0).unwrap();
        let fir = Fir::new(&vec![1.0; 1 << 20]).unwrap().mode(Mode::Valid).method(Method::Direct);
        let signal = bytemuck::zeroed_vec::<Complex<f64>>((5 << 20) - 1);
        fir.plan(&device).unwrap().apply(&signal).unwrap();
        assert!(peak_memory(&device) > 128 << 20, "four such lanes would be within the limit");

        // Each lane pins as much as it takes on the GPU.
        round_trip_copy(&device, &vec![0.0; 8 << 20], &mut vec![0.0; 8 << 20]).unwrap();
        assert!(peak_memory(&device) <= 512 << 20, "{} bytes", peak_memory(&device));
    });
}

#[test]
fn a_driver_that_cannot_start_says_why() {
    with_mock(|mock| {
        for (code, advice) in [
            (46, "busy"),
            (100, "no GPU"),
            (803, "different versions"),
            (804, "compat folder"),
            (12_345, "CUresult"),
        ] {
            mock.fail(c"cuInit", 0, code);
            let Err(Error::NoDevice { reason, .. }) = Device::cuda(0) else {
                panic!("code {code} was lost")
            };
            assert!(reason.contains(&code.to_string()) && reason.contains(advice), "{reason}");
            assert_eq!(Device::auto().to_string(), "cpu");
        }
    });
}

#[test]
fn a_users_own_cust_calls_link_and_never_see_a_code_that_cust_lacks() {
    with_mock(|mock| {
        use cust::error::CudaError;
        for (code, seen) in
            [(0, Ok(())), (100, Err(CudaError::NoDevice)), (912, Err(CudaError::UnknownError))]
        {
            mock.fail(c"cuInit", 0, code);
            assert_eq!(cust::init(cust::CudaFlags::empty()), seen);
        }
        // firnace has no use for this function, and the mock lacks it.
        assert_eq!(cust::CudaApiVersion::get(), Err(CudaError::NotFound));
    });
}

#[test]
fn a_kernel_is_compiled_once_and_a_failure_brings_the_log() {
    with_mock(|mock| {
        let device = Device::cuda(0).unwrap();
        for (code, advice) in
            [(218, "line 7; error"), (221, "ptxjitcompiler"), (222, "update the driver")]
        {
            mock.fail(c"cuModuleLoadDataEx", 0, code);
            let error = launch_empty(&device).unwrap_err();
            assert!(matches!(error, Error::Cuda { code: found, .. } if found == code), "{error}");
            assert!(error.to_string().contains(advice), "{error}");
        }
        mock.fail(c"cuModuleLoadDataEx", 0, 0);
        for device in [&device, &device, &device.with_memory_budget(1)] {
            launch_empty(device).unwrap();
        }
        assert_eq!((mock.count(c"module"), mock.count(c"cuLaunchKernel")), (1, 3));
    });
}

#[test]
fn a_fault_is_reported_as_lasting() {
    with_mock(|mock| {
        let device = Device::cuda(0).unwrap();
        for (code, cause) in
            [(226, "hardware"), (700, "faulted"), (702, "watchdog"), (719, "faulted")]
        {
            mock.fail(c"cuStreamSynchronize", 0, code);
            let message = device.synchronize().unwrap_err().to_string();
            assert!(
                message.contains(cause) && message.contains("until the process exits"),
                "{message}"
            );
        }
    });
}

#[test]
fn copies_are_in_order_though_the_driver_is_late() {
    with_mock(|mock| {
        let (device, signal) = (Device::cuda(0).unwrap(), noise::<f32>(100_000, 1));
        let mut buffer = DeviceBuffer::zeroed(&device, 5).unwrap();
        let source = DeviceBuffer::from_slice(&device, &[1, 2, 3]).unwrap();
        buffer.slice_mut(1..4).unwrap().copy_from(&source).unwrap();
        drop(source);
        assert_eq!(buffer.to_vec().unwrap(), [0, 1, 2, 3, 0]);
        assert_eq!(device.time(|| Ok(())), Ok(Duration::from_micros(1500)));

        let [mut input, mut output] =
            [(); 2].map(|()| PinnedBuffer::zeroed(&device, signal.len()).unwrap());
        input.copy_from_slice(&signal);
        for device in [device.with_memory_budget(64 << 10), device.clone()] {
            let mut pageable = vec![0.0; signal.len()];
            output.fill(0.0);
            round_trip_copy(&device, &signal, &mut pageable).unwrap();
            round_trip_copy(&device, &input, &mut output).unwrap();
            assert!(pageable == signal && *output == signal);
            assert_eq!(mock.count(c"queued"), 0);
        }
    });
}

#[test]
fn a_failure_anywhere_in_a_trip_leaves_no_copy_running() {
    with_mock(|mock| {
        let device = Device::cuda(0).unwrap().with_memory_budget(64 << 10);
        let (signal, mut output) = (noise::<f32>(100_000, 1), vec![0.0; 100_000]);
        let steps = [
            c"cuMemAllocAsync",
            c"cuMemHostAlloc",
            c"cuMemcpyHtoDAsync_v2",
            c"cuStreamWaitEvent",
            c"cuMemcpyDtoDAsync_v2",
            c"cuMemcpyDtoHAsync_v2",
            c"cuEventSynchronize",
        ];
        for function in steps {
            mock.fail(function, 1, 2);
            let error = round_trip_copy(&device, &signal, &mut output).unwrap_err();
            assert!(error.to_string().contains("out of"), "{function:?}: {error}");
            assert_eq!(mock.count(c"queued"), 0, "{function:?}");
            mock.fail(function, 0, 0);
        }
        round_trip_copy(&device, &signal, &mut output).unwrap();
        assert_eq!(output, signal);
    });
}

#[test]
fn all_that_is_made_is_given_back_but_not_the_callers_stream() {
    with_mock(|mock| {
        let card = Device::cuda(0).unwrap();
        // The GPU keeps the pinned memory that host data is staged in.
        round_trip_copy(&card, &vec![0.0; 8 << 20], &mut vec![0.0; 8 << 20]).unwrap();
        let alive = || [c"memory", c"pinned", c"stream", c"event"].map(|kind| mock.count(kind));
        let before = alive();
        {
            // SAFETY: the GPU's stream lives as long as the process.
            let device = unsafe { Device::from_raw_stream(0, card.raw_stream().unwrap()) }.unwrap();
            let fir = Fir::new(&noise::<f32>(9000, 1)).unwrap().method(Method::Fft);
            let plan = fir.plan::<f32>(&device).unwrap();
            plan.apply(&vec![0.0; 3 << 20]).unwrap();
            plan.streaming(3).unwrap().push(&[0.0; 30_000]).unwrap();
            let _pinned = PinnedBuffer::<f32>::zeroed(&device, 0).unwrap();
            device.time(|| Err(Error::NoTaps)).unwrap_err();
            assert!(alive().into_iter().zip(before).all(|(now, before)| now > before));
        }
        assert_eq!(alive(), before);
        // SAFETY: the mock takes any handle that it does not know for a stream of another context.
        let foreign = unsafe { Device::from_raw_stream(0, std::ptr::without_provenance_mut(64)) };
        assert!(foreign.unwrap_err().to_string().contains("primary context"));
    });
}

#[test]
fn warm_calls_allocate_nothing() {
    with_mock(|_| {
        crate::allocations::assert_warm_card_allocates_nothing(&Device::cuda(0).unwrap())
    });
}

#[test]
fn a_stream_moves_its_history_once_in_several_chunks_on_the_card() {
    with_mock(|mock| {
        let device = Device::cuda(0).unwrap();
        let plan = Fir::new(&[1.0; 16]).unwrap().plan::<f32>(&device).unwrap();
        for len in [1 << 10, 40_000, 1 << 16, 1 << 18] {
            let mut stream = plan.streaming(1).unwrap();
            let [input, mut output] = [(); 2].map(|()| DeviceBuffer::zeroed(&device, len).unwrap());
            let mut launches_after = |chunks: usize| {
                for _ in 0..chunks {
                    let output = output.view_2d_mut([1, len], len).unwrap();
                    stream.enqueue(input.view_2d([1, len], len).unwrap(), output).unwrap();
                }
                mock.count(c"cuLaunchKernel")
            };
            let (before, after) = (launches_after(1), launches_after(8));
            // Each chunk is copied and filtered.
            assert!((16..=18).contains(&(after - before)), "{len}: {}", after - before);
        }
    });
}
