//! A channelizer, for lines of any length.

use super::bands::Bands;
use super::call::BandsCall;
use crate::array::{Filter, PerAxis};
use crate::error::{Error, Result};
use crate::exec::{AnyCall, Arrays, Operation, any_call};
use crate::ops::fir::line::LineFilter;
use crate::size;

#[derive(Debug)]
pub(crate) struct FilterBank {
    pub prototype: LineFilter,
    pub bands: usize,
}

impl Operation for FilterBank {
    fn types(&self) -> &Filter {
        self.prototype.types()
    }

    /// The output is `[frames, bands]`.
    fn output_shape(&self, shape: &[usize], _: Option<usize>) -> Result<PerAxis<usize>> {
        let &[samples] = shape else {
            let what = format!("a signal of {} axes", shape.len());
            return Err(Error::unsupported(what, "a channelizer takes one"));
        };
        let (frames, bytes) =
            (self.prototype.geometry.length(samples)?, self.types().sample_bytes());
        size::product("the output's size in bytes", &[frames, self.bands, bytes])?;
        Ok([frames, self.bands][..].into())
    }

    fn call(&self, arrays: &Arrays<'_>) -> Result<AnyCall<'_>> {
        self.output_shape(arrays.shape, None)?;
        let problem =
            self.prototype.settings().problem([1, arrays.shape[0], 1], arrays.conversion)?;
        let bands = Bands { problem, count: self.bands, first: 0 };
        Ok(any_call(BandsCall { prototype: &self.prototype.backends, bands }))
    }

    fn held_bytes(&self) -> usize {
        self.prototype.held_bytes()
    }
}
