//! Overriding the planner.

/// Overrides for the choice of GPU kernels.
#[derive(Clone, Debug)]
pub struct Tuning {
    /// A kernel that every call must use, by name.
    pub kernel: Option<&'static str>,
    /// The scratch memory that a call may take, unless the filter's length alone needs more. A kernel of
    /// several dimensions may take four times that.
    pub scratch_bytes: usize,
}

impl Default for Tuning {
    fn default() -> Self {
        Self { kernel: None, scratch_bytes: 256 << 20 }
    }
}
