"""A calibration file's text as nested dictionaries, whichever of YAML, JSON, XML or ost.txt it is written in.

Every value stays text, so that quoted and unquoted numbers read alike.
"""

import re
import unicodedata
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import yaml

from ..base.errors import InputError, yaml_fault

Document = dict[Any, Any]
_MAX_BYTES = 1 << 20
_FORMATS = "YAML, JSON, XML or ost.txt form"
_OST_HEADINGS = ("width", "height", "camera matrix", "distortion", "rectification", "projection")


def _ost_documents(text: str) -> list[Document]:
    return [
        {
            heading: found[1].split()
            for heading in _OST_HEADINGS
            if (found := re.search(rf"^\s*{heading}\s([-+.,\deE\s]+)$", camera, re.M))
        }
        for camera in text.split("[image]")[1:]
    ]


def _xml_value(element: ElementTree.Element) -> Any:
    if len(element):
        return {child.tag: _xml_value(child) for child in element}
    words = [word.strip('"') for word in (element.text or "").split()]
    return words[0] if len(words) == 1 else words


def _yaml_documents(text: str) -> list[Any]:
    # OpenCV's dialect has a header, tabs and `data:[` without a space, none of which is valid YAML.
    text = re.sub(r"(?m)^\s*%YAML:.*", "", text).expandtabs(2).replace(":[", ": [")
    return list(yaml.load_all(text, yaml.BaseLoader))


def read_documents(path: Path) -> list[Document]:
    """One for each camera of an ost.txt and each document of a YAML file."""
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is over 1 MB, which is too large for a calibration")
    try:
        text = unicodedata.normalize("NFKC", path.read_text("utf-8-sig"))  # a web page's spaces may be no-break ones
        if "[LEFT_CAM_" in text:
            raise InputError(
                f"{path} is a ZED's factory calibration, which is not read: use the rectified images of "
                "Stereolabs' ROS driver, with their camera_info topics or a saved copy of each"
            )
        if "[image]" in text:
            return _ost_documents(text)
        is_xml = text.lstrip().startswith("<")
        documents = [_xml_value(ElementTree.fromstring(text.lstrip()))] if is_xml else _yaml_documents(text)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, so it cannot be read as a calibration") from None
    except yaml.YAMLError as error:
        raise InputError(f"{path} is damaged, or is not a calibration in {_FORMATS}: {yaml_fault(error)}") from None
    except ElementTree.ParseError as error:
        raise InputError(f"{path} is damaged, or is not a calibration in {_FORMATS}: {error}") from None
    return [document for document in documents if isinstance(document, dict)]
