// Unpacks what payload.py stored.

const DATA = JSON.parse(byId("data").textContent);
const [ABSENT, ALL, CPU, LINUX, MACOS] = ["none", "all", "cpu", "linux", "macos"];
const textAt = (number) => DATA.texts[number];

const installedIn = (setup) => new Map(setup.installed.map((pair) => pair.map(textAt)));

// `under` names a system other than Linux, or Wine. `stem` starts the address of each of its results.
const SETUPS = DATA.setups.map((setup) => ({
  ...{ system: LINUX, under: "", stem: setup.id },
  ...setup,
  versions: Object.fromEntries(DATA.versions.map(([name], place) => [name, setup.versions[place]])),
  installed: installedIn(setup),
}));

/** A cell here is one combination on one target. The payload leaves out what is empty. */
function unpacked({ setup, causes = [], ...fields }) {
  return {
    ...{ setup, evidence: "", reason: "", brief: "", stages: {}, checks: [] },
    ...SETUPS[setup],
    ...fields,
    causes: causes.map(([suite, isKnown, brief]) => ({ suite, isKnown, brief: textAt(brief) })),
  };
}

const CELLS = DATA.cells.map(([setup, address, outcome]) => unpacked({ setup, address, ...DATA.outcomes[outcome] }));
const CELL_AT = new Map(CELLS.map((cell) => [cell.address, cell]));
const ON_EVERY_SYSTEM = DATA.combinations.map(({ sample, refused, answers, systems }) => ({
  ...{ sample: CELLS[sample], refused, systems },
  answers: new Map(answers.map((place) => [CELLS[place].target, CELLS[place]])),
}));
const BY_SYSTEM = new Map([...groupBy(ON_EVERY_SYSTEM, (each) => each.sample.system)].map(([system, all]) => [system, new Map(all.map((each) => [each.sample.id, each]))]));
// The system that the page opens on: Linux, unless nothing was meant for it.
const [HOME = LINUX, ...ALSO_RAN] = BY_SYSTEM.keys();
const COMBINATIONS = BY_SYSTEM.get(HOME) ?? new Map();
const combinationOf = (cell) => BY_SYSTEM.get(cell.system).get(cell.id);

/** What cannot be installed is so on every target. Otherwise, no target speaks for another. */
function answerOn({ sample, refused, answers }, target) {
  if (refused) return sample;
  const address = target === CPU ? sample.stem : `${sample.stem}@${target}`;
  return answers.get(target) ?? unpacked({ setup: sample.setup, address, target, verdict: "not-run", status: "untried" });
}

/** What was tried or planned on this target, or on ALL, and is not outranked. Without `system`, on every one. */
function standing(target, system) {
  const results = ({ sample, refused, answers }) => (refused ? [sample] : [...answers.values()].filter((cell) => [ALL, cell.target].includes(target)));
  return ON_EVERY_SYSTEM.filter((each) => !system || each.sample.system === system).flatMap(results);
}

/** `ID`, `ID@GPU` as the result names it, or `ID@sm_86`. Off Linux, ID ends in `+windows`, `+wine` or `+macos`. */
function cellAt(address) {
  const [, stem, target] = address.match(/^(.*)@([^@]+)$/) ?? [address, address, CPU];
  const found = ON_EVERY_SYSTEM.find((each) => each.sample.stem === stem);
  return CELL_AT.get(address) ?? (found && (TARGETS.has(target) || /^sm_\d+$/.test(target)) && answerOn(found, target));
}

const NEWEST_DATE = present(CELLS.map((cell) => cell.date)).sort().at(-1);
const VERDICTS = new Map([...DATA.verdicts, ...DATA.installability].map((verdict) => [verdict.name, verdict]));

const PACKAGES = ["python", ...DATA.axes];
const [DOWN = "python", ACROSS = "python", ...FURTHER_AXES] = DATA.axes;

