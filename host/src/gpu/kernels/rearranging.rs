//! The ways for plain samples, those through scratch memory included.

use super::family::families;
use super::{by_phase, list, staged};
use crate::problem::Problem;

families! {
    /// A recipe that may rearrange the arrays in scratch memory.
    Rearranging: list::InPlace, staged::Staged if is_plain, by_phase::ByPhase if is_plain
}

fn is_plain(problem: &Problem) -> bool {
    problem.conversion.is_none()
}
