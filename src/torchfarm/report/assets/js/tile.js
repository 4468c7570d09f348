// One tile of the grid: a cell, with its twins on other Pythons.

const hasTriton = (cell) => /^\d/.test(cell.versions.triton ?? "");

/** Each group ends with the cell that its tile opens. */
const twinsIn = (cells) => [...groupBy(cells, twinKey).values()];

function tileLink(twins, ...children) {
  const cell = twins.at(-1);
  const summary = summaryOf(cell) + (twins.length > 1 ? `; the same on Python ${pythonsOf(twins)}` : "");
  const attributes = { href: cellLink(cell), title: summary, "aria-label": summary };
  return h(`a.tile.${cell.verdict}${cell.onGpu ? ".gpu" : ""}`, attributes, children, surpriseMark(cell.surprise));
}

/** Says whatever its line of the grid and its label leave open. */
function tile(twins, { withPython, release }, label) {
  const cell = twins.at(-1);
  const further = FURTHER_AXES.filter((name) => isPinned(cell, name) || (name === "triton" && cell.status === "ran"));
  const verdict = VERDICTS.get(cell.verdict).label;
  const versions = [
    versionOf(cell, DOWN) !== release && describe(DOWN, versionOf(cell, DOWN)),
    further.map((name) => describe(name, versionOf(cell, name))),
    cell.forced && "forced",
    cell.asOf && `as of ${cell.asOf.slice(0, 7)}`,
  ];
  const evidence = [withPython && `py ${pythonsOf(twins)}`, cell.evidence || (label !== verdict && verdict), cell.date !== NEWEST_DATE && cell.date];
  const why = whyNot(twins);
  const reasonSaysAll = !cell.special && cell.reason.startsWith(`${describe(DOWN, versionOf(cell, DOWN))} has no wheel for Python`);
  const facts = reasonSaysAll ? [cell.date !== NEWEST_DATE && cell.date] : [versions, evidence].map((parts) => present(parts).join(" · "));
  return tileLink(twins, h("strong", symbolOf(cell), label), h("span.facts", present(facts).map((fact) => h("span", fact))), why && h("span.why", why));
}

function whyNot(twins) {
  const cell = twins.at(-1);
  const [first] = faultsOf(cell);
  if (first) return SUITES.get(first).title;
  return cell.reason.replace(/Python [\d.]+/, (own) => (twins.length > 1 ? `Python ${pythonsOf(twins)}` : own));
}

function smallTile(twins) {
  const cell = twins.at(-1);
  return tileLink(twins, h("strong", symbolOf(cell)), hasTriton(cell) && series(cell.versions.triton));
}

function acrossLabel(cell) {
  const version = versionOf(cell, ACROSS);
  if (!version) return cell.id;
  return [ABSENT, "auto"].includes(version) ? describe(ACROSS, version) : h("span", h("small", `${packageName(ACROSS)} `), version);
}
