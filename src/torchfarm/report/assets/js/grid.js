// The grid of tiles. "aligned" gives each version a column; "packed" closes the gaps of a sparse matrix.

const MOST_TILES = { aligned: 4, packed: 24 };

function naturalLayout(cells) {
  const [lines, columns] = [groupBy(cells, (cell) => cell.heading).size, versionsIn(cells, ACROSS).length];
  const filled = groupBy(cells, (cell) => `${cell.heading} ${versionOf(cell, ACROSS)}`).size;
  return DOWN !== ACROSS && (columns <= 6 || filled >= 0.5 * lines * columns) ? "aligned" : "packed";
}

function grid(cells, layout) {
  const lines = groupBy(cells, (cell) => cell.heading);
  const columns = layout === "aligned" ? alignedColumns(cells) : packedColumns(cells);
  const withPython = versionsIn(cells, "python").length > 1 && ACROSS !== "python";
  const order = (cell) => [ACROSS, DOWN, ...FURTHER_AXES, "python"].map((name) => rankOf(cell, name));
  function line(heading) {
    const held = sortedBy(lines.get(heading), order);
    // Where a series holds one release, the line names it and the tiles need not.
    const releases = versionsIn(held, DOWN);
    const context = { layout, withPython, release: releases.length === 1 ? releases[0] : heading };
    const square = ({ holds }) => paged(held.filter(holds), (cell) => tile(cell, context), MOST_TILES[layout]);
    return h(
      "tr",
      h("th", { scope: "row" }, h("span.muted", `${packageName(DOWN)} `), context.release || "unknown"),
      columns.map((column) => h(column.wide ? "td.wide" : "td", h("div.tiles", square(column)))),
    );
  }
  const table = h(
    `table.grid.${layout}`,
    { "aria-label": `${packageName(DOWN)} by ${packageName(ACROSS)}`, onkeydown: moveWithArrows },
    h("thead", h("tr", h("td"), columns.map(({ title }) => h("th", { scope: "col" }, title)))),
    h("tbody", DATA.headings.filter((heading) => lines.has(heading)).reverse().map(line)),
  );
  return h("div.scrolls", table);
}

function alignedColumns(cells) {
  return versionsIn(cells, ACROSS).map((version) => ({
    title: [h("span.muted", `${packageName(ACROSS)} `), version || "unknown"],
    holds: (cell) => versionOf(cell, ACROSS) === version,
  }));
}

function packedColumns(cells) {
  const without = (cell) => versionOf(cell, ACROSS) === ABSENT;
  const columns = [
    { title: `without ${ACROSS}`, holds: (cell) => !cell.forced && without(cell) },
    { title: `with ${packageName(ACROSS)}`, holds: (cell) => !cell.forced && !without(cell), wide: true },
    { title: "forced past the metadata", holds: (cell) => cell.forced },
  ];
  return columns.filter(({ holds }) => cells.some(holds));
}

function tile(cell, { layout, withPython, release }) {
  const version = (name) => versionOf(cell, name);
  const pinned = (name) => (cell.requested[name] ?? "auto") !== "auto";
  const further = FURTHER_AXES.filter((name) => pinned(name) || (name === "triton" && /^\d/.test(version(name))));
  const facts = [
    withPython && `py ${version("python")}`,
    version(DOWN) !== release && describe(DOWN, version(DOWN)),
    further.map((name) => describe(name, version(name))),
    cell.forced && "forced",
    cell.asOf && `as of ${cell.asOf.slice(0, 7)}`,
    cell.evidence || (layout === "packed" && VERDICTS.get(cell.verdict).label),
    cell.date !== NEWEST_DATE && cell.date,
  ];
  const across = [ABSENT, ""].includes(version(ACROSS))
    ? describe(ACROSS, version(ACROSS) || "unknown")
    : h("span", h("small", `${packageName(ACROSS)} `), version(ACROSS));
  return h(
    `a.tile.${cell.verdict}${cell.onGpu ? ".gpu" : ""}`,
    { href: cellLink(cell), title: summaryOf(cell), "aria-label": summaryOf(cell) },
    h("strong", symbolOf(cell), layout === "aligned" ? VERDICTS.get(cell.verdict).label : across, surpriseMark(cell.surprise)),
    h("span.facts", present(facts).map((fact) => h("span", fact))),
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
