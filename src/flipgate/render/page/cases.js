// The list of cases that moved. Only one page is ever in the document, and users' text only ever enters as text nodes.

const PAGE = 25;
const MARKS = [
  { filter: "Steady until now", tag: "steady until now", applies: (row) => row.history === "steady" },
  { filter: "Known flaky", tag: "known flaky", applies: (row) => row.history === "flaky" },
  { filter: "Identical answer", tag: "identical answer", applies: (row) => row.same },
];

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const answers = new Map(data.answers.map(([id, ...texts]) => [id, texts]));
const figure = (n) => n.toLocaleString("en-US");

let rows = [];
let matches = [];
let page = 0;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children) node.append(child);
  return node;
}

/** Fills a menu from [value, label] pairs, and hides one that leaves nothing to choose. */
function offer(id, choices) {
  byId(id).replaceChildren();
  for (const [value, label] of choices) byId(id).add(new Option(label, value));
  byId(id).parentElement.hidden = choices.length < 2;
}

function chooseMetric() {
  const metric = data.metrics[byId("metric").value];
  rows = metric.rows.map(([id, change, before, after, history, same, slices]) => {
    return { id, change, before, after, history, same, slices: slices.map((i) => metric.slices[i]) };
  });
  offer("slice", [["", "Any"], ...metric.slices.map((name) => [`=${name}`, name])]);
  offer("mark", [["", "All cases"], ...MARKS.flatMap((mark, i) => (rows.some(mark.applies) ? [[i, mark.filter]] : []))]);
}

function filter() {
  const [change, slice, mark] = ["change", "slice", "mark"].map((id) => byId(id).value);
  const sought = byId("search").value.trim().toLowerCase();
  const holds = (text) => text?.toLowerCase().includes(sought);
  matches = rows.filter(
    (row) =>
      (!change || row.change === change) &&
      (!slice || row.slices.includes(slice.slice(1))) &&
      (!mark || MARKS[mark].applies(row)) &&
      (!sought || holds(row.id) || answers.get(row.id)?.some(holds)),
  );
  turnTo(0);
}

function turnTo(wanted) {
  const last = Math.max(0, Math.ceil(matches.length / PAGE) - 1);
  page = Math.min(last, Math.max(0, wanted));
  const first = page * PAGE;
  const shown = matches.slice(first, first + PAGE);
  byId("cases").replaceChildren(...shown.map(drawCase));
  byId("cases").hidden = !shown.length;
  const among = matches.length < rows.length ? ` that match, among ${figure(rows.length)} that moved` : " that moved";
  byId("count").textContent = shown.length
    ? `${figure(first + 1)}–${figure(first + shown.length)} of ${figure(matches.length)}${among}`
    : "No case matches.";
  // A button that is really disabled would drop the keyboard's focus.
  byId("previous").setAttribute("aria-disabled", page === 0);
  byId("next").setAttribute("aria-disabled", page === last);
  byId("previous").hidden = byId("next").hidden = last === 0;
}

function drawCase(row, position) {
  const tags = [
    ...row.slices.map((name) => element("span", "tag slice", name)),
    ...MARKS.filter((mark) => mark.applies(row)).map((mark) => element("span", "tag", mark.tag)),
  ];
  const cells = [
    element("span", `change ${row.change}`, row.change),
    element("code", "id", row.id),
    element("span", "tags", ...tags),
    element("span", "scores", `${row.before} → ${row.after}`),
  ];
  const texts = answers.get(row.id);
  if (!texts?.some((text) => text !== null)) return element("div", "case", element("div", "line", ...cells));
  const fold = element("details", "case", element("summary", "line", ...cells));
  fold.addEventListener("toggle", () => fold.append(drawAnswers(row, ...texts)), { once: true });
  fold.open = position === 0;
  return fold;
}

function drawAnswers(row, input, before, after) {
  const body = element("div", "answers");
  if (input !== null) body.append(pane("input", "Input", [input]));
  if (before === null && after === null) return body;
  const sides = before !== null && after !== null ? differences(before, after) : [];
  const marked = (text, side, tag) => {
    if (!text) return [element("i", "quiet", text === null ? "Not recorded" : "Empty")];
    return sides[side]?.map((part) => (part.differs ? element(tag, "", part.text) : part.text)) ?? [text];
  };
  body.append(pane("baseline", `Baseline: ${row.before}`, marked(before, 0, "del")));
  body.append(pane("candidate", `Candidate: ${row.after}`, marked(after, 1, "ins")));
  if (row.same) body.append(element("p", "quiet", "The answer is identical, so it is the scoring that changed."));
  return body;
}

function pane(kind, title, parts) {
  const text = element("pre", "");
  for (const part of parts) text.append(part);
  text.tabIndex = 0;
  return element("div", kind, element("h3", "", title), text);
}

offer("metric", data.metrics.map((metric, i) => [i, metric.name]));
chooseMetric();
if (data.metrics[0].slices.includes(data.slice)) byId("slice").value = `=${data.slice}`;
filter();

byId("filters").addEventListener("input", (event) => {
  if (event.target.id === "metric") chooseMetric();
  filter();
});
byId("previous").addEventListener("click", () => turnTo(page - 1));
byId("next").addEventListener("click", () => turnTo(page + 1));
