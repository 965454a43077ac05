"""Files as people save them, and broken ones."""

import codecs
import gzip
import json
import os
import struct
import zipfile

import pytest

EXPORT = "tests/fixtures/static.pt2"
PLAIN = "data/examples/plain-fx.json"
KERNELS = "data/examples/kernels.json"


def program_of(path):
    with zipfile.ZipFile(path) as archive:
        return archive.read(next(name for name in archive.namelist() if "/models/" in name))


def results(report):
    """Without what depends on where in which file a thing stood."""
    return [
        {key: value for key, value in item.items() if key not in ("path", "line")}
        for item in report["graphs"] + report["kernels"]
    ]


def reversed_keys(value):
    if isinstance(value, dict):
        return {key: reversed_keys(value[key]) for key in reversed(value)}
    return [reversed_keys(item) for item in value] if isinstance(value, list) else value


def write_zip(path, entries, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return path


@pytest.fixture(params=[EXPORT, PLAIN, KERNELS])
def clean_json(request, root):
    path = root / request.param
    return program_of(path) if path.suffix == ".pt2" else path.read_bytes()


SAVED_AS = {
    "byte-order mark": lambda text: codecs.BOM_UTF8 + text,
    "pretty with CRLF": lambda text: json.dumps(json.loads(text), indent="\t").replace("\n", "\r\n").encode(),
    "reversed keys": lambda text: json.dumps(reversed_keys(json.loads(text))).encode(),
    "sorted keys": lambda text: json.dumps(json.loads(text), sort_keys=True, separators=(",", ":")).encode(),
    "blank lines around": lambda text: b"\n\n  " + text + b"\n\n",
}


@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_how_json_was_saved_changes_nothing(fxfit, clean_json, tmp_path, saved_as):
    path = tmp_path / "modèle à moi.txt"
    path.write_bytes(SAVED_AS[saved_as](clean_json))
    assert results(fxfit.json("check", path)) == results(fxfit.json("check", "-", stdin=clean_json))


@pytest.mark.parametrize("entry", ["serialized_exported_program.json", "models/m.json", "top/models/model.json"])
@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_every_archive_layout_gives_what_the_bare_program_does(fxfit, root, tmp_path, entry, method):
    program = program_of(root / EXPORT)
    archive = write_zip(tmp_path / "a.pt2", {"top/version": "1", entry: program}, method)
    expected = results(fxfit.json("check", "-", stdin=program))
    assert results(fxfit.json("check", archive)) == expected
    assert results(fxfit.json("check", "-", stdin=archive.read_bytes())) == expected


def test_an_archive_gives_a_graph_for_each_program(fxfit, root, tmp_path):
    entries = {"a/models/prefill.json": program_of(root / EXPORT), "a/models/decode.json": program_of(root / EXPORT)}
    graphs = fxfit.json("check", write_zip(tmp_path / "a.pt2", entries))["graphs"]
    assert [graph["program"] for graph in graphs] == ["decode", "prefill"]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("m/data/aotinductor/model/model.so", "AOTInductor package"),
        ("m/data.pkl", "torch.save checkpoint"),
        ("m/constants.pkl", "TorchScript"),
        ("notes.txt", "it holds notes.txt"),
    ],
)
def test_an_archive_with_no_program_says_what_it_holds(fxfit, tmp_path, entry, cause):
    assert cause in fxfit.error("check", write_zip(tmp_path / "a.pt2", {entry: "x"}))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b" \r\n", "empty"),
        (b"[]", "empty list"),
        ('{"fx_graph_version": 1}'.encode("utf-16"), "UTF-16"),
        ('{"fx_graph_version": 1}'.encode("utf-16-be"), "UTF-16"),
        (gzip.compress(b"{}"), "gunzip"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "git lfs pull"),
        (b"\x80\x02\x8a\nl\xfc\x9cF\xf9 j\xa8P\x19.", "torch.save"),
        (struct.pack("<Q", 0x5B) + b'{"w": {}}', "safetensors"),
        (b'{"hidden_size": 8, "model_type": "llama"}', "fxfit-export"),
        (b'{"report_version": 1}', "fxfit diff"),
        (b'{"nodes": []}', "fx_graph_version"),
        (b"hello\n", "no graph or kernel"),
        (b'// my graph\n{"fx_graph_version": 1}', "line 2, column 2: a graph or kernel seems to start here"),
        (b"// my graph", "not with '// my graph'"),
        (b'[{"kernel_name": "k"},]', "a comma"),
    ],
)
def test_a_file_of_another_kind_is_named_for_what_it_is(fxfit, tmp_path, content, cause):
    path = tmp_path / "model.pt2"
    path.write_bytes(content)
    message = fxfit.error("check", path)
    assert str(path) in message
    assert cause in message


