//! `Polynomial` on every backend.

use firnace::{Device, DeviceBuffer, Error, Polynomial};
use proptest::prelude::*;

use crate::common::{Value, assert_same_bits, devices, noise, on_each, property, values, widened};

/// Holds `found` to Horner's error bound, against a plain sum of powers.
fn check<T: Value>(coefficients: &[T], points: &[T], found: &[T]) {
    let coefficients = widened(coefficients);
    // The second term is for the rounding of the sum here.
    let epsilon = coefficients.len() as f64 * (T::EPSILON + f64::EPSILON);
    assert_eq!(found.len(), points.len());
    for (x, found) in widened(points).into_iter().zip(widened(found)) {
        let (mut power, mut exact, mut scale) = (1.0, 0.0, 0.0);
        for coefficient in coefficients.iter().rev() {
            exact += coefficient.re * power;
            scale += (coefficient.re * power).abs();
            power *= x.re;
        }
        assert!((found.re - exact).abs() <= epsilon * scale, "{found} at {x}, not {exact}");
    }
}

fn any_degree_length_and_alignment<T: Value<Real = T>>() {
    let devices = devices();
    let terms = prop_oneof![4 => 1..20_usize, 1 => 20..300_usize];
    let len = prop_oneof![0..10_usize, 1020..1030_usize, 2040..2056_usize, 0..7000_usize];
    property(24, (terms, len, 0..4_usize, 0..4_usize), |(terms, len, from, to)| {
        let (coefficients, points) = (noise::<T>(terms, 1), noise::<T>(from + len, 2));
        let on_cpu = Polynomial::new(&coefficients, &Device::cpu()).unwrap();
        let expected = on_cpu.apply(&points[from..]).unwrap();
        check(&coefficients, &points[from..], &expected);

        for device in &devices {
            let polynomial = Polynomial::new(&coefficients, device).unwrap();
            assert_same_bits(&polynomial.apply(&points[from..]).unwrap(), &expected, device);

            let input = DeviceBuffer::from_slice(device, &points).unwrap();
            let mut output = DeviceBuffer::<T>::zeroed(device, to + len + 4).unwrap();
            let target = output.slice_mut(to..to + len).unwrap();
            polynomial.enqueue(input.slice(from..).unwrap(), target).unwrap();
            let padded = [&vec![T::default(); to][..], &expected, &[T::default(); 4]].concat();
            assert_same_bits(&output.to_vec().unwrap(), &padded, device);
        }
    });
}

#[test]
fn f32_at_any_degree_length_and_alignment() {
    any_degree_length_and_alignment::<f32>();
}

#[test]
fn f64_at_any_degree_length_and_alignment() {
    any_degree_length_and_alignment::<f64>();
}

#[test]
fn the_highest_power_comes_first_and_nan_stays_in_its_place() {
    let points = [10.0, f64::NAN, f64::NEG_INFINITY, -1.0];
    on_each(&devices(), |device| {
        let found = Polynomial::new(&[1.0, 2.0, 3.0], device).unwrap().apply(&points).unwrap();
        assert_same_bits(&found, &values::<f64>(&[123.0, f64::NAN, f64::INFINITY, 2.0]), device);
        found
    });
}

#[test]
fn host_data_is_cut_to_fit_a_budget() {
    let (coefficients, points) = (noise::<f64>(6, 3), noise::<f64>(40_000, 4));
    on_each(&devices(), |device| {
        let polynomial = Polynomial::new(&coefficients, &device.with_memory_budget(128 << 10));
        let found = polynomial.unwrap().apply(&points).unwrap();
        check(&coefficients, &points, &found);
        found
    });
}

#[test]
fn bad_calls_are_errors_that_write_nothing() {
    for device in devices() {
        assert_eq!(Polynomial::<f32>::new(&[], &device).unwrap_err(), Error::NoCoefficients);

        let polynomial = Polynomial::new(&[1f32, 1.0], &device).unwrap();
        let mut short = [7.0; 2];
        let error = polynomial.apply_into(&[0.0; 3], &mut short).unwrap_err();
        assert!(
            matches!(&error, Error::Shape { what: "the output", expected, found, .. } if expected == &[3] && found == &[2])
        );
        assert_eq!(short, [7.0; 2]);

        let input = DeviceBuffer::zeroed(&device, 3).unwrap();
        let mut short = DeviceBuffer::from_slice(&device, &short).unwrap();
        assert_eq!(polynomial.enqueue(&input, &mut short).unwrap_err(), error);
        assert_eq!(short.to_vec().unwrap(), [7.0; 2]);

        let mut elsewhere = DeviceBuffer::zeroed(&Device::simulator(), 3).unwrap();
        let error = polynomial.enqueue(&input, &mut elsewhere).unwrap_err();
        assert!(matches!(error, Error::WrongDevice { .. }), "{error}");
    }
}
