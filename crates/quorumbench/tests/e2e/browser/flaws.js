// The body of a function that lists what overlaps, is cut off, or would be fetched.
const flaws = [];
const overlap = (a, b) =>
  Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1 &&
  Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 3;
const inside = (part, whole) =>
  part.left >= whole.left - 1 && part.right <= whole.right + 1 &&
  part.top >= whole.top - 1 && part.bottom <= whole.bottom + 1;

for (const canvas of document.querySelectorAll(".canvas")) {
  const texts = [...canvas.querySelectorAll("svg text")]
    .filter((text) => text.textContent.trim())
    .map((text) => [text.textContent, text.getBoundingClientRect()]);
  if (texts.length === 0) flaws.push(`empty: ${canvas.ariaLabel}`);
  texts.forEach(([text, box], index) => {
    if (/NaN|undefined|Infinity/.test(text)) flaws.push(`no number: ${text}`);
    if (!inside(box, canvas.getBoundingClientRect())) flaws.push(`cut: ${text} in ${canvas.ariaLabel}`);
    for (const [other, place] of texts.slice(0, index)) {
      if (overlap(box, place)) flaws.push(`overlap: ${text} and ${other} in ${canvas.ariaLabel}`);
    }
  });
}
for (const frame of document.querySelectorAll("html, dialog, .table")) {
  if (frame.checkVisibility() && frame.scrollWidth > frame.clientWidth) {
    flaws.push(`too wide: ${frame.tagName} ${frame.textContent.slice(0, 40)}`);
  }
}
for (const fetched of document.querySelectorAll("[src], link")) flaws.push(`fetches: ${fetched.outerHTML}`);
return flaws;