@pytest.mark.parametrize("kind", ["archive", "program", PLAIN, KERNELS, "tests/fixtures/dynamo.onnx"])
def test_a_file_cut_anywhere_is_refused(capped, root, tmp_path, kind):
    source = root / (EXPORT if kind in ("archive", "program") else kind)
    whole = program_of(source) if kind == "program" else source.read_bytes().rstrip()
    path = tmp_path / "cut"
    for point in range(100):
        path.write_bytes(whole[: len(whole) * point // 100])
        done = capped("check", path, code=2)
        assert str(path) in done.stderr
        assert done.stdout == ""


@pytest.mark.parametrize(
    "text",
    [
        "[" * 100_000,
        '{"a":' * 100_000,
        '{"fx_graph_version": 1, "nodes": [{"args": ' + "[" * 100_000 + "]" * 100_000 + "}]}",
        '{"graph_module": {"graph": {"inputs": [' + '{"as_optional_tensor":' * 100_000 + "0" + "}" * 100_000 + "]}}}",
    ],
    ids=["lists", "objects", "plain FX", "export"],
)
def test_deep_nesting_is_refused(capped, text):
    assert "nested" in capped("check", "-", stdin=text.encode(), code=2).stderr


def with_declared_size(archive, size):
    content = bytearray(archive.read_bytes())
    struct.pack_into("<I", content, content.rindex(b"PK\x01\x02") + 24, size)
    archive.write_bytes(content)
    return archive


@pytest.mark.parametrize(("declared", "cause"), [(3 << 30, "past the limit"), (1000, "inflates past the 1000 bytes")])
def test_an_entry_that_inflates_too_far_is_refused(capped, tmp_path, declared, cause):
    archive = write_zip(tmp_path / "a.pt2", {"models/m.json": b" " * (8 << 20)}, zipfile.ZIP_DEFLATED)
    message = capped("check", with_declared_size(archive, declared), code=2).stderr
    assert "models/m.json" in message
    assert cause in message


@pytest.mark.parametrize("following", '"{}[],:1')
def test_what_follows_a_stored_entry_is_not_read_as_more_of_it(fxfit, tmp_path, following):
    cut = '{"graph_module": {"graph": {"nodes": [{"target":'
    archive = write_zip(tmp_path / "a.pt2", {"models/m.json": cut + following * 200})
    assert "cut short" in fxfit.error("check", with_declared_size(archive, len(cut)))


@pytest.mark.parametrize("shape", [[2**40, 2**40], [2**62], [2**64]])
def test_a_size_past_64_bits_is_an_error_and_never_wraps(capped, shape):
    node = {"name": "x", "op": "placeholder", "value": {"dtype": "float32", "shape": shape}}
    graph = json.dumps({"fx_graph_version": 1, "nodes": [node]}).encode()
    assert "64 bits" in capped("check", "-", "--device", "h100", stdin=graph, code=2).stderr


def test_an_archives_weights_are_never_read(fxfit, capped, root, tmp_path):
    """Five GiB of weights lie before the program, as a hole in the file."""
    path = tmp_path / "large.pt2"
    with path.open("wb") as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("top/data/weights/weight_0", b"")
        weights = archive.getinfo("top/data/weights/weight_0")
        weights.file_size = weights.compress_size = 5 << 30
        archive.start_dir = file.seek(5 << 30, os.SEEK_CUR)
        archive.writestr("top/models/model.json", program_of(root / EXPORT))
    report = json.loads(capped("check", path, "--json").stdout)
    assert results(report) == results(fxfit.json("check", "-", stdin=program_of(root / EXPORT)))
