import bz2
import gzip
import io
import lzma
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from mlflow_tune.errors import InputError
from mlflow_tune.project.tables import files, read_table

TEXT = "x,city\n1,Orléans\n2,Köln\n"
EXPECTED = {"x": [1, 2], "city": ["Orléans", "Köln"]}


def zipped(content, names=("export/data.csv", "__MACOSX/export/._data.csv")):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as writer:
        for name in names:
            writer.writestr(name, content)
    return archive.getvalue()


PACKERS = [gzip.compress, bz2.compress, lzma.compress, zipped]


@pytest.mark.parametrize("pack", PACKERS)
def test_compressed_files(read, pack):
    packed = pack(TEXT.encode())
    assert read(packed).frame.to_dict("list") == EXPECTED
    with pytest.raises(InputError, match="damaged or cut short"):
        read(packed[:-12])


@pytest.mark.parametrize("pack", [bytes, *PACKERS])
def test_the_limit_is_on_the_unpacked_size(read, monkeypatch, pack):
    monkeypatch.setattr(files, "MAX_BYTES", 5000)
    monkeypatch.setattr(files, "_UNMEASURED_BYTES", 100)
    assert len(read(pack(b"x,y\n" + b"1,2\n" * 500)).frame) == 500
    with pytest.raises(InputError, match="the limit for one file"):
        read(pack(b"x,y\n" + b"1,2\n" * 1250))


def test_an_archive_of_several_files_is_a_question(read):
    with pytest.raises(InputError, match=r"holds 2 files \(train.csv, test.csv\)"):
        read(zipped(TEXT, ["train.csv", "test.csv"]))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_must_be_named(read, encoding):
    with pytest.raises(InputError, match=r"is not UTF-8 text.*--encoding"):
        read(TEXT.encode(encoding))
    assert read(TEXT.encode(encoding), encoding=encoding).frame.to_dict("list") == EXPECTED


def test_utf16_that_is_also_valid_utf8_is_refused(read):
    with pytest.raises(InputError, match="--encoding"):
        read("x,y\n1,2\n".encode("utf-16-le"))


@pytest.mark.parametrize("encoding", ["klingon", "zlib"])
def test_an_unknown_encoding(read, encoding):
    with pytest.raises(InputError, match=f"Unknown encoding '{encoding}'"):
        read(TEXT, encoding=encoding)


def test_a_path_is_never_a_pattern(read):
    read("x,y\n9,9\n", "data1.csv")
    assert read(TEXT, "data[1].csv").frame.to_dict("list") == EXPECTED
    with pytest.raises(InputError, match="No such file or folder: did you mean data1"):
        read_table(Path("data?.csv"))


def test_other_formats_are_named(read):
    with pytest.raises(InputError, match=r"\.tar files are not read"):
        read(b"", "data.tar.gz")


def test_importing_the_package_loads_no_heavy_library():
    code = "import sys, mlflow_tune.project.tables; print({'pandas', 'pyarrow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
