// The filters and the pager. Each only changes the view, and `show` draws all from the view, so they cannot disagree.

const CHANGES = { worse: "Worse", cleared: "Cleared", better: "Better", "not-compared": "Not compared" };

let current = EMPTY_VIEW;

/** The one that the view names, or that its trait or its case is about. Failing those, the verdict's. */
function metricOf(view) {
  const name = view.metric || MARKS.find((mark) => mark.key === view.show)?.metric;
  const withCase = (metric) => view.case && rowsOf(metric).some((row) => row.id === view.case);
  return data.metrics.find((metric) => metric.name === name) ?? data.metrics.find(withCase) ?? data.metrics[0];
}

/** Fills a menu from [value, label] pairs, and hides one with nothing to choose. Returns the value, if it is on offer. */
function offer(id, choices, wanted) {
  const menu = byId(id);
  menu.replaceChildren(...choices.map(([value, label]) => new Option(label, value)));
  menu.parentElement.hidden = choices.length < 2;
  menu.value = choices.some(([value]) => value === wanted) ? wanted : "";
  return menu.value;
}

/** Returns the view without any filter that this metric has no use for. */
function drawFilters(metric, view) {
  const rows = rowsOf(metric);
  const changes = Object.entries(CHANGES).filter(([change]) => change === view.change || rows.some((row) => row.change === change));
  const marks = MARKS.filter((mark) => (mark.metric ?? metric.name) === metric.name && rows.some(mark.applies));
  offer("metric", data.metrics.map((each) => [each.name, each.name]), metric.name);
  if (byId("search").value !== view.search) byId("search").value = view.search;
  const filters = {
    search: view.search,
    change: offer("change", [["", "Any"], ...changes], view.change),
    slice: offer("slice", [["", "Any"], ...metric.slices.map((name) => [name, name])], view.slice),
    show: offer("show", [["", "(any)"], ...marks.map((mark) => [mark.key, mark.label])], view.show),
  };
  byId("clear").setAttribute("aria-disabled", !Object.values(filters).some(Boolean));
  byId("filters").hidden = data.metrics.every((each) => !each.rows.length) && !rows.length;
  return { ...view, ...filters };
}

function show(wanted) {
  const metric = metricOf(wanted);
  const view = drawFilters(metric, wanted);
  const matches = matching(metric, view);
  const pages = Math.max(1, Math.ceil(matches.length / PAGE));
  const linked = view.case ? matches.findIndex((row) => row.id === view.case) : -1;
  // A link to a case that the list does not have turns into a search, which says so.
  if (view.case && linked < 0) return show({ ...EMPTY_VIEW, metric: view.metric, search: view.case });
  const page = linked < 0 ? Math.min(pages, Math.max(1, Math.floor(view.page) || 1)) : Math.floor(linked / PAGE) + 1;
  const first = (page - 1) * PAGE;
  const rows = matches.slice(first, first + PAGE);
  if (rows.length) drawList(rows, metric, view);
  else drawNoMatch(metric, view);
  drawCount(metric, first, rows.length, matches.length);
  drawPager(page, pages);
  current = { ...view, metric: metric === data.metrics[0] ? "" : metric.name, page: page > 1 ? String(page) : "" };
}

function change(values, { isNewStep = true } = {}) {
  const before = addressOf(current);
  show({ ...current, page: "", case: "", ...values });
  if (addressOf(current) !== before) remember(current, { isNewStep });
}

function turnTo(page) {
  change({ page });
  if (byId("list").getBoundingClientRect().top < 0) byId("list").scrollIntoView();
}

function followAddress() {
  show(viewInAddress());
  if (current.case) byId("cases").querySelector("[open]")?.scrollIntoView();
  else if (location.hash.length > 1) byId("list").scrollIntoView();
}

/** The address follows the case that the reader opens, so it can be copied as it stands. */
function noteOpenedCase(event) {
  const line = event.target.closest("summary");
  if (!line) return;
  const id = line.querySelector(".id").textContent;
  if (line.parentElement.open && current.case !== id) return;
  current = { ...current, case: line.parentElement.open ? "" : id };
  remember(current, { isNewStep: false });
}

function listen() {
  // One search is one step back, however many keys it took.
  byId("search").addEventListener("input", ({ target }) => change({ search: target.value }, { isNewStep: !current.search || !target.value }));
  byId("metric").addEventListener("change", ({ target }) => change({ metric: target.value }));
  for (const id of ["change", "slice", "show"]) byId(id).addEventListener("change", ({ target }) => change({ [id]: target.value }));
  byId("clear").addEventListener("click", () => change(NO_FILTERS));
  byId("page").addEventListener("change", ({ target }) => turnTo(target.value));
  byId("previous").addEventListener("click", () => turnTo(Number(current.page || 1) - 1));
  byId("next").addEventListener("click", () => turnTo(Number(current.page || 1) + 1));
  byId("cases").addEventListener("click", noteOpenedCase);
  addEventListener("popstate", followAddress);
}

if (byId("list")) {
  listen();
  followAddress();
}
