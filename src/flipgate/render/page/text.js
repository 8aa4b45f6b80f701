// Users' text in a box: as it is, as a chat, or with its differences from another text marked.

const BLANKS = /([\s\p{Cf}])/u;
const BLANK_SIGNS = { " ": "·", "\n": "↵", "\t": "→", "\r": "␍" };
const MOST_SIGNS = 200;

const quiet = (words) => element("p", "quiet", words);
const titled = (className, title, ...children) => element("div", className, element("h3", "", title), children);

/** A box that scrolls has to be within the keyboard's reach. */
function textBox(...parts) {
  const box = element("pre", "", parts);
  box.tabIndex = 0;
  return box;
}

/** One side of `differences`, as nodes. `tag` is del or ins. */
function marked(stretches, tag) {
  return stretches.map(({ text, differs }) => (differs ? element(tag, "", withVisibleBlanks(text)) : text));
}

/** The style sheet draws the signs, so that copied text has none. Spaces between words need no sign. */
function withVisibleBlanks(text) {
  const parts = text.split(BLANKS);
  if (parts.length > 2 * MOST_SIGNS) return text;
  return parts.map((part, i) => {
    const isBlank = i % 2 === 1;
    if (!isBlank || (part === " " && parts[i - 1] && parts[i + 1])) return part;
    const blank = element("span", "blank", part);
    blank.dataset.sign = BLANK_SIGNS[part] ?? `U+${part.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
    return blank;
  });
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

/** An input is a chat if it is the JSON of a list of messages, alone or as an object's only value. */
function turnsOf(input) {
  let value = parsed(input);
  if (value?.constructor === Object && Object.keys(value).length === 1) [value] = Object.values(value);
  if (typeof value === "string") value = parsed(value);
  const isChat = Array.isArray(value) && value.length > 0 && value.every((turn) => typeof turn?.role === "string");
  return isChat ? value : null;
}

/** A message's content is text, or a list of parts. Tool calls and images stay as JSON. */
function turnText({ content, tool_calls: calls }) {
  const parts = [content, calls].flat().filter((part) => part !== null && part !== undefined);
  const asText = (part) => (typeof part === "string" ? part : typeof part.text === "string" ? part.text : JSON.stringify(part));
  return parts.map(asText).join("\n");
}

/** A chat as lines, to be compared with another. Any other text stays as it is. */
const asLines = (text) => turnsOf(text)?.map((turn) => `${turn.role}: ${turnText(turn)}`).join("\n") ?? text;

function drawInput(input) {
  const turns = turnsOf(input);
  if (turns) return turns.map((turn) => element("div", "turn", element("b", "", turn.role), textBox(turnText(turn))));
  const fields = parsed(input);
  const isFlat = fields?.constructor === Object && Object.values(fields).every((value) => typeof value === "string");
  if (!isFlat || !Object.keys(fields).length) return textBox(input);
  return Object.entries(fields).map(([name, value]) => element("div", "turn", element("b", "", name), textBox(value)));
}

