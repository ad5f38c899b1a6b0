//! The class `Plan`, and the `Design` that it is made from.

use std::sync::Arc;

use firnace::Device;
use firnace::binding::{self, AnyPlan};
use pyo3::prelude::*;

use crate::call::Call;
use crate::design::{Design, Taps};
use crate::driver::card_in_use;
use crate::error::{Result, invalid};
use crate::host::HostArray;
use crate::interrupt::OnInterrupt::Abandon;

/// `"auto"`, `"cpu"`, or the number of a GPU.
#[derive(FromPyObject)]
pub enum Place {
    Named(String),
    Card(usize),
}

impl Place {
    pub fn device(&self) -> Result<Device> {
        match self {
            &Self::Card(ordinal) => Ok(Device::cuda(ordinal)?),
            // Starting CUDA would take the GPU away from any child that is forked later.
            Self::Named(name) if name == "auto" => Ok(binding::auto_device(card_in_use)),
            Self::Named(name) if name == "cpu" => Ok(Device::cpu()),
            Self::Named(name) => Err(invalid(format!("there is no device '{name}'"))),
        }
    }
}

/// Reading a design takes longer than planning a short filter, so plans for new taps share one.
#[pyclass(frozen, name = "Design", module = "firnace._native")]
pub struct SharedDesign(Arc<Design>);

#[pymethods]
impl SharedDesign {
    #[new]
    fn new(design: Design) -> Self {
        Self(Arc::new(design))
    }
}

#[pyclass(frozen, module = "firnace._native")]
pub struct Plan {
    plan: AnyPlan,
    design: Arc<Design>,
}

#[pymethods]
impl Plan {
    #[new]
    fn new(
        py: Python<'_>,
        design: &Bound<'_, SharedDesign>,
        taps: Option<HostArray>,
        place: Place,
    ) -> Result<Self> {
        let (design, taps) = (design.get().0.clone(), taps.map(Taps::Host));
        Abandon.if_long(taps.is_some() && design.is_long(1)).run(py, move || {
            Ok(Self { plan: design.plan(taps.as_ref(), &place.device()?)?, design })
        })
    }

    fn call(
        &self,
        py: Python<'_>,
        shape: Vec<usize>,
        strides: Option<Vec<isize>>,
        is_on_card: bool,
    ) -> Result<Call> {
        Call::new(py, (&self.plan, &*self.design), shape, strides, is_on_card)
    }

    fn explain(&self, py: Python<'_>, shape: Vec<usize>, is_on_card: bool) -> Result<String> {
        let (plan, axis) = (self.plan.clone(), self.design.axis());
        let explain = if is_on_card { AnyPlan::explain_enqueue } else { AnyPlan::explain };
        Abandon.run(py, move || Ok(explain(&plan, &shape, axis)?.to_string()))
    }

    fn reach(&self, py: Python<'_>) -> Result<usize> {
        let plan = self.plan.clone();
        Abandon.run(py, move || Ok(binding::reach(&plan)?))
    }

    fn state_len(&self, py: Python<'_>) -> Result<usize> {
        let plan = self.plan.clone();
        Abandon.run(py, move || Ok(binding::state_len(&plan)?))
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