const series = (version) => version.split(".").slice(0, 2).join(".");
const publicOf = (version) => version.split("+")[0];
const packageName = (name) => (name === "python" ? "Python" : name);
const shorten = (name, version) => (name === "python" ? series(version) : version);
const versionOf = (cell, name) => shorten(name, cell.versions[name]);

/** For a filter: 2.5 takes in 2.5.1, but 0.0.28 is not 0.0.28.post3, and 2.1 is not 2.10. */
const covers = (given, version) => publicOf(version) === given || series(version) === given || version.split(".")[0] === given;

// For each package, the place of each of its versions, oldest first.
const RANKS = new Map(
  DATA.versions.map(([name, versions]) => [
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
  if (version === "auto") return `any ${name}`;
  return version === ABSENT ? `no ${name}` : `${packageName(name)} ${version}`;
}

const isPinned = (cell, name) => (cell.requested[name] ?? "auto") !== "auto";

/** The packages that a cell is named by. The rest are in its lock. */
const namedPackages = (cell) => PACKAGES.filter((name, place) => versionOf(cell, name) && (place < 4 || isPinned(cell, name)));

/** The torchvision and torchaudio that came with its torch. */
function companionsOf(cell) {
  const names = DATA.companions.filter((name) => cell.installed.has(name) && !namedPackages(cell).includes(name));
  return names.map((name) => describe(name, cell.installed.get(name)));
}

function combination(cell, leftOut = []) {
  return namedPackages(cell).filter((name) => !leftOut.includes(name)).map((name) => describe(name, versionOf(cell, name))).join(" · ") || cell.id;
}

function apartFromPython(cell) {
  const versions = namedPackages(cell).filter((name) => name !== "python").map((name) => [name, versionOf(cell, name)]);
  return JSON.stringify([versions, cell.special, cell.asOf]);
}

/** For a cell that was not tried on its GPU: what ran there with the same versions and another Python. */
function onOtherPythons(cell) {
  if (cell.status !== "untried" || cell.target === CPU) return [];
  const differsInPython = (other) => versionOf(other, "python") !== versionOf(cell, "python") && apartFromPython(other) === apartFromPython(cell);
  return standing(cell.target, cell.system).filter((other) => other.status === "ran" && other.heading === cell.heading && differsInPython(other));
}

const lacksWheel = (cell) => cell.why?.kind === "no-wheel";

/** Equal for cells that differ only in their Python, or in how they asked for the same versions. */
function twinKey(cell) {
  const versions = namedPackages(cell).filter((name) => name !== "python" || ACROSS === "python").map((name) => [name, versionOf(cell, name)]);
  const result = [cell.target, cell.verdict, cell.status, cell.surprise, cell.causes, DATA.parts.map((name) => cell.parts?.[name].verdict), cell.counts, cell.isSelection, cell.later, lacksWheel(cell) ? [cell.why.package, cell.why.version] : cell.resolvedFor || cell.warns ? cell.brief : cell.reason, cell.under];
  return JSON.stringify([versions.length ? versions : cell.id, result, cell.evidence, cell.asOf, cell.forced, cell.special]);
}

/** "3.8, 3.10–3.12": a range only where every Python in it is there. A patch that was asked for speaks for no other. */
function pythonsOf(cells) {
  const asksForPatch = (cell) => /^3\.\d+\.\d+$/.test(cell.requested.python);
  function nameOf(version) {
    const own = cells.filter((cell) => versionOf(cell, "python") === version);
    return own.every(asksForPatch) ? unique(own.map((cell) => cell.requested.python)) : version;
  }
  const runs = [];
  for (const version of versionsIn(cells, "python").flatMap(nameOf)) {
    const last = runs.at(-1);
    if (last?.at(-1).replace(/\d+$/, (minor) => Number(minor) + 1) === version) last.push(version);
    else runs.push([version]);
  }
  return runs.map((run) => (run.length > 1 ? `${run[0]}–${run.at(-1)}` : run[0])).join(", ");
}
