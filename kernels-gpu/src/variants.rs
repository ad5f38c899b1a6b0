//! The one list of compiled kernels.
//!
//! Each line becomes a PTX entry, a descriptor for the host and an entry for the simulator. Tap
//! counts, modes and edges are arguments, so no filter ever waits for a compiler.

use crate::block::dft;
use crate::grid::banded::{self, BandedArguments, banded};
use crate::grid::bank::{BankArguments, bank};
use crate::grid::batched_fft::{self, BatchedFftArguments, batched_fft};
use crate::grid::box_mean::{self, BoxMeanArguments, box_mean};
use crate::grid::cascade::{self, CascadeArguments, cascade};
use crate::grid::column::{self, ColumnArguments, column};
use crate::grid::decimate::{self, DecimateArguments, decimate};
use crate::grid::difference::{self, LaggedArguments, feed_back, feed_forward};
use crate::grid::direct::{self, DirectArguments, direct};
use crate::grid::formats::Converting;
use crate::grid::image_fft::{ImageFftArguments, image_fft};
use crate::grid::multipass::{self, PassArguments, merge, split};
use crate::grid::overlap_save::{self, OverlapSaveArguments, overlap_save};
use crate::grid::padded::{self, PaddedArguments, crop, pad};
use crate::grid::polyphase::{InterleaveArguments, PolyphaseArguments, interleave, polyphase};
use crate::grid::polyval::{self, PolyvalArguments, polyval};
use crate::grid::rank;
use crate::grid::rank::maximum::{self, MaximumArguments, maximum};
use crate::grid::rank::networks::{Large, Medium, NetworkArguments, Small, networks};
use crate::grid::rank::select::{SelectArguments, select};
use crate::grid::repair::{RepairArguments, repair};
use crate::grid::resample::{self, ResampleArguments, resample};
use crate::grid::section_tables::{self, SectionTablesArguments, section_tables};
use crate::grid::separable::{SeparableArguments, TwoTermsArguments, separable, two_terms};
use crate::grid::separable_planes::{self, PlanesArguments, separable_planes};
use crate::grid::simple::{SimpleArguments, simple};
use crate::grid::spectral::branches::{self, SumArguments, sum_branches};
use crate::grid::spectral::channelize::{
    self, ChannelizeArguments, FinishArguments, channelize, finish,
};
use crate::grid::spectral::fused::{SpectraArguments, spectra};
use crate::grid::spectral::inverse::{InverseArguments, overlap_add, pack_bins};
use crate::grid::spectral::mean::{MeanArguments, add_rows};
use crate::grid::spectral::power_of_two::{power_of_two_analytic, power_of_two_spectra};
use crate::grid::spectral::staged::{
    BandArguments, StagedArguments, cut_frames, emit_rows, sum_trends, weigh_bands,
};
use crate::grid::spectral::transform::{TransformArguments, transform};
use crate::grid::split_sum::{
    self, SplitSumArguments, TotalArguments, sliding_decimate, sparse_decimate, total,
};
use crate::grid::stencil::{self, StencilArguments, stencil};
use crate::grid::strided::{self, StridedArguments, strided};
use crate::grid::tables::{
    self, AnalyseArguments, ArrangeArguments, SummariseArguments, analyse, arrange, summarise,
};
use crate::grid::transpose::{self, TransposeArguments, gather, scatter};
use crate::{Complex, Number, kernels};
#[cfg(not(target_arch = "nvptx64"))]
use crate::{Kernel, block::fft::Radices};

type C32 = Complex<f32>;
type C64 = Complex<f64>;

/// A kernel for each size of transform.
#[cfg(not(target_arch = "nvptx64"))]
pub type BySize<A> = &'static [(Radices, &'static Kernel<A>)];

/// The kernels whose sums slide along a line, and can go [by parts](crate::thread::by_parts).
#[cfg(not(target_arch = "nvptx64"))]
#[allow(missing_docs, reason = "each field is the kernel of that name")]
pub struct SlidingKernels<T: Number, H: 'static> {
    pub direct: &'static Kernel<DirectArguments<T, H>>,
    pub column: &'static Kernel<ColumnArguments<T, H>>,
    pub separable: &'static Kernel<SeparableArguments<T, H>>,
    pub planes: Option<&'static Kernel<PlanesArguments<T, H>>>,
}

/// The kernels that sum tap by tap, for samples `T` and taps `H`.
#[cfg(not(target_arch = "nvptx64"))]
#[allow(missing_docs, reason = "each field is the kernel of that name")]
pub struct DirectKernels<T: Number, H: 'static> {
    pub sliding: &'static SlidingKernels<T, H>,
    pub decimate: &'static Kernel<DecimateArguments<T, H>>,
    pub strided: Option<&'static Kernel<StridedArguments<T, H>>>,
    pub two_terms: Option<&'static Kernel<TwoTermsArguments<T, H>>>,
    pub polyphase: &'static Kernel<PolyphaseArguments<T, H>>,
    pub stencil: &'static Kernel<StencilArguments<T, H>>,
    pub stencil_without_zeros: Option<&'static Kernel<StencilArguments<T, H>>>,
    pub converting: Option<&'static ConvertingKernel<DecimateArguments<T, H>, T>>,
    pub converting_direct: Option<&'static ConvertingKernel<DirectArguments<T, H>, T>>,
    pub any: &'static AnyKernels<H>,
}

