//! What every backend of a rank filter computes.

use firnace_kernels::thread::keys::Keys;

use super::window::Window;

pub(super) struct Selection {
    /// Its axes are in the order of the array's, and are longer than 1 unless there is just one.
    pub window: Window,
    /// The number of the key to give. For the minimum the keys are reversed, so that is a maximum too.
    pub rank: usize,
    pub keys: Keys,
    /// Whether keys above the largest are left out. A maximum has no need, since its NaNs can lie at the bottom.
    pub omits_nan: bool,
}

impl Selection {
    pub fn is_maximum(&self) -> bool {
        self.rank + 1 == self.window.count()
    }
}
