import json

import pytest
import safetensors.torch
import torch
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from pol_stereo_ros.base.assets import bundled_weights
from pol_stereo_ros.base.errors import InputError
from pol_stereo_ros.io.weights import load_weights, save_weights
from pol_stereo_ros.network import geodesic
from pol_stereo_ros.network.config import NetworkConfig
from pol_stereo_ros.network.fusion import GatedFusion
from pol_stereo_ros.network.injections import CorrelationWeight, PolarizationCue
from pol_stereo_ros.network.model import PolS2M2
from pol_stereo_ros.network.sinkhorn import best_matches, look_up, transport

RIG = torch.tensor([[-20.0, 60, 20, 300]])
INJECTIONS = ("inject_input", "inject_fusion", "inject_correlation")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.mark.parametrize("scale", [1, 10, 100])
def test_transport_equals_sinkhorn_in_logarithms(scale):
    scores, width = scale * torch.randn(1, 3, 12, 12), 12
    padded = functional.pad(scores.double(), (0, 1, 0, 1))
    marginal, rows = torch.tensor([1.0] * width + [width]).log(), torch.zeros(1, 3, width + 1)
    for _ in range(3):
        columns = marginal - torch.logsumexp(padded + rows[..., None], 2)
        rows = marginal - torch.logsumexp(padded + columns[..., None, :], 3)
    expected = (padded + rows[..., None] + columns[..., None, :]).exp()[..., :-1, :-1]
    assert torch.allclose(transport(scores).double(), expected, atol=1e-5)


def test_matches_are_signed_and_between_pixels():
    plan = torch.zeros(1, 1, 8, 8)
    plan[0, 0, 5, 1:3], plan[0, 0, 5, 7], plan[0, 0, 2, 7] = torch.tensor([0.6, 0.2]), 0.1, 0.5
    found = best_matches(plan, 1)
    assert [x[0, 0, 0, 5].item() for x in found] == pytest.approx([3.75, 0.8, 0.9])
    assert found.match[0, 0, 0, 2] == -5
    assert look_up(plan, torch.tensor([3.5, -2.5, 9]).reshape(1, 3, 1, 1).expand(1, 3, 1, 8))[
        0, :, 0, 5
    ].tolist() == pytest.approx([0.4, 0.05, 0])


def test_evidence_spreads_at_equal_disparity_and_stops_at_an_edge():
    volume, along_rows = torch.zeros(1, 2, 8, 8), torch.zeros(1, 2, 8)
    volume[0, 0, 3, 2], along_rows[..., 4] = 8, 100
    weights = geodesic.mixing_weights((along_rows, torch.zeros(1, 8, 2)), torch.zeros(1, 2, 2, 8))
    spread = geodesic.Aggregation()(volume, *weights)
    assert spread[0, 1].diagonal(-1).tolist() == pytest.approx([1, 1, 1, 0, 0, 0, 0], abs=1e-5)
    assert spread.diagonal(dim1=2, dim2=3).abs().max() == 0


def test_the_rim_of_a_pane_fills_it_with_its_plane():
    y, x = torch.meshgrid(torch.arange(40.0), torch.arange(60.0), indexing="ij")
    plane, rim = 10 + 0.2 * x - 0.1 * y, (x % 59 == 0) | (y % 39 == 0)
    costs = torch.full((1, 40, 60), 0.01), torch.full((1, 60, 40), 0.01)
    (filled,), _ = geodesic.spread_trusted(
        torch.where(rim, plane, 0)[None, None], costs, torch.where(rim, 5, -15.0)[None, None]
    )
    assert torch.allclose(filled[0, 4], plane, atol=0.03)


def test_injection_c_lets_glass_match_glass():
    glass = torch.tensor([[0.0, 1, 1], [1, 0, 1]]).repeat_interleave(4, 1)[:, None, None].expand(2, 1, 4, 12)
    log_weight = CorrelationWeight(2)(PolarizationCue(torch.ones(2, 3, 4, 12), glass, None, None))
    assert torch.allclose(log_weight[0, 0], torch.tensor([[-2.0, 0, -2], [0, -2, 0], [0, -2, 0]]), atol=1e-6)


def test_injection_b_starts_as_the_identity():
    fusion, (z0, z1, pol) = GatedFusion(8, 8), torch.randn(3, 1, 8, 4, 4)
    assert torch.equal(fusion(z0, z1, pol), fusion(z0, z1))


@pytest.mark.parametrize("enabled", [None, *INJECTIONS])
def test_each_injection_has_its_switch_and_the_direct_path_ignores_polarization(enabled):
    model = PolS2M2(NetworkConfig(**{name: name == enabled for name in INJECTIONS})).eval()
    trained = load_weights(bundled_weights()).state_dict()
    model.load_state_dict({name: trained[name] for name in model.state_dict()})
    pair = torch.rand(2, 1, 3, 64, 96)
    other = pair * torch.tensor([1, -0.1, 0.1])[:, None, None]

    def differs(polarization):
        return not torch.equal(*(model(*views, RIG, None, polarization).matches.match_px for views in (pair, other)))

    assert differs("stokes") == (enabled is not None)
    assert not differs("none")


@pytest.mark.parametrize(("guided", "flops"), [(False, 22e9), (True, 26e9)])
def test_the_bundled_networks_keep_to_their_budgets(guided, flops):
    model, view = load_weights(bundled_weights(guided)), torch.rand(1, 3, 512, 640)
    with FlopCounterMode(display=False) as counter:
        model(view, view, RIG, vote=False)
    assert counter.get_total_flops() < flops
    assert bundled_weights(guided).stat().st_size < 10e6


def test_weights_keep_their_switches(tmp_path):
    model = PolS2M2(NetworkConfig(inject_fusion=False, refinements=3))
    for part in (model.witness, model.prior_head):
        part.half().float()  # as it is stored
    save_weights(tmp_path / "w.safetensors", model)
    loaded = load_weights(tmp_path / "w.safetensors")
    assert loaded.config == model.config
    assert all(torch.equal(x, model.state_dict()[name]) for name, x in loaded.state_dict().items())


@pytest.mark.parametrize(
    ("change", "header", "cause"),
    [
        ({}, None, "does not hold pol_stereo_ros weights"),
        ({}, {"version": 99}, "format version 99"),
        ({}, {"version": 1, "network": {"inject_input": False}}, "input_injection"),
        ({"segmenter.head.bias": torch.zeros(5)}, {"version": 1, "network": {}}, "segmenter.head.bias"),
        ({"segmenter.head.bias": torch.full((4,), torch.nan)}, {"version": 1, "network": {}}, "NaN"),
    ],
)
def test_wrong_weights_are_refused(tmp_path, change, header, cause):
    tensors = safetensors.torch.load_file(bundled_weights(guided=False)) | change
    safetensors.torch.save_file(tensors, tmp_path / "w", header and {"pol_stereo_ros": json.dumps(header)})
    with pytest.raises(InputError, match=cause):
        load_weights(tmp_path / "w")
