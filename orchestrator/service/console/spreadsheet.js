// Rows as a file for a spreadsheet, in which numbers are numbers and no text becomes a formula.

import { isNumber, plainText } from "./rows.js";

// Where a semicolon is the separator, a spreadsheet starts a cell after each, inside quotes too.
const FORMULA = /(^|[;\t\r\n])(?=[\s"]*[=+\-@＝＋－＠])/g;
const LONGEST_CELL = 32_767;

export function csv(rows) {
  const cell = (value) => (value == null || isNumber(value) ? plainText(value)
    : `"${plainText(value).replace(FORMULA, "$1'").replaceAll('"', '""')}"`);
  // Without the byte order mark, Excel doesn't read UTF-8.
  return new Blob(["\ufeff", rows.map((row) => `${row.map(cell).join(",")}\r\n`).join("")], { type: "text/csv" });
}

const CRCS = Uint32Array.from({ length: 256 }, (_, byte) => {
  for (let bit = 0; bit < 8; bit++) byte = byte & 1 ? 0xedb88320 ^ (byte >>> 1) : byte >>> 1;
  return byte;
});

/** Each number as two bytes, the low one first. */
const words = (...numbers) => Uint8Array.from(numbers.flatMap((each) => [each & 255, (each >>> 8) & 255]));
const long = (value) => [value & 0xffff, value >>> 16];

/** Not compressed. */
function zip(files, type) {
  const [entries, directory] = [[], []];
  let [offset, listed] = [0, 0];
  for (const [name, text] of Object.entries(files)) {
    const bytes = new TextEncoder().encode(text);
    const crc = ~bytes.reduce((sum, byte) => CRCS[(sum ^ byte) & 255] ^ (sum >>> 8), -1);
    // The version needed, flags, method, time, date (1980-01-01), checksum, both sizes, and the lengths of name and extra.
    const header = [20, 0, 0, 0, 33, ...long(crc), ...long(bytes.length), ...long(bytes.length), name.length, 0];
    entries.push("PK\x03\x04", words(...header), name, bytes);
    directory.push("PK\x01\x02", words(20, ...header, 0, 0, 0, 0, 0, ...long(offset)), name);
    [offset, listed] = [offset + 30 + name.length + bytes.length, listed + 46 + name.length];
  }
  const count = Object.keys(files).length;
  return new Blob([...entries, ...directory, "PK\x05\x06", words(0, 0, count, count, ...long(listed), ...long(offset), 0)], { type });
}

function cellXml(value) {
  const text = plainText(value);
  if (!text) return "<c/>";
  // A spreadsheet keeps 15 digits, and would change a longer whole number.
  if (isNumber(value) && !/^-?\d{16,}$/.test(text)) return `<c><v>${text}</v></c>`;
  const escaped = (text.length > LONGEST_CELL ? `${text.slice(0, LONGEST_CELL - 1)}…` : text)
    .replace(/[\0-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[\da-f]{4}_)/gi, (each) => `_x${each.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}_`)
    .replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  return `<c t="inlineStr"><is><t xml:space="preserve">${escaped}</t></is></c>`;
}

/** Unlike CSV it has types, so that "00123" and "1-2" stay as they are. */
export function workbook(rows) {
  const [schemas, type] = ["http://schemas.openxmlformats.org", "application/vnd.openxmlformats-officedocument.spreadsheetml"];
  const [main, related] = [`xmlns="${schemas}/spreadsheetml/2006/main"`, `${schemas}/officeDocument/2006/relationships`];
  const link = (kind, target) =>
    `<Relationships xmlns="${schemas}/package/2006/relationships"><Relationship Id="r1" Type="${related}/${kind}" Target="${target}"/></Relationships>`;
  const data = rows.map((row, index) => `<row r="${index + 1}">${row.map(cellXml).join("")}</row>`).join("");
  return zip({
    "[Content_Types].xml": `<Types xmlns="${schemas}/package/2006/content-types">`
      + '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
      + `<Override PartName="/xl/workbook.xml" ContentType="${type}.sheet.main+xml"/>`
      + `<Override PartName="/xl/worksheets/sheet1.xml" ContentType="${type}.worksheet+xml"/></Types>`,
    "_rels/.rels": link("officeDocument", "xl/workbook.xml"),
    "xl/workbook.xml": `<workbook ${main} xmlns:r="${related}"><sheets><sheet name="Answer" sheetId="1" r:id="r1"/></sheets></workbook>`,
    "xl/_rels/workbook.xml.rels": link("worksheet", "worksheets/sheet1.xml"),
    "xl/worksheets/sheet1.xml": `<worksheet ${main}><sheetData>${data}</sheetData></worksheet>`,
  }, `${type}.sheet`);
}
