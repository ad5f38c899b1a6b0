//! The library's errors as Python's exceptions.

use firnace::Error;
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::{PyErr, create_exception};

create_exception!(
    firnace._native,
    CoefficientError,
    PyValueError,
    "A tap or a coefficient has a value that a plan cannot take."
);

/// `CUDA_ERROR_OUT_OF_MEMORY`, which loading a kernel can give too.
const OUT_OF_MEMORY: i32 = 2;

pub type Result<T> = std::result::Result<T, Raised>;

pub struct Raised(PyErr);

pub fn invalid(message: impl ToString) -> Raised {
    Raised(PyValueError::new_err(message.to_string()))
}

impl From<Error> for Raised {
    fn from(error: Error) -> Self {
        match error {
            Error::TapNotFinite { .. } | Error::Coefficient { .. } => {
                Self(CoefficientError::new_err(error.to_string()))
            }
            Error::OutOfHostMemory { .. }
            | Error::OutOfDeviceMemory { .. }
            | Error::Cuda { code: OUT_OF_MEMORY, .. } => {
                Self(PyMemoryError::new_err(error.to_string()))
            }
            Error::NoDevice { .. } | Error::Cuda { .. } | Error::KernelRefused { .. } => {
                Self(PyRuntimeError::new_err(error.to_string()))
            }
            _ => invalid(error),
        }
    }
}

impl From<PyErr> for Raised {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Raised> for PyErr {
    fn from(Raised(error): Raised) -> Self {
        error
    }
}
