//! The GPUs that this process has opened.

#[cfg(feature = "cuda")]
pub(crate) use with_cuda::*;
#[cfg(not(feature = "cuda"))]
pub(crate) use without_cuda::*;

#[cfg(feature = "cuda")]
mod with_cuda {
    use std::collections::BTreeMap;
    use std::collections::btree_map::Entry;
    use std::ffi::c_void;
    use std::sync::{Arc, Mutex, OnceLock};

    use firnace_kernels::variants::EMPTY;

    use crate::error::Result;
    use crate::exec::queue::Queue;
    use crate::lock::lock;
    use crate::runtime::Module;
    use crate::runtime::cuda::{Cuda, count};
    pub(crate) use crate::runtime::cuda::{is_unfit, list};

    /// A GPU's queue, kernels and staging memory are kept, so that a one-off call finds them warm.
    static OPEN: Mutex<BTreeMap<usize, (Cuda, Arc<Queue>)>> = Mutex::new(BTreeMap::new());

    /// The GPU of every automatic device, once one has found it.
    static AUTOMATIC: OnceLock<Arc<Queue>> = OnceLock::new();

    fn card(ordinal: usize) -> Result<(Cuda, Arc<Queue>)> {
        // This refuses a forked child, which must not be given its parent's GPU.
        count()?;
        Ok(match lock(&OPEN).entry(ordinal) {
            Entry::Occupied(entry) => entry.get().clone(),
            Entry::Vacant(entry) => {
                let cuda = Cuda::open(ordinal)?;
                let queue = Queue::new(cuda.stream()?);
                entry.insert((cuda, queue)).clone()
            }
        })
    }

    pub(crate) fn open(ordinal: usize) -> Result<Arc<Queue>> {
        Ok(card(ordinal)?.1)
    }

    /// The queues of the GPUs that are open. A forked child has none of its parent's.
    pub(crate) fn opened() -> Vec<Arc<Queue>> {
        let open = lock(&OPEN);
        open.values()
            .map(|(_, queue)| queue.clone())
            .filter(|queue| queue.gpu().is_ours())
            .collect()
    }

    /// A queue on the caller's stream.
    ///
    /// # Safety
    ///
    /// `stream` must be a `CUstream` that outlives the result.
    #[allow(unsafe_code)]
    pub(crate) unsafe fn adopt(ordinal: usize, stream: *mut c_void) -> Result<Arc<Queue>> {
        let (cuda, queue) = card(ordinal)?;
        // SAFETY: by the caller's promise.
        Ok(queue.sibling(unsafe { cuda.adopt(stream) }?, usize::MAX))
    }

    /// The first GPU that opens and compiles a kernel.
    pub(crate) fn first_that_works() -> Option<Arc<Queue>> {
        let works = |ordinal| {
            open(ordinal)
                .ok()
                .filter(|queue| queue.gpu().load(EMPTY.name(), Module::Shipped).is_ok())
        };
        let mut ordinals = 0..count().ok()?;
        let found = AUTOMATIC.get().cloned().or_else(|| ordinals.find_map(works))?;
        Some(AUTOMATIC.get_or_init(|| found).clone())
    }

    /// [`first_that_works`], if that takes no starting of CUDA.
    pub(crate) fn first_if_started() -> Option<Arc<Queue>> {
        let started = !lock(&OPEN).is_empty();
        started.then(first_that_works).flatten()
    }
}

#[cfg(not(feature = "cuda"))]
mod without_cuda {
    use std::sync::Arc;

    use crate::error::{Error, Result};
    use crate::exec::queue::Queue;
    use crate::runtime::CardInfo;

    pub(crate) use first_that_works as first_if_started;

    fn refusal() -> Error {
        Error::NoDevice { reason: "firnace was built without its `cuda` feature".to_owned() }
    }

    pub(crate) fn list() -> Result<Vec<CardInfo>> {
        Err(refusal())
    }

    pub(crate) fn open(_: usize) -> Result<Arc<Queue>> {
        Err(refusal())
    }

    pub(crate) fn opened() -> Vec<Arc<Queue>> {
        Vec::new()
    }

    pub(crate) fn first_that_works() -> Option<Arc<Queue>> {
        None
    }

    pub(crate) fn is_unfit(_: i32) -> bool {
        false
    }
}
