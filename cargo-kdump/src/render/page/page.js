"use strict";

/**
 * @typedef {[file: number, line: number]} Place
 * @typedef {{ origins: Place[][], spills: Place[], panes: { stage: string, text: string, origins: number[] }[] }} Code
 *   Each line of a pane names one of the origins: the calls that lead to it, the outermost first.
 * @typedef {"registers" | "spill_stores" | "stack" | "shared" | "constant" | "instructions"} Figure
 * @typedef {Record<Figure, number | null> & Record<"package" | "unit" | "kernel" | "name" | "demangled" | "arch" |
 *   "compiler" | "code", string> & { mix: Record<string, number> }} Measured
 * @typedef {[name: string, packedLines: string | null]} SourceFile
 * @typedef {Measured & { files: SourceFile[], link: string, words: string }} Kernel
 * @typedef {{ package: string, name: string, outcome: string, run: string | null, started: number, millis: number }} Unit
 * @typedef {{ created: number, units: Unit[], branches: { kernels: Measured[], files: SourceFile[] }[] }} Data
 * @typedef {{ text: string, places: string[], own?: string, number?: number, style?: string, spills?: boolean }} Row
 *   `places` are all the source lines that a row belongs to, and `own` is the most direct of them.
 */

/** As in the style sheet. */
const ROW_HEIGHT = 18;
/** More rows than this make the table slow, and a search finds the others. */
const MOST_ROWS = 1500;
/** @type {[Figure, string][]} */
const FIGURES = [
  ["registers", "Registers"],
  ["spill_stores", "Spill bytes"],
  ["stack", "Stack"],
  ["shared", "Shared"],
  ["constant", "Constant"],
  ["instructions", "Instructions"],
];
const KINDS = ["tensor", "float", "integer", "memory", "control", "move"];
/** @type {Record<string, string>} */
const STAGES = { "opt-ir": "LLVM IR", ptx: "PTX", sass: "SASS", asm: "Assembly" };

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Text goes in as text, never as markup.
 * @param {string} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
function element(tag, className = "", ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/**
 * @param {string} packed
 * @returns {Promise<any>}
 */
function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate-raw"))).json();
}

/**
 * @param {number} number
 * @param {string} noun
 */
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** @type {Data} */
const data = JSON.parse(byId("data").textContent ?? "");
const search = /** @type {HTMLInputElement} */ (byId("search"));
/** @type {Map<string, Kernel>} */
const kernels = new Map();
for (const { kernels: measured, files } of data.branches) {
  for (const kernel of measured) {
    let link = "#" + [kernel.unit, kernel.kernel, kernel.arch].map(encodeURIComponent).join("/");
    while (kernels.has(link)) link += "+";
    const words = [kernel.demangled, kernel.kernel, kernel.unit, kernel.arch, kernel.package].join(" ").toLowerCase();
    kernels.set(link, { ...kernel, files, link, words });
  }
}

function showTimeline() {
  const units = data.units.filter((unit) => unit.run !== null).sort((a, b) => a.started - b.started);
  byId("build").hidden = units.length === 0;
  // The idle time between two builds is left out.
  let end = 0;
  let idle = 0;
  const starts = units.map((unit) => {
    idle += Math.max(0, unit.started - idle - end);
    end = Math.max(end, unit.started - idle + unit.millis);
    return unit.started - idle;
  });
  units.forEach((unit, index) => {
    const span = element("div", `span ${unit.outcome}`);
    span.style.marginLeft = `${(starts[index] / (end || 1)) * 99}%`;
    span.style.width = `${(unit.millis / (end || 1)) * 99}%`;
    const time = `${unit.outcome}, ${(unit.millis / 1000).toFixed(2)} s`;
    byId("timeline").append(element("span", "", unit.name), element("div", "track", span), element("span", "", time));
  });
}

/** @type {{ key: "name" | "unit" | "arch" | Figure | null, sign: number }} */
let order = { key: null, sign: 1 };
const figures = FIGURES.filter(([key]) => [...kernels.values()].some((kernel) => kernel[key] !== null));

function showColumns() {
  /** @type {[typeof order.key, string][]} */
  const columns = [["name", "Kernel"], ["unit", "Unit"], ["arch", "Architecture"], ...figures];
  columns.forEach(([key, title], index) => {
    const isNumeric = index >= columns.length - figures.length;
    const cell = element("th", isNumeric ? "numeric" : "", element("button", "", title));
    cell.addEventListener("click", () => {
      order = { key, sign: order.key === key ? -order.sign : isNumeric ? -1 : 1 };
      document.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
      cell.setAttribute("aria-sort", order.sign > 0 ? "ascending" : "descending");
      showRows();
    });
    byId("columns").append(cell);
  });
  byId("columns").append(element("th", "", "Instruction mix"));
  byId("legend").append(...KINDS.map((kind) => element("span", "", element("i", kind), kind)));
}

