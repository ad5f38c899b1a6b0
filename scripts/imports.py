"""Fails if the host's or the simulator's files import each other in a circle, or up the layers."""

import re
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HOST = ROOT / "host/src"
KERNELS = ROOT / "kernels-gpu/src"
# Each may use those after it, and the remaining files.
LAYERS = ["api", "plan", "device", "design", "ops", "exec", "runtime", "array"]


def file_of(crate: Path, path: list[str]) -> Path | None:
    """The file of the longest start of `path` that is a module, other than the crate's root."""
    for length in range(len(path), 0, -1):
        folder = crate.joinpath(*path[:length])
        for file in (folder.with_suffix(".rs"), folder / "mod.rs"):
            if file.exists():
                return file
    return None


def imports(crate: Path, file: Path) -> set[Path]:
    own = list(file.relative_to(crate).with_suffix("").parts)
    own = own[:-1] if own[-1] == "mod" else own
    code = re.sub(r"//.*", "", file.read_text()).split("#[cfg(test)]\nmod tests {")[0]
    starts = {"crate": [], "super": own[:-1], "self": own}
    found = set()
    head = r"\b(?:(crate|super|self)::|use (?!crate|super|self)(?=\w+::))"
    pattern = head + r"([\w:]*)(?:\{([^;]*)\})?"
    for start, path, names in re.findall(pattern, code):
        for name in names.strip().rstrip(",").split(","):
            words = re.findall(r"\w+", f"{path} {name}")
            found.add(file_of(crate, starts[start or "self"] + words))
    return {other for other in found if other is not None and other != file}


def layer(file: Path) -> int:
    name = file.relative_to(HOST).parts[0]
    return LAYERS.index(name) if name in LAYERS else len(LAYERS)


def main() -> None:
    for crate, folder in ((HOST, HOST), (KERNELS, KERNELS / "machine/simulator")):
        files = {file for file in folder.rglob("*.rs") if file.stem not in ("lib", "tests")}
        graph = {file: imports(crate, file) & files for file in files}
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            sys.exit("a circle: " + " <- ".join(str(f.relative_to(ROOT)) for f in error.args[1]))
        for file, used in graph.items() if crate == HOST else ():
            for other in used:
                if layer(other) < layer(file):
                    sys.exit(f"{file.relative_to(ROOT)} imports {other.relative_to(ROOT)}")
        print(f"{folder.relative_to(ROOT)}: {sum(map(len, graph.values()))} imports run one way")


if __name__ == "__main__":
    main()
