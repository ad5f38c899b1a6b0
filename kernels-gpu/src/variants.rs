//! The one list of compiled kernels.
//!
//! Each line becomes a PTX entry, a descriptor for the host and an entry for the simulator. Tap
//! counts, modes and edges are arguments, so no filter ever waits for a compiler.

use crate::grid::column::{self, ColumnArguments, column};
use crate::grid::decimate::{self, DecimateArguments, decimate};
use crate::grid::direct::{DirectArguments, direct};
use crate::grid::multipass::{self, PassArguments, merge, split};
use crate::grid::overlap_save::{OverlapSaveArguments, overlap_save};
use crate::grid::polyphase::{PolyphaseArguments, polyphase};
use crate::grid::polyval::{self, PolyvalArguments, polyval};
use crate::grid::separable::{SeparableArguments, separable};
use crate::grid::simple::{SimpleArguments, simple};
use crate::grid::transpose::{self, TransposeArguments, gather, scatter};
use crate::{Complex, Number, kernels};
#[cfg(not(target_arch = "nvptx64"))]
use crate::{Kernel, block::fft::Radices};

type C32 = Complex<f32>;
type C64 = Complex<f64>;

/// The kernels that sum tap by tap, for samples `T` and taps `H`.
#[cfg(not(target_arch = "nvptx64"))]
#[allow(missing_docs, reason = "each field is the kernel of that name")]
pub struct DirectKernels<T: 'static, H: 'static> {
    pub simple: &'static Kernel<SimpleArguments<T, H>>,
    pub direct: &'static Kernel<DirectArguments<T, H>>,
    pub decimate: &'static Kernel<DecimateArguments<T, H>>,
    pub polyphase: &'static Kernel<PolyphaseArguments<T, H>>,
    pub column: &'static Kernel<ColumnArguments<T, H>>,
    pub separable: &'static Kernel<SeparableArguments<T, H>>,
}

/// The kernels that do not depend on the type of the taps.
#[cfg(not(target_arch = "nvptx64"))]
#[allow(missing_docs, reason = "each field is the kernel of that name")]
pub struct SampleKernels<T: Number> {
    pub overlap_save: &'static [(Radices, &'static Kernel<OverlapSaveArguments<T>>)],
    /// The radix of `split` and `merge`.
    pub outer_radix: u32,
    pub split: &'static Kernel<PassArguments<T>>,
    pub merge: &'static Kernel<PassArguments<T>>,
    pub gather: &'static Kernel<TransposeArguments<T>>,
    pub scatter: &'static Kernel<TransposeArguments<T>>,
}

macro_rules! direct_kernels {
    ($(
        $set:ident: $T:ty, $H:ty, $P:literal to a vector =>
            $simple:ident $direct:ident $decimate:ident $polyphase:ident $column:ident $separable:ident;
    )*) => {$(
        kernels! {
            static $simple: SimpleArguments<$T, $H> = simple, threads = 256, resident = 4;
            static $direct: DirectArguments<$T, $H> = direct::<_, _, _, $P>, threads = 128, resident = 6;
            static $decimate: DecimateArguments<$T, $H> = decimate::<_, _, _, $P>, threads = decimate::THREADS, resident = if $P > 1 { 6 } else { 4 };
            static $polyphase: PolyphaseArguments<$T, $H> = polyphase::<_, _, _, $P>, threads = 256, resident = if $P > 1 { 3 } else { 2 };
            static $column: ColumnArguments<$T, $H> = column::<_, _, _, $P>, threads = column::THREADS, resident = column::RESIDENT;
            static $separable: SeparableArguments<$T, $H> = separable::<_, _, _, $P>, threads = 256, resident = if $P == 4 { 3 } else { 2 };
        }

        #[doc = concat!("For `", stringify!($T), "` samples and `", stringify!($H), "` taps.")]
        #[cfg(not(target_arch = "nvptx64"))]
        pub static $set: DirectKernels<$T, $H> = DirectKernels {
            simple: &$simple,
            direct: &$direct,
            decimate: &$decimate,
            polyphase: &$polyphase,
            column: &$column,
            separable: &$separable,
        };
    )*};
}