/** @type {Map<Kernel, HTMLElement>} */
const tableRows = new Map();

/** @param {Kernel} kernel */
function tableRow(kernel) {
  const link = Object.assign(element("a", "", kernel.name), { href: kernel.link, title: kernel.demangled });
  const mix = element("div", "mix");
  const kinds = KINDS.filter((kind) => kernel.mix[kind]);
  for (const kind of kinds) mix.appendChild(element("span", kind)).style.flex = `${kernel.mix[kind]}`;
  mix.title = kinds.map((kind) => `${kernel.mix[kind]} ${kind}`).join(", ");
  const numbers = figures.map(([key]) => {
    const style = !kernel[key] ? "zero" : key === "spill_stores" ? "spills" : "";
    return element("td", `numeric ${style}`, kernel[key]?.toLocaleString("en") ?? "–");
  });
  const names = [link, kernel.unit, kernel.arch].map((name) => element("td", "", name));
  const row = element("tr", "", ...names, ...numbers, element("td", "", mix));
  tableRows.set(kernel, row);
  return row;
}

function showRows() {
  const wanted = search.value.toLowerCase().split(/\s+/);
  const found = [...kernels.values()].filter((kernel) => wanted.every((word) => kernel.words.includes(word)));
  const { key, sign } = order;
  if (key) {
    found.sort((a, b) => sign * (Number((a[key] ?? -1) > (b[key] ?? -1)) - Number((a[key] ?? -1) < (b[key] ?? -1))));
  }
  byId("rows").replaceChildren(...found.slice(0, MOST_ROWS).map((kernel) => tableRows.get(kernel) ?? tableRow(kernel)));
  const more = found.length > MOST_ROWS ? `; the first ${MOST_ROWS} are shown` : "";
  byId("count").textContent = `${found.length} of ${kernels.size}${more}`;
}

/** @type {Pane[]} */
let panes = [];
/** @type {Row | undefined} */
let pointed;
/** @type {(place: string) => string} */
let describePlace = String;

/**
 * A source line lights all that it became. An instruction lights the calls that lead to it, and the rest of its line.
 * @param {Row} row
 */
function isLit(row) {
  if (pointed?.own === undefined || row.own === undefined) return false;
  if (pointed.number !== undefined) return row.places.includes(pointed.own);
  return row.number === undefined ? row.own === pointed.own : pointed.places.includes(row.own);
}