#[cfg(not(target_arch = "nvptx64"))]
type ConvertingKernel<A, T> = Kernel<Converting<A, <T as Number>::Real>>;

/// The kernels that take [`AnyLines`](crate::grid::phases::AnyLines) of `T`.
#[cfg(not(target_arch = "nvptx64"))]
#[allow(missing_docs, reason = "each field is the kernel of that name")]
pub struct AnyKernels<T: 'static> {
    pub simple: &'static Kernel<SimpleArguments<T>>,
    pub banded: &'static Kernel<BandedArguments<T>>,
    pub sliding_decimate: &'static Kernel<SplitSumArguments<T>>,
    pub sparse_decimate: &'static Kernel<SplitSumArguments<T>>,
    pub interleave: &'static Kernel<InterleaveArguments<T>>,
    pub total: &'static Kernel<TotalArguments<T>>,
}

/// The kernels that do not depend on the type of the taps.
#[cfg(not(target_arch = "nvptx64"))]
#[allow(missing_docs, reason = "each field is the kernel of that name")]
pub struct SampleKernels<T: Number> {
    pub overlap_save: BySize<OverlapSaveArguments<T>>,
    pub batched_fft: BySize<BatchedFftArguments<T>>,
    pub converting_overlap_save: BySize<Converting<OverlapSaveArguments<T>, T::Real>>,
    pub converting_batched_fft: BySize<Converting<BatchedFftArguments<T>, T::Real>>,
    pub image_fft: BySize<ImageFftArguments<T>>,
    pub box_mean: Option<&'static Kernel<BoxMeanArguments<T>>>,
    pub bank: BySize<BankArguments<T>>,
    pub repair: BySize<RepairArguments<T>>,
    /// The radix of `split` and `merge`.
    pub outer_radix: u32,
    pub split: &'static Kernel<PassArguments<T>>,
    pub merge: &'static Kernel<PassArguments<T>>,
    pub gather: &'static Kernel<TransposeArguments<T>>,
    pub scatter: &'static Kernel<TransposeArguments<T>>,
    pub pad: &'static Kernel<PaddedArguments<T>>,
    pub crop: &'static Kernel<PaddedArguments<T>>,
    pub tables: &'static TableKernels<T::Real>,
}

/// The kernels that make tables of reals `R`.
#[cfg(not(target_arch = "nvptx64"))]
#[allow(missing_docs, reason = "each field is the kernel of that name")]
pub struct TableKernels<R: 'static> {
    pub arrange: &'static Kernel<ArrangeArguments<R>>,
    pub summarise: &'static Kernel<SummariseArguments<R>>,
    pub analyse: BySize<AnalyseArguments<R>>,
}

macro_rules! any_kernels {
    ($($set:ident: $T:ty, $P:literal to a vector => $simple:ident $banded:ident $sliding_decimate:ident $sparse_decimate:ident $total:ident $interleave:ident;)*) => {$(
        kernels! {
            static $simple: SimpleArguments<$T> = simple, threads = 256, resident = if $P == 1 { 3 } else { 4 };
            static $banded: BandedArguments<$T> = banded::<_, _, $P>, threads = banded::THREADS, resident = 2;
            static $sliding_decimate: SplitSumArguments<$T> = sliding_decimate::<_, _, $P>, threads = split_sum::THREADS, resident = if $P == 4 { 4 } else if size_of::<$T>() == size_of::<<$T as Number>::Real>() { 3 } else { 2 };
            static $sparse_decimate: SplitSumArguments<$T> = sparse_decimate::<_, _, $P>, threads = split_sum::THREADS, resident = if size_of::<$T>() == size_of::<<$T as Number>::Real>() { 3 } else { 2 };
            static $interleave: InterleaveArguments<$T> = interleave, threads = 256;
            static $total: TotalArguments<$T> = total, threads = split_sum::THREADS, resident = 8;
        }

        #[cfg(not(target_arch = "nvptx64"))]
        static $set: AnyKernels<$T> =
            AnyKernels { simple: &$simple, banded: &$banded, sliding_decimate: &$sliding_decimate, sparse_decimate: &$sparse_decimate, total: &$total, interleave: &$interleave };
    )*};
}

any_kernels! {
    ANY_F32: f32, 4 to a vector => SIMPLE_F32 BANDED_F32 SLIDING_DECIMATE_F32 SPARSE_DECIMATE_F32 TOTAL_F32 INTERLEAVE_F32;
    ANY_F64: f64, 2 to a vector => SIMPLE_F64 BANDED_F64 SLIDING_DECIMATE_F64 SPARSE_DECIMATE_F64 TOTAL_F64 INTERLEAVE_F64;
    ANY_C32: C32, 2 to a vector => SIMPLE_C32 BANDED_C32 SLIDING_DECIMATE_C32 SPARSE_DECIMATE_C32 TOTAL_C32 INTERLEAVE_C32;
    ANY_C64: C64, 1 to a vector => SIMPLE_C64 BANDED_C64 SLIDING_DECIMATE_C64 SPARSE_DECIMATE_C64 TOTAL_C64 INTERLEAVE_C64;
}

