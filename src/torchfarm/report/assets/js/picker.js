// "Your versions": what was measured for them, and the nearest combinations that work.

// The same order of costs as `torchfarm recommend`: a new Python is a new environment, a new torch a large download.
const CHANGE_COSTS = new Map([["python", 4], ["torch", 2]]);
const USABLE = ["works", "works-with-anyattn"];
const MOST_OFFERS = 3;

// The prefix keeps a package named "view" or "cell" apart from the page's own keys.
const pickKey = (name) => `my.${name}`;

function pickerView() {
  const answer = h("div", { "aria-live": "polite" }, pickerAnswer());
  function field(name, place) {
    function update({ target }) {
      remember(linkWith({ [pickKey(name)]: target.value.trim() }));
      fill(answer, pickerAnswer());
    }
    const known = versionsIn(CELLS, name).filter((version) => /^\d/.test(version) || version === ABSENT);
    return h(
      "label",
      packageName(name),
      h("input", { list: `known-${place}`, value: route().get(pickKey(name)), placeholder: "any", autocomplete: "off", oninput: update }),
      h("datalist", { id: `known-${place}` }, known.reverse().map((version) => h("option", { value: version }))),
    );
  }
  return [
    h("h1", "Your versions"),
    h("p.muted", "Give what you have. A series such as 2.5 stands for all its releases, and “none” for a package you lack."),
    h("div.fields", PACKAGES.map(field)),
    answer,
  ];
}

function pickedVersions() {
  const tidy = (name) => shorten(name, (route().get(pickKey(name)) ?? "").toLowerCase().replace(/^v|\+.*$/g, ""));
  return PACKAGES.map((name) => [name, tidy(name)]).filter(([, version]) => version);
}

/** 2.5 takes in 2.5.1, but 0.0.28 is not 0.0.28.post3, and 2.1 is not 2.10. */
function has(cell, name, version) {
  const own = versionOf(cell, name).split("+")[0];
  return own === version || (/^\d+(\.\d+)?$/.test(version) && own.startsWith(`${version}.`));
}

/** A further package that a cell merely lacked is untested there, and no reason to remove it. */
const isUntested = (cell, name, version) =>
  FURTHER_AXES.includes(name) && version !== ABSENT && versionOf(cell, name) === ABSENT && !isPinned(cell, name);
const differences = (cell, picked) => picked.filter(([name, version]) => !has(cell, name, version) && !isUntested(cell, name, version));

function untestedNote(cell, picked) {
  const names = picked.filter(([name, version]) => isUntested(cell, name, version)).map(([name]) => name);
  return names.length > 0 && h("p.muted", `Not part of the test: ${names.join(", ")}.`);
}

const newestFirst = (cell) => [...DATA.axes, "python"].map((name) => -rankOf(cell, name));

function pickerAnswer() {
  const picked = pickedVersions();
  const offers = nearestWorking(picked);
  const title = picked.length ? "Nearest that works" : "Newest that works";
  return h(
    "div.columns",
    picked.length > 0 && h("section", { id: "measured" }, h("h2", "What was measured"), measured(picked)),
    h(
      "section",
      { id: "nearest" },
      h("h2", title),
      offers.length ? offers.map((cell) => offer(cell, picked)) : h("p.empty", "No combination here was seen to work."),
    ),
  );
}

function measured(picked) {
  const cells = sortedBy(CELLS.filter((cell) => !differences(cell, picked).length), newestFirst);
  if (!cells.length) return h("p.empty", "This combination was not tested, so nothing is known about it. ", h("code", "torchfarm check"), " tests the environment that you have.");
  return paged(cells, (cell) => cellLine(cell, [untestedNote(cell, picked), whatBreaks(cell), pitfalls(cell)]), 6);
}

function whatBreaks(cell) {
  const faults = cell.checks.filter((check) => check.isFault && check.outcome !== "blocked");
  const item = (check) =>
    check.role === "repro"
      ? h("li", h("a", { href: suiteLink(check.suite) }, SUITES.get(check.suite).title))
      : h("li", `${check.suite} · ${check.test}`, check.message && h("div.message", check.message));
  return cell.reason || (faults.length > 0 && h("ul", faults.map(item)));
}

function pitfalls(cell) {
  const names = unique(cell.checks.filter((check) => check.outcome === "reproduced" && !check.isFault).map((check) => check.suite));
  const item = (name) => h("li", h("a", { href: suiteLink(name) }, SUITES.get(name).title), " ", silentTag(SUITES.get(name)));
  return names.length > 0 && folded(`${counted(names.length, "pitfall")} for calling code`, () => h("ul", names.map(item)));
}

function nearestWorking(picked) {
  // Where a combination ran on several devices, it must have been usable on all of them.
  const failed = new Set(CELLS.filter((cell) => cell.verdict === "broken").map((cell) => cell.id));
  function effort(cell) {
    const changes = differences(cell, picked);
    return [
      changes.filter(([name]) => versionOf(cell, name) === ABSENT).length,
      USABLE.indexOf(cell.verdict),
      Number(cell.forced && changes.length > 0),
      changes.reduce((sum, [name]) => sum + (CHANGE_COSTS.get(name) ?? 1), 0),
      ...picked.map(([name, version]) => (has(cell, name, version) || isUntested(cell, name, version) ? 0 : distance(version, versionOf(cell, name)))),
      Number(cell.forced),
      Number(versionOf(cell, ACROSS) === ABSENT),
      ...newestFirst(cell),
      Number(!cell.onGpu),
    ];
  }
  const ranked = sortedBy(CELLS.filter((cell) => USABLE.includes(cell.verdict) && !failed.has(cell.id)), effort);
  return [...groupBy(ranked, combination).values()].slice(0, MOST_OFFERS).map(([best]) => best);
}

/** Grows with the first part of the version that differs. An upgrade is nearer than an equal downgrade. */
function distance(from, to) {
  const [mine, theirs] = [from, to].map((version) => (version.match(/\d+/g) ?? []).map(Number));
  const gaps = [0, 1, 2, 3].map((place) => (theirs[place] ?? 0) - (mine[place] ?? 0));
  const place = gaps.findIndex(Boolean);
  return place < 0 ? 0 : (Math.abs(gaps[place]) + (gaps[place] < 0 ? 0.5 : 0)) * 1000 ** (3 - place);
}

function offer(cell, picked) {
  const changes = differences(cell, picked).map(([name, version]) => `${packageName(name)} ${version} → ${versionOf(cell, name)}`);
  const advice = changes.length ? `Change ${changes.join(", ")}` : "Keeps every version you gave";
  const gaps = cell.verdict === "works-with-anyattn" && ["Without anyattn, these fail:", whatBreaks(cell)];
  return h("div.card", picked.length > 0 && h("h3", advice), cellLine(cell, gaps), untestedNote(cell, picked), installCommand(cell));
}
