//! The class `Plan`.

use std::sync::LazyLock;

use firnace::Device;
use pyo3::prelude::*;

use crate::card::{Handle, Span, card};
use crate::design::{Job, Taps};
use crate::error::{Result, invalid};
use crate::filter::{self, Filter};
use crate::host::HostArray;

/// `"auto"`, `"cpu"`, or the number of a card.
#[derive(FromPyObject)]
pub enum Place {
    Card(usize),
    Named(String),
}

impl Place {
    pub fn device(&self) -> Result<Device> {
        static AUTOMATIC: LazyLock<Device> = LazyLock::new(Device::auto);
        match self {
            &Self::Card(ordinal) => Ok(Device::cuda(ordinal)?),
            Self::Named(name) if name == "auto" => Ok(AUTOMATIC.clone()),
            Self::Named(name) if name == "cpu" => Ok(Device::cpu()),
            Self::Named(name) => Err(invalid(format!("there is no device '{name}'"))),
        }
    }
}

#[pyclass(frozen, module = "firnace._native")]
pub struct Plan {
    filter: Box<dyn Filter>,
    job: Job,
    place: Place,
}

#[pymethods]
impl Plan {
    #[new]
    fn new(py: Python<'_>, job: Job, taps: Option<Taps>, place: Place) -> Result<Self> {
        let filter = py.detach(|| {
            let device = place.device()?;
            filter::plan(&job, &job.design(taps.as_ref(), &device)?, &device)
        })?;
        Ok(Self { filter, job, place })
    }

    fn apply(
        &self,
        py: Python<'_>,
        shape: Vec<usize>,
        input: HostArray,
        mut output: HostArray,
    ) -> Result<()> {
        let (input, output) = (input.bytes(), output.bytes_mut()?);
        py.detach(|| self.filter.apply(&shape, input, output))
    }

    fn explain(&self, py: Python<'_>, shape: Vec<usize>, is_on_card: bool) -> Result<String> {
        py.detach(|| Ok(self.filter.explain(&shape, is_on_card)?.to_string()))
    }

    fn reach(&self, py: Python<'_>) -> Result<usize> {
        py.detach(|| self.filter.reach())
    }

    fn workspace_bytes(&self, py: Python<'_>, shape: Vec<usize>) -> Result<usize> {
        py.detach(|| self.filter.workspace_bytes(&shape))
    }

    /// A handle for arrays of `shape` that give `outputs`. Nothing is written to the workspace.
    fn prepare(
        &self,
        py: Python<'_>,
        shape: Vec<usize>,
        outputs: usize,
        workspace: (u64, usize),
    ) -> Result<Handle> {
        let Place::Card(ordinal) = self.place else { return Err(invalid("it needs a card")) };
        py.detach(|| {
            let (device, workspace) = (card(ordinal)?, Span::from(workspace));
            // SAFETY: preparing queues nothing that touches it, and each call brings its own.
            let ready = self.filter.prepare(&shape, unsafe { workspace.view_mut(device) }?)?;
            let lengths = [shape.iter().product(), outputs, workspace.len];
            Ok(Handle::new(ready, device, lengths, &self.job))
        })
    }
}