/** @param {string} text */
function coloured(text) {
  const parts = /^( {2}(?:[%@]\S+ (?:= )?)?)([a-zA-Z][\w.:]*)(.*)$/.exec(text);
  if (!parts) return [text.endsWith(":") ? element("span", "target", text) : text];
  const operands = parts[3].split(/((?<![\w%$.!#])\d[\w.+]*|[$.]L\w+)/).map((piece, index) => {
    return index % 2 ? element("span", /\d/.test(piece[0]) ? "literal" : "target", piece) : piece;
  });
  return [parts[1], element("span", "opcode", parts[2]), ...operands];
}

/** A column of lines, of which only those in view exist as elements. */
class Pane {
  /**
   * @param {string} title
   * @param {Row[]} rows
   */
  constructor(title, rows) {
    this.rows = rows;
    this.cursor = 0;
    /** @type {Map<number, HTMLElement>} */
    this.drawn = new Map();
    this.tally = element("span");
    this.sheet = element("div", "sheet");
    this.sheet.style.height = `${rows.length * ROW_HEIGHT}px`;
    this.sheet.style.width = `${rows.reduce((widest, row) => Math.max(widest, row.text.length), 0) + 9}ch`;
    this.view = Object.assign(element("div", "lines", this.sheet), { tabIndex: 0, role: "group", ariaLabel: title });
    this.element = element("section", "pane", element("h3", "", title, this.tally), this.view);

    /** @param {MouseEvent} event */
    const rowAt = (event) => Math.floor((event.clientY - this.sheet.getBoundingClientRect().top) / ROW_HEIGHT);
    this.view.addEventListener("scroll", () => this.draw());
    this.view.addEventListener("keydown", (event) => this.press(event));
    this.sheet.addEventListener("mousemove", (event) => this.point(rowAt(event)));
    this.sheet.addEventListener("click", (event) => this.moveTo(rowAt(event)));
  }

  inView() {
    const first = Math.floor(this.view.scrollTop / ROW_HEIGHT);
    return [first, Math.min(this.rows.length, first + Math.ceil(this.view.clientHeight / ROW_HEIGHT) + 1)];
  }

  draw() {
    const [first, end] = this.inView();
    for (const [index, line] of this.drawn) {
      if (index < first || index >= end) {
        line.remove();
        this.drawn.delete(index);
      }
    }
    for (let index = first; index < end; index++) {
      const line = this.drawn.get(index) ?? this.addLine(index);
      line.classList.toggle("lit", isLit(this.rows[index]));
      line.classList.toggle("cursor", index === this.cursor);
    }
  }

  /** @param {number} index */
  addLine(index) {
    const { text, number, style, spills } = this.rows[index];
    const gutter = element("span", spills ? "gutter spills" : "gutter", `${spills ? "▲" : ""}${number}`);
    gutter.title = spills ? "This line spills registers" : "";
    const line = element("div", `line ${style ?? ""}`, ...(number ? [gutter, text] : style ? [text] : coloured(text)));
    line.style.top = `${index * ROW_HEIGHT}px`;
    this.drawn.set(index, this.sheet.appendChild(line));
    return line;
  }

  /** @param {number} index */
  centre(index) {
    this.view.scrollTop = index * ROW_HEIGHT - this.view.clientHeight / 3;
  }

  /**
   * Lights a row's counterparts, and brings one into view in each other pane.
   * @param {number} index
   */
  point(index) {
    if (!this.rows[index] || this.rows[index] === pointed) return;
    const row = (pointed = this.rows[index]);
    byId("origin").textContent = row.places.map(describePlace).join("  →  ");
    for (const pane of panes) {
      const lit = pane.rows.flatMap((other, position) => (isLit(other) ? [position] : []));
      const direct = lit.filter((position) => row.number !== undefined || pane.rows[position].own === row.own);
      const [first, end] = pane.inView();
      if (pane !== this && direct.length > 0 && !direct.some((position) => position >= first && position < end - 2)) {
        pane.centre(direct[0]);
      }
      pane.tally.textContent = lit.length > 0 && pane !== panes[0] ? `${lit.length} lit` : "";
      pane.draw();
    }
  }

  /** @param {number} index */
  moveTo(index) {
    this.cursor = Math.max(0, Math.min(this.rows.length - 1, index));
    const top = this.cursor * ROW_HEIGHT;
    this.view.scrollTop = Math.min(top, Math.max(this.view.scrollTop, top + ROW_HEIGHT - this.view.clientHeight));
    this.point(this.cursor);
    this.draw();
  }

  /** @param {number} from */
  nextLit(from) {
    const after = this.rows.findIndex((row, index) => index >= from && isLit(row));
    return after >= 0 ? after : this.rows.findIndex(isLit);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const page = Math.floor(this.view.clientHeight / ROW_HEIGHT);
    /** @type {Record<string, number>} */
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -Infinity, End: Infinity };
    const beside = { ArrowLeft: panes[panes.indexOf(this) - 1], ArrowRight: panes[panes.indexOf(this) + 1] }[event.key];
    if (event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
    if (event.key in steps) {
      this.moveTo(this.cursor + steps[event.key]);
    } else if (event.key === "n" && this.nextLit(0) >= 0) {
      this.moveTo(this.nextLit(this.cursor + 1));
    } else if (beside) {
      const lit = beside.nextLit(beside.inView()[0]);
      beside.view.focus();
      beside.moveTo(lit >= 0 ? lit : beside.cursor);
    } else {
      return;
    }
    event.preventDefault();
  }
}

/**
 * The user's files that the code comes from, each under its name.
 * @param {Kernel} kernel
 * @param {Code} code
 */
async function sourceRows(kernel, code) {
  const [used, spilling] = [code.origins.flat(), code.spills].map((places) => new Set(places.map(String)));
  /** @type {Row[][]} */
  const parts = [];
  for (const file of new Set(code.origins.flat().map(([file]) => file))) {
    const [name, packed] = kernel.files[file];
    if (packed === null && isToolchains(name)) continue;
    /** @type {string[]} */
    const lines = packed === null ? [] : await unpack(packed);
    const heading = { text: packed === null ? `${name} (source not available)` : name, places: [], style: "heading" };
    const rows = lines.map((text, index) => {
      const own = String([file, index + 1]);
      return { text, places: [own], own, number: index + 1, style: used.has(own) ? "" : "idle", spills: spilling.has(own) };
    });
    parts.push([heading], rows);
  }
  return parts.length > 0 ? parts.flat() : [{ text: "(source not available)", places: [], style: "heading" }];
}

/** @param {string} file */
const isToolchains = (file) => /^(\$(CUDA|CLANG|RUST|LIBCLC|WORK)|\/usr|\/rustc)\//.test(file);

/** @param {Row[]} rows */
function busiestLine(rows) {
  const groups = Map.groupBy(rows.filter((row) => row.own !== undefined), (row) => row.own);
  return [...groups].sort((a, b) => b[1].length - a[1].length)[0]?.[0];
}

/** @param {Kernel} kernel */
async function showKernel(kernel) {
  /** @type {Code} */
  const code = await unpack(kernel.code);
  const source = await sourceRows(kernel, code);
  if (kernels.get(location.hash) !== kernel) return;
  byId("title").textContent = byId("title").title = kernel.demangled;
  byId("about").textContent = `${kernel.unit} · ${kernel.arch} · ${kernel.compiler}`;
  const known = FIGURES.filter(([key]) => kernel[key] !== null);
  byId("figures").replaceChildren(...known.map(([key, title]) => {
    const style = key === "spill_stores" && kernel[key] ? "spills" : "";
    return element("div", "", element("dt", "", title.toLowerCase()), element("dd", style, `${kernel[key]}`));
  }));

  const origins = code.origins.map((way) => {
    const own = way.findLast(([file]) => !isToolchains(kernel.files[file][0])) ?? way.at(-1);
    return { places: way.map(String), own: own && String(own) };
  });
  describePlace = (place) => place.replace(/^(\d+),/, (_, file) => `${kernel.files[Number(file)][0]}:`);
  pointed = undefined;
  panes = [new Pane("Source", source), ...code.panes.map((pane) => {
    return new Pane(STAGES[pane.stage], pane.text.split("\n").map((text, index) => ({ text, ...origins[pane.origins[index]] })));
  })];
  byId("panes").replaceChildren(...panes.map((pane) => pane.element));
  // A kernel's first line is often a macro's, so the busiest is the better start.
  const busiest = busiestLine(panes[panes.length - 1].rows);
  const start = Math.max(0, source.findIndex((row) => row.own !== undefined && row.own === busiest));
  panes[0].centre(start);
  panes[0].view.focus();
  panes[0].moveTo(start);
  panes.forEach((pane) => pane.draw());
}

/** @type {Kernel | undefined} */
let current;

function follow() {
  const [previous, kernel] = [current, kernels.get(location.hash)];
  current = kernel;
  byId("overview").hidden = kernel !== undefined;
  byId("kernel").hidden = kernel === undefined;
  document.title = `${kernel?.name ?? [...new Set(data.units.map((unit) => unit.package))].join(", ")} · kdump`;
  if (kernel) {
    showKernel(kernel);
  } else if (previous) {
    tableRows.get(previous)?.querySelector("a")?.focus();
  }
}

/** @param {KeyboardEvent} event */
function pressAnywhere(event) {
  const row = document.activeElement?.closest("#rows tr");
  const below = document.activeElement === search ? byId("rows").firstElementChild : row?.nextElementSibling;
  if (event.key === "Escape" && current) {
    location.hash = "";
  } else if (event.key === "/" && !current && document.activeElement !== search) {
    search.focus();
  } else if (event.key === "ArrowDown" && below) {
    below.querySelector("a")?.focus();
  } else if (event.key === "ArrowUp" && row) {
    (row.previousElementSibling?.querySelector("a") ?? search).focus();
  } else {
    return;
  }
  event.preventDefault();
}

byId("theme").addEventListener("click", () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
});
search.addEventListener("input", showRows);
document.addEventListener("keydown", pressAnywhere);
addEventListener("hashchange", follow);
addEventListener("resize", () => panes.forEach((pane) => pane.draw()));

const hits = data.units.filter((unit) => unit.outcome === "hit").length;
byId("summary").textContent = [
  [...new Set(data.units.map((unit) => unit.package))].join(", "),
  `${counted(kernels.size, "kernel")} in ${counted(data.units.length, "unit")}, ${hits} from the cache`,
  new Date(data.created).toLocaleString(),
].join(" · ");
showTimeline();
showColumns();
showRows();
follow();