macro_rules! sliding_kernels {
    ($($set:ident: $T:ty, $H:ty, $P:literal to a vector, by parts $by_parts:literal => $direct:ident $column:ident $separable:ident $($planes:ident)?;)*) => {$(
        kernels! {
            static $direct: DirectArguments<$T, $H> = direct::<_, _, _, $P, $by_parts>, threads = 128, resident = 6;
            static $column: ColumnArguments<$T, $H> = column::<_, _, _, $P, $by_parts>, threads = column::THREADS, resident = column::RESIDENT;
            static $separable: SeparableArguments<$T, $H> = separable::<_, _, _, $P, $by_parts>, threads = 256, resident = if $P == 4 && !$by_parts { 3 } else { 2 };
            $(static $planes: PlanesArguments<$T, $H> = separable_planes::<_, _, _, $P, $by_parts>, threads = separable_planes::THREADS, resident = 2;)?
        }

        #[cfg(not(target_arch = "nvptx64"))]
        static $set: SlidingKernels<$T, $H> =
            SlidingKernels { direct: &$direct, column: &$column, separable: &$separable, planes: [$(Some(&$planes),)? None][0] };
    )*};
}

sliding_kernels! {
    SLIDING_F32: f32, f32, 4 to a vector, by parts false => DIRECT_F32 COLUMN_F32 SEPARABLE_F32 SEPARABLE_PLANES_F32;
    SLIDING_F64: f64, f64, 2 to a vector, by parts false => DIRECT_F64 COLUMN_F64 SEPARABLE_F64;
    SLIDING_C32: C32, C32, 2 to a vector, by parts false => DIRECT_C32 COLUMN_C32 SEPARABLE_C32;
    SLIDING_C64: C64, C64, 1 to a vector, by parts false => DIRECT_C64 COLUMN_C64 SEPARABLE_C64;
    SLIDING_C32_F32: C32, f32, 2 to a vector, by parts false => DIRECT_C32_F32 COLUMN_C32_F32 SEPARABLE_C32_F32;
    SLIDING_C64_F64: C64, f64, 1 to a vector, by parts false => DIRECT_C64_F64 COLUMN_C64_F64 SEPARABLE_C64_F64;
    SLIDING_BY_PARTS: f32, f32, 4 to a vector, by parts true => DIRECT_BY_PARTS_F32 COLUMN_BY_PARTS_F32 SEPARABLE_BY_PARTS_F32 SEPARABLE_PLANES_BY_PARTS_F32;
}

macro_rules! direct_kernels {
    ($($set:ident: $T:ty, $H:ty, $P:literal to a vector => $any:ident $sliding:ident $decimate:ident $polyphase:ident $stencil:ident $([$strided:ident])? $(converting $converting:ident)? $(, $without_zeros:ident)? $(=> $widening:ident)?;)*) => {$(
        kernels! {
            static $decimate: DecimateArguments<$T, $H> = decimate::<_, _, _, $P>, threads = decimate::Tiling::PLAIN.threads, resident = if $P > 1 { 6 } else { 4 };
            $(static $strided: StridedArguments<$T, $H> = strided::<_, _, _, $P>, threads = strided::THREADS, resident = 5;)?
            static $polyphase: PolyphaseArguments<$T, $H> = polyphase::<_, _, _, $P>, threads = 256, resident = if $P > 1 { 3 } else { 2 };
            static $stencil: StencilArguments<$T, $H> = stencil::<_, _, _, $P, false>, threads = stencil::THREADS, resident = if size_of::<$T>() == size_of::<<$T as Number>::Real>() { 2 } else { 1 };
            $(static $without_zeros: StencilArguments<$T, $H> = stencil::<_, _, _, $P, true>, threads = stencil::THREADS, resident = if size_of::<$T>() == size_of::<<$T as Number>::Real>() { 2 } else { 1 };)?
            $(static $converting: Converting<DecimateArguments<$T, $H>, f32> = decimate::converting::<_, _, _, $P>,
                threads = decimate::Tiling::converting::<$T>().threads, resident = if $P == 2 { 4 } else { 6 };)?
            $(static $widening: Converting<DirectArguments<$T, $H>, f64> = direct::converting::<_, _, _, $P>, threads = 128, resident = 5;)?
        }

        #[doc = concat!("For `", stringify!($T), "` samples and `", stringify!($H), "` taps.")]
        #[cfg(not(target_arch = "nvptx64"))]
        pub static $set: DirectKernels<$T, $H> = DirectKernels {
            sliding: &$sliding, decimate: &$decimate, polyphase: &$polyphase, stencil: &$stencil,
            strided: [$(Some(&$strided),)? None][0], two_terms: None,
            converting_direct: [$(Some(&$widening),)? None][0],
            converting: [$(Some(&$converting),)? None][0], stencil_without_zeros: [$(Some(&$without_zeros),)? None][0], any: &$any,
        };
    )*};
}

