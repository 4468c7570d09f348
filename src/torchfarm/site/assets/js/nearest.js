// The ranking of `torchfarm recommend`, repeated from facts/results/nearest.py. A browser test holds the two equal.

const RANKING = DATA.nearest;
const COSTS = new Map(RANKING.costs);

function parseVersion(version) {
  const parts = version.match(/^(\d+(?:\.\d+)*)([^+]*)/);
  return parts && { release: parts[1].split(".").map(Number), suffix: parts[2].replace(/[-_.]/g, "") };
}

/** 2.5 takes in 2.5.1, but 0.0.28 is not 0.0.28.post3, and 2.1 is not 2.10. */
function same(name, given, installed) {
  const [one, other] = [shorten(name, given), installed].map(parseVersion);
  if (!one || !other) return given === installed;
  const isSeries = one.release.length < 3 && !one.suffix;
  const places = isSeries || one.release.length > other.release.length ? one.release : other.release;
  return places.every((_, place) => (one.release[place] ?? 0) === (other.release[place] ?? 0)) && (isSeries || one.suffix === other.suffix);
}

/** `start` is a Map. A further package that a cell merely lacked is untested there, and no reason to remove it. */
function compare(cell, start, versionIn = (name) => cell.installed.get(name) ?? ABSENT) {
  const [changes, untested] = [new Map(), []];
  for (const [name, now] of start) {
    const then = versionIn(name);
    if (same(name, now, then)) continue;
    if (then === ABSENT && !RANKING.importedDirectly.includes(name) && cell.requested[name] !== ABSENT) untested.push(name);
    else changes.set(name, [now, then]);
  }
  return { changes, untested };
}

function effort({ cell, awkward, failsOnEveryGpu, changes }, start) {
  const lacked = Object.keys(cell.requested).filter((name) => cell.requested[name] !== ABSENT && !start.has(name));
  const added = lacked.filter((name) => !RANKING.compared.includes(name));
  const inPlace = start.size > 0 && changes.size === 0 && lacked.length === 0;
  return [
    [...changes.values()].filter(([, then]) => then === ABSENT).length,
    Number(failsOnEveryGpu),
    RANKING.usable.indexOf(cell.verdict),
    inPlace ? 0 : awkward,
    [...changes.keys(), ...added].reduce((sum, name) => sum + (COSTS.get(name) ?? 1), 0),
    ...RANKING.compared.flatMap((name) => distance(...(changes.get(name) ?? ["", ""]))),
    Number(!cell.installed.has("xformers")),
  ];
}

/** Grows with the first part of the version that differs. An upgrade is nearer than an equal downgrade. */
function distance(now, then) {
  const [one, other] = [now, then].map(parseVersion);
  if (!one || !other) return [Number.MIN_SAFE_INTEGER, 0, 0];
  const [mine, theirs] = [one, other].map(({ release }) => [...release, 0]);
  const place = mine.findIndex((part, each) => each < theirs.length && part !== theirs[each]);
  return place < 0 ? [-one.release.length, 0, 0] : [-place, Math.abs(mine[place] - theirs[place]), Number(theirs[place] < mine[place])];
}

/** What was usable on a target, or on ALL, under Linux. Newest first. */
function candidatesOn(target) {
  return (RANKING.candidates[target] ?? []).map(([place, awkward, failsOnEveryGpu]) => ({ cell: CELLS[place], awkward, failsOnEveryGpu }));
}

/** Best first. */
function nearest(candidates, start) {
  const offers = candidates.map((candidate) => ({ ...candidate, ...compare(candidate.cell, start) }));
  const ranked = sortedBy(offers, (offer) => effort(offer, start));
  return [...groupBy(ranked, ({ cell }) => JSON.stringify([...cell.installed].sort())).values()].map(([best]) => best);
}