direct_kernels! {
    F32_BY_F32: f32, f32, 4 to a vector =>
        SIMPLE_F32 DIRECT_F32 DECIMATE_F32 POLYPHASE_F32 COLUMN_F32 SEPARABLE_F32;
    F64_BY_F64: f64, f64, 2 to a vector =>
        SIMPLE_F64 DIRECT_F64 DECIMATE_F64 POLYPHASE_F64 COLUMN_F64 SEPARABLE_F64;
    C32_BY_C32: C32, C32, 2 to a vector =>
        SIMPLE_C32 DIRECT_C32 DECIMATE_C32 POLYPHASE_C32 COLUMN_C32 SEPARABLE_C32;
    C64_BY_C64: C64, C64, 1 to a vector =>
        SIMPLE_C64 DIRECT_C64 DECIMATE_C64 POLYPHASE_C64 COLUMN_C64 SEPARABLE_C64;
    C32_BY_F32: C32, f32, 2 to a vector =>
        SIMPLE_C32_F32 DIRECT_C32_F32 DECIMATE_C32_F32 POLYPHASE_C32_F32 COLUMN_C32_F32 SEPARABLE_C32_F32;
    C64_BY_F64: C64, f64, 1 to a vector =>
        SIMPLE_C64_F64 DIRECT_C64_F64 DECIMATE_C64_F64 POLYPHASE_C64_F64 COLUMN_C64_F64 SEPARABLE_C64_F64;
}

macro_rules! sample_kernels {
    ($(
        $set:ident: $T:ty, outer radix $radix:literal => $split:ident $merge:ident $gather:ident $scatter:ident {
            $($fused:ident = $a:literal x $b:literal x $c:literal, resident $resident:literal;)*
        }
    )*) => {$(
        kernels! {
            $(static $fused: OverlapSaveArguments<$T> = overlap_save::<_, _, $a, $b, $c, { 16 / size_of::<Complex<<$T as Number>::Real>>() }>,
                threads = $b * $c, resident = $resident;)*
            static $split: PassArguments<$T> = split::<_, _, $radix>, threads = multipass::THREADS, resident = 4;
            static $merge: PassArguments<$T> = merge::<_, _, $radix>, threads = multipass::THREADS, resident = 3;
            static $gather: TransposeArguments<$T> = gather::<_, _, { 64 / size_of::<$T>() }>, threads = transpose::THREADS, resident = 4;
            static $scatter: TransposeArguments<$T> = scatter::<_, _, { 64 / size_of::<$T>() }>, threads = transpose::THREADS, resident = 4;
        }

        #[doc = concat!("For `", stringify!($T), "` samples.")]
        #[cfg(not(target_arch = "nvptx64"))]
        pub static $set: SampleKernels<$T> = SampleKernels {
            overlap_save: &[$((Radices { a: $a, b: $b, c: $c }, &$fused)),*],
            outer_radix: $radix,
            split: &$split,
            merge: &$merge,
            gather: &$gather,
            scatter: &$scatter,
        };
    )*};
}

sample_kernels! {
    FOR_F32: f32, outer radix 32 => SPLIT_F32 MERGE_F32 GATHER_F32 SCATTER_F32 {
        FFT_1024_F32 = 32 x 1 x 32, resident 16;
        FFT_4096_F32 = 32 x 8 x 16, resident 5;
        FFT_8192_F32 = 32 x 8 x 32, resident 2;
        FFT_16384_F32 = 32 x 32 x 16, resident 1;
    }
    FOR_C32: C32, outer radix 32 => SPLIT_C32 MERGE_C32 GATHER_C32 SCATTER_C32 {
        FFT_1024_C32 = 32 x 1 x 32, resident 16;
        FFT_4096_C32 = 32 x 8 x 16, resident 5;
        FFT_8192_C32 = 32 x 8 x 32, resident 2;
        FFT_16384_C32 = 32 x 32 x 16, resident 1;
    }
    FOR_F64: f64, outer radix 16 => SPLIT_F64 MERGE_F64 GATHER_F64 SCATTER_F64 {
        FFT_2048_F64 = 16 x 8 x 16, resident 4;
        FFT_4096_F64 = 16 x 16 x 16, resident 2;
        FFT_8192_F64 = 32 x 16 x 16, resident 1;
    }
    FOR_C64: C64, outer radix 16 => SPLIT_C64 MERGE_C64 GATHER_C64 SCATTER_C64 {
        FFT_2048_C64 = 16 x 8 x 16, resident 4;
        FFT_4096_C64 = 16 x 16 x 16, resident 2;
        FFT_8192_C64 = 32 x 16 x 16, resident 1;
    }
}

kernels! {
    /// Evaluates a polynomial in `f32`.
    pub static POLYVAL_F32: PolyvalArguments<f32> = polyval::<_, _, 4>, threads = polyval::THREADS, resident = 8;
    /// Evaluates a polynomial in `f64`.
    pub static POLYVAL_F64: PolyvalArguments<f64> = polyval::<_, _, 2>, threads = polyval::THREADS, resident = 8;
    /// Does nothing, to measure the cost of a launch.
    pub static EMPTY: u32 = |_, _| (), threads = 32;
}