direct_kernels! {
    F32_BY_F32: f32, f32, 4 to a vector => ANY_F32 SLIDING_F32 DECIMATE_F32 POLYPHASE_F32 STENCIL_F32 [STRIDED_F32] converting CONVERTING_DECIMATE_F32, STENCIL_WITHOUT_ZEROS_F32;
    F64_BY_F64: f64, f64, 2 to a vector => ANY_F64 SLIDING_F64 DECIMATE_F64 POLYPHASE_F64 STENCIL_F64 [STRIDED_F64], STENCIL_WITHOUT_ZEROS_F64 => CONVERTING_DIRECT_F64;
    C32_BY_C32: C32, C32, 2 to a vector => ANY_C32 SLIDING_C32 DECIMATE_C32 POLYPHASE_C32 STENCIL_C32;
    C64_BY_C64: C64, C64, 1 to a vector => ANY_C64 SLIDING_C64 DECIMATE_C64 POLYPHASE_C64 STENCIL_C64;
    C32_BY_F32: C32, f32, 2 to a vector => ANY_F32 SLIDING_C32_F32 DECIMATE_C32_F32 POLYPHASE_C32_F32 STENCIL_C32_F32 [STRIDED_C32_F32] converting CONVERTING_DECIMATE_C32_F32;
    C64_BY_F64: C64, f64, 1 to a vector => ANY_F64 SLIDING_C64_F64 DECIMATE_C64_F64 POLYPHASE_C64_F64 STENCIL_C64_F64;
}

kernels! {
    static TWO_TERMS_F32: TwoTermsArguments<f32, f32> = two_terms::<_, _, _, 4>, threads = 256, resident = 2;
}

/// For `f32` samples and a table for sums by parts. Only `sliding`, `two_terms` and `any.simple` can read that.
#[cfg(not(target_arch = "nvptx64"))]
pub static F32_BY_PARTS: DirectKernels<f32, f32> =
    DirectKernels { sliding: &SLIDING_BY_PARTS, two_terms: Some(&TWO_TERMS_F32), ..F32_BY_F32 };

/// The points in 16 bytes.
const fn per_vector<T: Number>() -> usize {
    8 / size_of::<T::Real>()
}

macro_rules! table_kernels {
    ($($set:ident: $R:ty => $arrange:ident $summarise:ident { $($analyse:ident = $a:literal x $b:literal x $c:literal;)* })*) => {$(
        kernels! {
            static $arrange: ArrangeArguments<$R> = arrange, threads = tables::THREADS, resident = 3;
            static $summarise: SummariseArguments<$R> = summarise, threads = tables::THREADS, resident = 2;
            $(static $analyse: AnalyseArguments<$R> = analyse::<_, _, $a, $b, $c, { per_vector::<$R>() }>,
                threads = $b * $c, resident = if $a * size_of::<$R>() > 128 { 1 } else { 512 / ($b * $c as u32).next_multiple_of(32) };)*
        }

        #[cfg(not(target_arch = "nvptx64"))]
        static $set: TableKernels<$R> =
            TableKernels { arrange: &$arrange, summarise: &$summarise, analyse: &[$((Radices { a: $a, b: $b, c: $c }, &$analyse)),*] };
    )*};
}

table_kernels! {
    TABLES_F32: f32 => ARRANGE_F32 SUMMARISE_F32 {
        ANALYSE_256_F32 = 16 x 1 x 16;
        ANALYSE_512_F32 = 32 x 1 x 16;
        ANALYSE_1024_F32 = 32 x 1 x 32;
        ANALYSE_2048_F32 = 32 x 4 x 16;
        ANALYSE_4096_F32 = 32 x 8 x 16;
        ANALYSE_8192_F32 = 32 x 8 x 32;
        ANALYSE_16384_F32 = 32 x 32 x 16;
    }
    TABLES_F64: f64 => ARRANGE_F64 SUMMARISE_F64 {
        ANALYSE_256_F64 = 16 x 1 x 16;
        ANALYSE_512_F64 = 16 x 4 x 8;
        ANALYSE_2048_F64 = 16 x 8 x 16;
        ANALYSE_4096_F64 = 16 x 16 x 16;
        ANALYSE_8192_F64 = 32 x 16 x 16;
    }
}

