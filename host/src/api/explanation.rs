//! What a call will do.

use std::fmt;

use crate::dispatch::{Task, name_of};
use crate::error::Result;
use crate::gpu::Queue;
use crate::problem::Method;

/// Where and how a call runs. It prints as one line, whose wording may change between releases.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Explanation {
    pub(crate) device: String,
    pub(crate) method: Method,
    pub(crate) detail: String,
}

impl Explanation {
    pub(super) fn of(task: &Task, queue: Option<&Queue>) -> Result<Self> {
        let (method, detail) = task.explain(queue)?;
        Ok(Self { device: name_of(queue).to_owned(), method, detail })
    }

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
