// The known failures, and where each was seen. Versions are listed one by one: a range would claim untested ones.

/** For each suite with a repro: the results where it reproduced, where it did not, and where it gave no answer. */
function sightings(target) {
  const found = new Map();
  // What ran once for a cell counts once.
  const counts = (check) => check.role === "repro" && !(check.isShared && target === ALL);
  for (const cell of standing(target)) {
    for (const [name, repros] of groupBy(cell.checks.filter(counts), (check) => check.suite)) {
      if (!found.has(name)) found.set(name, { affected: [], clear: [], unknown: [] });
      const reproduced = repros.some((check) => check.outcome === "reproduced");
      const clear = repros.every((check) => check.outcome === "not-affected");
      found.get(name)[reproduced ? "affected" : clear ? "clear" : "unknown"].push(cell);
    }
  }
  return found;
}

const SIGHTINGS = new Map();

function sightingsOn(target) {
  if (!SIGHTINGS.has(target)) SIGHTINGS.set(target, sightings(target));
  return SIGHTINGS.get(target);
}

const sightingsOf = (name) => sightingsOn(chosenTarget()).get(name) ?? { affected: [], clear: [], unknown: [] };
const isKnownFailure = (suite) => suite.cause || suite.signatures.length > 0 || !suite.has_test || sightingsOn(ALL).has(suite.name);

function failuresView(state) {
  const suite = SUITES.get(state.get("suite"));
  if (suite) return failurePage(suite);
  const section = (title, suites) =>
    suites.length > 0 && [
      h("h2", title),
      sortedBy(suites, ({ name }) => [-sightingsOf(name).affected.length]).map(failureLine),
    ];
  if (DATA.project && !FAILURES.length) return failingTests();
  const [tested, untested] = [true, false].map((wanted) => FAILURES.filter((each) => each.has_test === wanted));
  const summary = untested.length
    ? `With a test that tries to reproduce it in every cell: ${tested.length}. Known from a report alone: ${untested.length}.`
    : "Each has a test that tries to reproduce it in every cell.";
  return [
    DATA.project && failingTests(),
    h(DATA.project ? "h1.later" : "h1", "Known failures"),
    h("p.muted", FAILURES.length ? summary : "These suites describe none."),
    section("Caused by the combination of versions", tested.filter((each) => each.kind !== "usage")),
    section("Caused by the calling code", tested.filter((each) => each.kind === "usage" && !each.harmless)),
    section("Harmless warnings", tested.filter((each) => each.harmless)),
    section("Known from reports, and not reproduced", untested),
  ];
}

function extent(name) {
  if (!SUITES.get(name).has_test) return DATA.words.notReproduced;
  const { affected, clear, unknown } = sightingsOf(name);
  const answered = [...affected, ...clear];
  const noun = unique(answered.map((cell) => cell.target)).length > 1 ? "result" : "cell";
  const onlyCpu = chosenTarget() === ALL && TRIED.length > 1 && answered.every((cell) => !cell.onGpu) && SUITES.get(name).device_matters;
  const [under, ...elsewhere] = unique(answered.map((cell) => cell.under));
  if (answered.length) return `reproduced in ${affected.length} of ${counted(answered.length, onlyCpu ? "CPU cell" : noun)}${elsewhere.length ? "" : under}`;
  const waiting = unknown.filter((cell) => cell.checks.some((check) => check.suite === name && check.outcome === "needs-gpu" && !check.gap));
  if (!waiting.length) return "not measured";
  return waiting.some((cell) => cell.onGpu) ? "needs a real GPU" : "needs a GPU";
}

function failureLine(suite) {
  const title = h("span", h("a", { href: suiteLink(suite.name) }, suite.title), " ", silentTag(suite));
  return h("div.failure", title, h("code.muted", suite.name), h("span.muted", extent(suite.name)));
}