macro_rules! sample_kernels {
    ($(
        $set:ident: $T:ty, $tables:ident, outer radix $radix:literal => $split:ident $merge:ident $gather:ident $scatter:ident $pad:ident $crop:ident {
            $($fused:ident = $a:literal x $b:literal x $c:literal, resident $resident:literal;)*
        } {
            $($batched_fft:ident = $ta:literal x $tb:literal x $tc:literal;)*
        } converting {
            $($converting_fused:ident = $fa:literal x $fb:literal x $fc:literal;)*
        } {
            $($converting:ident = $ca:literal x $cb:literal x $cc:literal;)*
        } {
            $($bank:ident = $ba:literal x $bb:literal x $bc:literal;)*
        } {
            $($repair:ident = $ra:literal x $rb:literal x $rc:literal;)*
        } $({
            $image:ident = $ia:literal x $ib:literal x $ic:literal;
            $box_mean:ident;
        })?
    )*) => {$(
        kernels! {
            $(static $fused: OverlapSaveArguments<$T> = overlap_save::<_, _, $a, $b, $c, { per_vector::<$T>() }>,
                threads = $b * $c, resident = $resident;)*
            $(static $batched_fft: BatchedFftArguments<$T> = batched_fft::<_, _, $ta, $tb, $tc, { per_vector::<$T>() }>, threads = batched_fft::most_threads::<$T>();)*
            $(static $converting: Converting<BatchedFftArguments<$T>, <$T as Number>::Real> = batched_fft::converting::<_, _, $ca, $cb, $cc, { per_vector::<$T>() }>, threads = batched_fft::most_threads::<$T>();)*
            $(static $converting_fused: Converting<OverlapSaveArguments<$T>, <$T as Number>::Real> = overlap_save::converting::<_, _, $fa, $fb, $fc, { per_vector::<$T>() }>,
                threads = $fb * $fc, resident = if size_of::<$T>() == 8 { 512 } else { 384 } / ($fb * $fc);)*
            $(static $image: ImageFftArguments<$T> = image_fft::<_, _, $ia, $ib, $ic, { per_vector::<$T>() }>, threads = $ib * $ic, resident = 2;
            static $box_mean: BoxMeanArguments<$T> = box_mean, threads = box_mean::most_threads::<$T>(), resident = 2;)?
            $(static $bank: BankArguments<$T> = bank::<_, _, $ba, $bb, $bc, { per_vector::<$T>() }>, threads = $bb * $bc, resident = 3;)*
            $(static $repair: RepairArguments<$T> = repair::<_, _, $ra, $rb, $rc, { per_vector::<$T>() }, { 16 / size_of::<$T>() }>,
                threads = $rb * $rc, resident = 256 / ($rb * $rc);)*
            static $split: PassArguments<$T> = split::<_, _, $radix>, threads = multipass::THREADS, resident = if size_of::<$T>() == size_of::<<$T as Number>::Real>() { 3 } else { 4 };
            static $merge: PassArguments<$T> = merge::<_, _, $radix>, threads = multipass::THREADS, resident = 3;
            static $gather: TransposeArguments<$T> = gather::<_, _, { 64 / size_of::<$T>() }>, threads = transpose::THREADS, resident = 4;
            static $scatter: TransposeArguments<$T> = scatter::<_, _, { 64 / size_of::<$T>() }>, threads = transpose::THREADS, resident = 4;
            static $pad: PaddedArguments<$T> = pad::<_, _, { padded::each::<$T>() }>, threads = padded::THREADS, resident = match size_of::<$T>() { 4 => 4, 8 => 3, _ => 2 };
            static $crop: PaddedArguments<$T> = crop::<_, _, { padded::each::<$T>() }>, threads = padded::THREADS, resident = 3;
        }

        #[doc = concat!("For `", stringify!($T), "` samples.")]
        #[cfg(not(target_arch = "nvptx64"))]
        pub static $set: SampleKernels<$T> = SampleKernels {
            overlap_save: &[$((Radices { a: $a, b: $b, c: $c }, &$fused)),*],
            batched_fft: &[$((Radices { a: $ta, b: $tb, c: $tc }, &$batched_fft)),*],
            converting_overlap_save: &[$((Radices { a: $fa, b: $fb, c: $fc }, &$converting_fused)),*],
            converting_batched_fft: &[$((Radices { a: $ca, b: $cb, c: $cc }, &$converting)),*],
            image_fft: &[$((Radices { a: $ia, b: $ib, c: $ic }, &$image))?],
            box_mean: [$(Some(&$box_mean),)? None][0],
            bank: &[$((Radices { a: $ba, b: $bb, c: $bc }, &$bank)),*],
            repair: &[$((Radices { a: $ra, b: $rb, c: $rc }, &$repair)),*],
            outer_radix: $radix,
            split: &$split,
            merge: &$merge,
            gather: &$gather,
            scatter: &$scatter,
            pad: &$pad,
            crop: &$crop,
            tables: &$tables,
        };
    )*};
}

