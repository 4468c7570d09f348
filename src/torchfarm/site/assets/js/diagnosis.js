// One answer for each error in a pasted text. It repeats advice/matches.py and diagnosis.py.

const generality = ({ knowledge, isGeneral }) => 8 * Boolean(knowledge.hint) + 4 * knowledge.fallback + 2 * !knowledge.harmless + isGeneral;
const isAFault = ({ knowledge }) => !knowledge.harmless && !knowledge.hint;

async function matchOf({ knowledge, hit, evidence }, log) {
  const { name, title, cause, remedy } = knowledge;
  const isGeneral = BOOK.rules.includes(knowledge);
  const words = isGeneral ? await wordsOfRule(knowledge, hit, log) : { title, cause, remedy, facts: [] };
  return words && { id: name, knowledge, hit, evidence, isGeneral, symptoms: [], lookups: present([knowledge.lookup]), ...words };
}

function enrich(leader, other) {
  const { lookup } = other.knowledge;
  if (!lookup || leader.knowledge.harmless) return;
  leader.facts.push(...other.facts);
  leader.lookups.push(lookup);
  leader.releases ??= other.releases;
  if (BOOK.takeOver.includes(lookup) && shareAMessage(leader.hit, other.hit)) Object.assign(leader, { title: other.title, cause: other.cause, remedy: other.remedy });
}

/** The most specific speaks, with what the others have looked up. */
function oneForEachError(matches) {
  const kept = new Set(matches);
  const areOneError = (one, other) => shareAMessage(one.hit, other.hit) || (!one.knowledge.harmless && areChained(one.hit, other.hit));
  for (const match of sortedBy(matches, (each) => [-generality(each)])) {
    const leader = sortedBy([...kept], (each) => [generality(each)]).find((rival) => generality(rival) < generality(match) && areOneError(rival, match));
    if (leader && kept.delete(match)) enrich(leader, match);
  }
  return [...kept];
}

function withoutSymptoms(matches) {
  const kept = new Set(matches);
  for (const match of matches) {
    const causes = match.knowledge.symptom_of ?? [];
    const cause = [...kept].find((other) => other !== match && (causes.includes(other.id) || (causes.includes("any") && isAFault(other))));
    if (cause && kept.delete(match)) cause.symptoms.push(match.hit, ...match.symptoms);
  }
  return [...kept];
}

async function searchOnce(pasted) {
  const text = tidied(pasted);
  const passages = passagesOf(text);
  const findings = findIn(passages, [...SUITES.values()]);
  const sure = sortedBy([...findings, ...findIn(passages, BOOK.rules)].filter(({ fit }) => fit === "match"), findingRank);
  const found = present(await Promise.all(sure.map((finding) => matchOf(finding, onOneLine(text)))));
  const kept = sortedBy(withoutSymptoms(oneForEachError(found)), ({ knowledge }) => [Number(knowledge.harmless)]);
  const [hints, matches] = [true, false].map((wanted) => kept.filter(({ knowledge }) => Boolean(knowledge.hint) === wanted));
  const doubts = findings.filter(({ fit, hit }) => fit !== "match" && !matches.some((match) => shareAMessage(match.hit, hit)));
  return { passages, matches, hints, doubts };
}

function isHarmless({ headline, traceback }) {
  const isFound = (pattern) => pattern.test(flatten(`${traceback} ${headline}`));
  const fits = ({ error, context, unless }) => error.test(headline) && context.every(isFound) && !unless.some(isFound);
  return [...SUITES.values(), ...BOOK.rules].some((knowledge) => knowledge.harmless && signaturesOf(knowledge).some(fits));
}

const namesAnError = (passage) => passage.isAnException || passage.isABareTraceback;

function mayBePassedOver({ headline, traceback, isCutOff }) {
  return isCutOff || BOOK.wrappers.some((pattern) => regExp(pattern).test(headline)) || BOOK.asides.some((pattern) => regExp(pattern).test(traceback));
}

const faultHits = (matches) => matches.filter(isAFault).flatMap(({ hit, symptoms }) => [hit, ...symptoms]);

/** A known message may follow the frames without its type. */
function endsCutOff({ passages, matches }) {
  const last = passages.findLast(namesAnError);
  return Boolean(last?.isCutOff) && faultHits(matches).every((hit) => hit.passage.place < last.place);
}

/** The last error in the text, if no match accounts for it. */
function unexplainedIn({ passages, matches, hints, doubts }, text) {
  const faults = faultHits(matches);
  let wrapper = null;
  for (const error of passages.filter((passage) => namesAnError(passage) && !isHarmless(passage)).reverse()) {
    if (faults.some((hit) => accountsFor(hit, error))) return null;
    if (!mayBePassedOver(error)) return error.headline;
    wrapper ??= error.headline;
  }
  if (faults.some((hit) => !wrapper || hit.passage.kind !== "warning")) return null;
  // Alone, such a line may as well be a few words to search for.
  const crash = matches.length > 0 && text.split("\n").find((line) => PATTERNS.crash.test(line))?.trim();
  return wrapper || doubts[0]?.evidence[0] || crash || (!matches.length && hints[0]?.evidence[0]);
}

async function diagnose(pasted) {
  const text = withoutColour(pasted);
  let found = await searchOnce(text);
  if (!found.matches.length && !found.hints.length && unwrapped(text) !== text) {
    // Only a second try: lines can be equally long by chance.
    const again = await searchOnce(unwrapped(text));
    if ([again.matches, again.hints, again.doubts].flat().length) found = again;
  }
  return { ...found, unexplained: unexplainedIn(found, text), isCutOff: endsCutOff(found) };
}
