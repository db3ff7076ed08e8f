"""The authors' checkpoints: fetching them, and reading their tensors under our names."""

import re
from pathlib import Path

import torch
from torch import Tensor, nn

from ...base.errors import InputError
from ...base.hub import hub_file
from ..config import PUBLISHED_SIZES, NetworkConfig

HUB_REPOSITORY = "minimok/s2m2"
SUFFIXES = (".pth", ".pt")
_REFINEMENTS = 3
_OUR_ADDITIONS = re.compile(r"pol_|input_injection|glass_trust")

# Applied in turn, each to the result of those before it.
_RENAMES = (
    (r"^cnn_backbone\.conv0\.0", "stem.first"),
    (r"^cnn_backbone\.conv0\.2", "stem.second.1"),
    (r"^cnn_backbone\.conv1_down", "stem.to_half"),
    (r"^cnn_backbone\.norm1", "stem.norm"),
    (r"^cnn_backbone\.conv2_down\.0", "stem.to_quarter"),
    (r"^cnn_backbone\.conv2", "stem.body"),
    (r"^feat_pyramid", "pyramid"),
    (r"^transformer\.uformer_list", "transformers"),
    (r"^disp_init\.layer_norm", "norm"),
    (r"^feat_fusion_layer", "fusion"),
    (r"^ctx_feat", "context"),
    (r"^global_refiner\.init_feat", "filler.read"),
    (r"^global_refiner\.out_feat\.0", "filler.head"),
    (r"^global_refiner\.refine_unet", "filler.unet"),
    (r"^refiner\.refine_unet", "stepper.unet"),
    (r"^refiner\.disp_feat", "stepper.read_match"),
    (r"^refiner\.corr_feat(\d)", lambda found: f"stepper.read_scores.{int(found[1]) - 1}"),
    (r"^refiner\.conf_occ_feat", "stepper.read_verdict"),
    (r"^refiner\.disp_corr_ctx_cat", "stepper.combine"),
    (r"^refiner\.disp_update", "stepper.step"),
    (r"^refiner\.conf_occ_update", "stepper.judge"),
    (r"^refiner\.gru\.convz(\d)", lambda found: f"stepper.passes.{int(found[1]) - 1}.update"),
    (r"^refiner\.gru\.convr(\d)", lambda found: f"stepper.passes.{int(found[1]) - 1}.reset"),
    (r"^refiner\.gru\.convq(\d)", lambda found: f"stepper.passes.{int(found[1]) - 1}.propose"),
    (r"^upsample_mask_4x_refine\.conv_x", "enlarger.from_hidden"),
    (r"^upsample_mask_4x_refine\.conv_y", "enlarger.from_half"),
    (r"^upsample_mask_4x_refine\.conv_concat", "enlarger.upsampling"),
    (r"^upsample_mask_1x\.conv_disp", "enlarger.edge_match"),
    (r"^upsample_mask_1x\.conv_rgb", "enlarger.edge_image"),
    (r"^upsample_mask_1x\.conv_ctx", "enlarger.edge_half"),
    (r"^upsample_mask_1x\.conv_concat", "enlarger.snapping"),
    (r"\.(down|up)_conv(\d)\.1", r".\1.\2"),
    (r"\.(?:concat_conv|up_concat)(\d)", r".joins.\1"),
    (r"\.down_concat(\d)", lambda found: f".merges.{int(found[1]) - 1}"),
    (r"\.enc(?:_attn)?([012])\.", r".descent.\1."),
    (r"\.dec(?:_attn)?([012])\.", r".ascent.\1."),
    (r"\.convs\.", ".spatial."),
    (r"\.convs_1x\.", ".pointwise."),
    (r"feature_gate\.0", "gate_in"),
    (r"feature_gate\.2", "gate_out"),
    (r"feature_fusion\.0", "mix_in"),
    (r"feature_fusion\.2", "mix_out"),
    (r"\.self_attn\.attn\.pe_proj", ".position"),
    (r"(\.(?:enc|dec)3s\.\d+)\.self_attn\.attn", r"\1.layer"),
    (r"(\.(?:enc|dec)3s\.\d+)\.ffn\.ffn", r"\1.layer.feed"),
    (r"\.cross_attn\.attn", ".layers.0"),
    (r"\.ffn_c\.ffn", ".layers.0.feed"),
    (r"\.self_attn\.attn", ".layers.1"),
    (r"\.ffn\.ffn", ".layers.1.feed"),
    (r"\.q\.", ".query."),
    (r"\.k\.", ".key."),
    (r"\.v\.", ".value."),
    (r"\.proj\.", ".out."),
)


def our_name(name: str, depth: int) -> str:
    """`depth` is the number of transformers, which sets how many layers the bottlenecks have."""
    for pattern, replacement in _RENAMES:
        name = re.sub(pattern, replacement, name)
    first_half = {"pyramid": 2 * depth, "transformers": 2}.get(name.partition(".")[0], 1)
    return re.sub(
        r"\.(enc|dec)(?:_attn)?3s\.(\d+)",
        lambda found: f".bottom.{int(found[2]) + first_half * (found[1] == 'dec')}",
        name,
    )


def download(size: str) -> Path:
    """The checkpoint of a size, from the Hugging Face cache or else from the hub."""
    name = "CH{}NTR{}.pth".format(*PUBLISHED_SIZES[size])
    try:
        return hub_file(HUB_REPOSITORY, name)
    except InputError as error:
        raise InputError(f"cannot fetch {name} ({error}): save it on another machine, and give its path") from None


def read_tensors(path: Path) -> tuple[NetworkConfig, dict[str, Tensor]]:
    """The file's size, and its tensors under `PublishedMatcher`'s names."""
    try:
        tensors = torch.load(path, "cpu", weights_only=True)["state_dict"]
        channels = len(tensors["disp_init.layer_norm.weight"])
    except Exception:  # an unpickler raises almost anything on a damaged file
        # In the hub's cache `path` is a link, and only deleting its target makes the hub download it again.
        raise InputError(f"{path.resolve()} is damaged, holds pickled code, or is not an S2M2 checkpoint") from None
    for size, (width, depth) in PUBLISHED_SIZES.items():
        if width == channels:
            renamed = {our_name(name, depth): tensor for name, tensor in tensors.items()}
            return NetworkConfig(matcher=size, refinements=_REFINEMENTS), renamed
    raise InputError(f"{path} has {channels} channels, which no published size has")


def our_additions(matcher: nn.Module) -> dict[str, Tensor]:
    """The tensors that the authors' files lack, at values that change nothing."""
    return {name: tensor for name, tensor in matcher.state_dict().items() if _OUR_ADDITIONS.search(name)}
