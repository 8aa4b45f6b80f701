// The cases that can be listed, from page_data.py, and which of them a view asks for.

const texts = new Map(data.texts.map((text) => [text[0], text]));
const rowsByMetric = new Map();

/** What the menu "Only cases that" offers. Those with a `tag` are also marked in the list. */
const MARKS = [
  ...data.traits.map((trait, i) => ({ key: `trait-${i + 1}`, label: trait.label, metric: trait.metric, applies: among(trait.ids) })),
  ...data.tags.map(([tag, ids]) => ({ key: tag, label: `are ${tag}`, tag, applies: among(ids) })),
  { key: "confirmed", label: "are confirmed", tag: "confirmed", applies: (row) => row.outcome === "confirmed" },
  { key: "steady", label: "were steady until now", tag: "steady until now", applies: (row) => row.history === "steady" && row.change !== "cleared" },
  { key: "flaky", label: "are known to be flaky", tag: "known flaky", applies: (row) => row.history === "flaky" },
  { key: "identical", label: "have an identical answer", tag: "identical answer", applies: (row) => row.isSameAnswer },
];

function among(ids) {
  const chosen = new Set(ids);
  return (row) => chosen.has(row.id);
}

/** The cases that moved on a metric, and those that could not be compared: first if they decided the verdict. */
function rowsOf(metric) {
  if (!rowsByMetric.has(metric)) {
    const moved = movedRows(metric);
    const others = notComparedRows(moved);
    rowsByMetric.set(metric, [...others.filter((row) => row.decided), ...moved, ...others.filter((row) => !row.decided)]);
  }
  return rowsByMetric.get(metric);
}

function movedRows(metric) {
  const tallies = new Map(metric.tallies.map(([id, ...rest]) => [id, rest]));
  return metric.rows.map(([id, change, before, after, history, isSameAnswer, places]) => {
    const [outcome, tally] = tallies.get(id) ?? [];
    const slices = places.map((place) => metric.slices[place]);
    return { id, change, status: change, before, after, history, isSameAnswer, slices, outcome, tally };
  });
}

function notComparedRows(moved) {
  const rows = new Map();
  for (const { status, ids, decided } of data.notCompared) {
    for (const id of ids) {
      if (!rows.has(id)) rows.set(id, { id, change: "not-compared", status, slices: [] });
      rows.get(id).decided ||= decided;
    }
  }
  if (rows.size) for (const row of moved) rows.delete(row.id);
  return [...rows.values()];
}

/** The input, the expected answer and each arm's attempts, or null if the report has no text for the case. */
function textOf(id) {
  if (!texts.has(id)) return null;
  const [, input, expected, baseline, candidate, earlier] = texts.get(id);
  const attempts = (arm) =>
    arm.map(([scores, answer, reason, failures, error, truncated, rawScores]) => ({ scores, answer, reason, failures, error, truncated, rawScores }));
  return { input, expected, earlier, baseline: attempts(baseline), candidate: attempts(candidate) };
}

function holds(value, sought) {
  if (typeof value === "string") return value.toLowerCase().includes(sought);
  return Array.isArray(value) && value.some((inner) => holds(inner, sought));
}

function matching(metric, view) {
  const sought = view.search.trim().toLowerCase();
  const mark = MARKS.find((each) => each.key === view.show);
  return rowsOf(metric).filter(
    (row) =>
      (!view.change || row.change === view.change) &&
      (!view.slice || row.slices.includes(view.slice)) &&
      (!mark || mark.applies(row)) &&
      (!sought || holds(texts.get(row.id) ?? row.id, sought)),
  );
}

