// The list of cases. Only one page of it is ever in the document.

const PAGE = 20;

function drawList(rows, metric, view) {
  const opened = view.case || (hasDetail(rows[0], metric) && rows[0].id);
  byId("cases").replaceChildren(...rows.map((row) => drawCase(row, metric, row.id === opened)));
}

function drawCase(row, metric, isOpen) {
  const tags = [
    row.slices.map((name) => element("span", "tag slice", name)),
    MARKS.filter((mark) => mark.tag && mark.applies(row)).map((mark) => element("span", "tag", mark.tag)),
  ];
  const cells = [
    element("span", `change ${row.change}`, row.status),
    element("code", "id", row.id),
    element("span", "tags", tags),
    element("span", "scores", row.tally ?? (row.before && `${row.before} → ${row.after}`)),
  ];
  const fold = element("details", "case", element("summary", "line", cells));
  const fill = () => fold.children.length === 1 && fold.append(drawOpenedCase(row, metric));
  fold.addEventListener("toggle", fill);
  if (isOpen) {
    fill();
    fold.open = true;
  }
  return fold;
}

const hasDetail = (row, metric) => texts.has(row.id) || row.tally || metric.strips.some(([id]) => id === row.id);

/** Says why the list is empty, and where else to look. */
function drawNoMatch(metric, view) {
  const isFiltered = Object.keys(NO_FILTERS).some((key) => view[key]);
  const elsewhere = data.metrics
    .map((other) => [other, matching(other, { ...NO_FILTERS, search: view.search }).length])
    .filter(([other, found]) => found && (other !== metric || isFiltered))
    .map(([other, found]) => {
      const where = other === metric ? "without the other filters" : `on ${other.name}`;
      return element("li", "", linkTo({ metric: other.name, search: view.search }, `${counted(found, "case")} ${where}`));
    });
  const words = isFiltered ? "No case matches. Cases that scored the same on both sides are not listed." : "No case moved.";
  byId("cases").replaceChildren(element("div", "none", element("p", "", words), elsewhere.length > 0 && element("ul", "", elsewhere)));
}

function drawCount(metric, first, shown, matches) {
  const all = rowsOf(metric).length;
  const range = shown < matches ? `${figure(first + 1)}–${figure(first + shown)} of ` : "";
  const among = matches < all ? `, filtered from ${figure(all)}` : "";
  const on = data.metrics.length > 1 ? ` on ${metric.name}${metric.gated ? "" : ", which is not gated"}` : "";
  byId("count").textContent = `${range}${counted(matches, "case")}${on}${among}`;
}

function drawPager(page, pages) {
  byId("pager").hidden = pages === 1;
  byId("page").value = page;
  byId("page").max = pages;
  byId("pages").textContent = `of ${figure(pages)}`;
  // A button that is really disabled would drop the keyboard's focus.
  byId("previous").setAttribute("aria-disabled", page === 1);
  byId("next").setAttribute("aria-disabled", page === pages);
}

