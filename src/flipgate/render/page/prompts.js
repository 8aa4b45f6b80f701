// How the arms' prompts differ.

const CONTEXT = 70;

/** Long stretches that are the same lose their middle, so that one changed line is in view. */
function shortened(stretches) {
  return stretches.map(({ text, differs }, i) => {
    if (differs || text.length <= 3 * CONTEXT) return { text, differs };
    const head = i > 0 ? text.slice(0, CONTEXT).replace(/\S{1,20}$/, "") : "";
    const tail = i < stretches.length - 1 ? text.slice(-CONTEXT).replace(/^\S{1,20}/, "") : "";
    return { text: `${head}[…]${tail}`, differs };
  });
}

function drawPrompts(baseline, candidate) {
  const only = (own, others) => own.filter((prompt) => !others.includes(prompt)).join("\n\n");
  const [before, after] = [only(baseline, candidate), only(candidate, baseline)];
  if (before === after) return [];
  const sides = differences(before, after);
  const side = (title, stretches, tag) => titled("", title, textBox(stretches.length ? marked(shortened(stretches), tag) : "None"));
  return [element("div", "sides", side("Baseline's prompt", sides[0], "del"), side("Candidate's prompt", sides[1], "ins"))];
}

byId("prompts")?.append(...drawPrompts(...data.prompts));

