//! What may not change a result's bits. The GPU against the simulator is checked by every use of `on_each`.

use firnace::ndarray::{Array2, Axis};
use firnace::{Method, Mode};

use crate::common::{Case, METHODS, Value, assert_same_bits, devices, noise};

for_each_type!(calls_and_plans_repeat, direct_results_ignore_position_and_batch);

fn calls_and_plans_repeat<T: Value>() {
    let (case, signal) = (Case::new(&noise::<T>(70, 1)), noise::<T>(900, 2));
    for device in devices() {
        for method in METHODS {
            let plan = case.fir(method).plan(&device).unwrap();
            let first = plan.apply(&signal).unwrap();
            // Whatever this leaves in scratch memory must not show.
            plan.apply(&[T::real(f64::NAN); 1300]).unwrap();
            assert_same_bits(&plan.apply(&signal).unwrap(), &first, &device);
            assert_same_bits(
                &case.fir(method).plan(&device).unwrap().apply(&signal).unwrap(),
                &first,
                &device,
            );
        }
    }
}

fn direct_results_ignore_position_and_batch<T: Value>() {
    let signal = noise::<T>(1200, 2);
    for (taps, down) in [(5, 1), (37, 1), (37, 3)] {
        let case = Case { mode: Mode::Valid, down, ..Case::new(&noise::<T>(taps, 1)) };
        for device in devices() {
            let plan = case.fir(Method::Direct).plan(&device).unwrap();
            let whole = plan.apply(&signal).unwrap();
            // Line `i` is the part of the signal that gives `outputs` outputs from output `i` on.
            for (lines, outputs) in [(1, 1), (2, 300), (3, 7), (40, 20)] {
                let len = (outputs - 1) * down + taps;
                let rows = Array2::from_shape_fn((lines, len), |(line, i)| signal[line * down + i]);
                let columns = Array2::from_shape_fn((len, lines), |(i, line)| rows[[line, i]]);
                for (input, axis) in [(rows, Axis(1)), (columns, Axis(0))] {
                    let found = plan.apply_axis(input.view(), axis).unwrap();
                    for (first, line) in found.lanes(axis).into_iter().enumerate() {
                        let context =
                            format!("{device}, {case}, line {first} of {lines} along {axis:?}");
                        assert_same_bits(&line.to_vec(), &whole[first..first + outputs], context);
                    }
                }
            }
        }
    }
}
