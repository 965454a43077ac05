"""Archives with odd names, and damaged ones."""

import zipfile

import pytest
from test_inputs import EXPORT, program_of, write_zip


@pytest.mark.parametrize("top", ["", "top/", "models/"])
def test_a_programs_name_may_hold_slashes(fxfit, root, tmp_path, top):
    entries = {f"{top}models/{name}.json": program_of(root / EXPORT) for name in ("llm/prefill", "decode")}
    graphs = fxfit.json("check", write_zip(tmp_path / "a.pt2", entries))["graphs"]
    assert [graph["program"] for graph in graphs] == ["decode", "llm/prefill"]


@pytest.mark.parametrize("entry", ["top/models/model.json", "top/extra/fxfit.json"])
def test_a_changed_digit_in_a_stored_entry_is_noticed(fxfit, root, tmp_path, entry):
    entries = {"top/models/model.json": program_of(root / EXPORT), "top/extra/fxfit.json": b'{"note": 8}'}
    archive = write_zip(tmp_path / "a.pt2", entries)
    archive.write_bytes(archive.read_bytes().replace(entries[entry], entries[entry].replace(b": 8", b": 1", 1)))
    assert f"{entry}: its checksum is wrong" in fxfit.error("check", archive)


def test_a_wrong_checksum_of_a_deflated_entry_is_noticed(fxfit, root, tmp_path):
    archive = write_zip(tmp_path / "a.pt2", {"models/m.json": program_of(root / EXPORT)}, zipfile.ZIP_DEFLATED)
    with zipfile.ZipFile(archive) as opened:
        checksum = opened.infolist()[0].CRC
    archive.write_bytes(archive.read_bytes().replace(checksum.to_bytes(4, "little"), b"sums"))
    assert "models/m.json: its checksum is wrong" in fxfit.error("check", archive)


def test_a_comment_may_look_like_the_end_of_the_directory(fxfit, root, tmp_path):
    archive = write_zip(tmp_path / "a.pt2", {"models/m.json": program_of(root / EXPORT)})
    with zipfile.ZipFile(archive, "a") as opened:
        opened.comment = b"PK\5\6" + b"\xff" * 30 + b"PK\5\6"
    assert fxfit.json("check", archive)["graphs"][0]["format"] == "export"


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_any_byte_of_the_records_may_be_damaged(fxfit, tmp_path, monkeypatch, method):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1)  # Gives it the records of a large archive.
    whole = write_zip(tmp_path / "a.pt2", {"models/m.json": b"[1]"}, method).read_bytes()
    assert b"PK\6\6" in whole and "zip archive" not in fxfit.error("check", tmp_path / "a.pt2")
    for at in range(len(whole)):
        assert fxfit.error("check", "-", stdin=whole[:at] + b"\xff" + whole[at + 1 :]).startswith("fxfit: error: ")


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_an_unusual_compression_is_named(fxfit, tmp_path, method):
    archive = write_zip(tmp_path / "a.pt2", {"models/m.json": b"{}"}, method)
    assert f"it is compressed by method {method}" in fxfit.error("check", archive)
