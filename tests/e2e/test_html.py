"""The HTML page, in a real browser."""

import pytest
from browser import CHROMIUM, Browser
from hostile import HOSTILE_NAMES, hostile_inputs

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="no chromium on PATH")

MODEL = "data/examples/tiny-llama.pt2"
KERNELS = "data/examples/kernels.json"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    started = Browser(tmp_path_factory.mktemp("profile"))
    yield started
    started.close()


@pytest.fixture
def show(fxfit, browser, tmp_path):
    """Opens the page of a check and gives its JSON report. The page must stay silent and fetch nothing."""
    page = tmp_path / "report.html"

    def opened(*arguments):
        report = fxfit.json("check", *arguments, "--html", page, code=None)
        browser.open(page)
        return report

    yield opened
    assert browser.told("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded") == []
    urls = [event["request"]["url"] for event in browser.told("Network.requestWillBeSent")]
    assert [url for url in urls if not url.startswith("data:")] == [page.as_uri()]


def search(browser, section, words):
    browser.click(f"{section} input[type=search]")
    browser.call("Input.insertText", text=words)


def test_choosing_the_peak_lists_its_tensors(show, browser):
    peak = show(MODEL, KERNELS, "--device", "ascend-910b3")["graphs"][0]["whole_model"]["peak"]
    browser.click("#timeline canvas", across=0.1)
    assert "The peak" not in browser.texts("#moment")[0]

    browser.click("#peak")
    assert f": {peak['node']} (" in browser.texts("#moment")[0]
    listed = browser.texts("#timeline td:first-child")
    assert {tensor["name"] for tensor in peak["largest_tensors"]} <= set(listed)


def test_the_charts_add_up_to_the_report(show, browser):
    report = show(MODEL, KERNELS, "--device", "ascend-910b3", "--calibration", "gptq")

    def bar_heights(section):
        datasets = browser.evaluate(
            f"Chart.getChart(document.querySelector('{section} canvas')).data.datasets.map((set) => [...set.data])"
        )
        return [sum(parts) for parts in zip(*datasets, strict=True)]

    assert bar_heights("#subgraphs") == [part["device_bytes"] for part in report["graphs"][0]["partition"]["subgraphs"]]
    grouped = next(kernel for kernel in report["kernels"] if kernel["decision"] == "grouped")
    search(browser, "#kernels", grouped["name"])
    browser.click("#kernels tbody tr")
    assert bar_heights("#kernels")[-1] == grouped["footprint"]["total_bytes"]


def test_the_schema_table_can_be_searched(show, browser):
    entries = show(MODEL)["graphs"][0]["schemas"]["entries"]
    attention = next(entry for entry in entries if entry["label"])
    search(browser, "#schemas", attention["label"].lower())
    assert browser.texts("#schemas td:nth-child(2)") == [attention["op"]]


def test_each_of_several_graphs_can_be_shown(show, browser):
    paths = [MODEL, "tests/fixtures/nonzero.pt2", "tests/fixtures/control-flow.pt2", "tests/fixtures/dynamo.onnx"]
    show(*paths, "--device-memory", "1MiB", "--residency", "whole")
    assert browser.texts("h1") == ["fxfit: FAIL"]
    for index, path in enumerate(paths):
        browser.evaluate(f"graph.selectedIndex = {index}; graph.dispatchEvent(new Event('change'))")
        assert browser.texts("#overview h2") == [path]
        assert not {"undefined", "NaN", "null"} & set(browser.evaluate("document.body.innerText").split())


def test_names_stay_text(show, browser, tmp_path):
    show(*hostile_inputs(tmp_path), "--device-memory", "1MiB", "--fail-on-fallback")
    assert HOSTILE_NAMES[0] in browser.texts("#kernels td:first-child")
    assert HOSTILE_NAMES[0] in browser.texts("#subgraphs td:nth-child(2)")
    assert browser.texts("main script, main img") == []
    assert not {"\x1b", "\x9b", "\u202e"} & set(browser.texts("main")[0])


def test_the_policy_forbids_the_network(show, browser):
    show(KERNELS)
    policy = browser.evaluate("document.querySelector('meta[http-equiv=Content-Security-Policy]').content")
    sources = {source for directive in policy.split(";") for source in directive.split()[1:]}
    assert policy.startswith("default-src 'none'")
    assert sources == {"'none'", "'unsafe-inline'", "data:"}
