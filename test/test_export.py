"""`pol-stereo export` writes what the manual promises: left, right and rig in, and four maps out."""

import numpy as np
import onnx
import torch
from engines import FLOAT, assert_tensorrt_builds

from pol_stereo_ros.cli.main import main
from pol_stereo_ros.io.weights import load_model, save_weights, with_guidance
from pol_stereo_ros.network.config import NetworkConfig
from pol_stereo_ros.network.model import PolS2M2
from pol_stereo_ros.network.output import Predictions
from pol_stereo_ros.pipeline import StereoPipeline
from pol_stereo_ros.runtime.executor import check_agreement
from pol_stereo_ros.runtime.graph import InferenceGraph
from pol_stereo_ros.runtime.onnx_runtime import open_session
from pol_stereo_ros.settings import StereoSettings
from pol_stereo_ros.stereo.matching import _sample_inputs


def exported(folder, network, *flags):
    save_weights(folder / "weights.safetensors", network)
    main(["export", "--out", str(folder / "net.onnx"), "--weights", str(folder / "weights.safetensors"), *flags])
    return onnx.load(folder / "net.onnx")


def run_onnx(model, left, right, rig):
    feed = {"left": left.numpy(), "right": right.numpy(), "rig": rig.numpy()}
    return torch.from_numpy(open_session(model.SerializeToString(), {}).run(["maps"], feed)[0])


def strip(height, width):
    left, right, rig = _sample_inputs()
    return *(view[..., 200 : 200 + height, :width].contiguous() for view in (left, right)), rig


def declared(tensors):
    return {x.name: [side.dim_value for side in x.type.tensor_type.shape.dim] for x in tensors}


def test_the_float32_graph_holds_the_prior_and_gives_the_pipelines_maps(tmp_path):
    network = with_guidance(load_model("")).eval()
    model = exported(tmp_path, network, "--size", "250x64")
    assert set(assert_tensorrt_builds(model)) == {FLOAT}
    assert declared(model.graph.input) == {"left": [1, 3, 64, 256], "right": [1, 3, 64, 256], "rig": [1, 4]}
    assert declared(model.graph.output) == {"maps": [1, 4, 64, 256]}
    inputs = strip(64, 256)
    expected = StereoPipeline(StereoSettings(backend="torch", precision="float32"), network).matching.executor(*inputs)
    assert (run_onnx(model, *inputs) - torch.cat(expected[:4], 1)).abs().quantile(0.99) < 0.01


def test_the_float16_graph_builds_and_is_within_a_quarter_pixel(tmp_path):
    network, inputs = load_model(""), _sample_inputs()
    model = exported(tmp_path, network, "--size", "512x384", "--no-prior", "--precision", "float16")
    assert assert_tensorrt_builds(model).count(FLOAT) <= 2  # the fixed patch filters, and a fixed rearrangement
    assert {x.type.tensor_type.elem_type for x in (*model.graph.input, *model.graph.output)} == {FLOAT}
    with torch.no_grad():
        reference = InferenceGraph(network, "stokes")(*inputs)
        halved = InferenceGraph(network, "stokes", torch.float16)(*inputs)
    # ONNX Runtime computes in float32 between the casts; PyTorch rounds after every layer, as a GPU does.
    for found in (Predictions(*run_onnx(model, *inputs).chunk(4, 1), *reference[4:]), halved):
        assert 0 < np.percentile((found.match_px - reference.match_px).abs(), 99) < 0.25
        check_agreement(found, reference)


def test_a_published_size_exports_too(tmp_path):
    torch.manual_seed(0)
    network = PolS2M2(NetworkConfig(matcher="S", refinements=1)).eval()
    model = exported(tmp_path, network, "--no-prior", "--size", "128x32", "--precision", "float16")
    assert_tensorrt_builds(model)
    inputs = strip(32, 128)
    with torch.no_grad():
        error = run_onnx(model, *inputs) - InferenceGraph(network, "stokes")(*inputs).match_px
    assert error[0, 0].abs().median() < 0.25


def test_the_backends_graphs_match_at_the_trained_size_and_refine_at_the_full_one(tmp_path):
    main(["export", "--graphs", "--size", "1224x1024", "--no-prior", "--no-polarization", "--out", str(tmp_path)])
    front_end, network, filters, refinement = (onnx.load(path) for path in sorted(tmp_path.glob("*.onnx")))
    assert declared(front_end.graph.output)["left_stokes"] == [3, 1024, 1224]
    assert declared(network.graph.input)["left"] == [1, 3, 512, 640]
    assert declared(filters.graph.output)["disparity_px"] == [512, 612]
    assert declared(refinement.graph.output)["disparity_px"] == [1024, 1224]
    for model in (front_end, filters):
        assert_tensorrt_builds(model)
