// Cuts a tidied log into errors, each with its own traceback. It repeats advice/incidents.py.

/** What goes beyond a message's length is plain text, in windows that overlap. */
function closed({ kind, context, start, traced = false }, end) {
  const incidents = [];
  if (kind !== "text") {
    incidents.push({ kind, context, start, end: Math.min(end, start + BOOK.message), traced });
    if (end <= start + BOOK.message) return incidents;
    context = start = start + BOOK.message - 200;
  }
  for (let at = start; at < end; at += BOOK.message) {
    incidents.push({ kind: "text", context: Math.max(context, at - BOOK.nearby), start: at, end: Math.min(end, at + 2 * BOOK.message), traced: false });
  }
  return incidents;
}

/** At each landmark it is either in a message, or among the frames of a traceback. */
class Cutter {
  incidents = [];
  message = { kind: "text", context: 0, start: 0 };
  firstFrame = null;
  lastFrame = 0;
  story = 0;
  traced = false;
  chained = false;

  constructor(flat) {
    this.flat = flat;
    for (const { groups, index } of flat.matchAll(everywhere(PATTERNS.landmark))) {
      this.meet(Object.keys(groups).find((name) => groups[name] !== undefined), index);
    }
    this.endMessage(flat.length);
    this.endFrames(flat.length);
  }

  meet(landmark, at) {
    if (landmark === "raised" || landmark === "warning") {
      at = this.startOfWord(at);
      if (this.flat.endsWith("except ", at) || this.repeats(at)) return;
    }
    const leadIn = Math.max(this.proseStart(at), at - BOOK.nearby);
    this.endMessage(at);
    if (landmark === "header" || at - this.lastFrame > BOOK.frameGap) this.endFrames(at);
    if (landmark === "warning") this.message = { kind: "warning", context: at, start: at };
    else if (landmark === "raised") this.beginException(at, leadIn);
    else if (landmark === "chain" || landmark === "cause") this.chained = true;
    else this.noteFrame(at, leadIn, landmark === "header");
  }

  endMessage(at) {
    if (this.message) this.incidents.push(...closed(this.message, at));
    this.message = null;
  }

  endFrames(at) {
    if (this.firstFrame !== null) this.incidents.push(...closed({ kind: "text", context: this.firstFrame, start: this.firstFrame }, at));
    this.firstFrame = null;
  }

  beginException(at, leadIn) {
    if (this.firstFrame === null && !this.flat.endsWith(" raised: ", at)) [this.story, this.traced] = [leadIn, false];
    this.message = { kind: "raised", context: Math.max(this.story, at - BOOK.traceback), start: at, traced: this.traced };
    [this.firstFrame, this.chained] = [null, false];
  }

  noteFrame(at, leadIn, isHeader) {
    if (this.firstFrame === null) {
      [this.firstFrame, this.traced] = [at, isHeader];
      if (!this.chained) this.story = isHeader ? at : leadIn;
    }
    this.lastFrame = at;
  }

  startOfWord(at) {
    const space = this.flat.slice(0, at).lastIndexOf(" ");
    return at > 100 && space < at - 100 ? at : space + 1;
  }

  repeats(at) {
    const distance = this.message ? at - this.message.start : 0;
    return distance > 0 && distance < BOOK.sameBreath && this.flat.startsWith(this.flat.slice(this.message.start, at), at);
  }

  proseStart(at) {
    if (!this.message) return at;
    const { kind, start } = this.message;
    return kind === "text" || (kind === "warning" && at - start < BOOK.sameBreath) ? start : Math.min(at, start + BOOK.message);
  }
}

function passageOf(text, { kind, context, start, end, traced }) {
  const [traceback, lines] = [text.slice(context, start), text.slice(start, end)];
  const isQuoted = /(?:Warning: |WARNING\b)[^\n]*$/.test(traceback.slice(-BOOK.sameBreath)) && !traced;
  const words = { message: onOneLine(lines), whole: onOneLine(traceback + lines), headline: lines.split("\n")[0].trim() };
  const isABareTraceback = kind === "text" && words.message.startsWith("Traceback (most recent");
  const isCutOff = isABareTraceback && lines.length < 2 * BOOK.message && !PATTERNS.otherEnding.test(lines);
  return { kind, place: start, traceback, lines, traced, ...words, isAnException: kind === "raised" && !isQuoted, isABareTraceback, isCutOff };
}

/** In order. Of those that are word for word the same, the last. */
function passagesOf(text) {
  const passages = new Cutter(onOneLine(text)).incidents.map((incident) => passageOf(text, incident));
  const distinct = new Map(passages.map((passage) => [JSON.stringify([passage.traceback, passage.lines]), passage]));
  return sortedBy([...distinct.values()], (passage) => [passage.place]);
}

/** Outermost first, without Python's own. */
function framesOf(traceback) {
  function frame({ groups: { path, function: name = "" } }) {
    const [, installed, part] = [...path.matchAll(everywhere(PATTERNS.installed))].at(-1) ?? [];
    const distribution = installed && (knownDistribution(`${installed}.${part}`) ?? nameOfImport(installed));
    return { path, name, installed, distribution, plugIn: path.match(PATTERNS.plugIn)?.[1], file: path.split("/").at(-1) };
  }
  const frames = [...traceback.matchAll(everywhere(PATTERNS.frame))].map(frame);
  return frames.filter(({ path, installed, plugIn }) => installed || plugIn || !PATTERNS.pythonsOwn.test(path));
}
