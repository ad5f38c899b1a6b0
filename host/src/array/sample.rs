//! The types that signals and taps are made of.

use num_complex::Complex;

use super::format::Stored;

pub(crate) mod sealed {
    use num_complex::Complex;

    /// What the library needs of a sample and does not show.
    pub trait Sealed: Sized {
        #[doc(hidden)]
        const IS_COMPLEX: bool;

        #[doc(hidden)]
        fn widen(self) -> Complex<f64>;

        /// Rounds, and drops the imaginary part for a real type.
        #[doc(hidden)]
        fn narrow(value: Complex<f64>) -> Self;
    }
}

/// `f32`, `f64`, `Complex<f32>` or `Complex<f64>`.
pub trait Sample: sealed::Sealed + Stored {
    /// The type of its real part.
    type Real: Sample<Real = Self::Real>;
    /// The type in double precision, which a recursive filter keeps its state in.
    type Double: Sample<Real = f64>;
    /// The complex type of its precision.
    type Complex: Sample<Real = Self::Real>;
}

macro_rules! samples {
    ($($real:ty),*) => {$(
        impl Sample for $real {
            type Real = $real;
            type Double = f64;
            type Complex = Complex<$real>;
        }

        impl sealed::Sealed for $real {
            const IS_COMPLEX: bool = false;

            fn widen(self) -> Complex<f64> {
                Complex::new(self.into(), 0.0)
            }

            fn narrow(value: Complex<f64>) -> Self {
                value.re as _
            }
        }

        impl Sample for Complex<$real> {
            type Real = $real;
            type Double = Complex<f64>;
            type Complex = Self;
        }

        impl sealed::Sealed for Complex<$real> {
            const IS_COMPLEX: bool = true;

            fn widen(self) -> Complex<f64> {
                Complex::new(self.re.into(), self.im.into())
            }

            fn narrow(value: Complex<f64>) -> Self {
                Complex::new(value.re as _, value.im as _)
            }
        }
    )*};
}

samples!(f32, f64);
