// A few words for the axis, and all that is known of where each moment lies.
function nameMoments(moments, { program, partner }) {
  const hasPasses = new Set(moments.map(({ modifier }) => modifier).filter(Boolean)).size > 1;
  return moments.map(({ phase, subgraph, modifier, module, kind, line, step }, index) => {
    if (kind) {
      const start = (kind === program.kind ? program : partner).line;
      if (line <= start) return { label: `${kind} inputs`, title: `${capitalized(kind)} program, receiving its inputs` };
      return { label: `${kind}, line ${line}`, title: `${capitalized(kind)} program, line ${line}${module ? `, allocating ${module}` : ""}` };
    }
    const before = moments[index - 1]?.step === step - 1 ? moments[index - 1].subgraph : null;
    const doing = module ? `${phase} ${module}` : phase;
    const pass = hasPasses && modifier ? `${modifier.replaceAll("Modifier", "")}: ` : "";
    const named = (label, title) => ({ label: pass + label, title: capitalized(title) + (modifier ? ` (${modifier})` : "") });
    if (subgraph !== null) return named(`subgraph ${subgraph}`, `subgraph ${subgraph}, ${doing}`);
    if (phase !== "running") return named(phase, doing);
    if (module) return named(module.match(/^.*?\.\d+\b/)?.[0] ?? module, doing); // Up to the layer's number.
    if (before !== null) return named(`subgraph ${before}`, `after subgraph ${before}, with its weights put away`);
    return step === 0 ? named("start", "at the start") : named("model", "outside any subgraph or module");
  });
}

// The whole run on the device and the host, and what is live at the chosen moment.
class Timeline {
  constructor(job, settings) {
    const { need } = job;
    this.purposes = purposesOf(job, settings);
    this.moments = need.timeline.length > 0 ? need.timeline : [need.worst];
    this.names = nameMoments(this.moments, job);
    this.places = usesHost(job, settings) ? ["device", "host"] : ["device"];
    const limits = { device: deviceLimits(need, settings), host: hostLimits(need, settings) };
    this.charts = this.places.map((place) => this.chartOf(place, limits[place]));
    this.slider = element("input", { type: "range", max: this.moments.length - 1, ariaLabel: "Moment", autocomplete: "off" });
    this.slider.oninput = () => this.show(this.slider.valueAsNumber);
    this.details = element("div", { id: "moment" });
    const worst = (place) => this.moments.indexOf(largestOf(this.moments, (moment) => rank(heldAt(moment, place))));
    const jumps = this.places.map((place) => button(`Worst on the ${place}`, () => this.show(worst(place))));
    const isThinned = this.moments.at(-1).step >= this.moments.length;
    this.element = section(
      "timeline",
      "The whole run",
      element(
        "p",
        { className: "faint" },
        `Each bar is the worst moment of one stretch of the run; click it for what is live there.`,
        ...withOptions(isThinned ? " Of neighbouring stretches only the worst are kept; --json --timeline has them all." : ""),
      ),
      ...this.places.map((place, index) =>
        element("div", { id: `${place}-chart` }, element("h3", {}, capitalized(place)), this.charts[index].element),
      ),
      this.moments.length > 1 && controls(this.slider, ...jumps),
      this.details,
    );
    this.show(worst(job.failsHost && !job.failsDevice ? "host" : "device"));
  }

  chartOf(place, limits) {
    return new BytesChart({
      description: `What the ${place} holds over the run`,
      labels: this.names.map(({ label }) => label),
      series: this.purposes.map((purpose) => ({ ...purpose, figures: this.moments.map((moment) => figure(moment[place], purpose.key)) })),
      limits: limits.filter(Boolean),
      title: (index) => this.names[index].title,
      onPick: (index) => this.show(index),
    });
  }

  show(index) {
    const moment = this.moments[index];
    this.slider.value = index;
    for (const chart of this.charts) chart.point(index);
    const holdings = (place) => [
      element("p", {}, `The ${place} holds `, element("b", {}, figureText(heldAt(moment, place)))),
      legend(partsOf(moment[place], this.purposes)),
    ];
    const tensors = tensorTable(`${this.purposes[0].label.toLowerCase()} and activations on the device`, moment.largest_tensors);
    fill(this.details, element("h3", {}, this.names[index].title), ...this.places.flatMap(holdings), tensors);
  }
}

// The bars are allocated bytes, so a limit is what the other terms of the sum leave.
function deviceLimits(need, { device_memory: memory, reserve }) {
  const taken = [need.runtime_bytes > 0 && "runtime", reserve > 0 && "reserve"].filter(Boolean).join(" and ");
  const room = exactly(Math.max(memory - reserve - need.runtime_bytes, 0));
  return [
    memory !== null && { label: taken ? `Limit, less the ${taken}` : "Limit", colour: "bad", value: room },
    need.reserved_bytes > need.device_bytes && { label: "What the allocator needs", colour: "faint", value: exactly(need.reserved_bytes) },
  ];
}

function hostLimits(run, { host_memory: memory }) {
  const process = figure(run, "host_process_bytes").bytes;
  const saving = sumOf([figure(run, "host_model_bytes"), figure(run, "host_saving_bytes")]);
  return [
    memory !== null && { label: process > 0 ? "Limit, less the process" : "Limit", colour: "bad", value: exactly(Math.max(memory - process, 0)) },
    run.host_saving_bytes > run.host_growth_bytes && { label: "What saving needs", colour: "solver", value: saving },
  ];
}
