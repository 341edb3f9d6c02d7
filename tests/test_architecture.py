import ast
import subprocess
import sys

import pytest
from helpers import ROOT

MAY_IMPORT = {
    "core": set(),
    "stores": {"core"},
    "makers": {"core", "stores"},
    "flows": {"core", "makers"},
    "launch": {"core", "stores", "makers", "flows"},
}


def imports_of(layer):
    for path in (ROOT / layer).rglob("*.py"):
        package = ["kilnflow", *path.relative_to(ROOT).parts[:-1]]
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = package[: len(package) + 1 - node.level] if node.level else []
                yield base + (node.module or node.names[0].name).split(".")


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports_point_one_way(layer):
    assert {parts[1] for parts in imports_of(layer) if parts[0] == "kilnflow"} - {layer} <= MAY_IMPORT[layer]


def test_core_knows_no_workflow_library():
    libraries = {parts[0] for parts in imports_of("core")}
    assert "numpy" in libraries
    assert not libraries & {"jobflow", "fireworks", "maggma", "pymongo", "atomate2", "ray"}


@pytest.mark.parametrize(
    ("module", "absent"),
    [("launch.api", {"torch", "ray"}), ("launch.cli", {"numpy", "jobflow"}), ("core.thermo.interop", {"ray"})],
)
def test_heavy_libraries_load_on_first_use(module, absent):
    code = f"import sys, kilnflow.{module}; print(*sys.modules)"
    assert not absent & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
