"""The package's folders, their order, and its public face."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pol_stereo_ros

PACKAGE = Path(pol_stereo_ros.__file__).parent
# Each may import only those after it.
ORDER = [
    *("__main__", "__init__", "cli", "ros", "training", "evaluation", "reconstruction", "simulation"),
    *("pipeline", "stereo", "settings", "grasping", "objects", "calibration", "diagnostics"),
    *("runtime", "io", "network", "geometry", "polarization", "base"),
]


def imports():
    """Each file's folder, with each module that it imports."""
    for path in sorted(PACKAGE.rglob("*.py")):
        parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((parts[1], alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield parts[1], resolve_name("." * node.level + (node.module or ""), ".".join(parts[:-1]))


def test_imports_run_down_the_list_of_folders():
    own = {(folder, module.split(".")[1]) for folder, module in imports() if module.startswith("pol_stereo_ros.")}
    assert len(own) > 50
    assert [(folder, other) for folder, other in own if ORDER.index(folder) > ORDER.index(other)] == []


def test_only_the_ros_folder_imports_ros():
    roots = {(folder, module.split(".")[0]) for folder, module in imports()}
    assert {folder for folder, root in roots if root == "rclpy" or root.endswith(("_msgs", "_srvs"))} == {"ros"}


def test_the_public_names_load():
    assert [getattr(pol_stereo_ros, name).__name__ for name in pol_stereo_ros.__all__] == pol_stereo_ros.__all__


def test_help_does_not_load_pytorch():
    command = [sys.executable, "-X", "importtime", "-m", "pol_stereo_ros", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "infer" in done.stdout
    assert "torch" not in done.stderr
