// Unpacks the data that the page carries.

import { find } from "report/dom.js";

/**
 * @param {string} id of an element that holds compressed JSON in Base64
 * @returns {Promise<unknown>}
 */
export function unpack(id) {
  const binary = atob(find(`#${id}`, HTMLScriptElement).text);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) {
    bytes[index] = binary.charCodeAt(index);
  }
  const packed = new Response(bytes).body;
  return new Response(packed?.pipeThrough(new DecompressionStream("deflate"))).json();
}

export const report = /** @type {ReportData} */ (await unpack("report-data"));
