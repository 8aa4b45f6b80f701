// How the arms' prompts differ, or a case's input or expected answer.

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

/** `what` is the name of the texts, such as "prompt". */
function drawBothVersions(what, before, after) {
  const sides = differences(before, after);
  const side = (arm, stretches, tag) => titled("", `${arm}'s ${what}`, textBox(stretches.length ? marked(shortened(stretches), tag) : "None"));
  return element("div", "sides", side("Baseline", sides[0], "del"), side("Candidate", sides[1], "ins"));
}

function drawPrompts(baseline, candidate) {
  const only = (own, others) => own.filter((prompt) => !others.includes(prompt)).map(asLines).join("\n\n");
  const [before, after] = [only(baseline, candidate), only(candidate, baseline)];
  return before === after ? [] : [drawBothVersions("prompt", before, after)];
}

byId("prompts")?.append(...drawPrompts(...data.prompts));

