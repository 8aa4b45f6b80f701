// A case's past on main, as a cell for each run. trend_chart.py makes the marks and the runs' names.

const STRIP_WORDS = { "-": "no score", 0: "worst score", 1: "low", 2: "middling", 3: "high", 4: "best score" };
const STRIP_VERDICTS = { "-": "no score", 0: "failed", 1: "mostly failed", 2: "mixed", 3: "mostly passed", 4: "passed" };

/** `marks` has a character for each run: 0 for the worst to 4 for the best, or a dash. */
function drawStrip(marks, runNames, isPassFail) {
  const words = isPassFail ? STRIP_VERDICTS : STRIP_WORDS;
  const cells = [...marks].map((mark, run) => {
    const cell = element("i", mark === "-" ? "" : `level-${mark}`);
    cell.title = `${runNames[run]}: ${words[mark]}`;
    return cell;
  });
  const strip = element("span", "strip", cells);
  strip.setAttribute("role", "img");
  strip.setAttribute("aria-label", `Oldest first: ${[...marks].map((mark) => words[mark]).join(", ")}`);
  return strip;
}

