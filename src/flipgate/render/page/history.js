// The list of cases that broke or are flaky, with its search. Rows are drawn a page at a time, so long lists stay quick.

const PAGE = 50;
const severalMetrics = new Set(data.cases.map((each) => each.metric)).size > 1;
let shown = PAGE;

function drawCase(each) {
  const state =
    each.kind === "broken"
      ? [element("strong", "bad", "broke"), " at ", element("code", "", each.since)]
      : `flaky, ${counted(each.moves, "move")}`;
  return element(
    "li",
    "",
    element("span", "", element("code", "", each.id), severalMetrics && element("small", "", each.metric)),
    drawStrip(each.marks, data.runs, each.isPassFail),
    element("span", "state", state),
  );
}

function matching() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const kind = byId("kind").value;
  return data.cases.filter((each) => {
    const text = `${each.id} ${each.metric} ${each.commit ?? ""}`.toLowerCase();
    return (!kind || each.kind === kind) && words.every((word) => text.includes(word));
  });
}

function draw() {
  const cases = matching();
  const none = data.cases.length ? "No case matches." : "No case broke, and none is flaky.";
  byId("cases").replaceChildren(...cases.slice(0, shown).map(drawCase));
  byId("cases").hidden = !cases.length;
  byId("count").textContent = cases.length
    ? `Showing ${figure(Math.min(shown, cases.length))} of ${counted(cases.length, "case")}.`
    : none;
  byId("more").hidden = cases.length <= shown;
}

byId("filters").hidden = !data.cases.length;
byId("filters").addEventListener("input", () => {
  shown = PAGE;
  draw();
});
byId("more").addEventListener("click", () => {
  shown += 4 * PAGE;
  draw();
});
draw();
