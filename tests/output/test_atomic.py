import errno
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from bayesfdr import InputError
from bayesfdr.output.atomic import check_destination, replacing, replacing_together

NAMES = ["a", "b", "c"]


def write(folder, text):
    with replacing_together(folder) as staging:
        for name in NAMES:
            (staging / name).write_text(text)


def visible(folder):
    return {file.name: file.read_text() for file in folder.glob("[!.]*")}


def fail_in(context, name, error):
    with context as draft:
        (draft / name).write_text("half")
        raise error


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_leaves_what_was_there(tmp_path, error):
    write(tmp_path, "old")
    before = set(tmp_path.iterdir())
    with pytest.raises(type(error)):
        fail_in(replacing(tmp_path / "a"), "", error)
    with pytest.raises(type(error)):
        fail_in(replacing_together(tmp_path), "a", error)
    assert visible(tmp_path) == dict.fromkeys(NAMES, "old")
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize("step", range(6))
def test_a_rename_that_fails_is_undone(tmp_path, monkeypatch, step):
    write(tmp_path, "old")
    calls, rename = iter(range(99)), Path.replace

    def failing(source, target):
        if next(calls) == step:
            raise PermissionError(errno.EACCES, "The file is open in another program")
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises(PermissionError):
        write(tmp_path, "new")
    assert visible(tmp_path) == dict.fromkeys(NAMES, "old")


KILLED = """
import os, pathlib, sys
from bayesfdr.output.atomic import replacing_together
calls, rename = iter(range(99)), pathlib.Path.replace
pathlib.Path.replace = lambda a, b: os._exit(9) if next(calls) == int(sys.argv[2]) else rename(a, b)
with replacing_together(sys.argv[1]) as staging:
    for name in "abc":
        (staging / name).write_text("new")
        if sys.argv[2] == "-1":
            os._exit(9)
"""


@pytest.mark.parametrize("step", [-1, 0, 2, 4])
def test_a_kill_never_mixes_two_sets_and_the_next_writer_mends_the_folder(tmp_path, step):
    write(tmp_path, "old")
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path, str(step)]).returncode == 9
    assert len(set(visible(tmp_path).values())) == 1
    with replacing_together(tmp_path):
        pass
    assert visible(tmp_path) == dict.fromkeys(NAMES, "old" if step < 0 else "new")


def test_writers_take_turns_and_leave_other_files_alone(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, [tmp_path] * 8, "12345678"))
    found = visible(tmp_path)
    assert found.pop("notes") == "mine"
    assert sorted(found) == NAMES
    assert len(set(found.values())) == 1


def test_a_replaced_file_keeps_its_permissions_and_its_link(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    with replacing(tmp_path / "link") as draft:
        draft.write_text("new")
    assert (tmp_path / "real").read_text() == "new"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600


def test_bad_destinations_are_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="not a regular file"):
        check_destination(tmp_path)
    with pytest.raises(InputError, match="Cannot write in"):
        check_destination(tmp_path / "file" / "below")
    with pytest.raises(InputError, match="would replace an input"):
        check_destination(tmp_path / "file", [None, tmp_path / "." / "file"])


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid() == 0, reason="permissions do not bind root")
def test_a_read_only_folder_is_refused(tmp_path):
    tmp_path.chmod(0o500)
    with pytest.raises(InputError, match="Permission denied"):
        check_destination(tmp_path / "new" / "file")
