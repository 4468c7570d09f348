// Builds elements. Strings always become text nodes, so nothing in the results is ever read as markup.

const byId = (id) => document.getElementById(id);
const present = (children) => children.flat(Infinity).filter(Boolean);

/** h("a.tile.works", {href}, "text", child): falsy children and attributes are left out. */
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value) element.setAttribute(name, value);
  }
  for (const child of present(children)) element.append(child);
  return element;
}

const fill = (element, ...children) => element.replaceChildren(...present(children));
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const unique = (items) => [...new Set(items)];

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** Sorts a copy by a list of numbers for each item. */
function sortedBy(items, keysOf) {
  const keyed = items.map((item) => [keysOf(item), item]);
  keyed.sort(([a], [b]) => a.map((key, place) => key - b[place]).find(Boolean) ?? 0);
  return keyed.map(([, item]) => item);
}
