// The page holds the JSON report, gzipped and in base64.
function readReport() {
  const bytes = Uint8Array.from(atob(document.getElementById("report").textContent), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

// The one that decides the verdict: of those that fail, or else of all, the largest.
function decidingJob(jobs) {
  const worst = [jobs.filter((job) => job.failsDevice), jobs.filter((job) => job.fails), jobs].find((some) => some.length > 0);
  return largestOf(worst, (job) => figure(job.need, "reserved_bytes").bytes);
}

// The address names the job, so Back, Forward and a copied link all show the one that the picker names.
function followAddress(jobs, settings, { picker, sums, holder }) {
  const show = () => {
    const job = jobs[location.hash.match(/^#job-(\d+)$/)?.[1]] ?? decidingJob(jobs);
    picker.selectedIndex = jobs.indexOf(job);
    fill(sums, ...sumsOf(job, settings));
    const [overview, ...rest] = job.graph ? graphSections(job, settings) : programSections(job, settings);
    replaceCharts(holder, new Timeline(job, settings).element, overview, ...rest);
  };
  picker.append(...jobs.map((job) => element("option", {}, `${job.fails ? "Fails: " : ""}${job.title}`)));
  picker.onchange = () => (location.hash = `job-${picker.selectedIndex}`);
  window.onhashchange = show;
  show();
}

const report = await readReport();
const jobs = jobsOf(report);
const slots = { picker: element("select", { id: "job", autocomplete: "off" }), sums: element("div"), holder: element("div") };
// Compiled programs for other devices have kernels too, but torch_npu's grouping says nothing of them.
const showsKernels = report.kernels.some(({ decision }) => decision !== "not_grouped" || jobs.length === 0);
const main = document.querySelector("main");
const changes = report.baseline && changeSection(report.baseline);
const kernels = showsKernels && kernelSection(report.kernels, report.settings);
const kernelsFail = report.failures.some(({ check }) => check === "kernel" || check === "launch") && !jobs.some((job) => job.fails);
fill(
  main,
  verdictSection(report, jobs, slots.picker, slots.sums),
  changes,
  ...(kernelsFail ? [kernels, slots.holder] : [slots.holder, kernels]),
  element("p", { className: "faint" }, `fxfit ${report.tool_version}`),
);
if (jobs.length > 0) followAddress(jobs, report.settings, slots);
main.ariaBusy = "false";
