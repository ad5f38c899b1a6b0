//! The class `Call`: a plan on arrays of one shape and layout.

use std::sync::{Arc, Mutex, PoisonError};

use firnace::binding::{self, AnyHandle, AnyPlan};
use firnace::{Device, DeviceViewMut};
use pyo3::prelude::*;

use crate::design::{Design, size_of};
use crate::driver::raw;
use crate::error::{Result, invalid};
use crate::host::{HostArray, typed_mut};
use crate::interrupt::OnInterrupt::{Abandon, Wait};

/// Both arrays have no gaps.
struct Layout {
    shape: Vec<usize>,
    axis: Option<usize>,
    order: Option<Vec<usize>>,
}

impl Layout {
    fn borrowed(&self) -> (&[usize], Option<usize>, Option<&[usize]>) {
        (&self.shape, self.axis, self.order.as_deref())
    }
}

enum Arrays {
    OnHost(AnyPlan),
    OnCard(Box<OnCard>),
}

struct OnCard {
    handle: Mutex<AnyHandle>,
    device: Device,
    /// Of the input's, the output's and the taps' elements.
    sizes: [u64; 3],
    taps_pitch: usize,
}

#[pyclass(frozen, module = "firnace._native")]
pub struct Call {
    arrays: Arrays,
    layout: Arc<Layout>,
    is_long: bool,
    #[pyo3(get)]
    output_shape: Vec<usize>,
    #[pyo3(get)]
    workspace_bytes: usize,
}

impl Call {
    /// `strides` count elements, and are those of an input that is not row-major.
    pub fn new(
        py: Python<'_>,
        (plan, design): (&AnyPlan, &Design),
        shape: Vec<usize>,
        strides: Option<Vec<isize>>,
        is_on_card: bool,
    ) -> Result<Self> {
        let axis = design.axis();
        let output_shape = plan.output_shape(&shape, axis)?.to_vec();
        let order = strides.map(|strides| plan.axis_order(&[(&shape, &strides)], axis).to_vec());
        let order = order.filter(|order| !order.is_sorted());
        let is_long =
            [&shape, &output_shape].iter().any(|all| design.is_long(all.iter().product()));
        let (layout, plan) = (Arc::new(Layout { shape, axis, order }), plan.clone());
        if !is_on_card {
            return Ok(Self {
                arrays: Arrays::OnHost(plan),
                layout,
                is_long,
                output_shape,
                workspace_bytes: 0,
            });
        }

        let (device, given, types) = (plan.device().clone(), layout.clone(), &design.1);
        let prepare = move || Ok(AnyHandle::without_workspace(&plan, given.borrowed())?);
        let handle = Abandon.if_long(is_long).run(py, prepare)?;
        let size = |name: &str| size_of(name).map(|size| size as u64);
        let sizes = [size(&types.reads)?, size(&types.writes)?, size(&types.taps)?];
        let (workspace_bytes, taps_pitch) = (handle.workspace_bytes(), design.row_len());
        let arrays =
            Arrays::OnCard(OnCard { handle: handle.into(), device, sizes, taps_pitch }.into());
        Ok(Self { arrays, layout, is_long, output_shape, workspace_bytes })
    }
}

#[pymethods]
impl Call {
    /// The axes of both arrays as they must lie in memory, the slowest first, unless that is row-major.
    #[getter]
    fn order(&self) -> Option<Vec<usize>> {
        self.layout.order.clone()
    }

    /// The memory that its plan keeps between calls, on the host and on a GPU together.
    fn held_bytes(&self, py: Python<'_>) -> usize {
        py.detach(|| match &self.arrays {
            Arrays::OnHost(plan) => plan.held_bytes(),
            Arrays::OnCard(card) => {
                card.handle.lock().unwrap_or_else(PoisonError::into_inner).held_bytes()
            }
        })
    }

    /// Gives its plan's bytes afterwards. An output that `is_new` is the package's own until then, as
    /// a `state` always is.
    fn apply(
        &self,
        py: Python<'_>,
        input: HostArray,
        mut output: HostArray,
        is_new: bool,
        mut state: Option<HostArray>,
    ) -> Result<usize> {
        let Arrays::OnHost(plan) = &self.arrays else {
            return Err(invalid("the call is for a GPU"));
        };
        let (plan, layout) = (plan.clone(), self.layout.clone());
        // The arrays come back, so that they are released under the GIL.
        let outcome =
            if is_new { Abandon } else { Wait }.if_long(self.is_long).run(py, move || {
                let (layout, from, to) = (layout.borrowed(), input.bytes(), output.bytes_mut()?);
                match &mut state {
                    Some(state) => binding::apply_bytes_with_state(
                        &plan,
                        layout,
                        from,
                        to,
                        typed_mut(state.bytes_mut()?)?,
                    ),
                    None => plan.apply_bytes(layout, from, to),
                }?;
                Ok((plan.held_bytes(), input, output, state))
            });
        outcome.map(|(bytes, ..)| bytes)
    }

    /// Queues it on another library's stream and memory, after new taps if there are any. The third array is
    /// the state of a plan that has one.
    fn enqueue(
        &self,
        py: Python<'_>,
        stream: usize,
        arrays: [u64; 3],
        workspace: u64,
        taps: Option<u64>,
    ) -> Result<()> {
        let Arrays::OnCard(card) = &self.arrays else {
            return Err(invalid("the call is for the host"));
        };
        let mut addresses = arrays.into_iter().take(2).chain(taps).zip(card.sizes);
        if let Some((address, size)) =
            addresses.find(|&(address, size)| address == 0 || address % size != 0)
        {
            return Err(invalid(format!(
                "an array of elements of {size} bytes lies at {address:#x}"
            )));
        }
        // SAFETY: the package gives arrays of the call's types and shapes. The stream is the current one of
        // the library that owns them, which reuses memory in that stream's order. A graph that captures the
        // call keeps it alive.
        py.detach(|| unsafe {
            let mut handle = card.handle.lock().unwrap_or_else(PoisonError::into_inner);
            handle.set_workspace(DeviceViewMut::from_raw(
                &card.device,
                workspace,
                self.workspace_bytes,
            )?)?;
            if let Some(address) = taps {
                handle.set_taps_at(Some(raw(stream)), address, card.taps_pitch)?;
            }
            Ok(handle.enqueue_on(raw(stream), arrays)?)
        })
    }
}
