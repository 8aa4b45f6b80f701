// The view: what the list shows. It lives in the address after the #, so it can be linked to and Back undoes a change.

const NO_FILTERS = { search: "", change: "", slice: "", show: "" };
const EMPTY_VIEW = { metric: "", ...NO_FILTERS, page: "", case: "" };

/** Anyone can write an address, so its values are only ever compared with the report's, or shown as text. */
function viewInAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(Object.keys(EMPTY_VIEW).map((key) => [key, given.get(key) ?? ""]));
}

function addressOf(view) {
  return `#${new URLSearchParams(Object.entries({ ...EMPTY_VIEW, ...view }).filter(([, value]) => value))}`;
}

function linkTo(view, words) {
  const link = element("a", "", words);
  link.href = addressOf(view);
  return link;
}

/** A new step is one that Back undoes. */
function remember(view, { isNewStep }) {
  history[isNewStep ? "pushState" : "replaceState"](null, "", addressOf(view));
}

