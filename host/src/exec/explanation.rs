//! What a call will do.

use std::fmt;

use crate::array::Method;

/// Where and how a call runs. It prints as one line, whose wording may change between releases.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Explanation {
    pub(crate) device: String,
    pub(crate) method: Method,
    pub(crate) detail: String,
}

impl Explanation {
    /// The device, as a [`Device`](crate::Device) prints.
    pub fn device(&self) -> &str {
        &self.device
    }

    /// [`Method::Direct`] or [`Method::Fft`].
    pub fn method(&self) -> Method {
        self.method
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}, {}", self.device, self.method, self.detail)
    }
}
