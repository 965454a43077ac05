const MOST_BARS = 260;

function describeTargets({ targets }) {
  if (targets.length === 0) return "(no target)";
  return targets.length === 1 ? targets[0] : `${targets[0]} and ${formatCount(targets.length - 1)} more`;
}

function describeHeadroom(need, limit) {
  const over = atLeast(need, "device_bytes") - limit.bytes;
  if (over > 0) return toned("bad", `short by ${need.device_bytes === null ? "\u2265 " : ""}${formatSize(over)}`);
  return need.device_bytes === null ? toned("bad", "unknown") : toned("good", formatSize(need.headroom_bytes));
}

function subgraphColumns(settings) {
  const limit = deviceLimit(settings);
  const host = (row) => toned(row.host_fits === false ? "bad" : "", formatFigure(row, "host_bytes"));
  return [
    numberColumn("Subgraph", (row) => String(row.index)),
    { title: "Targets", cell: describeTargets },
    ...needKinds(settings).map(({ label, key }) => numberColumn(label, (row) => formatFigure(row.device_split, key))),
    numberColumn("Device need", (row) => formatFigure(row, "device_bytes")),
    limit && numberColumn("Headroom", (row) => describeHeadroom(row, limit)),
    numberColumn("Host need", host),
  ].filter(Boolean);
}

function describeWorstMoment({ index, nodes, device_split: { phase, linear }, peak }, settings) {
  const moment = settings.calibration === "none" ? "" : ` It needs most while ${phase} ${linear ?? ""}`.trimEnd() + ".";
  const place = peak ? ` Its activations peak at ${peak.node}${peak.module ? ` in ${peak.module}` : ""}.` : "";
  return `Subgraph ${index} has ${counted(nodes.length, "node")}.${moment}${place}`;
}

// Each subgraph's need as a bar split by kind, and as a row.
function subgraphSection({ partition: { subgraphs } }, settings) {
  const need = (subgraph) => atLeast(subgraph, "device_bytes");
  const bars = thin(subgraphs, need, MOST_BARS).map((index) => subgraphs[index]);
  const caption = element("p");
  const table = new PagedTable(subgraphColumns(settings), {
    pageRows: 8,
    searchHint: "Search targets",
    searchText: (row) => row.targets.join(" "),
    onChoose: (row) => caption.replaceChildren(printable(describeWorstMoment(row, settings))),
  });
  const chart = new BytesChart("bar", {
    description: "What each subgraph needs of the device",
    title: (index) => `Subgraph ${bars[index].index}: ${describeTargets(bars[index])}`,
    onPick: (index) => table.choose(bars[index]),
  });
  const datasets = needKinds(settings).map((kind) => ({
    label: kind.label,
    data: bars.map((bar) => atLeast(bar.device_split, kind.key)),
    backgroundColor: colour(kind.colour),
  }));
  chart.show(bars.map((bar) => bar.index), datasets, Math.max(...bars.map(need)), deviceLimit(settings));
  const largestFirst = [...subgraphs].sort((a, b) => need(b) - need(a));
  table.show(largestFirst).choose(largestFirst[0]);
  const run = Math.ceil(subgraphs.length / MOST_BARS);
  const hint = `${run > 1 ? `Each bar is the largest of ${run} subgraphs in a row. ` : ""}The table starts with the largest.`;
  return section("subgraphs", "What each subgraph needs", element("p", { className: "faint" }, hint), chart.element, table.element, caption);
}
