//! GPUs and processes that are not as they should be.

use std::{panic, process};

use firnace::ndarray::Axis;
use firnace::unstable::{DeviceProperties, properties};
use firnace::{Device, DeviceBuffer, Error, Fir, Method, Polynomial};

use super::harness::with_mock;
use crate::raw_driver::call;

/// Enough work for an automatic device to take the GPU, with any number of threads.
fn sum_on(device: &Device) -> firnace::Result<f32> {
    let fir = Fir::new(&[1.0; 2000])?.method(Method::Direct);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    pool.install(|| Ok(fir.plan(device)?.apply(&vec![1.0; 1 << 18])?[5000]))
}

#[test]
fn a_cards_facts_come_from_its_attributes() {
    with_mock(|_| {
        assert_eq!(properties(&Device::cuda(0).unwrap()), Some(DeviceProperties::H100));
        let t4 = [
            (13, 1_590_000),
            (16, 40),
            (36, 5_001_000),
            (37, 256),
            (38, 4 << 20),
            (75, 7),
            (76, 5),
            (87, 32),
            (97, 64 << 10),
        ];
        t4.into_iter()
            .for_each(|(attribute, value)| call("mock_attribute", &[1, attribute, value]));
        assert_eq!(properties(&Device::cuda(1).unwrap()), Some(DeviceProperties::T4));
    });
}

#[test]
fn a_card_with_a_display_gets_long_work_in_several_launches() {
    with_mock(|mock| {
        call("mock_attribute", &[1, 75, 9]);
        call("mock_attribute", &[1, 17, 1]);
        let fir = Fir::new(&vec![1.0; 1 << 22]).unwrap().method(Method::Direct);
        let launches = [0, 1].map(|ordinal| {
            let device = Device::cuda(ordinal).unwrap();
            let [input, mut output] =
                [(); 2].map(|()| DeviceBuffer::zeroed(&device, 1 << 23).unwrap());
            let mut handle =
                fir.plan::<f32>(&device).unwrap().prepare(&[1 << 23], Axis(0)).unwrap();
            let before = mock.count(c"cuLaunchKernel");
            handle.enqueue(&input, &mut output).unwrap();
            mock.count(c"cuLaunchKernel") - before
        });
        assert!(launches[0] == 1 && launches[1] > 4, "{launches:?}");
    });
}

#[test]
fn an_automatic_device_takes_the_first_card_that_works() {
    with_mock(|mock| {
        call("mock_attribute", &[0, 75, 6]);
        call("mock_attribute", &[1, 75, 9]);
        mock.fail(c"cuModuleLoadDataEx", 0, 221);
        assert_eq!(Device::auto().to_string(), "cpu");
        mock.fail(c"cuModuleLoadDataEx", 0, 0);
        assert_eq!(Device::auto().to_string(), "cuda:1 (Mock)");
    });
}

#[test]
fn host_data_goes_to_the_cpu_if_an_automatic_card_is_full_or_cannot_compile() {
    with_mock(|mock| {
        let (automatic, named) = (Device::auto(), Device::cuda(0).unwrap());
        assert_eq!(automatic.to_string(), named.to_string());
        for (function, code) in [(c"cuMemAllocAsync", 2), (c"cuModuleLoadDataEx", 221)] {
            mock.fail(function, 0, code);
            let asked = mock.count(function);
            assert_eq!(sum_on(&automatic), Ok(2000.0));
            assert!(mock.count(function) > asked, "the GPU was never tried");
            assert!(sum_on(&named).is_err());
            let ones = Polynomial::new(&[1.0f32; 4000], &automatic).unwrap();
            assert_eq!(ones.apply(&vec![1.0; 1 << 18]).unwrap()[0], 4000.0);
            mock.fail(function, 0, 0);
        }

        mock.fail(c"cuMemAllocAsync", 0, 2);
        let stream_on =
            |device| Fir::new(&[2.0]).unwrap().plan::<f32>(device).unwrap().streaming(1);
        assert_eq!(stream_on(&automatic).unwrap().push(&[3.0]), Ok(vec![6.0]));
        assert!(matches!(stream_on(&named), Err(Error::OutOfDeviceMemory { .. })));

        mock.fail(c"cuMemAllocAsync", 0, 700);
        assert!(matches!(sum_on(&automatic), Err(Error::Cuda { code: 700, .. })));
    });
}

unsafe extern "C" {
    fn fork() -> i32;
    fn waitpid(child: i32, status: *mut i32, options: i32) -> i32;
    safe fn alarm(seconds: u32) -> u32;
}

#[test]
fn a_forked_child_computes_on_the_cpu_and_is_told_why_it_has_no_card() {
    with_mock(|_| {
        let fir = Fir::new(&[1.0; 2000]).unwrap().method(Method::Direct);
        let sum_on = |device: &Device| {
            // The CPU needs only enough to use its threads.
            let len = if device.to_string() == "cpu" { 1 << 16 } else { 1 << 19 };
            fir.plan(device).unwrap().apply(&vec![1.0f32; len]).map(|y| y[5000])
        };
        let (automatic, named) = (Device::auto(), Device::cuda(0).unwrap());
        assert_eq!(
            (automatic.to_string(), sum_on(&Device::cpu())),
            (named.to_string(), Ok(2000.0))
        );

        let in_the_child = || {
            for device in [&automatic, &Device::auto(), &Device::cpu()] {
                assert_eq!(sum_on(device), Ok(2000.0));
            }
            for error in [Device::cuda(0).unwrap_err(), sum_on(&named).unwrap_err()] {
                assert!(error.to_string().contains("fork"), "{error}");
            }
        };
        let mut status = -1;
        // SAFETY: this process runs one test, whose other threads are idle, and the child only exits.
        unsafe {
            match fork() {
                0 => {
                    // Ends a child that waits for its parent's threads.
                    alarm(100);
                    process::exit(
                        panic::catch_unwind(panic::AssertUnwindSafe(in_the_child)).is_err().into(),
                    )
                }
                child => assert_eq!(waitpid(child, &mut status, 0), child),
            }
        }
        assert_eq!(status, 0);
    });
}
