// JSON.parse rounds integers above 2^53 and reorders keys. So the JSON of tools and models is only ever kept as text.

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],:]|[^\s"{}[\],:]+/g;
const KEPT_AS_TEXT = /^"(arguments|result|output|payload|context|parameters|settings|value)"$/;
const UNSEEN = /(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\ufffc]/gu;
const LOOK_ALIKE = /[\p{Script=Cyrillic}\p{Script=Greek}]/gu;
const NESTING = { "{": 1, "[": 1, "}": -1, "]": -1 };

/** An answer of the API, in which the value of each key of KEPT_AS_TEXT is a string of JSON. */
export function parse(text) {
  const tokens = text.match(TOKEN) ?? [];
  const kept = [];
  for (let at = 0; at < tokens.length; at++) {
    kept.push(tokens[at]);
    if (tokens[at + 1] !== ":" || !KEPT_AS_TEXT.test(tokens[at])) continue;
    const value = valueAt(tokens, at + 2);
    kept.push(":", JSON.stringify(value.join("")));
    at += 1 + value.length;
  }
  return JSON.parse(kept.join(""));
}

/** An object's keys, each with its value as text. */
export function entries(text) {
  const [tokens, found] = [text.match(TOKEN), []];
  for (let at = 1; tokens[at + 1] === ":";) {
    const value = valueAt(tokens, at + 2);
    found.push([JSON.parse(tokens[at]), value.join("")]);
    at += 3 + value.length;
  }
  return found;
}

function valueAt(tokens, start) {
  let [end, depth] = [start, 0];
  while (end < tokens.length && (depth += NESTING[tokens[end]] ?? 0) > 0) end++;
  return tokens.slice(start, end + 1);
}

/** The same value as [kind, text] pieces, indented or on one line, with every character that can't be seen escaped. */
export function* pieces(text, { indented = true } = {}) {
  const tokens = text.match(TOKEN) ?? [];
  let depth = 0;
  const gap = (otherwise) => (indented ? `\n${"  ".repeat(depth)}` : otherwise);
  for (const [at, token] of tokens.entries()) {
    depth += NESTING[token] ?? 0;
    if (token[0] === '"') yield [tokens[at + 1] === ":" ? "key" : "string", escaped(token)];
    else if (NESTING[token] > 0) yield ["", token + (NESTING[tokens[at + 1]] < 0 ? "" : gap(""))];
    else if (NESTING[token] < 0) yield ["", (NESTING[tokens[at - 1]] > 0 ? "" : gap("")) + token];
    else if (token === ",") yield ["", token + gap(" ")];
    else yield token === ":" ? ["", ": "] : ["literal", token];
  }
}

export const format = (text, options) => Array.from(pieces(text, options), ([, piece]) => piece).join("");

export const hasUnseen = (text) => (text.match(TOKEN) ?? []).some((t) => t[0] === '"' && readable(t) !== escaped(t));

/** The words that mix Latin letters with Cyrillic or Greek ones, which may look the same. The latter are escaped. */
export function mixedWords(text) {
  const strings = (text.match(TOKEN) ?? []).filter((token) => token[0] === '"');
  const words = new Set(strings.flatMap((token) => JSON.parse(token).match(/\p{L}+/gu) ?? []));
  const mixed = [...words].filter((word) => /\p{Script=Latin}/u.test(word) && word.search(LOOK_ALIKE) >= 0);
  return mixed.map((word) => word.replace(LOOK_ALIKE, (found) => found.split("").map(unit).join("")));
}

/** Throws, with the reason, unless the text is one JSON object. */
export function checkObject(text) {
  const value = JSON.parse(text);
  if (value === null || typeof value !== "object" || Array.isArray(value)) throw new Error("It must be an object.");
}

const readable = (token) => JSON.stringify(JSON.parse(token));
const unit = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
const escaped = (token) => readable(token).replace(UNSEEN, (found) => found.split("").map(unit).join(""));
