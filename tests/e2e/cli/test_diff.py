"""`fxfit diff`, and `check --baseline`."""

import json
from xml.etree import ElementTree

import pytest

MODEL = "data/examples/tiny-llama.pt2"
KERNELS = "data/examples/kernels.json"
SMALL = [MODEL, "--shape", "input_ids=1x64"]
LARGE = [MODEL, "--shape", "input_ids=16x64"]
GATE = ["--max-growth", "5%"]


@pytest.fixture
def saved(fxfit, tmp_path):
    def save(*arguments):
        path = tmp_path / f"report{len(list(tmp_path.iterdir()))}.json"
        path.write_text(fxfit("check", *arguments, "--json", code=None).stdout)
        return path

    return save


def test_a_larger_batch_fails_and_names_what_grew(fxfit, saved):
    old, new = saved(*SMALL), saved(*LARGE)
    done = fxfit("diff", old, new, *GATE, code=1)
    assert any("model.layers." in line and "activations" in line and "! +" in line for line in done.stdout.splitlines())
    assert done.stdout.splitlines()[-1].startswith("FAIL: ")
    assert "different settings: shape was input_ids=[1, 64], and is now input_ids=[16, 64]" in done.stderr

    changes = fxfit.json("diff", old, new, *GATE, code=1)["memory_changes"]
    growths = [change["new"] - change["old"] for change in changes if change["over_limit"]]
    assert growths == sorted(growths, reverse=True)
    assert "weight_bytes" not in {change["what"] for change in changes}


def test_the_gate_passes_shrinking_and_growth_within_a_size(fxfit, saved):
    old, new = saved(*SMALL), saved(*LARGE)
    assert fxfit.json("diff", new, old, *GATE)["verdict"] == "pass"
    assert fxfit.json("diff", old, new, "--max-growth", "1TiB")["verdict"] == "pass"
    assert fxfit.json("diff", old, new)["verdict"] == "unjudged"


def test_a_report_passes_against_itself_however_it_was_saved(fxfit, saved, tmp_path):
    old = saved(*SMALL, KERNELS, "--device", "h100")
    report = json.loads(old.read_text())
    report["graphs"][0] |= {"path": "elsewhere/tiny-llama.pt2", "later_key": [{"a": 1}]}
    report["kernels"].reverse()
    edited = tmp_path / "edited.json"
    edited.write_text(json.dumps(report, sort_keys=True, indent=1), encoding="utf-8-sig", newline="\r\n")
    for new in (old, edited, "-"):
        done = fxfit("diff", old, new, "--max-growth", "0", stdin=old.read_bytes())
        assert (done.stdout.splitlines()[0], done.stderr) == ("Changes  none", "")


def test_coarser_cuts_are_growth(fxfit, saved):
    fxfit("diff", saved(*SMALL), saved(*SMALL, "--targets-per-subgraph", "2"), *GATE, code=1)


def test_more_samples_are_growth_though_the_weights_dwarf_them(fxfit, saved):
    old, new = (saved(*SMALL, "--calibration", "gptq", "--samples", samples) for samples in (1, 2))
    assert "host cache" in fxfit("diff", old, new, *GATE, code=1).stdout


def test_a_figure_that_became_unknown_fails(fxfit, saved):
    unknown = saved("tests/fixtures/nonzero.pt2")
    dims = json.loads(unknown.read_text())["graphs"][0]["dims"]
    known = saved("tests/fixtures/nonzero.pt2", *(f"--dim={name}=4" for name, size in dims.items() if size is None))
    assert "! now unknown" in fxfit("diff", known, unknown, "--max-growth", "1TiB", code=1).stdout
    fxfit("diff", unknown, known, "--max-growth", "0")


def test_a_figure_that_stays_unknown_fails(fxfit, saved):
    unknown = saved("tests/fixtures/nonzero.pt2")
    assert "unknown in both reports" in fxfit("diff", unknown, unknown, *GATE, code=1).stdout
    fxfit("diff", unknown, unknown)


