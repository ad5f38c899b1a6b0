"""Fails if files import each other in a circle, or the library's import up its layers."""

import ast
import re
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HOST = ROOT / "host/src"
KERNELS = ROOT / "kernels-gpu/src"
COMMAND = ROOT / "host/cli/src"
PACKAGE = ROOT / "host/python/firnace"
# Each may use those after it, and the remaining files.
LAYERS = ["api", "plan", "device", "ops", "design", "exec", "runtime", "array"]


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


def python_imports(file: Path) -> set[Path]:
    """Those inside functions too."""
    found = set()
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            paths = [PACKAGE.parent.joinpath(*name.name.split(".")) for name in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = file.parents[node.level - 1] if node.level else PACKAGE.parent
            module = start.joinpath(*(node.module or "").split("."))
            named = (module / name.name for name in node.names)
            paths = [path if any(path.parent.glob(f"{path.name}*")) else module for path in named]
        else:
            continue
        found |= {
            path / "__init__.py" if path.is_dir() else path.with_suffix(".py") for path in paths
        }
    return found - {file}


def check_one_way(folder: Path, graph: dict[Path, set[Path]]) -> None:
    graph = {file: used & graph.keys() for file, used in graph.items()}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        sys.exit("a circle: " + " <- ".join(str(file.relative_to(ROOT)) for file in error.args[1]))
    print(f"{folder.relative_to(ROOT)}: {sum(map(len, graph.values()))} imports run one way")


def rust_graph(crate: Path, folder: Path) -> dict[Path, set[Path]]:
    files = (file for file in folder.rglob("*.rs") if file.stem not in ("lib", "tests"))
    return {file: imports(crate, file) for file in files}


def main() -> None:
    library = rust_graph(HOST, HOST)
    check_one_way(HOST, library)
    for file, used in library.items():
        for other in used:
            if layer(other) < layer(file):
                sys.exit(f"{file.relative_to(ROOT)} imports {other.relative_to(ROOT)}")
    for crate, folder in ((KERNELS, KERNELS / "machine/simulator"), (COMMAND, COMMAND / "bench")):
        check_one_way(folder, rust_graph(crate, folder))
    check_one_way(PACKAGE, {file: python_imports(file) for file in PACKAGE.rglob("*.py")})


if __name__ == "__main__":
    main()
