// The first screen: the filters, the grid, and the list of cells that the HTML already holds.

const ALL = "all";
const FITS_ONE_SCREEN = 24;

const MEANINGS = {
  works: "Nothing that ran counts against it.",
  "works-with-anyattn": "Something fails as shipped, and the same work passed through anyattn.",
  broken: "Something fails, and no fix was seen to cover it.",
  "not-installable": "The packages cannot be resolved or installed together.",
  "not-run": "There is no answer, either way.",
};

/** A large matrix opens on the Python that ran the most lines of the grid, unless that hides most of them. */
function defaultPython() {
  const ran = groupBy(CELLS.filter((cell) => cell.status === "ran"), (cell) => versionOf(cell, "python"));
  if (CELLS.length <= FITS_ONE_SCREEN || ACROSS === "python" || ran.size < 2) return ALL;
  const reach = (cells) => [groupBy(cells, (cell) => cell.heading).size, cells.length, rankOf(cells[0], "python")];
  const best = sortedBy([...ran.values()], reach).at(-1);
  return (reach(best)[0] * 2 >= DATA.headings.length && versionOf(best[0], "python")) || ALL;
}

function tableView(state) {
  const python = state.get("python") ?? defaultPython();
  const device = state.get("device") ?? ALL;
  const only = state.get("only");
  const inScope = CELLS.filter(
    (cell) =>
      (python === ALL || versionOf(cell, "python") === python) &&
      (device === ALL || cell.onGpu === (device === "gpu")),
  );
  const cells = inScope.filter((cell) => !only || only === cell.verdict || only === cell.surprise);
  const layout = ["aligned", "packed"].find((name) => name === state.get("layout")) ?? naturalLayout(inScope);
  listOnly(cells);
  const pythons = versionsIn(CELLS, "python").filter(Boolean);
  return [
    h(
      "div.controls",
      choices("python", "Python", [[ALL, "All"], ...pythons.map((version) => [version, version])], python),
      CELLS.some((cell) => cell.onGpu) && choices("device", "Device", [[ALL, "All"], ["cpu", "CPU"], ["gpu", "GPU"]], device),
      DOWN !== ACROSS && choices("layout", "Layout", [["packed", "Packed"], ["aligned", "Aligned"]], layout),
    ),
    legend(inScope, only),
    caveat(cells),
    cells.length ? grid(cells, layout) : h("p.empty", "No cell fits. ", h("a", { href: linkTo({ python: ALL }) }, "Show them all.")),
    glossary(),
  ];
}

function legend(cells, only) {
  function entry(name, sign, label, meaning) {
    const count = cells.filter((cell) => name === cell.verdict || name === cell.surprise).length;
    const link = { id: `only-${name}`, href: linkWith({ only: only !== name && name }), title: meaning };
    return (
      (count || VERDICTS.has(name)) &&
      h("a", { ...link, "aria-current": only === name && "true" }, sign, label, h("span.muted", String(count)))
    );
  }
  return h(
    "div.legend",
    { role: "group", "aria-label": "Show only one kind of result" },
    DATA.verdicts.map(({ name, symbol, label }) => entry(name, h(`span.swatch.${name}`, symbol), label, MEANINGS[name])),
    [...SURPRISES].map(([name, { label }]) => entry(name, surpriseMark(name), label)),
  );
}

function caveat(cells) {
  return cells.some((cell) => cell.evidence && !cell.onGpu) && document.querySelector("footer .caveat").cloneNode(true);
}

function glossary() {
  const terms = [
    ...DATA.verdicts.map(({ name, symbol, label }) => [`${symbol} ${label}`, MEANINGS[name]]),
    ["stand-in", "A check replaced part of a GPU, such as bfloat16 for float16. The check says which part."],
    ["forced", "Installed against the packages' metadata, as happens when you upgrade only one of them."],
    ["no tile", "That combination was not tried."],
  ];
  return folded("How to read this table", () => h("dl", terms.map(([term, meaning]) => [h("dt", term), h("dd", meaning)])));
}

function listOnly(cells) {
  const shown = new Set(cells);
  [...byId("list").querySelector("tbody").rows].forEach((row, place) => {
    row.hidden = !shown.has(CELLS[place]);
    if (!row.hidden) row.querySelector("a").href = cellLink(CELLS[place]);
  });
  byId("list-title").textContent =
    cells.length === CELLS.length ? counted(CELLS.length, "cell") : `${cells.length} of ${counted(CELLS.length, "cell")}`;
}
