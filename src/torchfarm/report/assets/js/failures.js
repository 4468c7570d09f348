// The known failures, and where each was seen. Versions are listed one by one: a range would claim untested ones.

/** For each suite with a repro: the cells where it reproduced, where it did not, and where it gave no answer. */
function sightings() {
  const found = new Map();
  for (const cell of CELLS) {
    for (const [name, repros] of groupBy(cell.checks.filter((check) => check.role === "repro"), (check) => check.suite)) {
      if (!found.has(name)) found.set(name, { affected: [], clear: [], unknown: [] });
      const reproduced = repros.some((check) => check.outcome === "reproduced");
      const clear = repros.every((check) => check.outcome === "not-affected");
      found.get(name)[reproduced ? "affected" : clear ? "clear" : "unknown"].push(cell);
    }
  }
  return found;
}

const SIGHTINGS = sightings();
const sightingsOf = (name) => SIGHTINGS.get(name) ?? { affected: [], clear: [], unknown: [] };
const FAILURES = [...SUITES.values()].filter((suite) => SIGHTINGS.has(suite.name) || suite.cause || suite.signatures.length);

function failuresView(state) {
  const suite = SUITES.get(state.get("suite"));
  if (suite) return failurePage(suite);
  const section = (title, suites) =>
    suites.length > 0 && [
      h("h2", title),
      sortedBy(suites, ({ name }) => [-sightingsOf(name).affected.length]).map(failureLine),
    ];
  return [
    h("h1", "Known failures"),
    h("p.muted", FAILURES.length ? "Each has a test that tries to reproduce it in every cell." : "These suites describe none."),
    section("Caused by the combination of versions", FAILURES.filter((each) => each.kind !== "usage")),
    section("Caused by the calling code", FAILURES.filter((each) => each.kind === "usage")),
  ];
}

function extent(name) {
  const { affected, clear } = sightingsOf(name);
  const answers = affected.length + clear.length;
  if (answers) return `reproduced in ${affected.length} of ${counted(answers, "cell")}`;
  return CHECKS.some((check) => check.suite === name && check.outcome === "needs-gpu") ? "needs a GPU" : "not measured";
}

function failureLine(suite) {
  const title = h("span", h("a", { href: suiteLink(suite.name) }, suite.title), " ", silentTag(suite));
  return h("div.failure", title, h("code.muted", suite.name), h("span.muted", extent(suite.name)));
}

function failurePage(suite) {
  const { affected } = sightingsOf(suite.name);
  const example = CHECKS.find((check) => check.suite === suite.name && check.outcome === "reproduced" && check.message);
  const side = (title, words, prefix) => {
    const code = Object.entries(suite.code).filter(([test]) => test.includes(prefix));
    return h("section", h("h2", title), prose(words), code.map(([test, source]) => copyable(source, test)));
  };
  return [
    h("p", h("a", { href: linkTo({ view: "failures" }) }, "← Known failures")),
    h("h1", suite.title),
    h("p.muted.facts", present([h("code", suite.name), h("span", extent(suite.name)), sourceLink(suite), silentTag(suite)])),
    example && h("div.message.example", example.message),
    h("div.columns.aligned-rows", side("Cause and repro", suite.cause, "repro"), side("Remedy and fix", suite.remedy, "fix")),
    suite.remedy?.includes("anyattn") && anyattnNote(),
    h("h2", "Affected versions"),
    affectedVersions(suite),
    affected.length > 0 && [
      h("h2", "Where it reproduced"),
      paged(sortedBy(affected, newestFirst), (cell) => cellLine(cell), 8),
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
    return h(`span.pill.${tone}`, { title }, `${symbol} ${version || "unknown"} `, h("small", `${hits}/${cells.length}`));
  }
  function strip(name) {
    const groups = groupBy(answered, (cell) => versionOf(cell, name));
    return [h("dt", packageName(name)), h("dd.chips", versionsIn(answered, name).map((version) => chip(version, groups.get(version))))];
  }
  const own = CHECKS.filter((check) => check.suite === suite.name && check.role === "repro");
  const standIns = unique(present(own.map((check) => check.standIn)));
  const remarks = [
    "The numbers say in how many of a version's cells it reproduced. A ✓ speaks only for the combinations in which that version ran. A version that is not listed gave no answer or was not tried.",
    unknown.length > 0 && `${counted(unknown.length, "cell")} gave no answer.`,
    `Measured on: ${unique(answered.map((cell) => cell.evidence.replace(" + stand-in", ""))).join(", ")}.`,
    standIns.length > 0 && `Stand-ins: ${standIns.join("; ")}.`,
  ];
  return [h("dl.affected", (suite.packages.length ? suite.packages : PACKAGES).map(strip)), h("p.muted", present(remarks).join(" "))];
}
