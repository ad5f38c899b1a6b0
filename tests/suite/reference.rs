//! The reference's own refusals and precision. Its values are checked in `scipy` and `known_faults`.

use firnace::reference::Reference;
use firnace::{Error, Mode};

#[test]
fn bad_settings_are_errors() {
    let error = |reference: Reference| reference.apply(&[1_f32, 2., 3.]).unwrap_err();
    let four = || Reference::new(&[1_f32; 4]);
    assert_eq!(error(Reference::new::<f32>(&[])), Error::NoTaps);
    assert!(matches!(
        error(Reference::new(&[1., f64::INFINITY])),
        Error::TapNotFinite { index: 1, value: f64::INFINITY, .. }
    ));
    assert!(matches!(error(four().rate(1, 0)), Error::Rate { up: 1, down: 0, .. }));
    for origin in [-3, 2, isize::MIN, isize::MAX] {
        assert!(matches!(
            error(four().mode(Mode::Centered { origin })),
            Error::Origin { origin: found, taps: 4, .. } if found == origin
        ));
    }
    assert!(matches!(error(four().mode(Mode::Valid).rate(2, 1)), Error::Unsupported { .. }));
    assert!(matches!(error(four().rate(usize::MAX, 1)), Error::TooLarge { .. }));
    assert!(matches!(
        four().output(3, |_| 0_f32, 3),
        Err(Error::OutOfBounds { start: 3, len: 3, .. })
    ));
}

#[test]
fn no_samples_give_no_outputs() {
    for mode in crate::common::MODES {
        assert_eq!(Reference::new(&[1_f32; 4]).mode(mode).apply::<f32>(&[]).unwrap(), []);
    }
}

#[test]
fn rounding_errors_are_not_lost() {
    let sum = Reference::new(&[1_f64; 3]).mode(Mode::Valid).apply(&[1e20, 1., -1e20]).unwrap();
    assert_eq!(sum, [1.0.into()]);
}
