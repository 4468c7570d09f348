// The grid. "aligned" gives each version a column; "packed" closes the gaps of a sparse matrix.

const MOST_WIDE_COLUMNS = 6;

function naturalLayout(cells) {
  const [lines, columns] = [groupBy(cells, (cell) => cell.heading).size, versionsIn(cells, ACROSS).length];
  const filled = groupBy(cells, (cell) => `${cell.heading} ${versionOf(cell, ACROSS)}`).size;
  return DOWN !== ACROSS && columns <= MOST_WIDE_COLUMNS && filled >= 0.5 * lines * columns ? "aligned" : "packed";
}

function grid(cells, layout) {
  const withPython = versionsIn(cells, "python").length > 1 && ACROSS !== "python";
  const order = (cell) => [ACROSS, DOWN, ...FURTHER_AXES, "python"].map((name) => rankOf(cell, name));
  const groups = groupBy(sortedBy(cells, order), (cell) => cell.heading);
  function lineOf(heading) {
    // Where a series holds one release, the line names it and the tiles need not.
    const releases = versionsIn(groups.get(heading), DOWN);
    return { cells: groups.get(heading), release: releases.length === 1 ? releases[0] : heading, withPython };
  }
  const lines = DATA.headings.filter((heading) => groups.has(heading)).map(lineOf).reverse();
  const table = layout === "aligned" ? alignedGrid(cells, lines) : packedGrid(lines);
  table.setAttribute("aria-label", `${packageName(DOWN)} by ${packageName(ACROSS)}`);
  table.addEventListener("keydown", moveWithArrows);
  return h("div.scrolls", table);
}

const versionLabel = (name, version) => [h("span.muted", `${packageName(name)} `), version || "unknown"];
const lineHeading = (line) => h("th", { scope: "row" }, versionLabel(DOWN, line.release));
const columnHeadings = (titles) => h("thead", h("tr", h("td"), titles.map((title) => h("th", { scope: "col" }, title))));

function alignedGrid(cells, lines) {
  const versions = versionsIn(cells, ACROSS);
  const dense = versions.length > MOST_WIDE_COLUMNS;
  function row(line) {
    const squares = groupBy(line.cells, (cell) => versionOf(cell, ACROSS));
    const render = (cell) => (dense ? smallTile(cell) : tile(cell, line, VERDICTS.get(cell.verdict).label));
    return h("tr", lineHeading(line), versions.map((version) => h("td", h("div.tiles", paged(squares.get(version) ?? [], render, 8)))));
  }
  return h(
    `table.grid.aligned${dense ? ".dense" : ""}`,
    dense && DATA.axes.includes("triton") && h("caption", "The small number is the triton series. Open a square for its evidence."),
    columnHeadings(versions.map((version) => h("div", versionLabel(ACROSS, version)))),
    h("tbody", lines.map(row)),
  );
}

function packedGrid(lines) {
  const columnOf = (cell) => (versionOf(cell, ACROSS) === ABSENT ? "without" : "with");
  const inColumn = (cells, column) => cells.filter((cell) => columnOf(cell) === column);
  const fullest = (column) => Math.max(...lines.map((line) => inColumn(line.cells, column).length));
  const columns = ["without", "with"].filter(fullest);
  function rows(line) {
    const render = (cell) => tile(cell, line, acrossLabel(cell));
    const squares = (cells) => columns.map((column) => h("td", h("div.tiles", paged(inColumn(cells, column), render, 24))));
    const [allowed, forced] = [false, true].map((wanted) => line.cells.filter((cell) => cell.forced === wanted));
    if (!allowed.length || !forced.length) return h("tbody", h("tr", lineHeading(line), squares(line.cells)));
    return h(
      "tbody",
      h("tr", lineHeading(line), squares(allowed)),
      h("tr.forced", h("th", { scope: "row" }, "forced"), squares(forced)),
    );
  }
  return h(
    "table.grid.packed",
    { style: `--tiles-without: ${Math.min(2, Math.ceil(fullest("without") / 2))}` },
    columnHeadings(columns.map((column) => `${column} ${packageName(ACROSS)}`)),
    lines.map(rows),
  );
}

function moveWithArrows(event) {
  const tiles = [...event.currentTarget.querySelectorAll(".tile")];
  const place = tiles.indexOf(event.target);
  if (place < 0 || event.altKey || event.metaKey || !event.key.startsWith("Arrow")) return;
  event.preventDefault();
  const step = ["ArrowRight", "ArrowDown"].includes(event.key) ? 1 : -1;
  if (["ArrowLeft", "ArrowRight"].includes(event.key)) return tiles[place + step]?.focus();
  const from = event.target.getBoundingClientRect();
  const offset = (other) => {
    const to = other.getBoundingClientRect();
    return [Math.round((to.top - from.top) * step), Math.abs(to.left - from.left)];
  };
  sortedBy(tiles.filter((other) => offset(other)[0] > 0), offset)[0]?.focus();
}
