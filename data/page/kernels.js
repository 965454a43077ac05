const MOST_GROUP_BARS = 64;

const footprintBytes = (kernel) => kernel.footprint?.total_bytes ?? 0;
const kernelPlace = ({ path, line }) => (line === null ? path : `${path}:${line}`);
const describeDecision = ({ decision, reason }) => spoken(reason ? `${decision}: ${reason}` : decision);

function budgetShare(kernel) {
  if (!kernel.footprint || !kernel.budget_bytes) return "";
  const share = footprintBytes(kernel) / kernel.budget_bytes;
  if (share >= 10) return `${formatCount(Math.round(share))}\u00d7`;
  return share < 0.001 ? "< 0.1%" : `${(100 * share).toFixed(1)}%`;
}

// All groups are allocated at once, so each bar stands on those before it, and the last reaches the footprint.
function groupBars({ group_bytes: groups, mutated_clone_bytes: clones }) {
  const run = Math.ceil(groups.length / MOST_GROUP_BARS);
  const bars = [];
  for (let start = 0; start < groups.length; start += run) {
    const part = groups.slice(start, start + run);
    const label = part.length === 1 ? `group ${part[0][0]}` : `groups ${part[0][0]}-${part.at(-1)[0]}`;
    bars.push({ label, bytes: part.reduce((sum, [, bytes]) => sum + bytes, 0) });
  }
  if (clones > 0) bars.push({ label: "clones", bytes: clones });
  let before = 0;
  return bars.map((bar) => ({ ...bar, before: (before += bar.bytes) - bar.bytes }));
}

function showGroups(chart, kernel) {
  chart.element.hidden = !kernel.footprint;
  if (!kernel.footprint) return;
  const bars = groupBars(kernel.footprint);
  const datasets = [
    { label: "Groups before it", data: bars.map((bar) => bar.before), backgroundColor: colour("rule") },
    { label: "Its own tensors", data: bars.map((bar) => bar.bytes), backgroundColor: colour("activations") },
  ];
  const limit = kernel.budget_bytes === null ? null : { bytes: kernel.budget_bytes, label: "budget for all groups" };
  chart.show(bars.map((bar) => bar.label), datasets, footprintBytes(kernel), limit);
}

function kernelFacts(kernels) {
  const counts = new Map([["grouped", 0]]);
  for (const decision of kernels.map(describeDecision).sort()) counts.set(decision, (counts.get(decision) ?? 0) + 1);
  const budget = kernels.find((kernel) => kernel.budget_bytes !== null)?.budget_bytes;
  const pairs = [...counts].map(([decision, count]) => [decision, formatCount(count)]);
  return facts([...pairs, budget !== undefined && ["benchmark budget", formatSize(budget)]]);
}

// Every kernel as a row, and the chosen one's groups against its budget.
function kernelSection(kernels) {
  const tones = { grouped: "good", fallback: "caution", not_grouped: "faint" };
  const caption = element("p", { id: "kernel" });
  const chart = new BytesChart("bar", {
    description: "The chosen kernel's groups against its budget",
    title: (index) => chart.chart.data.labels[index],
  });
  const columns = [
    { title: "Kernel", cell: (kernel) => kernel.name },
    { title: "Decision", cell: (kernel) => toned(tones[kernel.decision], describeDecision(kernel)), className: "short" },
    numberColumn("Groups", ({ footprint }) => footprint && formatCount(footprint.group_bytes.length)),
    numberColumn("Footprint", ({ footprint }) => footprint && formatSize(footprint.total_bytes)),
    numberColumn("Of the budget", budgetShare),
    { title: "Place", cell: kernelPlace },
  ];
  const table = new PagedTable(columns, {
    searchHint: "Search names, decisions and files",
    searchText: (kernel) => `${kernel.name} ${describeDecision(kernel)} ${kernel.path}`,
    onChoose: (kernel) => {
      caption.replaceChildren(element("b", {}, kernel.name), printable(`: ${kernel.message || describeDecision(kernel)}`));
      showGroups(chart, kernel);
    },
  });
  const falls = (kernel) => Number(kernel.decision === "fallback");
  const worstFirst = [...kernels].sort((a, b) => falls(b) - falls(a) || footprintBytes(b) - footprintBytes(a));
  table.show(worstFirst).choose(worstFirst[0]);
  return section("kernels", counted(kernels.length, "kernel"), kernelFacts(kernels), table.element, caption, chart.element);
}
