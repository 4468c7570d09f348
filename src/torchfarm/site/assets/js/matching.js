// Finds the signatures of suites and rules in a log's passages. It repeats advice/matching.py.

const FITS = ["match", "undecided", "look-alike"];
const KINDS = ["raised", "text", "warning"];
const SIGNATURES = new Map();

const regExp = ([source, flags]) => new RegExp(source, flags);

/** One whose syntax this browser lacks is left out whole, since without its `unless` it would match too much. */
function signaturesOf(knowledge) {
  function compiled({ error, context, unless }) {
    try {
      return { error: regExp(error), context: context.map(regExp), unless: unless.map(regExp) };
    } catch {
      return null;
    }
  }
  if (!SIGNATURES.has(knowledge)) SIGNATURES.set(knowledge, present(knowledge.signatures.map(compiled)));
  return SIGNATURES.get(knowledge);
}

/** The rest of the line on either side, unless that is long. */
function quoted(lines, start, end) {
  const first = Math.max(lines.slice(0, start).lastIndexOf("\n") + 1, start - BOOK.evidenceWidth / 2);
  const last = Math.min(`${lines}\n`.indexOf("\n", end), end + BOOK.evidenceWidth / 2);
  return onOneLine(lines.slice(first, last)).trim();
}

function hitOf(passage, found) {
  const [start, end] = [found.index, found.index + found[0].length];
  const isInHeadline = !(passage.lines.slice(0, start).match(/: (.*)/s)?.[1] ?? "").trimStart().includes("\n");
  const groups = Object.fromEntries(Object.entries(found.groups ?? {}).filter(([, text]) => text));
  return { passage, start, end, groups, text: found[0], line: quoted(passage.lines, start, end), isInHeadline };
}

function shareAMessage(one, other) {
  if (one.passage.place !== other.passage.place) return one.line === other.line;
  if (one.passage.kind !== "text" && one.isInHeadline && other.isInHeadline) return true;
  const [start, end] = [Math.max(one.start, other.start), Math.min(one.end, other.end)];
  return start < end || !one.passage.lines.slice(end, start).includes("\n");
}

function areChained({ passage: one }, { passage: other }) {
  const leadsTo = (first, later) => first.place < later.place && later.traceback.includes(first.headline) && later.traced;
  return one.isAnException && other.isAnException && (leadsTo(one, other) || leadsTo(other, one));
}

/** It is that error, or came after it, or is quoted in its traceback. */
function accountsFor({ passage, text }, error) {
  if (passage.place >= error.place) return passage.kind !== "warning" || error.message.includes(text);
  return error.whole.includes(text) && (passage.kind === "raised" || error.traced);
}

function fitOfSignature({ context, unless }, { passage, end }) {
  const isFound = (pattern) => pattern.test(passage.whole);
  if (unless.some(isFound)) return null;
  if (context.every(isFound)) return "match";
  const announcesMore = /^[^:.]{0,80}(?::(?: |$)|\.\.\.|…)/.test(passage.message.slice(end, end + 90));
  return passage.traced && !announcesMore ? "look-alike" : "undecided";
}

/** The line with the error, then the lines with its context. */
function evidenceIn({ context }, { passage, start, end }) {
  const marks = context.map((pattern) => pattern.exec(passage.whole)).filter(Boolean);
  const spans = [[start, end].map((at) => at + passage.traceback.length), ...marks.map((mark) => [mark.index, mark.index + mark[0].length])];
  const ends = ([from, to]) => (to - from <= BOOK.evidenceWidth ? [[from, to]] : [[from, from + 1], [to - 1, to]]);
  return unique(spans.flatMap(ends).map((span) => quoted(passage.traceback + passage.lines, ...span)));
}

const findingRank = ({ fit, hit, evidence }) => [FITS.indexOf(fit), KINDS.indexOf(hit.passage.kind), -hit.passage.place, -evidence.length];

function bestFinding(knowledge, passages) {
  const findings = [];
  for (const signature of signaturesOf(knowledge)) {
    for (const passage of passages) {
      const found = signature.error.exec(passage.message);
      const hit = found && found.index < BOOK.message && hitOf(passage, found);
      const fit = hit && fitOfSignature(signature, hit);
      if (fit) findings.push({ knowledge, fit, hit, evidence: evidenceIn(signature, hit) });
    }
  }
  return sortedBy(findings, findingRank)[0];
}

/** At most one finding for each suite or rule, best first. */
function findIn(passages, known) {
  const findings = present(known.filter((each) => !each.silent).map((each) => bestFinding(each, passages)));
  const explained = findings.filter(({ fit }) => fit === "match").map(({ hit }) => hit.passage.message);
  const isExplained = ({ knowledge }) => signaturesOf(knowledge).some(({ error }) => explained.some((message) => error.test(message)));
  return sortedBy(findings.filter((finding) => finding.fit === "match" || !isExplained(finding)), findingRank);
}
