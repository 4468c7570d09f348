// One tile of the grid: a cell, with its twins on other Pythons.

// A longer cause gets a tile of twice the width.
const LONGEST_BRIEF = 48;
const DAY_IN_MILLISECONDS = 86_400_000;

const hasTriton = (cell) => /^\d/.test(cell.versions.triton ?? "");

/** Each group ends with the cell that its tile opens. */
const twinsIn = (cells) => [...groupBy(cells, twinKey).values()];

function tileLink(twins, ...children) {
  const cell = twins.at(-1);
  const summary = summaryOf(cell) + (twins.length > 1 ? `; the same on Python ${pythonsOf(twins)}` : "");
  const href = cell.resolvedFor ? linkWith({ cell: cell.address, os: cell.resolvedFor }) : cellLink(cell);
  const attributes = { href, title: summary, "aria-label": summary };
  return h(`a.tile.${lookOf(cell)}`, attributes, children, surpriseMark(cell.surprise));
}

/** Says whatever its line of the grid and its label leave open. */
function tile(twins, { withPython, release }, label) {
  const cell = twins.at(-1);
  const further = FURTHER_AXES.filter((name) => isPinned(cell, name) || (name === "triton" && cell.status === "ran" && (cell.system === LINUX || hasTriton(cell))));
  const verdict = VERDICTS.get(cell.verdict).label;
  const versions = [
    versionOf(cell, DOWN) !== release && describe(DOWN, versionOf(cell, DOWN)),
    further.map((name) => describe(name, versionOf(cell, name))),
    cell.forced && "forced",
    cell.asOf && `as of ${cell.asOf.slice(0, 7)}`,
  ];
  const evidence = [withPython && `py ${pythonsOf(twins)}`, shortEvidence(cell) || (label !== verdict && verdict)];
  const reasonSaysAll = !cell.special && lacksWheel(cell) && cell.why.package === DOWN;
  const lines = reasonSaysAll ? [] : [versions, evidence].map((parts) => present(parts).join(" · "));
  const facts = [...lines, dateIfOld(twins)];
  return tileLink(twins, h("strong", symbolOf(cell), label), countsOf(cell), h("span.facts", present(facts).map((fact) => h("span", fact))), whyNot(twins), marksOf(cell).map((part) => markWithCause(part, cell)));
}

function markWithCause(part, cell) {
  return h("span.marked", partMark(part), isTrouble(part) && part.brief !== cell.brief && h("span.why", part.brief));
}

/** A number stays on one line with its word. */
const countsOf = (cell) => cell.counts && h("span.counts", cell.counts.replace(/(\d) /g, "$1\u00a0"));

/** The oldest twin's. One sweep may run past midnight, so the day before the report's is not old. */
function dateIfOld(twins) {
  const [oldest] = present(twins.map((cell) => cell.date)).sort();
  return Date.parse(NEWEST_DATE) - Date.parse(oldest) > DAY_IN_MILLISECONDS && oldest;
}

/** The grid's heading names the GPU. */
function shortEvidence(cell) {
  if (!cell.onGpu) return cell.evidence;
  return present([cell.method === "simulated" ? "simulated" : `real ${cell.device}${cell.under}`, cell.isSelection && "selected tests"]).join(", ");
}

function whyNot(twins) {
  const cell = twins.at(-1);
  if (lacksWheel(cell)) return h("span.why", `${present([cell.why.package, cell.why.version]).join(" ")} has no wheel for Python ${pythonsOf(twins)}`);
  const isLong = cell.causes.length > 0 && cell.brief.length > LONGEST_BRIEF;
  return cell.brief && h(isLong ? "span.why.long" : "span.why", cell.brief);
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
