import gzip
import io
import shutil
import tarfile
import tempfile
import zipfile
from pathlib import Path

import pytest

from evostore.formats import files
from logs import read, records, write, write_ioh

RUNS = [[(1, 9.0), (4, 2.5)], [(1, 8.0)]]


@pytest.fixture(autouse=True)
def _temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "deep" / "tmp").mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield
    assert list(folder.parent.rglob("*")) == [folder]


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar"])
def test_an_archive_reads_as_its_folder_and_a_truncated_one_is_named(kind):
    write_ioh("x/a", RUNS)
    write("x/__MACOSX/a/._f1.info", b"\0\5")
    archive = Path(shutil.make_archive("logs", kind, "x"))
    assert records(archive) == RUNS
    archive.write_bytes(archive.read_bytes()[: min(archive.stat().st_size // 2, 3072)])
    runs, reading = read(archive)
    assert not runs and f"{archive.name}: It is truncated" in reading.faults[0]


def test_archives_may_lie_in_archives_and_a_table_may_be_compressed():
    write("x/a.csv.gz", gzip.compress(b"evaluation,loss\n1,2\n3,1\n"))
    shutil.make_archive("outer/inner", "zip", "x")
    assert records(shutil.make_archive("all", "gztar", "outer")) == [[(1, 2), (3, 1)]]


@pytest.mark.parametrize("name", ["../../a.csv", "..\\..\\a.csv", "{}/deep/a.csv"])
def test_a_member_outside_the_archive_is_refused(name, tmp_path):
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr(name.format(tmp_path), "evaluation,loss\n1,2\n")
    runs, reading = read("a.zip")
    assert not runs and "outside" in reading.faults[0]


def test_a_link_in_an_archive_is_not_followed(tmp_path):
    text = b"evaluation,loss\n1,2\n"
    with tarfile.open("a.tar", "w") as archive:
        link, member = tarfile.TarInfo("out"), tarfile.TarInfo("out/a.csv")
        link.type, link.linkname, member.size = tarfile.SYMTYPE, str(tmp_path / "deep"), len(text)
        archive.addfile(link)
        archive.addfile(member, io.BytesIO(text))
    assert records("a.tar") == [[(1, 2)]]


@pytest.mark.parametrize("kind", ["zip", "gztar", "gz"])
def test_an_archive_cannot_expand_past_the_limit(kind, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 100_000)
    data = write("x/a.csv", b"0" * 200_000).read_bytes()
    path = (
        write("a.csv.gz", gzip.compress(data))
        if kind == "gz"
        else shutil.make_archive("a", kind, "x")
    )
    assert "It expands past" in read(path)[1].faults[0]
