// Mistakes that would put `null` or `${name}` into a prompt, of which the host says nothing.
// The rules are those of the Python SDK's _base/spelling.py and _rounds/placeholders.py.

const SHELL = /^([A-Z_][A-Z\d_]*$|[{#!@*\d]|\w+[:#%/^,[])/; // ${HOME}, ${{ a.b }}, ${a:-b}
const LOGIC = /\{%-?\s*raw\b.*?endraw|\{%.*?%\}|\{#.*?#\}/gs;
const PRINTED = /\{\{[^|}]*\}\}/g; // with no filter, which might deal with null
const SHORTEST = 4; // `id` and `ip` are two names

/**
 * A sentence for each `${name}` that an item left as written, unless it is meant as it stands.
 * @param {Iterable<string>} unfilled
 * @param {string} prompt
 * @param {string[]} fields
 */
export function* inPrompt(unfilled, prompt, fields) {
  for (const name of unfilled) {
    const meant = misspelling(name, [...fields, "automation", "repository"]);
    if (isInLogic(name, prompt) || (SHELL.test(name) && !meant)) continue;
    const hint = meant ? `Did you mean "${meant}"?` : `Fields: ${fields.join(", ") || "none"}.`;
    yield `an item has no field "${name}", so its agent gets \${${name}} as written. ${hint}`;
  }
}

/**
 * A sentence for each declared field that an item misspelt, or that the prompt needs and none gave.
 * @param {Map<string, number>} lacking How many items lacked each declared field.
 * @param {number} count How many items there were.
 * @param {string} prompt
 * @param {string[]} undeclared
 */
export function* inItems(lacking, count, prompt, undeclared) {
  for (const [name, items] of lacking) {
    const other = misspelling(name, undeclared);
    const isUsed = prompt.includes(`\${${name}}`) || wordsOf(PRINTED, prompt).includes(name);
    if (other) {
      yield `an item has "${other}" and lacks the declared "${name}", so it is null.`;
    } else if (items === count && isUsed && !isInLogic(name, prompt)) {
      yield `no item has the declared "${name}", so it is null. If that is meant, give null.`;
    }
  }
}

/**
 * A name in there is plain text, or the prompt asks whether the item has it.
 * @param {string} name
 * @param {string} prompt
 */
function isInLogic(name, prompt) {
  return wordsOf(LOGIC, prompt).includes(name);
}

/**
 * @param {RegExp} parts
 * @param {string} prompt
 * @returns {string[]}
 */
function wordsOf(parts, prompt) {
  return prompt.match(parts)?.join(" ").match(/[\p{L}\p{N}_-]+/gu) ?? [];
}

/**
 * The first that differs only in case, in separators, or by one slip of the hand.
 * @param {string} name
 * @param {string[]} others
 */
function misspelling(name, others) {
  /** @param {string} text */
  const folded = (text) => [...text.toLowerCase().replace(/[-_ ]/g, "")];
  return others.find((other) => isSlip(folded(name), folded(other)));
}

/**
 * @param {string[]} one
 * @param {string[]} other
 */
function isSlip(one, other) {
  if (Math.max(one.length, other.length) < SHORTEST) return one.join("") === other.join("");
  while (one.length && one[0] === other[0]) [one, other] = [one.slice(1), other.slice(1)];
  while (one.length && one.at(-1) === other.at(-1)) {
    [one, other] = [one.slice(0, -1), other.slice(0, -1)];
  }
  const swapped = one.length === 2 && one.join("") === other.toReversed().join("");
  return swapped || Math.max(one.length, other.length) < 2;
}