function failurePage(suite) {
  const { affected } = sightingsOf(suite.name);
  const example = CHECKS.find((check) => check.suite === suite.name && check.outcome === "reproduced" && check.message);
  const [causeTitle, remedyTitle] = suite.has_test ? ["Cause and repro", "Remedy and fix"] : ["Cause", "Remedy"];
  const side = (title, words, prefix) => {
    const code = Object.entries(suite.code).filter(([test]) => test.includes(prefix));
    return h("section", h("h2", title), prose(words), code.map(([test, source]) => copyable(source, test)));
  };
  return [
    h("p", h("a", { href: linkTo({ view: "failures" }) }, "← Known failures")),
    h("h1", suite.title),
    h("p.muted.facts", present([h("code", suite.name), h("span", extent(suite.name)), sourceLink(suite), silentTag(suite)])),
    !suite.has_test && h("p.notice", DATA.words.onlyReported),
    example && h("div.message.example", example.message),
    h("div.columns.aligned-rows", side(causeTitle, suite.cause, "repro"), side(remedyTitle, suite.remedy, "fix")),
    suite.remedy?.includes("anyattn") && anyattnNote(),
    suite.has_test && [h("h2", "Affected versions"), affectedVersions(suite)],
    affected.length > 0 && [
      h("h2", "Where it reproduced"),
      paged(alike(sortedBy(affected, newestFirst)), ([cell, ...others]) => cellLine(cell, null, others), 8),
    ],
  ];
}

function affectedVersions(suite) {
  const { affected, clear, unknown } = sightingsOf(suite.name);
  const answered = [...affected, ...clear];
  if (!answered.length) return h("p.empty", `No cell gave an answer (${extent(suite.name)}), so no version is called affected or safe.`);
  const reproduced = new Set(affected);
  function chip(version, cells) {
    const hits = cells.filter((cell) => reproduced.has(cell)).length;
    const [tone, symbol] = hits === cells.length ? ["broken", "✗"] : hits ? ["mixed", "~"] : ["works", "✓"];
    const title = `reproduced in ${hits} of ${counted(cells.length, "cell")}, on Python ${pythonsOf(cells)}`;
    const look = cells.some((cell) => cell.method === "simulated") ? ".simulated" : cells[0].wine ? ".wine" : cells[0].onGpu ? ".gpu" : "";
    return h(`span.pill.${tone}${look}`, { title }, `${symbol} ${version || "unknown"} `, h("small", `${hits}/${cells.length}`));
  }
  function strip(title, name, cells) {
    const groups = groupBy(cells, (cell) => versionOf(cell, name));
    return [h("dt", title), h("dd.chips", versionsIn(cells, name).map((version) => chip(version, groups.get(version))))];
  }
  const packages = suite.packages.length ? suite.packages : PACKAGES;
  // Targets share a line only where they showed the same by the same method, so a CPU's ✓ never stands for a GPU.
  const byTarget = groupBy(sortedBy(answered, (cell) => [Number(cell.system !== HOME), TRIED_ANYWHERE.indexOf(cell.target)]), (cell) => cell.target + cell.under);
  const showing = (place) => JSON.stringify(byTarget.get(place).map((cell) => [cell.target === CPU, cell.stem, cell.method, reproduced.has(cell)]));
  const lines = [...groupBy(byTarget.keys(), showing).values()];
  const line = (targets, name) => strip(placesOf(targets.flatMap((target) => byTarget.get(target))), name, byTarget.get(targets[0]));
  const onEachTarget = (name) => [h("h3", packageName(name)), h("dl.affected.by-target", lines.map((targets) => line(targets, name)))];
  const strips = byTarget.size > 1 ? packages.map(onEachTarget) : h("dl.affected", packages.map((name) => strip(packageName(name), name, answered)));
  const own = CHECKS.filter((check) => check.suite === suite.name && check.role === "repro");
  const standIns = unique(present(own.map((check) => check.standIn)));
  const remarks = [
    "The numbers say in how many of a version's cells it reproduced. A ✓ speaks only for the combinations in which that version ran. A version that is not listed gave no answer or was not tried.",
    unknown.length > 0 && `${counted(unknown.length, byTarget.size > 1 ? "result" : "cell")} gave no answer.`,
    `Measured on: ${placesOf(answered)}.`,
    suite.device_matters && answered.every((cell) => !cell.onGpu) && "A ✓ on a CPU says nothing about a GPU.",
    standIns.length > 0 && `Stand-ins: ${standIns.join("; ")}.`,
  ];
  return [strips, h("p.muted", present(remarks).join(" "))];
}
