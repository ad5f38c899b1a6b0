//! The lists of families: those that filter arrays where they lie, and those that wrap others.

use std::fmt;

use firnace_kernels::Plain;
use firnace_kernels::block::segment::Packed;

use super::family::{Family, Kernels, Offer, cheapest};
use super::{
    banded, bank, by_phase, column, converted, decimate, direct, folded, multipass, overlap_save,
    polyphase, simple, staged, teams,
};
use crate::error::Result;
use crate::gpu::call::Call;
use crate::problem::{Method, Problem};

macro_rules! families {
    ($(#[$attribute:meta])* $name:ident: $($file:ident::$family:ident $(if $applies:expr)?),* $(,)?) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug)]
        pub enum $name {
            $($family($file::$family)),*
        }

        impl Family for $name {
            fn offer<T: Packed, H: Plain>(
                kernels: &Kernels<T, H>,
                problem: &Problem,
                scratch_bytes: usize,
            ) -> Offer<Self> {
                cheapest([$(
                    (true $(&& $applies(problem))?)
                        .then(|| $file::$family::offer(kernels, problem, scratch_bytes))
                        .flatten()
                        .map(|(recipe, cycles)| (Self::$family(recipe), cycles))
                ),*])
            }

            fn launch<T: Packed, H: Plain>(&self, kernels: &Kernels<T, H>, call: &Call<'_>) -> Result<()> {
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

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self { $(Self::$family(recipe) => recipe.fmt(f)),* }
            }
        }
    };
}

families! {
    /// A recipe that reads and writes the call's own arrays.
    InPlace:
    simple::Simple,
    direct::Direct,
    decimate::Decimate,
    polyphase::Polyphase,
    banded::Banded,
    folded::Folded,
    column::Column,
    overlap_save::OverlapSave,
    teams::Teams,
    bank::Bank,
    multipass::Multipass,
}

families! {
    /// One that may rearrange them in scratch memory.
    Rearranging: self::InPlace, staged::Staged if is_plain, by_phase::ByPhase if is_plain
}

families! {
    /// One that may also convert them there.
    AnyWay: self::Rearranging, converted::Converted if converts
}

fn is_plain(problem: &Problem) -> bool {
    problem.conversion.is_none()
}

fn converts(problem: &Problem) -> bool {
    !is_plain(problem)
}
