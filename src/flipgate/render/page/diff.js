// The differences between two answers, at a bounded cost.

const MOST_CELLS = 4_000_000;
// Scripts written without spaces are compared letter by letter.
const WORDS = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]|[\p{L}\p{M}\p{N}_]+|\s+|[^]/gu;
const LINES = /[^\n]*\n|[^\n]+/g;

/** Each text as a list of {text, differs}. Long texts are compared by line, and longer still only at their ends. */
function differences(before, after) {
  for (const unit of [WORDS, LINES]) {
    const [a, b] = [before.match(unit) ?? [], after.match(unit) ?? []];
    const [start, end] = commonEnds(a, b);
    const affordable = (a.length - start - end) * (b.length - start - end) <= MOST_CELLS;
    if (!affordable && unit === WORDS) continue;
    const middles = [a.slice(start, a.length - end), b.slice(start, b.length - end)];
    const kept = affordable ? commonSubsequence(...middles) : [new Set(), new Set()];
    return [a, b].map((tokens, side) =>
      stretches(tokens, (i) => i >= start && i < tokens.length - end && !kept[side].has(i - start)),
    );
  }
}

function commonEnds(a, b) {
  const shorter = Math.min(a.length, b.length);
  let [start, end] = [0, 0];
  while (start < shorter && a[start] === b[start]) start++;
  while (start + end < shorter && a.at(-1 - end) === b.at(-1 - end)) end++;
  return [start, end];
}

/** The positions, in each list, of a longest common subsequence. */
function commonSubsequence(a, b) {
  const width = b.length + 1;
  const longest = new Uint16Array((a.length + 1) * width);
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      const at = i * width + j;
      longest[at] = a[i] === b[j] ? longest[at + width + 1] + 1 : Math.max(longest[at + width], longest[at + 1]);
    }
  }
  const kept = [new Set(), new Set()];
  for (let i = 0, j = 0; i < a.length && j < b.length; ) {
    if (a[i] === b[j]) {
      kept[0].add(i++);
      kept[1].add(j++);
    } else if (longest[(i + 1) * width + j] >= longest[i * width + j + 1]) i++;
    else j++;
  }
  return kept;
}

/** Joins neighbours of one kind. A space is marked between two changed words, and not beside one. */
function stretches(tokens, changed) {
  const joined = [];
  tokens.forEach((text, i) => {
    const besideChange = text === " " && (changed(i - 1) || changed(i + 1));
    const differs = besideChange ? changed(i - 1) && changed(i + 1) : changed(i);
    if (joined.at(-1)?.differs === differs) joined.at(-1).text += text;
    else joined.push({ text, differs });
  });
  return joined;
}

