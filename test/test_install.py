"""The lists of what to install agree with each other."""

import runpy
from xml.etree import ElementTree

import pytest
import setuptools
from packaging.requirements import Requirement


@pytest.fixture
def declared(request, monkeypatch):
    """The arguments that setup.py gives."""
    arguments = {}
    monkeypatch.chdir(request.config.rootpath)
    monkeypatch.setattr(setuptools, "setup", arguments.update)
    runpy.run_path("setup.py")
    return arguments


def test_a_ros_install_gets_every_required_library(declared, request):
    lines = (request.config.rootpath / "requirements-ros.txt").read_text().splitlines()
    listed = {x.name: x for line in lines if (text := line.partition("#")[0].strip()) for x in [Requirement(text)]}
    for required in map(Requirement, declared["install_requires"]):
        assert set(required.specifier) <= set(listed[required.name].specifier)
    assert listed["torch"].specifier.contains("2.5.0a0+872d972e41.nv24.08", prereleases=True)  # JetPack 6.1's


def test_both_manifests_give_one_version(declared):
    assert ElementTree.parse("package.xml").findtext("version") == declared["version"]


@pytest.mark.parametrize("ubuntus", ["6.2", "7.4.4"])
def test_ubuntus_coverage_which_breaks_numba_is_replaced(declared, ubuntus):
    required = {x.name: x for x in map(Requirement, declared["install_requires"])}
    assert not required["coverage"].specifier.contains(ubuntus)
