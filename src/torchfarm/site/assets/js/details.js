// What only the views other than the table need: checks, tracebacks, locks, suites and history.
// A large report loads it from a block. Until then these are empty, and cells lack the fields.

const [CHECKS, FAILURES, HISTORY] = [[], [], []]; // each distinct check once; cells share them
const SUITES = new Map();
const BOOK = {};
let hasDetails = false;

function unpackedCheck([suite, test, role, outcome, isFault, shapesOnly, isShared, isFlaky, ...texts]) {
  // Only a project's own test has an `ownName`.
  const [ownName, error, standIn, kernel, gap, message, traceback, output, rerun] = texts.map(textAt);
  return { suite, test, role, outcome, isFault, shapesOnly, isShared, isFlaky, ownName, error, standIn, kernel, gap, message, traceback, output, rerun };
}

function addDetails(details) {
  for (const text of details.texts) DATA.texts.push(text);
  for (const check of details.checks) CHECKS.push(unpackedCheck(check));
  for (const change of details.history) HISTORY.push(change);
  const setups = details.setups.map((setup) => ({ ...setup, installed: installedIn(setup) }));
  for (const [place, setup] of setups.entries()) Object.assign(SETUPS[place], setup);
  for (const [place, { checks = 0, ...fields }] of details.cells.entries()) {
    Object.assign(CELLS[place], setups[CELLS[place].setup], fields, { checks: details.lists[checks].map((number) => CHECKS[number]) });
  }
  for (const [place, lists] of details.combinations.entries()) {
    ON_EVERY_SYSTEM[place].packages = lists.map((list) => details.lists[list].map(textAt));
  }
  for (const suite of details.suites) SUITES.set(suite.name, suite);
  for (const { suite: name } of CHECKS) {
    if (!SUITES.has(name)) SUITES.set(name, { name, title: name, signatures: [], packages: [], code: {}, has_test: true });
  }
  FAILURES.push(...[...SUITES.values()].filter(isKnownFailure));
  Object.assign(BOOK, details.search);
  hasDetails = true;
}

/** Gives what `render` makes, or a line that stands in for that while the details load. */
function withDetails(render) {
  if (!hasDetails && !DATA.details.file) addDetails(DATA.details);
  return hasDetails ? render() : awaited(loaded(DATA.details.file, (text) => addDetails(JSON.parse(text))).then(render));
}
