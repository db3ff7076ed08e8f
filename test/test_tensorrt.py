"""Our TensorRT code against the real bindings' names, without TensorRT's libraries. No engine is built or run here."""

import ast
import ctypes
import importlib
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import onnx
import pytest
import torch

import pol_stereo_ros
from pol_stereo_ros.base.errors import BackendError
from pol_stereo_ros.runtime.exporting import function_graph

BINDINGS = Path(sys.prefix) / "tensorrt"  # `make test` puts them there
MODULE = "pol_stereo_ros.runtime.tensor_rt"
BOUND = ("input_1", "doubled")  # an export leaves out the input that it does not use
SYMBOLS = """
createInferBuilder_INTERNAL createInferRefitter_INTERNAL createInferRuntime_INTERNAL createNvOnnxParser_INTERNAL
createNvOnnxParserRefitter_INTERNAL getBuilderPluginRegistry getNvOnnxParserVersion getPluginRegistry
initLibNvInferPlugins
"""
DESCRIBE = """
import json, tensorrt_bindings as trt
members = lambda owner: {name: str(getattr(getattr(owner, name, None), "__doc__", "")) for name in dir(owner)}
classes = {name: members(x) for name, x in vars(trt).items() if isinstance(x, type)}
print(json.dumps(classes | {"": members(trt)}))
"""


@pytest.fixture(scope="module", params=["10.3.0", "11.4.0.106"])
def api(request, tmp_path_factory):
    """Every class's members with their docstrings, which hold the signatures."""
    if not (BINDINGS / request.param).is_dir() or not shutil.which("cc"):
        pytest.skip("needs TensorRT's bindings from `make test`, and a C compiler")
    folder, source = tmp_path_factory.mktemp("empty_libraries"), "".join(f"void {x}(){{}}" for x in SYMBOLS.split())
    for name in ("nvinfer", "nvinfer_plugin", "nvonnxparser"):
        path = folder / f"lib{name}.so.{request.param.partition('.')[0]}"
        subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", path], input=source, text=True, check=True)
    environment = os.environ | {"LD_LIBRARY_PATH": str(folder), "PYTHONPATH": str(BINDINGS / request.param)}
    return json.loads(subprocess.check_output([sys.executable, "-c", DESCRIBE], env=environment))


class Named:
    """Has only the members of a real class, and returns what their real signatures say, or else a scripted answer."""

    def __init__(self, api, kind, script):
        self._api, self._kind, self._script = api, kind, script

    def __getattr__(self, name):
        assert name in self._api[self._kind], f"{self._kind or 'tensorrt'} has no {name}"
        self._script.used.add(name)
        if name in self._script.values:
            return self._script.values[name]
        if name in self._api:
            return Named(self._api, name, self._script)
        signatures = re.findall(rf"{name}\((self.*)\) -> (\S+)", self._api[self._kind][name])

        def method(*arguments):
            counts = [(len(re.findall(r", \w+: ", x)), x.count(" = ")) for x, _ in signatures]
            assert any(most - optional <= len(arguments) <= most for most, optional in counts), (name, signatures)
            kind = re.sub(r"\w+::I", "", signatures[0][1].rpartition(".")[2])  # some are given by their C++ name
            returned = Named(self._api, kind, self._script)
            return self._script.answers.get(name, lambda *_: returned)(returned, *arguments)

        return method if signatures else 1

    def __call__(self, *_):
        return self


@pytest.fixture
def tensorrt(api, monkeypatch, tmp_path):
    script = SimpleNamespace(used=set(), builds=[], parsed=[], addresses={})
    script.values = {"__version__": "10.3", "num_errors": 1, "num_io_tensors": len(BOUND)}
    script.values |= {name: name for name in ("FLOAT", "BOOL", "INT32", "INT64")}

    def build(*_):
        script.builds.append(b"engine %d" % len(script.builds))
        return script.builds[-1]

    def execute(_, stream):
        """Doubles three numbers, between the addresses that it was given."""
        source, target = ((ctypes.c_float * 3).from_address(script.addresses[name]) for name in BOUND)
        target[:] = [2 * x for x in source]
        return stream == 7

    script.answers = {
        "parse": lambda _, model: script.parsed.append(onnx.load_from_string(model)) or True,
        "build_serialized_network": build,
        "get_tensor_name": lambda _, number: BOUND[number],
        "get_tensor_shape": lambda *_: (3,),
        "get_tensor_dtype": lambda *_: "FLOAT",
        "set_tensor_address": lambda _, name, address: script.addresses.update({name: address}),
        "execute_async_v3": execute,
        "desc": lambda _: "an unknown operator",
    }
    root = Named(api, "", script)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "a GPU")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (9, 0))
    monkeypatch.setattr(torch.cuda, "current_stream", lambda: SimpleNamespace(cuda_stream=7))
    module = type(sys)("tensorrt")
    module.__getattr__ = lambda name: getattr(root, name) if name == "__version__" or name[0] != "_" else None
    monkeypatch.setitem(sys.modules, "tensorrt", module)
    monkeypatch.delitem(sys.modules, MODULE, raising=False)
    script.ours = importlib.import_module(MODULE)
    yield script
    del sys.modules[MODULE]


