# shellcheck shell=bash
# Sourced by the other scripts: the checkout's folders, and tools installed on first use.

set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck disable=SC2034  # not every script uses it
target=$(realpath -m "${CARGO_TARGET_DIR:-$root/target}")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/firnace
export RUSTUP_AUTO_INSTALL=0

fail() {
    echo "error: $*" >&2
    exit 1
}

# conda_install FOLDER ARGUMENT...: makes $cache/FOLDER from conda-forge.
conda_install() {
    local prefix=$cache/$1
    shift
    command -v micromamba >/dev/null || fail "install micromamba, or provide these yourself: $*"
    micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$prefix" "$@" >&2
}

# snapshot FOLDER: makes it a git repository that holds the working tree.
snapshot() {
    mkdir "$1"
    git -C "$root" ls-files -z --cached --others --exclude-standard |
        tar -C "$root" --null --files-from - -c | tar -C "$1" --no-same-owner -x
    git -C "$1" init --quiet
    git -C "$1" add --all
    git -C "$1" -c user.name=ci -c user.email=ci@localhost commit --quiet --message snapshot
}

# Sets $rust_src to the standard library's source, by firnace-build's order of search.
need_rust_src() {
    local library=lib/rustlib/src/rust/library
    for rust_src in "$(rustc --print sysroot)/$library" "${FIRNACE_RUST_SRC:-}" "$cache/rust-src/$library"; do
        [[ -f $rust_src/core/src/lib.rs ]] && return
    done
    conda_install rust-src --no-deps "rust-src=$(rustc --version | cut -d' ' -f2)"
}

# Sets $ptxas. Register use differs between versions, so all machines take the same one.
need_ptxas() {
    ptxas=${PTXAS:-$cache/cuda/bin/ptxas}
    [[ -n ${PTXAS:-} || -x $ptxas ]] || conda_install cuda --no-deps cuda-nvcc-tools=13.0
}

# Sets $python to one with all that the package's tests need.
need_python() {
    python=$cache/python-torch-2.13/bin/python
    # conda-forge's PyTorch for the CPU is a fraction of the size of PyPI's.
    [[ -x $python ]] || conda_install python-torch-2.13 python=3.12 pip 'pytorch=2.13.0=cpu_generic*'
    "$python" -m pip install --quiet --root-user-action ignore \
        --requirement "$root/host/python/tests/requirements.txt"
}
