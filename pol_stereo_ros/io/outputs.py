"""A command replaces only files that it wrote itself.

Each command keeps a hidden record in its output folder, with the checksum of every file that it left there.
"""

import errno
import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .files import write_atomically

Record = dict[str, str]  # a file's path within the folder, and its checksum
_BEING_WRITTEN = "being written"  # in place of a checksum, so that a killed run can be started again


def _record_path(folder: Path, command: str) -> Path:
    return folder / f".pol-stereo-{command}.json"


def _read_record(folder: Path, command: str) -> Record:
    try:
        record = dict(json.loads(_record_path(folder, command).read_bytes()))
    except (FileNotFoundError, NotADirectoryError, TypeError, ValueError):
        return {}
    # A folder may come from anywhere, and its record must not reach out of it.
    return {name: value for name, value in record.items() if not Path(name).is_absolute() and ".." not in name}


def _write_record(folder: Path, command: str, record: Record) -> None:
    if record:
        write_atomically(_record_path(folder, command), json.dumps(record, indent=1).encode() + b"\n")
    else:
        _record_path(folder, command).unlink(missing_ok=True)


def _checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _is_own(folder: Path, name: str, record: Record) -> bool:
    return name in record and (folder / name).is_file() and record[name] in (_BEING_WRITTEN, _checksum(folder / name))


def adopt_run(folder: Path, command: str, state_name: str, result_names: Iterable[str]) -> None:
    """Take over a run that has no record, once its state is known to be the command's own.

    The results beside it may be the user's, so each is kept as a copy, such as mesh.earlier.ply.
    """
    if _record_path(folder, command).exists():
        return
    record = {state_name: _checksum(folder / state_name)}
    for path in (folder / name for name in result_names):
        copy = path.with_suffix(f".earlier{path.suffix}")
        if path.is_file() and not copy.exists():
            shutil.copyfile(path, copy)
            record[path.name] = _checksum(path)
    _write_record(folder, command, record)


def check_outputs(folder: Path, command: str, names: Iterable[str]) -> None:
    """Raise FileExistsError if one of these files exists, and is not as `command` left it."""
    record = _read_record(folder, command)
    for name in names:
        if (folder / name).exists() and not _is_own(folder, name, record):
            cause = f"it has changed since `{command}` wrote it" if name in record else f"`{command}` did not write it"
            message = f"not overwritten, because {cause}. Move it away, or give another --out"
            raise FileExistsError(errno.EEXIST, message, str(folder / name))


@contextmanager
def own_outputs(folder: Path, command: str, names: Iterable[str]) -> Iterator[None]:
    """Within the block, the files `names` in `folder` may be written, replaced or deleted. Creates the folder."""
    names = list(names)
    check_outputs(folder, command, names)
    _write_record(folder, command, _read_record(folder, command) | dict.fromkeys(names, _BEING_WRITTEN))
    try:
        yield
    finally:
        others = {name: checksum for name, checksum in _read_record(folder, command).items() if name not in names}
        written = {name: _checksum(folder / name) for name in names if (folder / name).is_file()}
        _write_record(folder, command, others | written)


@contextmanager
def staged_outputs(folder: Path, command: str) -> Iterator[Path]:
    """Gives an empty folder to write files to. If the block succeeds, they take the place of the last run's files."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as staging:
        yield Path(staging)
        names = sorted(path.relative_to(staging).as_posix() for path in Path(staging).rglob("*") if path.is_file())
        record = _read_record(folder, command)
        outdated = [name for name in record if name not in names and _is_own(folder, name, record)]
        with own_outputs(folder, command, names + outdated):
            for name in names:
                (folder / name).parent.mkdir(exist_ok=True)
            for name in outdated:
                (folder / name).unlink()
            for name in names:
                Path(staging, name).replace(folder / name)
