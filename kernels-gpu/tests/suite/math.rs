//! The functions of `math`, against those of `std`.

use firnace_kernels::math;
use proptest::prelude::*;

macro_rules! against_std {
    ($test:ident, $type:ident) => {
        proptest! {
            #[test]
            fn $test(
                x in prop_oneof![prop::num::$type::ANY, -100.0..100.0 as $type, (-9..9).prop_map(|n| n as $type / 2.0)],
                y in -4.0..4.0 as $type,
            ) {
                for (name, found, expected, ulps) in [
                    ("sqrt", math::sqrt(x), x.sqrt(), 0),
                    ("abs", math::abs(x), x.abs(), 0),
                    ("min", math::min(x, y), x.min(y), 0),
                    ("max", math::max(y, x), x.max(y), 0),
                    ("floor", math::floor(x), x.floor(), 0),
                    ("ceil", math::ceil(x), x.ceil(), 0),
                    ("trunc", math::trunc(x), x.trunc(), 0),
                    ("round", math::round(x), x.round(), 0),
                    ("round_ties_even", math::round_ties_even(x), x.round_ties_even(), 0),
                    ("exp", math::exp(x), x.exp(), 1),
                    ("ln", math::ln(x), x.ln(), 1),
                    ("sin", math::sin(x), x.sin(), 1),
                    ("cos", math::cos(x), x.cos(), 1),
                    ("atan2", math::atan2(y, x), y.atan2(x), 2),
                ] {
                    let is_close = found.to_bits().abs_diff(expected.to_bits()) <= ulps;
                    prop_assert!(is_close || found.is_nan() && expected.is_nan(), "{name}: {found}, not {expected}");
                }
            }
        }
    };
}

against_std!(each_function_of_f32_is_that_of_its_name, f32);
against_std!(each_function_of_f64_is_that_of_its_name, f64);

#[test]
fn min_and_max_order_zeros_and_pass_over_nan() {
    for (a, b) in [(0.0_f32, -0.0), (-0.0, 0.0)] {
        assert!(math::min(a, b).is_sign_negative() && math::max(a, b).is_sign_positive());
    }
    for (a, b) in [(f64::NAN, 2.0), (2.0, f64::NAN), (-f64::NAN, 2.0), (2.0, -f64::NAN)] {
        assert_eq!([math::min(a, b), math::max(a, b)], [2.0; 2]);
    }
}