def doubling(length=3, recipe=None):
    return function_graph(lambda _, x: [2 * x], [torch.ones(1), torch.ones(length)], ["doubled"], MODULE, recipe)


def test_every_name_that_we_call_exists(tensorrt, api):
    runner = tensorrt.ours.TensorRtRunner(doubling(), {})
    (doubled,) = runner(torch.ones(1), torch.arange(6.0)[::2])
    assert doubled.tolist() == [0, 4, 8]
    tensorrt.answers["parse"] = lambda *_: False
    with pytest.raises(BackendError, match="cannot parse the network: an unknown operator"):
        tensorrt.ours.build_engine(b"graph")
    # Those calls must have passed every TensorRT name in the file.
    tree = ast.parse((Path(pol_stereo_ros.__file__).parent / "runtime/tensor_rt.py").read_text())
    attributes = [node for node in ast.walk(tree) if isinstance(node, ast.Attribute)]
    written = {node.attr for node in attributes if ast.unparse(node.value) not in ("torch", "cache")}
    assert written & {name for members in api.values() for name in members} <= tensorrt.used


@pytest.mark.parametrize(
    ("call", "answer", "message"),
    [
        ("build_serialized_network", None, "could not build an engine"),
        ("deserialize_cuda_engine", None, "cannot load the engine"),
        ("create_execution_context", None, "cannot load the engine"),
        ("execute_async_v3", False, "failed to run the engine"),
    ],
)
def test_a_failure_that_tensorrt_only_returns_is_raised(tensorrt, call, answer, message):
    tensorrt.answers[call] = lambda *_: answer
    with pytest.raises(BackendError, match=message):
        tensorrt.ours.TensorRtRunner(doubling(), {})(torch.ones(1), torch.ones(3))


def test_an_engine_is_built_once_for_each_graph_size_and_gpu(tensorrt, monkeypatch):
    for length, recipe in [(3, "a"), (3, "a"), (3, "b"), (4, "a"), (3, "b")]:
        tensorrt.ours.TensorRtRunner(doubling(length, recipe), {})
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "another GPU")
    tensorrt.ours.TensorRtRunner(doubling(3, "a"), {})
    assert [x.graph.output[0].type.tensor_type.shape.dim[0].dim_value for x in tensorrt.parsed] == [3, 3, 4, 3]


def test_building_needs_no_onnx_runtime():
    """Importing some of its releases aborts on a Jetson."""
    modules = "pol_stereo_ros.pipeline, pol_stereo_ros.runtime.folding"
    script = f"import sys, {modules}; sys.exit('onnxruntime' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.parametrize("fault", ["truncated", "flipped", "empty", "stale"])
def test_a_bad_engine_is_replaced(tensorrt, tmp_path, fault):
    tensorrt.ours.TensorRtRunner(doubling(), {})
    (path,) = (x for x in (tmp_path / "pol_stereo_ros").iterdir() if x.read_bytes().endswith(b"engine 0"))
    stored = path.read_bytes()
    path.write_bytes({"truncated": stored[:-1], "flipped": stored[:-1] + b"9", "empty": b""}.get(fault, stored))
    if fault == "stale":
        tensorrt.answers["deserialize_cuda_engine"] = lambda engine, data: None if data == b"engine 0" else engine
    for _ in range(2):
        tensorrt.ours.TensorRtRunner(doubling(), {})
    assert len(tensorrt.builds) == 2
    assert path.read_bytes().endswith(b"engine 1")
