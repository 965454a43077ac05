function describeMoment({ phase, subgraph, modifier, module, kind, line }) {
  if (kind) return `${capitalized(kind)} program${line > 0 ? `, line ${line}` : ""}${module ? `, allocating ${module}` : ""}`;
  const where = `${subgraph === null ? "" : `subgraph ${subgraph}, `}${phase}${module ? ` ${module}` : ""}`;
  return capitalized(where) + (modifier ? ` (${modifier})` : "");
}

const momentLabel = ({ subgraph, phase, kind, line }) => (kind ? `${kind} ${line}` : subgraph === null ? phase : `subgraph ${subgraph}`);

// The whole run on the device and the host, and what is live at the chosen moment.
class Timeline {
  constructor(job, settings) {
    const { need } = job;
    this.purposes = purposesOf(job, settings);
    this.moments = need.timeline.length > 0 ? need.timeline : [need.worst];
    this.places = usesHost(job, settings) ? ["device", "host"] : ["device"];
    const limits = { device: deviceLimits(need, settings), host: hostLimits(need, settings) };
    this.charts = this.places.map((place) => this.chartOf(place, limits[place]));
    this.slider = element("input", { type: "range", max: this.moments.length - 1, ariaLabel: "Moment", autocomplete: "off" });
    this.slider.oninput = () => this.show(this.slider.valueAsNumber);
    this.details = element("div", { id: "moment" });
    const worst = (place) => this.moments.indexOf(largestOf(this.moments, (moment) => this.held(moment, place).bytes));
    const jumps = this.places.map((place) => button(`Worst on the ${place}`, () => this.show(worst(place))));
    const isThinned = this.moments.at(-1).step >= this.moments.length;
    this.element = section(
      "timeline",
      "The whole run",
      element(
        "p",
        { className: "faint" },
        `Each bar is the worst moment of one stretch of the run; click it for what is live there.`,
        isThinned && " Of neighbouring stretches only the worst are kept; --json --timeline has them all.",
      ),
      ...this.places.map((place, index) =>
        element("div", { id: `${place}-chart` }, element("h3", {}, capitalized(place)), this.charts[index].element),
      ),
      this.moments.length > 1 && controls(this.slider, ...jumps),
      this.details,
    );
    this.show(worst(job.failsHost && !job.failsDevice ? "host" : "device"));
  }

  held(moment, place) {
    return sumOf(this.purposes.map(({ key }) => figure(moment[place], key)));
  }

  chartOf(place, limits) {
    return new BytesChart({
      description: `What the ${place} holds over the run`,
      labels: this.moments.map(momentLabel),
      series: this.purposes.map((purpose) => ({ ...purpose, figures: this.moments.map((moment) => figure(moment[place], purpose.key)) })),
      limits: limits.filter(Boolean),
      title: (index) => describeMoment(this.moments[index]),
      onPick: (index) => this.show(index),
    });
  }

  show(index) {
    const moment = this.moments[index];
    this.slider.value = index;
    for (const chart of this.charts) chart.point(index);
    const holdings = (place) => [
      element("p", {}, `The ${place} holds `, element("b", {}, figureText(this.held(moment, place)))),
      legend(partsOf(moment[place], this.purposes)),
    ];
    fill(this.details, element("h3", {}, describeMoment(moment)), ...this.places.flatMap(holdings), tensorTable(moment.largest_tensors));
  }
}

// The bars are allocated bytes, so a limit is what the other terms of the sum leave.
function deviceLimits(need, { device_memory: memory, reserve }) {
  const taken = [need.runtime_bytes > 0 && "runtime", reserve > 0 && "reserve"].filter(Boolean).join(" and ");
  const room = exactly(Math.max(memory - reserve - need.runtime_bytes, 0));
  return [
    memory !== null && { label: taken ? `Limit, less the ${taken}` : "Limit", colour: "bad", value: room },
    need.reserved_bytes > need.device_bytes && { label: "What the allocator needs", colour: "extra", value: exactly(need.reserved_bytes) },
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