sample_kernels! {
    FOR_F32: f32, TABLES_F32, outer radix 32 => SPLIT_F32 MERGE_F32 GATHER_F32 SCATTER_F32 PAD_F32 CROP_F32 {
        FFT_1024_F32 = 32 x 1 x 32, resident 16;
        FFT_4096_F32 = 32 x 8 x 16, resident 5;
        FFT_8192_F32 = 32 x 8 x 32, resident 2;
        FFT_16384_F32 = 32 x 32 x 16, resident 1;
    } {
        BATCHED_FFT_256_F32 = 16 x 1 x 16;
        BATCHED_FFT_512_F32 = 32 x 1 x 16;
        BATCHED_FFT_1024_F32 = 32 x 1 x 32;
        BATCHED_FFT_2048_F32 = 32 x 4 x 16;
        BATCHED_FFT_4096_F32 = 32 x 8 x 16;
    } converting {
        CONVERTING_FFT_4096_F32 = 32 x 8 x 16;
    } {
        CONVERTING_BATCHED_FFT_1024_F32 = 32 x 1 x 32;
        CONVERTING_BATCHED_FFT_4096_F32 = 32 x 8 x 16;
    } {
        BANK_4096_F32 = 32 x 8 x 16;
    } {
        REPAIR_1024_F32 = 32 x 1 x 32;
        REPAIR_4096_F32 = 32 x 8 x 16;
    } {
        IMAGE_FFT_F32 = 32 x 8 x 32;
        BOX_MEAN_F32;
    }
    FOR_C32: C32, TABLES_F32, outer radix 32 => SPLIT_C32 MERGE_C32 GATHER_C32 SCATTER_C32 PAD_C32 CROP_C32 {
        FFT_1024_C32 = 32 x 1 x 32, resident 16;
        FFT_4096_C32 = 32 x 8 x 16, resident 4;
        FFT_8192_C32 = 32 x 8 x 32, resident 2;
        FFT_16384_C32 = 32 x 32 x 16, resident 1;
    } {
        BATCHED_FFT_256_C32 = 16 x 1 x 16;
        BATCHED_FFT_512_C32 = 32 x 1 x 16;
        BATCHED_FFT_1024_C32 = 32 x 1 x 32;
        BATCHED_FFT_2048_C32 = 32 x 4 x 16;
        BATCHED_FFT_4096_C32 = 32 x 8 x 16;
    } converting {
        CONVERTING_FFT_4096_C32 = 32 x 8 x 16;
    } {} {
        BANK_4096_C32 = 32 x 8 x 16;
    } {
        REPAIR_1024_C32 = 32 x 1 x 32;
        REPAIR_4096_C32 = 32 x 8 x 16;
    }
    FOR_F64: f64, TABLES_F64, outer radix 16 => SPLIT_F64 MERGE_F64 GATHER_F64 SCATTER_F64 PAD_F64 CROP_F64 {
        FFT_2048_F64 = 16 x 8 x 16, resident 4;
        FFT_4096_F64 = 16 x 16 x 16, resident 2;
        FFT_8192_F64 = 32 x 16 x 16, resident 1;
    } {
        BATCHED_FFT_256_F64 = 16 x 1 x 16;
        BATCHED_FFT_512_F64 = 16 x 4 x 8;
        BATCHED_FFT_2048_F64 = 16 x 8 x 16;
    } converting {
        CONVERTING_FFT_2048_F64 = 16 x 8 x 16;
        CONVERTING_FFT_4096_F64 = 16 x 16 x 16;
    } {
        CONVERTING_BATCHED_FFT_512_F64 = 16 x 4 x 8;
        CONVERTING_BATCHED_FFT_2048_F64 = 16 x 8 x 16;
    } {
        BANK_2048_F64 = 16 x 8 x 16;
    } {
        REPAIR_512_F64 = 16 x 4 x 8;
        REPAIR_2048_F64 = 16 x 8 x 16;
    } {
        IMAGE_FFT_F64 = 16 x 16 x 16;
        BOX_MEAN_F64;
    }
    FOR_C64: C64, TABLES_F64, outer radix 16 => SPLIT_C64 MERGE_C64 GATHER_C64 SCATTER_C64 PAD_C64 CROP_C64 {
        FFT_2048_C64 = 16 x 8 x 16, resident 4;
        FFT_4096_C64 = 16 x 16 x 16, resident 2;
        FFT_8192_C64 = 32 x 16 x 16, resident 1;
    } {
        BATCHED_FFT_256_C64 = 16 x 1 x 16;
        BATCHED_FFT_512_C64 = 16 x 4 x 8;
        BATCHED_FFT_2048_C64 = 16 x 8 x 16;
    } converting {
        CONVERTING_FFT_2048_C64 = 16 x 8 x 16;
    } {} {
        BANK_2048_C64 = 16 x 8 x 16;
    } {
        REPAIR_512_C64 = 16 x 4 x 8;
        REPAIR_2048_C64 = 16 x 8 x 16;
    }
}

/// The kernels of recursive filters, which compute in `T`.
#[cfg(not(target_arch = "nvptx64"))]
#[allow(missing_docs, reason = "each field is the kernel of that name")]
pub struct RecursionKernels<T: crate::Number + 'static> {
    pub cascade: CascadeKernels<T>,
    pub section_tables: &'static Kernel<SectionTablesArguments<T>>,
    pub feed_forward: &'static Kernel<LaggedArguments<T>>,
    pub feed_back: &'static Kernel<LaggedArguments<T>>,
}

/// The kernels of a cascade, each with the lines that a block takes.
#[cfg(not(target_arch = "nvptx64"))]
pub type CascadeKernels<T> = &'static [(usize, &'static Kernel<CascadeArguments<T>>)];

macro_rules! cascade_kernels {
    ($($set:ident: $T:ty { $($cascade:ident = $width:literal wide;)* })*) => {$(
        kernels! {
            $(static $cascade: CascadeArguments<$T> = cascade::<_, _, { cascade::thread_len::<$T>() }, $width>,
                threads = cascade::THREADS, resident = cascade::resident::<$T>();)*
        }

        #[doc = concat!("For `", stringify!($T), "`.")]
        #[cfg(not(target_arch = "nvptx64"))]
        pub static $set: CascadeKernels<$T> = &[$(($width, &$cascade)),*];
    )*};
}

cascade_kernels! {
    CASCADES_F32: f32 {
        CASCADE_1_F32 = 1 wide;
        CASCADE_2_F32 = 2 wide;
        CASCADE_8_F32 = 8 wide;
        CASCADE_32_F32 = 32 wide;
    }
    CASCADES_F64: f64 {
        CASCADE_1_F64 = 1 wide;
        CASCADE_2_F64 = 2 wide;
        CASCADE_8_F64 = 8 wide;
        CASCADE_32_F64 = 32 wide;
    }
    CASCADES_C64: C64 {
        CASCADE_1_C64 = 1 wide;
        CASCADE_8_C64 = 8 wide;
    }
}

