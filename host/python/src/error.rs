//! The library's errors as Python's exceptions.

use firnace::Error;
use pyo3::PyErr;
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};

pub type Result<T> = std::result::Result<T, Raised>;

pub struct Raised(PyErr);

pub fn invalid(message: impl ToString) -> Raised {
    Raised(PyValueError::new_err(message.to_string()))
}

impl From<Error> for Raised {
    fn from(error: Error) -> Self {
        match error {
            Error::OutOfHostMemory { .. } | Error::OutOfDeviceMemory { .. } => {
                Self(PyMemoryError::new_err(error.to_string()))
            }
            Error::NoDevice { .. } | Error::Cuda { .. } | Error::KernelRefused { .. } => {
                Self(PyRuntimeError::new_err(error.to_string()))
            }
            _ => invalid(error),
        }
    }
}

impl From<Raised> for PyErr {
    fn from(Raised(error): Raised) -> Self {
        error
    }
}
