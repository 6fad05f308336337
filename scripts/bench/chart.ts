import { KEYS, seconds, WORK } from "./report.ts";
import type { Row, SizeResult } from "./sizes.ts";

const BARS: [key: keyof Row, label: string, colour: string][] = [
  ["cli", "nomad CLI loop", "#9aa0a6"],
  ["hlx", "hlx", "#00875a"],
  ["floor", "bare API calls", "#c9ccd1"],
];
const [LEFT, WIDTH, ROW] = [130, 500, 22];

/** One size's times as bars, on a linear scale. */
export function chartOf(result: SizeResult): string {
  const longest = Math.max(...KEYS.map((key) => result[key].cli));
  const groups = KEYS.flatMap((key, group) => {
    const top = 56 + group * (ROW * 4 + 14);
    const bars = BARS.map(([who, label, colour], index) => {
      const [y, length] = [top + 8 + index * ROW, Math.max(1, (result[key][who] / longest) * WIDTH)];
      const weight = who === "hlx" ? ' font-weight="bold"' : "";
      return `<text x="${LEFT - 8}" y="${y + 13}" text-anchor="end"${weight}>${label}</text><rect x="${LEFT}" y="${y}" width="${length.toFixed(1)}" height="${ROW - 5}" fill="${colour}"/><text x="${(LEFT + length + 6).toFixed(1)}" y="${y + 13}"${weight}>${seconds(result[key][who])}</text>`;
    });
    return [`<text x="${LEFT}" y="${top}" font-weight="bold">${WORK[key]}</text>`, ...bars];
  });
  const title = `${result.size.toLocaleString("en")} jobs and their variables: time taken, shorter is better`;
  return `<svg xmlns="http://www.w3.org/2000/svg" width="700" height="350" font-family="sans-serif" font-size="13" fill="#1f2328">
<title>${title}</title>
<rect width="700" height="350" fill="#fff"/>
<text x="16" y="26" font-size="15" font-weight="bold">${title}</text>
${groups.join("\n")}
</svg>
`;
}
