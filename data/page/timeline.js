const MOST_POINTS = 500;
const FEWEST_STEPS_IN_VIEW = 16;
const NARROWEST_CUT_PIXELS = 4;

function unpackTimeline({ steps, tensors, texts }) {
  return {
    steps: steps.map(([node, op, module, subgraph, live, workspace, unknown]) => {
      return { node: texts[node], op: texts[op], module: texts[module], subgraph, live, workspace, unknown };
    }),
    tensors: tensors.map(([name, module, type, bytes, first, last]) => {
      return { name: texts[name], module: texts[module], type: texts[type], bytes, first, last };
    }),
  };
}

// Live memory over program order, and the tensors at a chosen step.
class TimelineView {
  constructor(graph, timeline, settings) {
    const { steps, tensors } = unpackTimeline(timeline);
    Object.assign(this, { graph, steps, tensors, settings, first: 0, end: steps.length, chosen: 0 });
    // Stray nodes can belong to an early subgraph, so a cut is where a later one first appears.
    let reached = 0;
    this.stages = steps.map((step) => (reached = Math.max(reached, step.subgraph)));
    this.cuts = [...steps.keys()].filter((index) => index > 0 && this.stages[index] > this.stages[index - 1]);
    this.limit = deviceLimit(settings);
    this.build();
    // Weights would flatten the activations, so they start hidden unless the limit is near enough to be drawn.
    this.withWeights.checked = isInScale(this.limit, atLeast(graph, "peak_with_workspace_bytes"));
    this.restack();
  }

  build() {
    this.chart = new BytesChart("line", {
      description: "Live memory over program order",
      xAxis: { type: "linear", ticks: { precision: 0, maxRotation: 0, includeBounds: false } },
      title: (index) => this.describe(this.points[index]),
      overlay: (chart) => this.drawMarks(chart),
      onPick: (index) => this.choose(this.points[index]),
    });
    this.slider = element("input", { type: "range", min: 0, max: this.steps.length - 1, ariaLabel: "Step" });
    this.slider.oninput = () => this.choose(this.slider.valueAsNumber);
    this.withWeights = element("input", { type: "checkbox", onchange: () => this.restack() });
    this.caption = element("p", { id: "moment" });
    this.table = new PagedTable([
      { title: "Live tensor", cell: (tensor) => tensor.name },
      { title: "Made in", cell: (tensor) => tensor.module },
      { title: "Dtype and shape", cell: (tensor) => tensor.type },
      numberColumn("Size", (tensor) => formatSize(tensor.bytes)),
      numberColumn("Share", (tensor) => this.share(tensor)),
    ], { pageRows: 6 });
    this.element = section(
      "timeline",
      "Live memory over program order",
      element("p", { className: "faint" }, "Each step is a node, and each thin line a cut. Click a point for its tensors."),
      this.chart.element,
      controls(
        Object.assign(button("Peak", () => this.choose(this.peak)), { id: "peak" }),
        button("Zoom in", () => this.frame((this.end - this.first) / 4)),
        button("Zoom out", () => this.frame((this.end - this.first) * 4)),
        this.slider,
        element("label", {}, this.withWeights, " With weights"),
      ),
      this.caption,
      this.table.element,
    );
  }

  share(tensor) {
    const step = this.steps[this.chosen];
    return tensor.bytes === null || step.unknown || step.live === 0 ? "" : `${((100 * tensor.bytes) / step.live).toFixed(1)}%`;
  }

  describe(index) {
    const { node, op, module, subgraph } = this.steps[index];
    return `Step ${formatCount(index)}: ${node} (${op})${module && ` in ${module}`}, subgraph ${subgraph}`;
  }

  choose(index) {
    const { live, workspace, unknown } = this.steps[index];
    this.chosen = this.slider.value = index;
    this.caption.replaceChildren(
      element("b", {}, `${index === this.peak ? "The peak. " : ""}${unknown ? "At least " : ""}${formatSize(live)} live`),
      element("span", {}, `${workspace > 0 ? ` and ${formatSize(workspace)} of workspace` : ""}. ${this.describe(index)}`),
    );
    const size = (tensor) => tensor.bytes ?? Number.MAX_VALUE;
    this.table.show(this.tensors.filter(({ first, last }) => first <= index && index <= last).sort((a, b) => size(b) - size(a)));
    if (index < this.first || index >= this.end) this.frame(this.end - this.first);
    else this.draw();
  }

  // Shows this many steps around the chosen one.
  frame(wanted) {
    const total = this.steps.length;
    const count = Math.min(Math.max(Math.round(wanted), FEWEST_STEPS_IN_VIEW), total);
    this.first = Math.min(Math.max(this.chosen - Math.floor(count / 2), 0), total - count);
    this.end = this.first + count;
    this.draw();
  }

  layers() {
    const split = (index) =>
      (this.settings.residency === "whole" ? this.graph.whole_model : this.graph.partition.subgraphs[this.stages[index]]).device_split;
    const label = this.settings.residency === "whole" ? "Weights" : "Weights of the step's subgraph";
    return [
      this.withWeights.checked && { label, colour: "weights", bytes: (index) => atLeast(split(index), "weight_bytes") },
      { label: "Activations", colour: "activations", bytes: (index) => this.steps[index].live },
      { label: "Workspace", colour: "workspace", bytes: (index) => this.steps[index].workspace },
    ].filter(Boolean);
  }

  restack() {
    const layers = this.layers();
    this.heights = this.steps.map((_, index) => layers.reduce((sum, layer) => sum + layer.bytes(index), 0));
    this.peak = indexOfLargest(this.heights, Number);
    this.choose(this.peak);
  }

  draw() {
    this.points = thin(this.heights, Number, MOST_POINTS, this.first, this.end);
    const datasets = this.layers().map((layer, position) => ({
      label: layer.label,
      data: this.points.map((x) => ({ x, y: layer.bytes(x) })),
      backgroundColor: colour(layer.colour),
      fill: position === 0 ? "origin" : "-1",
      stepped: "middle",
      borderWidth: 0,
      pointRadius: 0,
    }));
    Object.assign(this.chart.chart.options.scales.x, { min: this.first, max: this.end - 1 });
    this.chart.show([], datasets, Math.max(...this.points.map((index) => this.heights[index])), this.limit);
  }

  drawMarks({ ctx, chartArea: { top, bottom, width }, scales }) {
    const mark = (step, style) => {
      const x = scales.x.getPixelForValue(step);
      strokeLine(ctx, [x, top, x, bottom], style);
    };
    const cuts = this.cuts.filter((step) => step > this.first && step < this.end);
    const every = Math.ceil((cuts.length * NARROWEST_CUT_PIXELS) / width);
    cuts.forEach((step, index) => index % every === 0 && mark(step - 0.5, { strokeStyle: colour("faint"), globalAlpha: 0.25 }));
    mark(this.chosen, { strokeStyle: colour("ink"), lineWidth: 1.5 });
  }
}
