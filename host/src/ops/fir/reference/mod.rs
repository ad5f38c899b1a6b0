//! The textbook sum in `f64`.

mod line;
mod nd;
mod stored;

pub(crate) use self::line::sample_at;
pub use self::line::{Reference, widen};
pub use self::nd::ReferenceNd;
pub use self::stored::{load, store};
