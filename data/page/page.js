const graphTitle = ({ path, program }) => (program === null ? path : `${path} (${program})`);

function verdictSection(report, { sentence, warnings }) {
  const failure = ({ path, subject, message }) => `${report.graphs.length > 1 && path ? `${path}: ` : ""}${subject}: ${message}`;
  return element(
    "section",
    { id: "verdict", className: `verdict ${report.verdict}` },
    element("h1", {}, `fxfit: ${report.verdict.toUpperCase()}`),
    element("p", {}, `${sentence[0].toUpperCase()}${sentence.slice(1)}.`),
    sentenceList(report.failures.map(failure), "", 2),
    sentenceList(warnings, "caution", 2),
  );
}

function overviewSection(graph, settings) {
  const shape = ([name, sizes]) => `${name} ${sizes.map((size) => size ?? "?").join("x") || "scalar"}`;
  const { patterns, subgraphs } = graph.partition;
  const need = (subgraph) => atLeast(subgraph, "device_bytes");
  const unmodelled = graph.unmodelled_ops.length > 0 && `Assumed to allocate only their outputs: ${graph.unmodelled_ops.join(", ")}`;
  return section(
    "overview",
    graphTitle(graph),
    facts([
      ["sizes", Object.entries(graph.shapes).map(shape).join(", ") || "none given"],
      ["targets", patterns.join(", ") || "none"],
      ["subgraphs", formatCount(subgraphs.length)],
      settings.calibration !== "none" && ["calibration", `${settings.calibration}, ${counted(settings.samples, "sample")}`],
      ["weights", formatFigure(graph, "weight_bytes")],
      ["peak activations", formatFigure(graph, "peak_activation_bytes")],
      subgraphs.length > 0 && ["largest subgraph", formatFigure(subgraphs[indexOfLargest(subgraphs, need)], "device_bytes")],
      ["whole model", formatFigure(graph.whole_model, "device_bytes")],
    ]),
    sentenceList([unmodelled, ...graph.unknowns].filter(Boolean), "caution"),
    sentenceList(graph.notes, "faint"),
  );
}

function schemaSection({ calls, unique, entries }) {
  const columns = [
    numberColumn("Calls", (entry) => formatCount(entry.count)),
    { title: "Operator", cell: (entry) => entry.op, className: "short" },
    { title: "Arguments", cell: (entry) => element("span", {}, entry.label && element("b", {}, `${entry.label} `), entry.arguments) },
  ];
  const table = new PagedTable(columns, {
    searchHint: "Search operators, labels and arguments",
    searchText: (entry) => `${entry.op} ${entry.label ?? ""} ${entry.arguments}`,
  });
  return section("schemas", `${counted(unique, "distinct schema")} in ${counted(calls, "call")}`, table.show(entries).element);
}

// Only the chosen graph is drawn.
function graphSections({ graphs, settings }, timelines) {
  const holder = element("div");
  const show = (index) => {
    const graph = graphs[index];
    for (const canvas of holder.querySelectorAll("canvas")) Chart.getChart(canvas).destroy();
    const sections = [
      overviewSection(graph, settings),
      graph.partition.subgraphs.length > 0 && subgraphSection(graph, settings),
      timelines[index].steps.length > 0 && new TimelineView(graph, timelines[index], settings).element,
      graph.schemas.unique > 0 && schemaSection(graph.schemas),
    ];
    holder.replaceChildren(...sections.filter(Boolean));
  };
  const picker = element("select", { id: "graph", onchange: () => show(picker.selectedIndex) });
  for (const graph of graphs) picker.append(element("option", {}, graphTitle(graph)));
  show(0);
  return element("div", {}, graphs.length > 1 && controls(element("label", {}, "Graph ", picker)), holder);
}

const [report, extras] = ["report", "extras"].map((id) => JSON.parse(document.getElementById(id).textContent));
document.title = `fxfit: ${report.verdict}`;
const parts = [
  verdictSection(report, extras),
  report.graphs.length > 0 && graphSections(report, extras.timelines),
  report.kernels.length > 0 && kernelSection(report.kernels),
  element("p", { className: "faint" }, `fxfit ${report.tool_version}`),
];
document.querySelector("main").append(...parts.filter(Boolean));
