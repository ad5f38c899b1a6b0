//! The class `Plan`.

use std::sync::Arc;

use firnace::{Device, binding};
use pyo3::prelude::*;

use crate::card::{Handle, Span, card};
use crate::design::{Job, Taps};
use crate::driver::card_in_use;
use crate::error::{Result, invalid};
use crate::filter::{self, Filter};
use crate::host::HostArray;
use crate::interrupt::OnInterrupt::{Abandon, Wait};

/// `"auto"`, `"cpu"`, or the number of a card.
#[derive(FromPyObject)]
pub enum Place {
    Card(usize),
    Named(String),
}

impl Place {
    pub fn device(&self) -> Result<Device> {
        match self {
            &Self::Card(ordinal) => Ok(Device::cuda(ordinal)?),
            // Starting CUDA would take the card away from any child that is forked later.
            Self::Named(name) if name == "auto" => Ok(binding::auto_device(card_in_use)),
            Self::Named(name) if name == "cpu" => Ok(Device::cpu()),
            Self::Named(name) => Err(invalid(format!("there is no device '{name}'"))),
        }
    }
}

/// A call that `is_long` can be interrupted.
#[pyclass(frozen, module = "firnace._native")]
pub struct Plan {
    filter: Arc<dyn Filter>,
    job: Job,
    place: Place,
}

#[pymethods]
impl Plan {
    #[new]
    fn new(
        py: Python<'_>,
        job: Job,
        taps: Option<Taps>,
        place: Place,
        is_long: bool,
    ) -> Result<Self> {
        Abandon.if_long(is_long).run(py, move || {
            let device = place.device()?;
            let filter = filter::plan(&job, &job.design(taps.as_ref(), &device)?, &device)?.into();
            Ok(Self { filter, job, place })
        })
    }

    /// The memory that it keeps between calls, on the host and on a card together.
    fn held_bytes(&self, py: Python<'_>) -> usize {
        py.detach(|| self.filter.held_bytes())
    }

    /// An output that `is_new` is the package's own until the call returns.
    fn apply(
        &self,
        py: Python<'_>,
        shape: Vec<usize>,
        input: HostArray,
        mut output: HostArray,
        is_new: bool,
        is_long: bool,
    ) -> Result<()> {
        let (filter, on_interrupt) = (self.filter.clone(), if is_new { Abandon } else { Wait });
        // The arrays come back, so that they are released under the GIL.
        let arrays = on_interrupt.if_long(is_long).run(py, move || {
            filter.apply(&shape, input.bytes(), output.bytes_mut()?).map(|()| (input, output))
        });
        arrays.map(drop)
    }

    fn explain(&self, py: Python<'_>, shape: Vec<usize>, is_on_card: bool) -> Result<String> {
        let filter = self.filter.clone();
        Abandon.run(py, move || Ok(filter.explain(&shape, is_on_card)?.to_string()))
    }

    fn reach(&self, py: Python<'_>) -> Result<usize> {
        let filter = self.filter.clone();
        Abandon.run(py, move || filter.reach())
    }

    /// A handle for arrays of `shape` that give `outputs`.
    fn prepare(
        &self,
        py: Python<'_>,
        shape: Vec<usize>,
        outputs: usize,
        is_long: bool,
    ) -> Result<Handle> {
        let Place::Card(ordinal) = self.place else { return Err(invalid("it needs a card")) };
        let (filter, samples) = (self.filter.clone(), shape.iter().product());
        let (ready, device) = Abandon.if_long(is_long).run(py, move || {
            let device = card(ordinal)?;
            let nowhere = Span { address: 1, len: filter.workspace_bytes(&shape)? };
            // SAFETY: preparing queues nothing that touches it, and each call brings its own.
            Ok((filter.prepare(&shape, unsafe { nowhere.view_mut(device) }?)?, device))
        })?;
        Ok(Handle::new(ready, device, [samples, outputs], &self.job))
    }
}

/// Gives freed host memory back to the system. glibc keeps what lies between live blocks.
#[pyfunction]
pub fn trim_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it touches only memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Frees the device memory that host calls share, and gives all that was freed back to the driver.
#[pyfunction]
pub fn trim_cards(py: Python<'_>) -> Result<()> {
    Ok(py.detach(binding::trim_cards)?)
}
