// Finds the signatures of suites and rules in a pasted text. Which of its errors matters is for `diagnose` to tell.

const LONGEST_QUOTE = 240;

const regExp = ([source, flags], more = "") => new RegExp(source, flags + more);
const flatten = (text) => text.replace(/\s+/g, " ").trim();

/** Its lines, without what terminals and loggers put around them. */
function tidied(pasted) {
  const plain = BOOK.tidying.reduce((text, [pattern, by]) => text.replace(regExp(pattern, "g"), by), `\n${pasted}`);
  return present(plain.split("\n").map(flatten));
}

/** A signature whose syntax this browser lacks is left out whole, since without its `unless` it would match too much. */
function compiled({ error, context, unless }) {
  try {
    return { error: regExp(error), context: context.map((each) => regExp(each)), unless: unless.map((each) => regExp(each)) };
  } catch {
    return null;
  }
}

function hitOf(knowledge, lines) {
  const whole = lines.join(" ");
  const isFound = (pattern) => pattern.test(whole);
  const hits = present(knowledge.signatures.map(compiled)).map(({ error, context, unless }) => {
    const found = error.exec(whole);
    if (!found || unless.some(isFound)) return null;
    let end = -1;
    const line = lines.find((each) => {
      end += each.length + 1;
      return end > found.index;
    });
    const quote = line.length > LONGEST_QUOTE ? found[0].slice(0, LONGEST_QUOTE) : line;
    return { knowledge, line, quote, groups: found.groups ?? {}, isSure: context.every(isFound) && !knowledge.lookup_decides && !knowledge.hint };
  });
  return present(hits).find((hit) => hit.isSure) ?? present(hits)[0];
}

/** Those that fit wholly, one for a line, and those of other lines that only may. The most specific come first. */
function hitsIn(text) {
  const lines = tidied(text);
  const hits = present([...SUITES.values(), ...BOOK.rules].filter((each) => !each.silent).map((each) => hitOf(each, lines)));
  const ranked = sortedBy(hits, ({ knowledge }) => [knowledge.fallback ? 1 : 0, knowledge.harmless ? 0 : 1]);
  const firsts = [...groupBy(ranked.filter((hit) => hit.isSure), (hit) => hit.line).values()].map(([first]) => first);
  const sure = sortedBy(firsts, ({ knowledge }) => [knowledge.harmless ? 1 : 0]);
  // A rule without its context is about something else. A suite's may be the same failure, pasted without its traceback.
  const mayBe = ({ knowledge, isSure }) => !isSure && (isSuite(knowledge) || knowledge.lookup_decides || knowledge.hint);
  return { sure, possible: ranked.filter((hit) => mayBe(hit) && !sure.some((other) => other.line === hit.line && !other.knowledge.fallback)) };
}

const isSuite = (knowledge) => !BOOK.rules.includes(knowledge);

/** A rule's words have a {placeholder} for each group of its pattern. */
function wordsOf({ knowledge, groups }, part) {
  const filled = (text) => text.replace(/\{(\w+)\}/g, (_, name) => groups[name] ?? filled(knowledge.unnamed?.[name] ?? "…"));
  return isSuite(knowledge) ? knowledge[part] : filled(knowledge[part] ?? "").replace(/^the /, "The ");
}
