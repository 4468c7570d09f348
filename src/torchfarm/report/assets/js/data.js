// Unpacks what payload.py stored.

const DATA = JSON.parse(byId("data").textContent);
const ABSENT = "none";
const textAt = (number) => DATA.texts[number];

// Each distinct check once; cells share them.
const CHECKS = DATA.checks.map(([suite, test, role, outcome, isFault, ...details]) => {
  const [standIn, message, traceback, kernel] = details.map(textAt);
  return { suite, test, role, outcome, isFault, standIn, message, traceback, kernel };
});
const CELLS = DATA.cells.map((cell) => ({ ...cell, checks: cell.checks.map((number) => CHECKS[number]) }));
const CELL_AT = new Map(CELLS.map((cell) => [cell.address, cell]));
const NEWEST_DATE = present(CELLS.map((cell) => cell.date)).sort().at(-1);
const VERDICTS = new Map(DATA.verdicts.map((verdict) => [verdict.name, verdict]));

const SUITES = new Map(DATA.suites.map((suite) => [suite.name, suite]));
for (const { suite: name } of CHECKS) {
  if (!SUITES.has(name)) SUITES.set(name, { name, title: name, signatures: [], packages: [], code: {} });
}

const PACKAGES = ["python", ...DATA.axes];
const [DOWN = "python", ACROSS = "python", ...FURTHER_AXES] = DATA.axes;

const series = (version) => version.split(".").slice(0, 2).join(".");
const packageName = (name) => (name === "python" ? "Python" : name);
const shorten = (name, version) => (name === "python" ? series(version) : version);
const versionOf = (cell, name) => shorten(name, cell.versions[name]);

// For each package, the place of each of its versions, oldest first.
const RANKS = new Map(
  Object.entries(DATA.versions).map(([name, versions]) => [
    name,
    new Map(unique(versions.map((version) => shorten(name, version))).map((version, rank) => [version, rank])),
  ]),
);
const rankOf = (cell, name) => RANKS.get(name).get(versionOf(cell, name));

function versionsIn(cells, name) {
  const found = new Set(cells.map((cell) => versionOf(cell, name)));
  return [...RANKS.get(name).keys()].filter((version) => found.has(version));
}

function describe(name, version) {
  return version === ABSENT ? `no ${name}` : `${packageName(name)} ${version}`;
}

function combination(cell) {
  const known = PACKAGES.filter((name) => versionOf(cell, name));
  return known.map((name) => describe(name, versionOf(cell, name))).join(" · ") || cell.id;
}
