//! The list of families that filter arrays where they lie.

use super::family::families;
use super::{
    banded, bank, column, decimate, direct, folded, multipass, overlap_save, polyphase, simple,
    teams,
};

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
