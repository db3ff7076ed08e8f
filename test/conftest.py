import os
import shutil
from pathlib import Path

import pebble
import pytest
from support import Sample

from pol_stereo_ros.base.assets import demo_sample
from pol_stereo_ros.cli.main import main
from pol_stereo_ros.pipeline import StereoPipeline
from pol_stereo_ros.ros.processes import isolate
from pol_stereo_ros.settings import StereoSettings

isolate()
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"  # as Humble always does; the nodes' processes inherit it
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


@pytest.fixture(scope="session")
def data():
    """Third parties' data, which is not part of the repository."""
    path = Path(__file__).resolve().parents[2] / "shared/data"
    if not path.is_dir():
        pytest.skip("the evaluation data is not beside the checkout")
    return path


@pytest.fixture(scope="session")
def sample():
    return Sample()


@pytest.fixture(scope="session")
def workplace():
    return Sample(demo_sample(), opaque_mm=0.8, glass_mm=7.8, least_iou=0.92)


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """A folder of two small rendered scenes."""
    folder = tmp_path_factory.mktemp("scenes")
    flags = "--count 2 --seed 900001 --size 256x160 --layout workbench --meshes"
    main(["render", "--out", str(folder), *flags.split()])
    return folder


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    """Views of a pebble, and its true mesh."""
    folder = tmp_path_factory.mktemp("pebble") / "views"
    return folder, pebble.write_polref(folder)


@pytest.fixture
def views(rendered, tmp_path):
    return shutil.copytree(rendered[0], tmp_path / "views")


@pytest.fixture(scope="session")
def pipeline():
    return StereoPipeline(StereoSettings(backend="torch"))
