import os
from pathlib import Path

import pytest

from KSTMixerLib.base.errors import KSTMixerError
from KSTMixerLib.base.files import find_unused_path, require_file, write_text


@pytest.mark.parametrize("name", [".", "", "..", "directory"])
def test_a_directory_is_rejected_as_an_input_or_output_file(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    Path("directory").mkdir()
    with pytest.raises(KSTMixerError, match="is a directory"):
        write_text(Path(name), "text")
    with pytest.raises(KSTMixerError, match="is a directory"):
        require_file(Path(name), "model", 100)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="Needs named pipes")
def test_a_pipe_or_a_device_is_not_replaced_by_a_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(KSTMixerError, match="not a regular file"):
        write_text(tmp_path / "pipe", "text")
    assert (tmp_path / "pipe").is_fifo()


def test_a_read_only_file_is_kept(tmp_path):
    path = tmp_path / "kept.csv"
    path.write_text("old")
    path.chmod(0o444)
    if os.access(path, os.W_OK):
        pytest.skip("This user may write any file")
    with pytest.raises(KSTMixerError, match="read-only"):
        write_text(path, "new")
    assert path.read_text() == "old"


def test_an_unused_path_skips_files_and_dangling_links(tmp_path):
    (tmp_path / "1").touch()
    (tmp_path / "2").symlink_to("missing")
    assert find_unused_path(lambda number: tmp_path / str(number)) == tmp_path / "3"


def test_missing_directories_are_created(tmp_path):
    write_text(tmp_path / "día 1" / "new" / "a.csv", "text")
    assert (tmp_path / "día 1" / "new" / "a.csv").read_text() == "text"


@pytest.mark.skipif(os.name != "posix", reason="Needs POSIX permissions")
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_permissions_and_gets_a_new_modification_time(tmp_path, mode):
    path = tmp_path / "a.csv"
    path.write_text("old")
    path.chmod(mode)
    os.utime(path, (0, 0))
    write_text(path, "new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", mode)
    assert path.stat().st_mtime > 0


@pytest.mark.skipif(os.name != "posix", reason="Needs symbolic links")
def test_a_symbolic_link_stays_and_its_target_is_written(tmp_path):
    link, target = tmp_path / "latest.csv", tmp_path / "runs" / "a.csv"
    link.symlink_to(target)
    for text in ("created", "replaced"):
        write_text(link, text)
        assert link.is_symlink()
        assert target.read_text() == text
    target.unlink()
    target.symlink_to(link)
    with pytest.raises(KSTMixerError, match="loop of symbolic links"):
        write_text(link, "text")
