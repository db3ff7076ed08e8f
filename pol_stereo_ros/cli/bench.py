"""`pol-stereo bench`."""

import importlib.util
import json
from argparse import ArgumentParser, Namespace

from ..evaluation.speed import BenchSettings, measure
from ..settings import StereoSettings
from .flags import add_flags, from_flags

# The frames are the benchmark's own.
_CHOSEN = (
    "backend",
    "precision",
    "weights",
    "polarization",
    "prior",
    "prior_folder",
)


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the figures as one JSON object")
    add_flags(parser, BenchSettings)
    add_flags(parser, StereoSettings, only=_CHOSEN)


def run(arguments: Namespace) -> None:
    bench, chosen = from_flags(arguments, BenchSettings), {name: getattr(arguments, name) for name in _CHOSEN}
    report = measure(StereoSettings(**chosen), bench)
    if bench.ros and importlib.util.find_spec("rclpy"):
        from ..ros.latency import measure_node

        times, report["node_hz"] = measure_node(bench.rounds, **chosen)
        report["times"] |= times
    if arguments.json:
        print(json.dumps(report, indent=1))
        return
    print(f"Two 2448x2048 mosaics to 612x512, by {report['backend']} on {report['device']}\n")
    print(f"{'':24}{'median ms':>12}{'p99 ms':>12}{'/ pair':>10}")
    for name, times in report["times"].items():
        print(
            f"{name:24}{times['median_ms']:12.1f}{times['p99_ms']:12.1f}{times['median_ms'] / report['pair_ms']:10.2f}"
        )
    print("\nPeak memory: " + ", ".join(f"{name} {size} MB" for name, size in report["peak_memory_mb"].items()))
    print(f"First result: {report['first_result_s']} s after loading began")
    if "node_hz" in report:
        print("stereo_node: " + ", ".join(f"{name} {rate} Hz" for name, rate in report["node_hz"].items()))
