// A project's own tests. There may be thousands in a cell, so they are gathered by error, and paged.

const largestFirst = (groups) => sortedBy([...groups.values()], (group) => [-group.length]);

/** One test for each error, with the others that end in it folded below. */
function faultsByError(checks, cell) {
  const line = (check) => checkLine(check, cell);
  const group = ([first, ...others]) => [
    line(first),
    others.length > 0 && h("div.alike", folded(`${counted(others.length, "more test")} with this error`, () => paged(others, line, 20))),
  ];
  return paged(largestFirst(groupBy(checks, (check) => (check.ownName && check.error) || check)), group, 8);
}

function ownTests(cell) {
  // What was skipped comes before what passed.
  const tests = sortedBy(cell.checks.filter((check) => check.ownName), (check) => [Number(!check.isFault), Number(check.outcome === "passed" && !check.isFlaky)]);
  function list() {
    const lines = h("div");
    function show(words) {
      const fitting = tests.filter((check) => check.ownName.toLowerCase().includes(words.trim().toLowerCase()));
      fill(lines, fitting.length ? paged(fitting, (check) => checkLine(check, cell), 30) : h("p.muted", "No test has that name."));
    }
    show("");
    return [h("input.filter", { type: "search", placeholder: "Find a test", "aria-label": "Find a test", oninput: ({ target }) => show(target.value) }), lines];
  }
  return tests.length > 0 && folded(`All ${counted(tests.length, "test")}`, list);
}

/** Each error, with the tests and the cells that have it. */
function errorCards(isWanted) {
  const results = standing(chosenTarget()).flatMap((cell) => present([cell, CELL_AT.get(cell.later)]));
  const sightings = results.flatMap((cell) => cell.checks.filter(isWanted).map((check) => ({ cell, check })));
  function card(group) {
    const { check } = group[0];
    const names = unique(group.map((each) => checkName(each.check)));
    const cells = sortedBy(unique(group.map((each) => each.cell)), newestFirst);
    return h(
      "div.card",
      h("h3", names[0], names.length > 1 && h("span.muted", ` and ${counted(names.length - 1, "more test")}`)),
      h("div.message", check.error || check.outcome),
      names.length > 1 && folded("The tests", () => paged(names, (name) => h("div", h("code", name)), 50)),
      paged(alike(cells), ([cell, ...others]) => cellLine(cell, null, others), 6),
    );
  }
  return present([paged(largestFirst(groupBy(sightings, ({ check }) => check.error || checkName(check))), card)]);
}

function failingTests() {
  const failing = errorCards((check) => check.isFault && check.outcome !== "reproduced");
  const flaky = errorCards((check) => check.isFlaky);
  return [
    h("h1", "Failing tests"),
    failing.length ? failing : h("p.empty", "No test that ran failed."),
    flaky.length > 0 && [h("h2", "Flaky"), h("p.muted", "These failed, and passed when they were run again."), flaky],
  ];
}
