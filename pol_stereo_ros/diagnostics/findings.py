"""What a check reports. `pol-stereo check`, the pipeline and the node's diagnostics all show these."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum

from ..base.errors import InputError

SIDES = ("left", "right")


class Level(Enum):
    OK = "ok"
    UNKNOWN = "unknown"  # these frames cannot tell
    WARNING = "warning"  # the results can be used, but something should be done
    ERROR = "problem"  # the results would be wrong


@dataclass(frozen=True)
class Finding:
    name: str  # what was checked, such as "alignment" or "left mosaic"
    level: Level
    text: str  # what was found, and what to do about it
    values: Mapping[str, float] = field(default_factory=dict)  # each key ends in its unit

    def __str__(self) -> str:
        return f"{self.name}: {self.text}"


class RigError(InputError):
    """A pair that must give no depth."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = tuple(findings)
        super().__init__(describe(self.findings, Level.ERROR))


class WithheldPairError(InputError):
    """A pair that gives no depth because the rig may have moved. The next one will tell whether anything is wrong."""


def describe(findings: Iterable[Finding], level: Level) -> str:
    """The findings of one level as one line, which is empty if there are none."""
    names: dict[str, list[str]] = {}  # by their text, which both cameras often share
    for finding in findings:
        if finding.level is level:
            names.setdefault(finding.text, []).append(finding.name)
    return "; ".join(f"{' and '.join(sharing)}: {text}" for text, sharing in names.items())


def raise_errors(findings: Iterable[Finding]) -> None:
    error = RigError(findings)
    if str(error):
        raise error
