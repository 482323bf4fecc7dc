// Formats, measures and wraps the text inside plots.

export const FONT = { fontSize: 12, fontFamily: "system-ui, sans-serif" };
export const LINE_HEIGHT = 16;

const ruler = /** @type {CanvasRenderingContext2D} */ (
  document.createElement("canvas").getContext("2d")
);
const small = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const large = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

/**
 * Three significant digits, and all the digits of a larger number, as in the tables.
 * @param {number} value
 */
export function number(value) {
  return (Math.abs(value) < 1000 ? small : large).format(value);
}

/**
 * @param {string} text
 * @param {"normal" | "bold"} weight
 */
export function width(text, weight = "normal") {
  ruler.font = `${weight} ${FONT.fontSize}px ${FONT.fontFamily}`;
  return ruler.measureText(text).width;
}

/** @param {string[]} texts */
export function widest(texts) {
  return Math.max(0, ...texts.map((text) => width(text)));
}

/**
 * Breaks between words, and within a word that is too long by itself.
 * @param {string} text
 * @param {number} room in pixels
 * @param {"normal" | "bold"} weight
 * @returns {string[]}
 */
export function wrap(text, room, weight = "normal") {
  const fits = (/** @type {string} */ line) => width(line, weight) <= room;
  const lines = [];
  let line = "";
  for (const word of text.split(/\s+/)) {
    const longer = `${line} ${word}`.trim();
    if (fits(longer)) {
      line = longer;
      continue;
    }
    lines.push(line);
    line = "";
    for (const character of word) {
      if (!fits(line + character)) {
        lines.push(line);
        line = "";
      }
      line += character;
    }
  }
  return [...lines, line].filter((kept) => kept !== "");
}
