// One cell in the grid.

const hasTriton = (cell) => /^\d/.test(cell.versions.triton ?? "");

function tileLink(cell, ...children) {
  const attributes = { href: cellLink(cell), title: summaryOf(cell), "aria-label": summaryOf(cell) };
  return h(`a.tile.${cell.verdict}${cell.onGpu ? ".gpu" : ""}`, attributes, children, surpriseMark(cell.surprise));
}

/** Says whatever its line of the grid and its label leave open. */
function tile(cell, { withPython, release }, label) {
  const pinned = (name) => (cell.requested[name] ?? "auto") !== "auto";
  const further = FURTHER_AXES.filter((name) => pinned(name) || (name === "triton" && hasTriton(cell)));
  const verdict = VERDICTS.get(cell.verdict).label;
  const facts = [
    withPython && `py ${versionOf(cell, "python")}`,
    versionOf(cell, DOWN) !== release && describe(DOWN, versionOf(cell, DOWN)),
    further.map((name) => describe(name, versionOf(cell, name))),
    cell.forced && "forced",
    cell.asOf && `as of ${cell.asOf.slice(0, 7)}`,
    cell.evidence || (label !== verdict && verdict),
    cell.date !== NEWEST_DATE && cell.date,
  ];
  return tileLink(cell, h("strong", symbolOf(cell), label), h("span.facts", present(facts).map((fact) => h("span", fact))));
}

function smallTile(cell) {
  return tileLink(cell, h("strong", symbolOf(cell)), hasTriton(cell) && series(cell.versions.triton));
}

function acrossLabel(cell) {
  const version = versionOf(cell, ACROSS);
  if (!version) return cell.id;
  return version === ABSENT ? describe(ACROSS, version) : h("span", h("small", `${packageName(ACROSS)} `), version);
}
