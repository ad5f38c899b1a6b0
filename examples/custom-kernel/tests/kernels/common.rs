use std::io::{Write, stderr};
use std::sync::LazyLock;

use firnace::Device;

static CARD: LazyLock<Option<Device>> = LazyLock::new(|| {
    let card = Device::cuda(0).inspect_err(|reason| {
        let required = std::env::var("FIRNACE_REQUIRE_GPU").is_ok_and(|value| value == "1");
        assert!(!required, "{reason}");
        // Not `eprintln!`, which a passing test would swallow.
        writeln!(stderr().lock(), "CUDA was left out: {reason}").unwrap();
    });
    card.ok()
});

/// The simulator, and a GPU if there is one.
pub fn devices() -> Vec<Device> {
    [Device::simulator()].into_iter().chain(CARD.clone()).collect()
}