def test_a_model_that_vanished_fails(fxfit, saved):
    old = saved(MODEL, "tests/fixtures/static.pt2")
    assert "lacks tests/fixtures/static.pt2" in fxfit("diff", old, saved(MODEL), *GATE, code=1).stdout
    assert fxfit.json("check", MODEL, "--baseline", old, *GATE, code=1)["verdict"] == "fail"
    assert "has no kernels" in fxfit("diff", saved(MODEL, KERNELS), saved(MODEL), *GATE, code=1).stdout


def test_a_report_from_before_runs_and_programs_still_compares(fxfit, saved):
    old = saved(*SMALL, KERNELS)
    report = json.loads(old.read_text())
    del report["programs"], report["graphs"][0]["run"], report["kernels"][0]["launch"]
    old.write_text(json.dumps(report))
    fxfit("diff", old, saved(*SMALL, KERNELS), "--max-growth", "0")
    fxfit("diff", old, saved(*LARGE, KERNELS), *GATE, code=1)


def test_a_new_fallback_is_listed(fxfit, saved):
    diff = fxfit.json("diff", saved(KERNELS, "--device", "h200"), saved(KERNELS, "--device", "ascend-910b3"))
    assert [(change["old"], change["new"], change["worse"]) for change in diff["state_changes"]] == [
        ("grouped", "fallback (over_budget)", True)
    ]


def test_a_baseline_gives_the_same_changes_in_every_rendering(fxfit, saved, tmp_path):
    old, new = saved(*SMALL), saved(*LARGE)
    junit, markdown = tmp_path / "junit.xml", tmp_path / "summary.md"
    report = fxfit.json("check", *LARGE, "--baseline", old, *GATE, "--junit", junit, "--markdown", markdown, code=1)
    diff = fxfit.json("diff", old, new, *GATE, code=1)
    assert report["baseline"].items() <= diff.items()
    assert report["failures"] == diff["failures"]
    assert len(list(ElementTree.parse(junit).iter("failure"))) == len(diff["failures"])
    for text in (markdown.read_text(), fxfit("check", *LARGE, "--baseline", old, *GATE, code=1).stdout):
        assert "Changes since the baseline" in text
        assert "grew by more than 5%" in text
    assert fxfit.json("check", *SMALL, "--baseline", old, *GATE)["verdict"] == "pass"


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: "", "it is empty"),
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: "PASS: all fit", "not an fxfit report"),
        (lambda text: '{"fx_graph_version": 1}', "no 'report_version'"),
        (lambda text: '{"report_version": 1, "devices": []}', "not the report of a check"),
        (lambda text: '{"graphs": 7, "report_version": 2}', "report_version is 2"),
        (lambda text: text.replace('"host_cache_bytes"', '"renamed"'), "a subgraph has no 'host_cache_bytes'"),
        (lambda text: text.replace('"device_bytes": ', '"device_bytes": -'), "expected a count of 0 or more"),
        (lambda text: text.replace('"flash"', "[" * 500 + "]" * 500), "nested more than"),
    ],
)
def test_a_bad_report_is_refused_by_name(fxfit, saved, tmp_path, spoil, cause):
    good, bad = saved(*SMALL), tmp_path / "bad.json"
    bad.write_text(spoil(good.read_text()))
    for message in (fxfit.error("diff", good, bad), fxfit.error("check", MODEL, "--baseline", bad)):
        assert f"{bad}: " in message
        assert cause in message


def test_bad_usage_is_refused(fxfit, saved):
    old = saved(*SMALL)
    assert "--baseline" in fxfit.error("check", MODEL, *GATE)
    for limit in ("", "0.05", "-1%"):
        assert "--max-growth" in fxfit.error("diff", old, old, "--max-growth", limit)
    assert "would be overwritten" in fxfit.error("diff", old, old, "--markdown", old)
