//! The list of families that filter arrays where they lie.

use std::fmt;

use firnace_kernels::Plain;
use firnace_kernels::block::segment::Packed;

use super::family::{Family, Kernels, Offer, cheapest};
use super::{
    banded, bank, batched_fft, box_mean, column, decimate, direct, multipass, overlap_save,
    polyphase, simple, split_sum, stencil, strided,
};
use crate::array::Method;
use crate::error::Result;
use crate::ops::fir::gpu::call::DeviceProblem;
use crate::ops::fir::problem::Problem;

macro_rules! families {
    ($($file:ident::$family:ident,)*) => {
        /// A recipe that reads and writes the call's own arrays: the cheapest that any family offers.
        #[derive(Clone, Copy, Debug)]
        pub enum LineKernel {
            $($family($file::$family)),*
        }

        impl Family for LineKernel {
            fn offer<T: Packed, H: Plain>(
                kernels: &Kernels<T, H>,
                problem: &Problem,
                scratch_bytes: usize,
            ) -> Offer<Self> {
                cheapest([$(
                    $file::$family::offer(kernels, problem, scratch_bytes)
                        .map(|(recipe, cycles)| (Self::$family(recipe), cycles))
                ),*])
            }

            fn launch<T: Packed, H: Plain>(
                &self,
                kernels: &Kernels<T, H>,
                call: &DeviceProblem<'_>,
            ) -> Result<()> {
                match self { $(Self::$family(recipe) => recipe.launch(kernels, call)),* }
            }

            fn method(&self) -> Method {
                match self { $(Self::$family(recipe) => recipe.method()),* }
            }

            fn scratch_bytes(&self) -> usize {
                match self { $(Self::$family(recipe) => recipe.scratch_bytes()),* }
            }

            fn table_bytes(&self, problem: &Problem) -> usize {
                match self { $(Self::$family(recipe) => recipe.table_bytes(problem)),* }
            }
        }

        impl fmt::Display for LineKernel {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self { $(Self::$family(recipe) => recipe.fmt(f)),* }
            }
        }
    };
}

families! {
    simple::Simple,
    direct::Direct,
    box_mean::BoxMean,
    strided::Strided,
    decimate::Decimate,
    polyphase::Polyphase,
    banded::Banded,
    split_sum::SplitSum,
    column::Column,
    stencil::Stencil,
    overlap_save::OverlapSave,
    batched_fft::BatchedFft,
    bank::Bank,
    multipass::Multipass,
}
