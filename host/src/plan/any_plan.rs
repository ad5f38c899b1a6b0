//! An operation on a device, with the formats that it reads and writes.

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::array::{Conversion, Element, Filter, PerAxis, Scaling};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::exec::{AnyCall, Arrays, Call, Explanation, Operation};
use crate::runtime::Memory;
use crate::size;

/// Any filter, ready to run. Clones share its tables.
///
/// An `axis` is `None` for a plain slice, and for a filter with axes of its own.
#[derive(Clone)]
pub struct AnyPlan {
    device: Device,
    pub(super) shared: Arc<Shared>,
    pub(crate) conversion: Conversion,
}

pub(super) struct Shared {
    pub operation: Box<dyn Operation>,
    /// Whether a dropped handle's call may still be reading the tables, on another stream.
    pub has_foreign_readers: AtomicBool,
}

impl AnyPlan {
    pub(crate) fn new(operation: impl Operation, device: &Device) -> Self {
        let shared = Shared { operation: Box::new(operation), has_foreign_readers: false.into() };
        Self { device: device.clone(), shared: Arc::new(shared), conversion: Conversion::default() }
    }

    pub(crate) fn operation(&self) -> &dyn Operation {
        &*self.shared.operation
    }

    /// Its operation, if that is an `O`.
    pub(crate) fn downcast<O: Operation>(&self) -> Option<&O> {
        (self.operation() as &dyn Any).downcast_ref()
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// As [`Plan::reading`](crate::Plan::reading).
    pub fn reading(mut self, element: Element, scaling: Scaling) -> Result<Self> {
        self.conversion = self.conversion.reading(
            element,
            self.converting_types()?,
            scaling,
            self.operation().widens(element),
        )?;
        Ok(self)
    }

    /// As [`Plan::writing`](crate::Plan::writing).
    pub fn writing(mut self, element: Element, scaling: Scaling) -> Result<Self> {
        self.conversion = self.conversion.writing(
            element,
            self.converting_types()?,
            scaling,
            self.operation().widens(element),
        )?;
        Ok(self)
    }

    fn converting_types(&self) -> Result<&Filter> {
        let refusal = || {
            Error::unsupported(
                format!("converting for a {:?}", self.operation()),
                "plan it for the stored type",
            )
        };
        self.operation().converts().then(|| self.operation().types()).ok_or_else(refusal)
    }

    /// The memory that it keeps between calls, on the host and on a GPU together.
    pub fn held_bytes(&self) -> usize {
        self.operation().held_bytes()
    }

    /// The shape of the output, for an input of `shape`.
    pub fn output_shape(&self, shape: &[usize], axis: Option<usize>) -> Result<PerAxis<usize>> {
        let output = self.operation().output_shape(shape, axis)?;
        // `ndarray` limits this product even when another axis is empty.
        let lengths: PerAxis<usize> = output.iter().map(|&len| len.max(1)).collect();
        size::product("the number of outputs", &lengths)?;
        Ok(output)
    }

    /// Row-major arrays without gaps, in this plan's formats.
    pub(crate) fn arrays<'a>(&self, shape: &'a [usize], axis: Option<usize>) -> Arrays<'a> {
        Arrays { shape, axis, conversion: self.conversion, ..Arrays::default() }
    }

    pub(crate) fn call(&self, shape: &[usize], axis: Option<usize>) -> Result<AnyCall<'_>> {
        self.operation().call(&self.arrays(shape, axis))
    }

    /// The call for row-major arrays of so many elements, if those are their sizes.
    pub(super) fn call_on(
        &self,
        arrays: &Arrays<'_>,
        inputs: usize,
        outputs: usize,
    ) -> Result<AnyCall<'_>> {
        let call = self.operation().call(arrays)?;
        size::expect_shape(
            "the input",
            &[size::product("the input's size", arrays.shape)?],
            &[inputs],
        )?;
        size::expect_shape("the output", &[call.outputs()], &[outputs])?;
        Ok(call)
    }

    /// Filters host memory without gaps, whose axes lie in `order`, or else row-major.
    pub fn apply_bytes(
        &self,
        (shape, axis, order): (&[usize], Option<usize>, Option<&[usize]>),
        input: &[u8],
        output: &mut [u8],
    ) -> Result<()> {
        let call =
            self.call_on_bytes(&Arrays { order, ..self.arrays(shape, axis) }, input, output)?;
        call.apply(&self.device.0, input, output)
    }

    /// [`AnyPlan::call_on`] for arrays in this plan's formats.
    pub(crate) fn call_on_bytes(
        &self,
        arrays: &Arrays<'_>,
        input: &[u8],
        output: &[u8],
    ) -> Result<AnyCall<'_>> {
        let sizes = self.conversion.sizes(self.operation().types());
        self.call_on(arrays, input.len() / sizes.input, output.len() / sizes.output)
    }

    /// Says where and how a call on host memory runs.
    pub fn explain(&self, shape: &[usize], axis: Option<usize>) -> Result<Explanation> {
        let call = self.call_to_explain(shape, axis)?;
        call.explain(call.choose(&self.device.0))
    }

    /// Says how a call on the device's own memory runs.
    pub fn explain_enqueue(&self, shape: &[usize], axis: Option<usize>) -> Result<Explanation> {
        self.call_to_explain(shape, axis)?.explain(self.device.queue())
    }

    /// An empty call is explained as the smallest that is not.
    fn call_to_explain(&self, shape: &[usize], axis: Option<usize>) -> Result<AnyCall<'_>> {
        if axis.is_some() {
            self.output_shape(shape, axis)?;
        }
        let smallest = |(number, &len): (usize, &usize)| match len {
            0 if number == axis.unwrap_or(0) => self.operation().shortest_line(),
            _ => len.max(1),
        };
        self.call(&shape.iter().enumerate().map(smallest).collect::<PerAxis<_>>(), axis)
    }

    /// The size of a workspace for a call, wherever it starts.
    pub fn workspace_bytes(&self, shape: &[usize], axis: Option<usize>) -> Result<usize> {
        self.workspace_bytes_of(&*self.call(shape, axis)?)
    }

    pub(super) fn workspace_bytes_of(&self, call: &dyn Call) -> Result<usize> {
        let Some(queue) = self.device.queue() else { return Ok(0) };
        let bytes = call.requirements(&queue.allocator)?.scratch_bytes;
        Ok(if bytes == 0 { 0 } else { bytes + Memory::ALIGNMENT - 1 })
    }
}

impl fmt::Debug for AnyPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} on {:?}", self.operation(), self.device)
    }
}
