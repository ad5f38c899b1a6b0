//! What the tests share: devices, seeded data, and the comparison with the reference.

mod devices;
mod expected;
pub mod recursion;
mod values;

use std::fmt::Debug;

use firnace::{Complex, Edge, Method, Mode};
use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestRunner};

pub use self::devices::{
    card, cuda, devices, fast_devices, gpus, method_of, on_each, only, with_each_method,
};
pub use self::expected::{Case, Expected, separable_reference};
pub use self::values::{
    Value, agrees, assert_same_bits, integers, noise, relative_l2, values, widened,
};

pub const METHODS: [Method; 2] = [Method::Direct, Method::Fft];

pub const MODES: [Mode; 5] =
    [Mode::Full, Mode::Same, Mode::Valid, Mode::Causal, Mode::Centered { origin: 0 }];

pub const EDGES: [Edge<Complex<f64>>; 6] = [
    Edge::Zero,
    Edge::Constant(Complex::new(0.75, 0.0)),
    Edge::Nearest,
    Edge::Reflect,
    Edge::Mirror,
    Edge::Wrap,
];

/// Makes a module of four tests from each function that is generic over the sample type.
macro_rules! for_each_type {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[test]
            fn f32() {
                super::$test::<f32>();
            }

            #[test]
            fn f64() {
                super::$test::<f64>();
            }

            #[test]
            fn c32() {
                super::$test::<firnace::Complex<f32>>();
            }

            #[test]
            fn c64() {
                super::$test::<firnace::Complex<f64>>();
            }
        }
    )+};
}

/// Runs `test` on `cases` values of `strategy`, and shrinks a failure.
///
/// The seed comes from the test's name. `PROPTEST_RNG_SEED` picks another, to explore.
#[track_caller]
pub fn property<V: Debug>(cases: u32, strategy: impl Strategy<Value = V>, test: impl Fn(V)) {
    let mut config =
        Config { cases, failure_persistence: None, max_shrink_iters: 100, ..Config::default() };
    if config.rng_seed == RngSeed::Random {
        let thread = std::thread::current();
        let name = thread.name().unwrap_or_default().bytes();
        config.rng_seed =
            RngSeed::Fixed(name.fold(0, |seed: u64, byte| seed.rotate_left(5) ^ u64::from(byte)));
    }
    let outcome = TestRunner::new(config).run(&strategy, |value| {
        test(value);
        Ok(())
    });
    if let Err(failure) = outcome {
        panic!("{failure}");
    }
}
