"use strict";

const collator = new Intl.Collator("en", { numeric: true });
const STRONGER = { abundance: "effect", prevalence: "prevalence_effect" };

const FORMATS = {
  text: (cell) => cell,
  flag: (cell) => (cell === "True" ? "yes" : "no"),
  count: (cell) => Number(cell).toLocaleString("en"),
  number: (cell) => {
    const value = toNumber(cell);
    const size = Math.abs(value);
    const digits = size > 0 && size < 1e-4 ? value.toExponential(1) : value.toPrecision(3);
    return (size >= 100 ? Math.round(value).toLocaleString("en") : digits).replaceAll("-", "−");
  },
  probability: (cell) => (cell > 0.999 ? ">0.999" : cell < 0.001 ? "<0.001" : Number(cell).toFixed(3)),
  percent: (cell) => `${Number((100 * cell).toPrecision(2))}%`,
};

function toNumber(cell) {
  return cell === "True" ? 1 : cell === "False" ? 0 : Number(cell.replace("inf", "Infinity"));
}

function lastRanks(lineage) {
  const names = lineage.split("; ").map((rank) => rank.replace(/^[a-z]{0,2}__/, ""));
  return [...new Set(names.filter(Boolean))].slice(-4).join(" › ");
}

function save(name, content) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([content]));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

// The download guards text that a spreadsheet would run with an apostrophe, which the page need not show.
function parseTsv(text) {
  const rows = [[]];
  for (const [, quoted, plain, end] of text.matchAll(/(?:"((?:[^"]|"")*)"|([^\t\n]*))([\t\n])/g)) {
    rows.at(-1).push((plain ?? quoted.replaceAll('""', '"')).replace(/^'(?=\s*[=+\-@])/, ""));
    if (end === "\n") rows.push([]);
  }
  return rows.slice(0, -1);
}

function add(parent, tag, text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  return element;
}

class TableView {
  constructor(root, text) {
    const [names, ...rows] = parseTsv(text);
    this.root = root;
    this.rows = rows;
    this.pageRows = Number(root.dataset.pageRows);
    this.positions = new Map(names.map((name, position) => [name, position]));
    this.heads = [...root.querySelectorAll("th")];
    this.search = root.querySelector("input[type=search]");
    this.flags = [...root.querySelectorAll("[data-flag]")];
    const isText = (cell) => Number.isNaN(toNumber(cell));
    const shownText = this.heads.filter((head) => head.className === "text").map((head) => head.dataset.name);
    const searched = (cell, k) => shownText.includes(names[k]) || names[k] === "feature_id" || isText(cell);
    this.words = new Map(rows.map((row) => [row, row.filter(searched).join("\t").toLowerCase()]));

    root.querySelector(".download").onclick = () => save(root.dataset.file, text);
    root.querySelector(".previous").onclick = () => this.show(this.start - this.pageRows);
    root.querySelector(".next").onclick = () => this.show(this.start + this.pageRows);
    root.querySelector(".controls").oninput = () => this.filter();
    root.querySelector(".controls").hidden = rows.length < 6;
    for (const head of this.heads) head.querySelector("button").onclick = () => this.sort(head);
    this.filter();
  }

  cell(row, name) {
    return row[this.positions.get(name)] ?? "";
  }

  filter() {
    const wanted = this.search.value.toLowerCase().split(/\s+/);
    const flags = this.flags.filter((box) => box.checked).map((box) => box.dataset.flag);
    this.matches = this.rows.filter(
      (row) =>
        wanted.every((word) => this.words.get(row).includes(word)) &&
        flags.every((flag) => this.cell(row, flag) === "True"),
    );
    this.show(0);
  }

  // Empty cells come last in either direction.
  sort(head) {
    const sign = head.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of this.heads) other.removeAttribute("aria-sort");
    head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const compare = head.className === "text" ? collator.compare : (a, b) => toNumber(a) - toNumber(b);
    this.rows.sort((first, second) => {
      const [a, b] = [first, second].map((row) => this.cell(row, head.dataset.name));
      return a === "" || b === "" ? (a === "") - (b === "") : sign * compare(a, b);
    });
    this.filter();
  }

  show(start) {
    const rows = this.matches.slice(start, start + this.pageRows);
    const [first, last, all] = [start + 1, start + rows.length, this.matches.length].map(FORMATS.count);
    const body = this.root.querySelector("tbody");
    this.start = start;
    body.replaceChildren();
    for (const row of rows) this.addRow(add(body, "tr"), row);
    this.root.querySelector(".status").textContent = rows.length ? `${first}–${last} of ${all}` : "No row matches";
    this.root.querySelector(".previous").disabled = start === 0;
    this.root.querySelector(".next").disabled = start + this.pageRows >= this.matches.length;
  }

  addRow(line, row) {
    line.classList.toggle("unselected", this.cell(row, "selected") === "False");
    const unsure = this.cell(row, "selected") === "True" && this.cell(row, "contrast_credible") === "False";
    for (const { className: style, dataset } of this.heads) {
      const shown = (name) => this.cell(row, name) && FORMATS[style](this.cell(row, name));
      const unsettled = dataset.name === "taxon" && this.cell(row, "settled") === "False";
      const cell = add(line, "td", shown(dataset.name) + (unsettled ? " †" : ""));
      cell.className = style;
      cell.classList.toggle("stronger", dataset.name === STRONGER[this.cell(row, "part")]);
      if (dataset.name === "taxon") cell.title = `${this.cell(row, "feature_id")}\n${this.cell(row, "lineage")}`;
      const below = this.cell(row, dataset.below);
      if (below) add(cell, "small", dataset.below === "lineage" ? lastRanks(below) : below);
      if (dataset.name === "selected" && unsure) add(cell, "small", "as a whole");
      if ("interval" in dataset && shown(`${dataset.name}_low`)) {
        add(cell, "small", `${shown(`${dataset.name}_low`)} to ${shown(`${dataset.name}_high`)}`);
      }
    }
  }
}

for (const root of document.querySelectorAll(".table")) {
  unpack(root.dataset.packed).then((text) => new TableView(root, text));
}
for (const figure of document.querySelectorAll("figure")) {
  figure.querySelector("button").onclick = () =>
    save(figure.dataset.file, new XMLSerializer().serializeToString(figure.querySelector("svg")));
}
for (const button of document.querySelectorAll("button[data-text]")) {
  button.onclick = () => save(button.dataset.file, button.dataset.text);
}
// Unlike the clipboard API, this needs no permission inside an iframe.
for (const button of document.querySelectorAll(".copy")) {
  button.onclick = () => {
    getSelection().selectAllChildren(button.previousElementSibling);
    document.execCommand("copy");
  };
}
