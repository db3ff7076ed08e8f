"""Measures the figures of docs/performance.md in about two minutes. Run it on an otherwise idle machine."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pol_stereo_ros.base.assets import bundled_sample
from pol_stereo_ros.evaluation.frames import full_size_pair
from pol_stereo_ros.evaluation.timing import in_turns
from pol_stereo_ros.pipeline import StereoPipeline
from pol_stereo_ros.settings import StereoSettings

_PAGE = Path(__file__).parents[1] / "docs/performance.md"
_START, _END = "<!-- benchmarks/performance.py writes from here -->\n", "<!-- to here -->\n"
_BACKENDS = {"openvino": "OpenVINO", "onnxruntime": "ONNX Runtime", "torch": "PyTorch"}
_STAGES = {
    "front_end": "The front end: demosaic and rectification",
    "network": "The prior and the network",
    "network_and_filters": "Those, with the depth filters",
    "pair_1224x1024": "A pair to 1224x1024",
    "polanalyser_and_sgbm": "The classical pipeline: polanalyser and SGBM",
    "s2m2_s": "S2M2-S's network alone, in PyTorch, run once",
    "stokes_frame": "One frame to half-size Stokes, DoLP and AoLP",
    "polanalyser_frame": "polanalyser on one frame, at full size",
    "camera_to_subscriber": "Through `stereo_node`, from the driver to the subscriber",
    "ros_overhead": "Of that, ROS, decoding and messages",
}
Report = dict[str, Any]


def _python(*arguments: object) -> str:
    return subprocess.check_output([sys.executable, *map(str, arguments)], text=True)


def _bench(rounds: int, *flags: str) -> Report:
    return json.loads(_python("-m", "pol_stereo_ros", "bench", "--json", "--rounds", rounds, *flags))


def _infer_s() -> float:
    """From start to exit, the second time."""
    inputs = {"left": "left.png", "right": "right.png", "left-info": "left.yaml", "right-info": "right.yaml"}
    flags = [f"--{flag}={bundled_sample() / name}" for flag, name in inputs.items()]
    with tempfile.TemporaryDirectory() as out:
        for _ in range(2):
            start_s = time.perf_counter()
            _python("-m", "pol_stereo_ros", "infer", *flags, "--out", out)
        return time.perf_counter() - start_s


def _backends_ms(rounds: int) -> dict[str, float]:
    (left, right), cameras = full_size_pair()
    pipelines = {name: StereoPipeline(StereoSettings(backend=name, check_rig=False)) for name in _BACKENDS}
    works = {name: partial(pipeline, left, right, cameras) for name, pipeline in pipelines.items()}
    return {name: times["median_ms"] for name, times in in_turns(works, rounds, warm_ups=1).items()}


def _table(*rows: tuple[str, ...]) -> str:
    heading, *body = rows
    return "".join(f"| {' | '.join(row)} |\n" for row in (heading, ("---",) * len(heading), *body))


def _machine(report: Report) -> str:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or ["unnamed processor"]
    libraries = ", ".join(f"{title} {version(name)}" for name, title in _BACKENDS.items())
    return f"Measured on {report['device']} ({processor[0]}), by {report['backend']}, with {libraries}.\n"


def _pairs(with_prior: Report, without: Report) -> str:
    def row(title: str, report: Report) -> tuple[str, ...]:
        pair_ms, times = report["pair_ms"], report["times"]
        return (
            title,
            f"{pair_ms:.0f} ms",
            f"{pair_ms / times['polanalyser_and_sgbm']['median_ms']:.2f} times as long",
            f"{times['s2m2_s']['median_ms'] / pair_ms:.0f} times faster",
            f"{report['peak_memory_mb']['pair'] / 1000:.2f} GB",
        )

    heading = "A pair to 612x512", "Median", "Against the classical pipeline", "Against S2M2-S", "Peak memory"
    return _table(heading, row("By default", with_prior), row("With `--no-prior`", without))


def _stages(report: Report) -> str:
    rows = [(title, f"{report['times'][name]['median_ms']:,.0f} ms") for name, title in _STAGES.items()]
    return _table(("Work, with default settings", "Median"), *rows)


def _others(report: Report, infer_s: float, backends_ms: dict[str, float], traffic: Report) -> str:
    rates_hz = report["node_hz"]
    share = rates_hz["with_rviz_topics"] / rates_hz["depth_alone"]
    slower = {name: f"{time_ms / backends_ms['openvino']:.1f} times as long" for name, time_ms in backends_ms.items()}
    outside = {name: f"{x['kernels']} kernels, {x['traffic_gb']} GB" for name, x in traffic.items()}
    return _table(
        ("Figure", "Measured"),
        ("The node's rate with depth alone", f"{rates_hz['depth_alone']} Hz"),
        ("Its rate with RViz's topics", f"{rates_hz['with_rviz_topics']} Hz, which is {share:.2f} of that"),
        ("The rate of the slowest of those topics", f"{rates_hz['slowest_rviz_topic']} Hz"),
        ("Peak memory at 1224x1024", f"{report['peak_memory_mb']['pair_1224x1024'] / 1000:.1f} GB"),
        ("`infer` on the bundled pair, from start to exit, the second time", f"{infer_s:.1f} s"),
        ("A pair on ONNX Runtime, against OpenVINO", slower["onnxruntime"]),
        ("A pair on PyTorch, against OpenVINO", slower["torch"]),
        ("GPU work outside TensorRT's engines at 1224x1024 (counted, not timed)", outside["tensorrt"]),
        ("GPU work around the network with `backend: torch` (counted, not timed)", outside["torch"]),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7, help="how often each piece of work is timed [%(default)s]")
    parser.add_argument("--write", action="store_true", help="also put the figures into docs/performance.md")
    arguments = parser.parse_args()
    rounds = arguments.rounds
    with_prior, without = _bench(rounds), _bench(rounds, "--no-prior", "--no-large", "--no-ros")
    traffic = json.loads(_python(Path(__file__).with_name("traffic.py")))
    others = _others(with_prior, _infer_s(), _backends_ms(rounds // 3 + 1), traffic)
    text = "\n".join([_machine(with_prior), _pairs(with_prior, without), _stages(with_prior), others])
    print(text)
    if arguments.write:
        page = _PAGE.read_text()
        _PAGE.write_text(f"{page.partition(_START)[0]}{_START}\n{text}\n{_END}{page.partition(_END)[2]}")


if __name__ == "__main__":
    main()
