// Reads C++ symbols far enough to tell when two spell one function. It repeats contents/mangling.py.

const STD_STRING = "std::basic_string<c,std::char_traits<c>,std::allocator<c>>";
const ABBREVIATIONS = {
  Sa: "std::allocator",
  Sb: "std::basic_string",
  Ss: STD_STRING,
  Si: "std::basic_istream<c,std::char_traits<c>>",
  So: "std::basic_ostream<c,std::char_traits<c>>",
  Sd: "std::basic_iostream<c,std::char_traits<c>>",
};

const withoutMacosPrefix = (symbol) => symbol.replace(/^__Z/, "_Z");

/** The start that all overloads share, and the function's name without its parameters. */
function functionOf(symbol) {
  const start = symbol.match(/^_Z(?:T[VIS])?(?:N[VK]*[RO]?)?/)?.[0];
  if (!start) return {};
  const parts = [];
  let [end, length] = [start.length, null];
  while ((start.includes("N") || !parts.length) && (length = symbol.slice(end).match(/^\d+/)?.[0])) {
    end += length.length + Number(length);
    parts.push(symbol.slice(end - Number(length), end));
  }
  if (!parts.length || end > symbol.length) return {};
  const special = symbol.slice(end).match(/^([CD])\d/);
  if (special) parts.push((special[1] === "D" ? "~" : "") + parts.at(-1));
  return { stem: symbol.slice(0, end), name: parts.join("::") };
}

/** A text that is equal for the same function under any ABI. Null for what is not understood. */
function signatureOf(symbol, isMacos = false) {
  try {
    return new SymbolParser(symbol, isMacos).symbol();
  } catch (error) {
    if (error instanceof RangeError) return null;
    throw error;
  }
}

function abiOf(symbol) {
  if (/^__Z|St3__1/.test(symbol)) return "libc++";
  if (/St7__cxx11|B5cxx11/.test(symbol)) return "cxx11";
  return signatureOf(symbol)?.includes(STD_STRING) ? "pre-cxx11" : null;
}

class SymbolParser {
  seen = [];

  constructor(text, isMacos) {
    this.rest = text;
    this.sameTypes = isMacos ? { x: "l", y: "m" } : {};
  }

  refuse() {
    throw new RangeError("unreadable symbol");
  }

  take(pattern) {
    const found = this.rest.match(pattern);
    if (found) this.rest = this.rest.slice(found[0].length);
    return found;
  }

  remember(text) {
    if (text.length > 100_000) this.refuse();
    this.seen.push(text);
    return text;
  }

  symbol() {
    const start = this.take(/^_Z(T[VIS])?/) ?? this.refuse();
    const [name, parameters] = [start[1] ? this.type() : this.name(), []];
    while (this.rest) parameters.push(this.type());
    return `${start[0]} ${name}(${parameters})`;
  }

  name() {
    const qualifiers = this.take(/^N([VK]*[RO]?)/);
    if (qualifiers) return this.nestedName() + qualifiers[1].replaceAll("K", " const");
    const name = (this.take(/^St/) ? "std::" : "") + this.plainName();
    return this.take(/^I/) ? this.remember(name) + this.templateArguments() : name;
  }

  nestedName() {
    let name = this.take(/^St/) ? "std" : this.substitution();
    while (!this.take(/^E/)) {
      name += this.take(/^I/) ? this.templateArguments() : (name && "::") + this.plainName();
      if (name === "std::__cxx11" || name === "std::__1") name = "std";
      if (!this.rest.startsWith("E")) this.remember(name);
    }
    return name;
  }

  plainName() {
    const special = this.take(/^(?:[CD]\d|(?!cv|li)[a-z][a-zA-Z])/);
    const name = special ? `#${special[0]}` : this.identifier();
    while (this.take(/^B/)) this.identifier();
    return name;
  }

  identifier() {
    const length = Number((this.take(/^\d+/) ?? this.refuse())[0]);
    if (length > this.rest.length) this.refuse();
    const name = this.rest.slice(0, length);
    this.rest = this.rest.slice(length);
    return name;
  }

  substitution() {
    const abbreviation = this.take(/^S[absiod]/);
    if (abbreviation) return ABBREVIATIONS[abbreviation[0]];
    const reference = this.take(/^S([0-9A-Z]*)_/);
    return reference ? (this.seen[reference[1] ? parseInt(reference[1], 36) + 1 : 0] ?? this.refuse()) : "";
  }

  templateArguments() {
    return `<${this.arguments()}>`;
  }

  arguments() {
    const found = [];
    while (!this.take(/^E/)) {
      if (this.take(/^[JI]/)) found.push(...this.arguments());
      else if (this.take(/^L/)) found.push(`${this.type()}=${(this.take(/^(n?\d+)E/) ?? this.refuse())[1]}`);
      else found.push(this.type());
    }
    return found;
  }

  type() {
    let found;
    if ((found = this.take(/^(?:[a-jl-ostv-z]|D[nisu]|DF16_)/))) return this.sameTypes[found[0]] ?? found[0];
    if ((found = this.take(/^(?:[PRO]|VK?|K|Dp|A\d*_)/))) return this.remember(`${found[0]}(${this.type()})`);
    if (this.take(/^F/)) return this.remember(`F(${this.arguments()})`);
    if ((found = this.take(/^T\d*_/))) return this.remember(found[0]);
    if ((found = this.substitution())) return this.take(/^I/) ? this.remember(found + this.templateArguments()) : found;
    return this.remember(this.name());
  }
}
