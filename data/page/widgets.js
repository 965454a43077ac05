// Text from an input reaches the page only as text nodes, never as markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean).map((child) => (typeof child === "string" ? printable(child) : child)));
  return made;
}

// Spells out control characters and direction overrides, which could hide or reorder what is around them.
function printable(text) {
  return text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, (found) => `\\u{${found.codePointAt(0).toString(16)}}`);
}

const toned = (className, text) => element("span", { className }, text);
const button = (label, onclick) => element("button", { type: "button", onclick }, label);
const controls = (...children) => element("div", { className: "controls" }, ...children);
const section = (id, title, ...children) => element("section", { id }, element("h2", {}, title), ...children);
const formatCount = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
const spoken = (spelling) => spelling.replaceAll("_", " ");

const UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
const unitPower = (bytes) => Math.min(Math.floor(Math.log2(Math.max(Math.abs(bytes), 1)) / 10), UNITS.length - 1);

function formatSize(bytes) {
  if (bytes === null) return "unknown";
  const power = unitPower(bytes);
  const scaled = bytes / 1024 ** power;
  return `${power > 0 && Math.abs(scaled) < 100 ? scaled.toFixed(2) : Math.round(scaled * 10) / 10} ${UNITS[power]}`;
}

// A figure of the report, or its lower bound where it is unknown.
const atLeast = (owner, key) => owner[key] ?? owner[`${key}_at_least`];

function formatFigure(owner, key) {
  return owner[key] === null && atLeast(owner, key) > 0 ? `\u2265 ${formatSize(atLeast(owner, key))}` : formatSize(owner[key]);
}

function indexOfLargest(items, sizeOf, first = 0, end = items.length) {
  let largest = first;
  for (let index = first + 1; index < end; index++) {
    if (sizeOf(items[index]) > sizeOf(items[largest])) largest = index;
  }
  return largest;
}

// Splits [first, end) into at most `most` runs and keeps each run's largest item, so that no peak is lost.
function thin(items, sizeOf, most, first = 0, end = items.length) {
  const run = Math.ceil((end - first) / most);
  const kept = [];
  for (let start = first; start < end; start += run) {
    kept.push(indexOfLargest(items, sizeOf, start, Math.min(start + run, end)));
  }
  return kept;
}

function facts(pairs) {
  const fact = ([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value));
  return element("dl", { className: "facts" }, ...pairs.filter(Boolean).map(fact));
}

// The first few sentences, and the rest behind a click.
function sentenceList(sentences, className, shown = 3) {
  const list = (part) => {
    const made = element("ul", { className });
    for (const sentence of part) made.append(element("li", {}, sentence));
    return made;
  };
  if (sentences.length <= shown) return sentences.length > 0 && list(sentences);
  const rest = element("details", {}, element("summary", {}, `and ${formatCount(sentences.length - shown)} more`));
  rest.addEventListener("toggle", () => rest.append(list(sentences.slice(shown))), { once: true });
  return element("div", {}, list(sentences.slice(0, shown)), rest);
}

// Draws one page of rows at a time, so that any number stays fast. A column is {title, cell(row), className}.
class PagedTable {
  constructor(columns, { pageRows = 10, searchHint, searchText, onChoose } = {}) {
    Object.assign(this, { columns, pageRows, searchText, onChoose, rows: [], matches: [], page: 0 });
    this.search = element("input", { type: "search", placeholder: searchHint, ariaLabel: searchHint });
    this.search.oninput = () => this.show(this.rows);
    this.body = element("tbody");
    this.status = toned("faint");
    this.previous = button("Previous", () => this.turnTo(this.page - 1));
    this.next = button("Next", () => this.turnTo(this.page + 1));
    const titles = columns.map(({ title, className = "" }) => element("th", { className }, title));
    const table = element("table", {}, element("thead", {}, element("tr", {}, ...titles)), this.body);
    this.element = element(
      "div",
      {},
      searchText && controls(this.search),
      element("div", { className: "rows" }, table),
      controls(this.previous, this.next, this.status),
    );
  }

  show(rows) {
    const words = this.search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const matches = (row) => words.every((word) => this.searchText(row).toLowerCase().includes(word));
    this.rows = rows;
    this.matches = rows.filter(matches);
    this.turnTo(0);
    return this;
  }

  choose(row) {
    this.chosen = row;
    if (!this.matches.includes(row)) {
      this.search.value = "";
      this.matches = this.rows;
    }
    this.turnTo(Math.floor(this.matches.indexOf(row) / this.pageRows));
    this.onChoose(row);
  }

  turnTo(page) {
    const total = this.matches.length;
    const first = page * this.pageRows;
    const end = Math.min(first + this.pageRows, total);
    this.page = page;
    this.body.replaceChildren(...this.matches.slice(first, end).map((row) => this.drawRow(row)));
    this.previous.hidden = this.next.hidden = total <= this.pageRows;
    this.previous.disabled = page === 0;
    this.next.disabled = end === total;
    const range = `${formatCount(first + 1)} to ${formatCount(end)} of ${formatCount(total)}`;
    this.status.textContent = total === 0 ? "None" : total > this.pageRows ? range : "";
  }

  drawRow(row) {
    const cells = this.columns.map(({ cell, className = "" }) => element("td", { className }, cell(row)));
    const line = element("tr", { className: row === this.chosen ? "chosen" : "" }, ...cells);
    if (!this.onChoose) return line;
    const onkeydown = (event) => event.key === "Enter" && this.choose(row);
    return Object.assign(line, { tabIndex: 0, onclick: () => this.choose(row), onkeydown });
  }
}

const numberColumn = (title, cell) => ({ title, cell, className: "number" });