macro_rules! recursion_kernels {
    ($($set:ident: $T:ty => $cascades:ident $tables:ident $feed_forward:ident $feed_back:ident;)*) => {$(
        kernels! {
            static $tables: SectionTablesArguments<$T> = section_tables, threads = section_tables::THREADS;
            static $feed_forward: LaggedArguments<$T> = feed_forward, threads = difference::THREADS, resident = 4;
            static $feed_back: LaggedArguments<$T> = feed_back, threads = difference::THREADS, resident = 4;
        }

        #[doc = concat!("For `", stringify!($T), "`.")]
        #[cfg(not(target_arch = "nvptx64"))]
        pub static $set: RecursionKernels<$T> = RecursionKernels {
            cascade: $cascades, section_tables: &$tables, feed_forward: &$feed_forward, feed_back: &$feed_back,
        };
    )*};
}

recursion_kernels! {
    RECURSION_F64: f64 => CASCADES_F64 SECTION_TABLES_F64 FEED_FORWARD_F64 FEED_BACK_F64;
    RECURSION_C64: C64 => CASCADES_C64 SECTION_TABLES_C64 FEED_FORWARD_C64 FEED_BACK_C64;
}

/// The kernels that load frames.
#[cfg(not(target_arch = "nvptx64"))]
#[allow(missing_docs, reason = "each field is the kernel of that name")]
pub struct FrameKernels<R: 'static> {
    pub spectra: &'static Kernel<SpectraArguments<R>>,
    pub power_of_two: Option<&'static Kernel<SpectraArguments<R>>>,
    pub sum_trends: &'static Kernel<StagedArguments<R>>,
    pub cut_frames: &'static Kernel<StagedArguments<R>>,
    pub emit_rows: &'static Kernel<StagedArguments<R>>,
}

macro_rules! frame_kernels {
    ($($set:ident: $R:ty, $converts:literal, $resident:literal => $spectra:ident $trends:ident $cut:ident $emit:ident $($power_of_two:ident)?;)*) => {$(
        kernels! {
            static $spectra: SpectraArguments<$R> = spectra::<_, _, $converts>, threads = dft::THREADS, resident = $resident;
            $(static $power_of_two: SpectraArguments<$R> = power_of_two_spectra::<_, _, { per_vector::<$R>() }, $converts>, threads = dft::THREADS, resident = $resident;)?
            static $trends: StagedArguments<$R> = sum_trends::<_, _, $converts>, threads = dft::THREADS, resident = $resident;
            static $cut: StagedArguments<$R> = cut_frames::<_, _, $converts>, threads = dft::THREADS, resident = $resident;
            static $emit: StagedArguments<$R> = emit_rows::<_, _, $converts>, threads = dft::THREADS, resident = $resident;
        }

        #[cfg(not(target_arch = "nvptx64"))]
        static $set: FrameKernels<$R> =
            FrameKernels { spectra: &$spectra, power_of_two: [$(Some(&$power_of_two),)? None][0], sum_trends: &$trends, cut_frames: &$cut, emit_rows: &$emit };
    )*};
}

frame_kernels! {
    FRAMES_F32: f32, false, 3 => SPECTRA_F32 SUM_TRENDS_F32 CUT_FRAMES_F32 EMIT_ROWS_F32 POWER_OF_TWO_SPECTRA_F32;
    FRAMES_F64: f64, false, 2 => SPECTRA_F64 SUM_TRENDS_F64 CUT_FRAMES_F64 EMIT_ROWS_F64 POWER_OF_TWO_SPECTRA_F64;
    CONVERTING_FRAMES_F32: f32, true, 2 =>
        CONVERTING_SPECTRA_F32 CONVERTING_SUM_TRENDS_F32 CONVERTING_CUT_FRAMES_F32 CONVERTING_EMIT_ROWS_F32 CONVERTING_POWER_OF_TWO_SPECTRA_F32;
    CONVERTING_FRAMES_F64: f64, true, 2 =>
        CONVERTING_SPECTRA_F64 CONVERTING_SUM_TRENDS_F64 CONVERTING_CUT_FRAMES_F64 CONVERTING_EMIT_ROWS_F64;
}

/// The kernels for spectra in one precision.
#[cfg(not(target_arch = "nvptx64"))]
#[allow(missing_docs, reason = "each field is the kernel of that name")]
pub struct SpectralKernels<R: 'static> {
    /// For samples that are stored as they are.
    pub plain: &'static FrameKernels<R>,
    /// For those of any format, which takes more registers.
    pub converting: &'static FrameKernels<R>,
    pub analytic: &'static Kernel<SpectraArguments<R>>,
    pub transform: &'static Kernel<TransformArguments<R>>,
    pub sum_branches: &'static Kernel<SumArguments<R>>,
    pub weigh_bands: &'static Kernel<BandArguments<R>>,
    pub add_rows: &'static Kernel<MeanArguments<R>>,
    pub pack_bins: &'static Kernel<InverseArguments<R>>,
    pub overlap_add: &'static Kernel<InverseArguments<R>>,
}

