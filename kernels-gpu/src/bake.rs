//! Kernels whose coefficients are immediates.

use crate::Kernel;
use crate::grid::direct::DirectArguments;
use crate::grid::polyval::PolyvalArguments;

/// A FIR kernel with its taps compiled in, as [`baked_filter!`](crate::baked_filter) declares it.
#[derive(Debug)]
pub struct BakedFilter<R: 'static> {
    kernel: &'static Kernel<DirectArguments<R, R>>,
    taps: &'static [R],
}

impl<R> BakedFilter<R> {
    #[doc(hidden)]
    pub const fn new(kernel: &'static Kernel<DirectArguments<R, R>>, taps: &'static [R]) -> Self {
        assert!(!taps.is_empty(), "a filter needs at least one tap");
        Self { kernel, taps }
    }

    #[doc(hidden)]
    pub const fn kernel(&self) -> &'static Kernel<DirectArguments<R, R>> {
        self.kernel
    }

    /// The name of its PTX entry and module.
    pub const fn name(&self) -> &'static str {
        self.kernel.name()
    }

    /// The taps, as they were given.
    pub const fn taps(&self) -> &'static [R] {
        self.taps
    }
}

/// A polynomial kernel with its coefficients compiled in, as
/// [`baked_polynomial!`](crate::baked_polynomial) declares it.
#[derive(Debug)]
pub struct BakedPolynomial<R: 'static> {
    kernel: &'static Kernel<PolyvalArguments<R>>,
    coefficients: &'static [R],
}

impl<R> BakedPolynomial<R> {
    #[doc(hidden)]
    pub const fn new(
        kernel: &'static Kernel<PolyvalArguments<R>>,
        coefficients: &'static [R],
    ) -> Self {
        assert!(!coefficients.is_empty(), "a polynomial needs at least one coefficient");
        Self { kernel, coefficients }
    }

    #[doc(hidden)]
    pub const fn kernel(&self) -> &'static Kernel<PolyvalArguments<R>> {
        self.kernel
    }

    /// The name of its PTX entry and module.
    pub const fn name(&self) -> &'static str {
        self.kernel.name()
    }

    /// The coefficients, highest power first.
    pub const fn coefficients(&self) -> &'static [R] {
        self.coefficients
    }
}

/// Turns a constant array of `f32` or `f64` taps into a [`BakedFilter`], for `firnace::Fir::baked`.
///
/// Each tap becomes an immediate of its FMAs, so code size and compile time grow with their number.
/// A tap of zero is kept like any other, and so a NaN spreads as it does in any filter.
///
/// ```
/// const fn average<const N: usize>() -> [f64; N] {
///     [1.0 / N as f64; N]
/// }
///
/// firnace_kernels::baked_filter!(pub static SLOPE: f32 = [0.5, 0.0, -0.5]);
/// firnace_kernels::baked_filter!(pub static AVERAGE: f64 = average::<16>());
///
/// assert_eq!(AVERAGE.taps(), [0.0625; 16]);
/// ```
#[macro_export]
macro_rules! baked_filter {
    ($(#[$attribute:meta])* $visibility:vis static $name:ident: $real:ty = $taps:expr $(;)?) => {
        $crate::baked_item! {
            $(#[$attribute])* $visibility static $name: BakedFilter<$real> = $taps;

            #[inline(always)]
            fn firnace_body<M: $crate::Thread>(
                thread: M,
                arguments: &$crate::grid::direct::DirectArguments<$real, $real>,
            ) {
                #[cfg(target_arch = "nvptx64")]
                $crate::ptx::stamp_layout();
                $crate::grid::baked::baked::<
                    M,
                    $real,
                    { 16 / ::core::mem::size_of::<$real>() },
                    { FIRNACE_VALUES.len().div_ceil(16 / ::core::mem::size_of::<$real>()) },
                >(thread, arguments, FIRNACE_VALUES);
            }

            $crate::kernels! {
                static $name: $crate::grid::direct::DirectArguments<$real, $real> = firnace_body,
                    threads = 128, resident = 6;
            }
        }
    };
}

/// Turns a constant array of `f32` or `f64` coefficients, highest power first, into a
/// [`BakedPolynomial`], for `firnace::Polynomial::baked`.
///
/// ```
/// firnace_kernels::baked_polynomial!(pub static EXP: f64 = [1.0 / 6.0, 0.5, 1.0, 1.0]);
///
/// assert_eq!(EXP.name(), "EXP");
/// ```
#[macro_export]
macro_rules! baked_polynomial {
    ($(#[$attribute:meta])* $visibility:vis static $name:ident: $real:ty = $values:expr $(;)?) => {
        $crate::baked_item! {
            $(#[$attribute])* $visibility static $name: BakedPolynomial<$real> = $values;

            #[inline(always)]
            fn firnace_body<M: $crate::Thread>(
                thread: M,
                arguments: &$crate::grid::polyval::PolyvalArguments<$real>,
            ) {
                #[cfg(target_arch = "nvptx64")]
                $crate::ptx::stamp_layout();
                $crate::grid::polyval::polyval_from::<
                    M,
                    $real,
                    { 16 / ::core::mem::size_of::<$real>() },
                >(thread, arguments, const {
                    FIRNACE_VALUES.first_chunk::<{ FIRNACE_VALUES.len() }>().unwrap()
                });
            }

            $crate::kernels! {
                static $name: $crate::grid::polyval::PolyvalArguments<$real> = firnace_body,
                    threads = $crate::grid::polyval::THREADS, resident = 8;
            }
        }
    };
}

/// Hides `$item`s, among them a kernel `$name`, inside the `static` that describes it. They see the
/// values as `FIRNACE_VALUES`.
#[doc(hidden)]
#[macro_export]
macro_rules! baked_item {
    (
        $(#[$attribute:meta])* $visibility:vis static $name:ident: $kind:ident<$real:ty> = $values:expr;
        $($item:item)*
    ) => {
        #[cfg(not(target_arch = "nvptx64"))]
        $(#[$attribute])*
        $visibility static $name: $crate::$kind<$real> = {
            const FIRNACE_VALUES: &[$real] = &$values;
            $($item)*
            $crate::$kind::new(&$name, FIRNACE_VALUES)
        };

        #[cfg(target_arch = "nvptx64")]
        $(#[$attribute])*
        const _: () = {
            const FIRNACE_VALUES: &[$real] = &$values;
            $($item)*
        };
    };
}
