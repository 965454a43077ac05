const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

Chart.defaults.color = colour("faint");
Chart.defaults.borderColor = colour("rule");
Chart.defaults.font.family = "system-ui, sans-serif";

function strokeLine(context, [x0, y0, x1, y1], style, dash = []) {
  context.save();
  Object.assign(context, style);
  context.setLineDash(dash);
  context.beginPath();
  context.moveTo(x0, y0);
  context.lineTo(x1, y1);
  context.stroke();
  context.restore();
}

// The scale takes in a limit unless that would flatten the data.
const isInScale = (limit, tallest) => limit !== null && limit.bytes <= 8 * tallest;

// A limit that is off the scale is named at the top edge, with no line.
function drawLimit({ ctx, chartArea, scales }, { bytes, label }) {
  const isAbove = bytes > scales.y.max;
  const y = isAbove ? chartArea.top : scales.y.getPixelForValue(bytes);
  const style = { strokeStyle: colour("bad"), lineWidth: 1.5 };
  if (!isAbove) strokeLine(ctx, [chartArea.left, y, chartArea.right, y], style, [6, 4]);
  const text = `${label} ${formatSize(bytes)}${isAbove ? ", above this chart \u2191" : ""}`;
  ctx.save();
  Object.assign(ctx, { font: "600 12px system-ui, sans-serif", textAlign: "right", textBaseline: "bottom" });
  const width = ctx.measureText(text).width + 8;
  ctx.fillStyle = colour("card");
  ctx.fillRect(chartArea.right - width, y - 17, width, 15);
  ctx.fillStyle = colour("bad");
  ctx.fillText(text, chartArea.right - 4, y - 3);
  ctx.restore();
}

// Stacked bytes against a limit. `overlay(chart)` draws over the data, and `onPick(index)` hears clicks.
class BytesChart {
  constructor(type, { description, xAxis, title, overlay, onPick }) {
    const canvas = element("canvas", { role: "img", ariaLabel: description });
    this.element = element("div", { className: "chart" }, canvas);
    const afterDatasetsDraw = (chart) => {
      overlay?.(chart);
      if (this.limit) drawLimit(chart, this.limit);
    };
    const label = (item) => `${item.dataset.label}: ${formatSize(item.parsed.y)}`;
    this.chart = new Chart(canvas, {
      type,
      plugins: [{ id: "marks", afterDatasetsDraw }],
      options: {
        animation: false,
        maintainAspectRatio: false,
        interaction: { mode: "index", intersect: false },
        onClick: (_, hits) => hits.length > 0 && onPick?.(hits[0].index),
        datasets: { bar: { maxBarThickness: 64, categoryPercentage: 1 } },
        scales: {
          x: { stacked: type === "bar", grid: { display: false }, ticks: { maxRotation: 0, autoSkipPadding: 24 }, ...xAxis },
          y: { stacked: true, min: 0, ticks: { callback: (bytes) => formatSize(bytes).replace(/\.0+ /, " ") } },
        },
        plugins: {
          legend: { align: "start", labels: { boxWidth: 12 } },
          tooltip: { callbacks: { title: ([item]) => printable(title(item.dataIndex)), label } },
        },
      },
    });
  }

  // The ticks are round in binary units.
  show(labels, datasets, tallest, limit) {
    const top = Math.max(tallest, isInScale(limit, tallest) ? limit.bytes : 0, 8) * 1.06;
    const step = 2 ** Math.ceil(Math.log2(top / 8));
    const { y } = this.chart.options.scales;
    y.max = Math.ceil(top / step) * step;
    y.ticks.stepSize = step;
    this.limit = limit;
    this.chart.data = { labels, datasets };
    this.chart.update();
  }
}

// The parts of a device's need, as the report's `device_split` names them.
function needKinds(settings) {
  const calibrates = settings.calibration !== "none";
  return [
    { label: "Weights", key: "weight_bytes", colour: "weights" },
    calibrates && { label: settings.calibration === "awq" ? "Caches" : "Hessians", key: "statistics_bytes", colour: "statistics" },
    { label: "Activations", key: "activation_bytes", colour: "activations" },
    calibrates && { label: "Solver", key: "solver_bytes", colour: "workspace" },
  ].filter(Boolean);
}

function deviceLimit({ device_memory: memory, reserve }) {
  if (memory === null) return null;
  return { bytes: Math.max(memory - reserve, 0), label: reserve > 0 ? "device limit, less the reserve," : "device limit" };
}