macro_rules! spectral_kernels {
    ($($set:ident: $R:ty, [$transforms:literal, $sums:literal] => $plain:ident $converting:ident
        $analytic:ident $transform:ident $branches:ident $weigh:ident $add:ident $pack:ident $overlap:ident;)*) => {$(
        kernels! {
            static $analytic: SpectraArguments<$R> = power_of_two_analytic::<_, _, { per_vector::<$R>() }>, threads = dft::THREADS, resident = 8 / size_of::<$R>() as u32;
            static $transform: TransformArguments<$R> = transform, threads = dft::THREADS, resident = $transforms;
            static $branches: SumArguments<$R> = sum_branches, threads = branches::THREADS, resident = $sums;
            static $weigh: BandArguments<$R> = weigh_bands, threads = dft::THREADS, resident = 4;
            static $add: MeanArguments<$R> = add_rows, threads = dft::THREADS, resident = 4;
            static $pack: InverseArguments<$R> = pack_bins, threads = dft::THREADS, resident = 4;
            static $overlap: InverseArguments<$R> = overlap_add, threads = dft::THREADS, resident = 4;
        }

        #[doc = concat!("For `", stringify!($R), "`.")]
        #[cfg(not(target_arch = "nvptx64"))]
        pub static $set: SpectralKernels<$R> = SpectralKernels {
            plain: &$plain, converting: &$converting, analytic: &$analytic, transform: &$transform, sum_branches: &$branches,
            weigh_bands: &$weigh, add_rows: &$add, pack_bins: &$pack, overlap_add: &$overlap,
        };
    )*};
}

spectral_kernels! {
    SPECTRAL_F32: f32, [3, 4] => FRAMES_F32 CONVERTING_FRAMES_F32
        POWER_OF_TWO_ANALYTIC_F32 TRANSFORM_F32 SUM_BRANCHES_F32 WEIGH_BANDS_F32 ADD_ROWS_F32 PACK_BINS_F32 OVERLAP_ADD_F32;
    SPECTRAL_F64: f64, [2, 2] => FRAMES_F64 CONVERTING_FRAMES_F64
        POWER_OF_TWO_ANALYTIC_F64 TRANSFORM_F64 SUM_BRANCHES_F64 WEIGH_BANDS_F64 ADD_ROWS_F64 PACK_BINS_F64 OVERLAP_ADD_F64;
}

kernels! {
    /// The smallest windows, for keys of up to 32 bits.
    pub static NETWORKS_SMALL_32: NetworkArguments = networks::<_, u32, Small>, threads = rank::THREADS, resident = 4;
    /// The smallest windows, for keys of 64 bits.
    pub static NETWORKS_SMALL_64: NetworkArguments = networks::<_, u64, Small>, threads = rank::THREADS, resident = 3;
    /// The next medians, for keys of up to 32 bits.
    pub static NETWORKS_MEDIUM_32: NetworkArguments = networks::<_, u32, Medium>, threads = rank::THREADS, resident = 3;
    /// The next medians, for keys of 64 bits.
    pub static NETWORKS_MEDIUM_64: NetworkArguments = networks::<_, u64, Medium>, threads = rank::THREADS, resident = 2;
    /// The largest medians that have a network, for keys of up to 32 bits.
    pub static NETWORKS_LARGE_32: NetworkArguments = networks::<_, u32, Large>, threads = rank::THREADS, resident = 2;
    /// The maximum of keys of up to 32 bits.
    pub static MAXIMUM_32: MaximumArguments = maximum::<_, u32, { maximum::RUN }>, threads = rank::THREADS, resident = 4;
    /// The maximum of those over long boxes.
    pub static MAXIMUM_LONG_32: MaximumArguments = maximum::<_, u32, { maximum::LONG_RUN }>, threads = rank::THREADS, resident = 2;
    /// The maximum of keys of 64 bits.
    pub static MAXIMUM_64: MaximumArguments = maximum::<_, u64, { maximum::RUN }>, threads = rank::THREADS, resident = 3;
    /// Any rank of any keys.
    pub static SELECT: SelectArguments = select, threads = rank::THREADS, resident = 3;
}

kernels! {
    /// Splits a signal into a power of two of bands, or begins to.
    pub static CHANNELIZE_F32: ChannelizeArguments<f32> = channelize, threads = channelize::THREADS;
    /// Ends the transforms that [`CHANNELIZE_F32`] began.
    pub static FINISH_BANDS_F32: FinishArguments<f32> = finish, threads = channelize::FINISH_THREADS, resident = 2;
    /// Resamples `f32` by any ratio.
    pub static RESAMPLE_F32: ResampleArguments<f32> = resample::<_, _, 4>, threads = resample::THREADS, resident = 3;
    /// Resamples `f64` by any ratio.
    pub static RESAMPLE_F64: ResampleArguments<f64> = resample::<_, _, 2>, threads = resample::THREADS, resident = 2;
    /// Resamples `Complex<f32>` by any ratio.
    pub static RESAMPLE_C32: ResampleArguments<C32> = resample::<_, _, 4>, threads = resample::THREADS, resident = 2;
    /// Resamples `Complex<f64>` by any ratio.
    pub static RESAMPLE_C64: ResampleArguments<C64> = resample::<_, _, 2>, threads = resample::THREADS, resident = 2;
    /// Evaluates a polynomial in `f32`.
    pub static POLYVAL_F32: PolyvalArguments<f32> = polyval::<_, _, 4>, threads = polyval::THREADS, resident = 8;
    /// Evaluates a polynomial in `f64`.
    pub static POLYVAL_F64: PolyvalArguments<f64> = polyval::<_, _, 2>, threads = polyval::THREADS, resident = 8;
    /// Does nothing, to measure the cost of a launch.
    pub static EMPTY: u32 = |_, _| (), threads = 32;
}
