"""No command destroys a file that is not its own earlier output."""

import shutil

import pytest
from support import mosaic, quantized

from pol_stereo_ros.cli.main import main
from pol_stereo_ros.io.files import write_image
from pol_stereo_ros.io.outputs import adopt_run, check_outputs, own_outputs, staged_outputs


def write(folder, command="infer", **contents):
    with staged_outputs(folder, command) as staging:
        for name, text in contents.items():
            (staging / name).write_text(text)


def visible(folder):
    return {path.name: path.read_text() for path in folder.glob("[!.]*")}


def test_a_rerun_replaces_its_own_files_and_leaves_the_rest(tmp_path):
    (tmp_path / "notes").write_text("mine")
    write(tmp_path, depth="1", outdated="1", edited="1")
    (tmp_path / "edited").write_text("mine")
    write(tmp_path, depth="2")
    assert visible(tmp_path) == {"notes": "mine", "edited": "mine", "depth": "2"}


def test_files_in_a_subfolder_are_replaced_too(tmp_path):
    for name in ("1.ply", "2.ply"):
        with staged_outputs(tmp_path, "infer") as staging:
            (staging / "objects").mkdir()
            (staging / "objects" / name).write_text("mesh")
        (tmp_path / "objects/mine.ply").write_text("mine")
    assert visible(tmp_path / "objects") == {"2.ply": "mesh", "mine.ply": "mine"}


def test_a_refused_run_changes_nothing(tmp_path):
    write(tmp_path, depth="1", cloud="1")
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(FileExistsError, match=r"`infer` did not write it.*notes"):
        write(tmp_path, depth="2", notes="2")
    with pytest.raises(FileExistsError, match=r"`stokes` did not write it.*depth"):
        write(tmp_path, "stokes", depth="2")
    (tmp_path / "cloud").write_text("cleaned by hand")
    with pytest.raises(FileExistsError, match=r"changed since.*cloud"):
        write(tmp_path, depth="2", cloud="2")
    assert visible(tmp_path) == {"depth": "1", "cloud": "cleaned by hand", "notes": "mine"}


def test_a_killed_run_may_start_again_and_an_ended_one_claims_only_what_it_wrote(tmp_path):
    with own_outputs(tmp_path, "train", ["state", "weights"]):
        (tmp_path / "state").write_text("1")
        check_outputs(tmp_path, "train", ["state", "weights"])  # as a kill at this point leaves the folder
    (tmp_path / "weights").write_text("mine")
    with pytest.raises(FileExistsError, match="weights"):
        check_outputs(tmp_path, "train", ["state", "weights"])


def test_stokes_spares_its_input_and_a_picture_in_a_copied_folder(tmp_path):
    write_image(tmp_path / "preview.png", quantized(mosaic()))
    command = ["stokes", str(tmp_path / "preview.png"), "--out"]
    main([*command, str(tmp_path / "out")])
    copy = shutil.copytree(tmp_path / "out", tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    (copy / "preview.png").write_text("mine")
    for folder in (tmp_path, copy):
        with pytest.raises(SystemExit, match="not overwritten"):
            main([*command, str(folder)])
    assert (copy / "preview.png").read_text() == "mine"


def test_a_run_without_a_record_is_taken_over_and_nothing_is_lost(tmp_path):
    for name in ("state.pt", "mesh.ply", "report.json", "report.earlier.json"):
        (tmp_path / name).write_text(name)
    adopt_run(tmp_path, "reconstruct", "state.pt", ["mesh.ply", "report.json", "preview.png"])
    with own_outputs(tmp_path, "reconstruct", ["state.pt", "mesh.ply"]):
        (tmp_path / "mesh.ply").write_text("new")
    assert (tmp_path / "mesh.earlier.ply").read_text() == "mesh.ply"
    with pytest.raises(FileExistsError):  # its copy would have replaced another file
        check_outputs(tmp_path, "reconstruct", ["report.json"])
