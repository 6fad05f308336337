// biome-ignore lint/suspicious/noControlCharactersInRegex: these are the control characters of a terminal
const TOKEN = /\x1b\[([?\d;]*)([A-Za-z])|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|[\s\S]/gu;

/** What a person would see after `raw`, scrollback included: cursor moves and erasing applied, colours dropped. */
export function renderScreen(raw: string, columns: number) {
  const lines: string[][] = [];
  let row = 0;
  let column = 0;
  const line = () => {
    while (lines.length <= row) lines.push([]);
    return lines[row] ?? [];
  };

  for (const [token, argument, command] of raw.matchAll(TOKEN)) {
    const count = Number(argument) || 1;
    if (command === "A" || command === "F") row = Math.max(0, row - count);
    if (command === "B" || command === "E") row += count;
    if (command === "E" || command === "F" || token === "\r") column = 0;
    if (command === "C") column += count;
    if (command === "D" || token === "\b") column = Math.max(0, column - count);
    if (command === "G") column = count - 1;
    if (command === "K" && argument === "1") line().fill(" ", 0, column + 1);
    else if (command === "K" || command === "J") line().splice(argument === "2" ? 0 : column);
    if (command === "J") lines.splice(argument === "2" ? 0 : row + 1);
    if (token === "\n") row++;
    if (token >= " " || token === "\t") {
      if (column >= columns) [row, column] = [row + 1, 0];
      line()[column++] = token;
    }
  }
  const text = lines.map((cells) => Array.from(cells, (cell) => cell ?? " ").join(""));
  return text.map((cells) => cells.trimEnd()).join("\n");
}
