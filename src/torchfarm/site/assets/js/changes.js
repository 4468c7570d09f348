// What broke and what was cured, newest first.

function changesView() {
  const days = groupBy([...HISTORY].reverse(), (change) => change.date.slice(0, 10));
  const day = ([date, changes]) => {
    const cells = [...groupBy(changes, (change) => `${change.date} ${change.address}`).values()];
    const brokeFirst = sortedBy(cells, (each) => [Number(!each.some((change) => change.kind === "broke"))]);
    return h("section", h("h2", date), paged(brokeFirst, changedCell));
  };
  return [
    h("h1", "Changes"),
    h("p.muted", "What broke and what was cured from one run to the next. ", h("a", { href: "changes.atom" }, "Atom feed")),
    days.size
      ? paged([...days], day, 14)
      : h("p.empty", "No change is recorded. ", h("code", "torchfarm report --previous"), " compares two runs."),
  ];
}

function changedCell(changes) {
  const { address, packages } = changes[0];
  const cell = cellAt(address);
  const moved = Object.entries(packages).map(([name, [old, now]]) => h("code", `${name} ${old ?? "absent"} → ${now ?? "absent"}`));
  return h(
    "div.card",
    h("h3", cell ? h("a", { href: cellLink(cell) }, address) : address),
    paged(changes, changeLine, DATA.project ? 12 : 100),
    h("p.muted.facts", moved.length ? moved : "No package change was recorded."),
  );
}

function changeLine({ kind, suite, test, before, after }) {
  const known = FAILURES.find(({ name }) => name === suite);
  const name = suite ? `${suite} · ${test}` : "the install";
  return h(
    "div.line",
    kind === "broke" ? h("span.pill.broken", "✗ broke") : h("span.pill.works", "✓ cured"),
    known ? h("a", { href: suiteLink(suite) }, name) : h("span", name),
    h("span.muted", `${before} → ${after}`),
  );
}
