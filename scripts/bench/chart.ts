import { type Row, seconds } from "./report.ts";

const [LEFT, WIDTH, BAR, GROUP] = [60, 540, 20, 74];

/** Each row as two bars on one linear scale. */
export function chartOf(rows: Row[]): string {
  const longest = Math.max(...rows.flatMap(({ floor, hlx }) => [floor.seconds, hlx.seconds]));
  const bar = (y: number, label: string, colour: string, value: number): string => {
    const length = Math.max(1, (value / longest) * WIDTH);
    return [
      `<text x="${LEFT - 8}" y="${y + 12}" text-anchor="end">${label}</text>`,
      `<rect x="${LEFT}" y="${y}" width="${length.toFixed(1)}" height="${BAR - 5}" fill="${colour}"/>`,
      `<text x="${(LEFT + length + 6).toFixed(1)}" y="${y + 12}">${seconds(value)}</text>`,
    ].join("");
  };
  const groups = rows.flatMap(({ work, floor, hlx }, index) => {
    const top = 56 + index * GROUP;
    return [
      `<text x="${LEFT}" y="${top}" font-weight="bold">${work.replaceAll("`", "")}</text>`,
      bar(top + 8, "hlx", "#00875a", hlx.seconds),
      bar(top + 8 + BAR, "floor", "#9aa0a6", floor.seconds),
    ];
  });
  const title = "1,000 jobs and 1,000 SOPS files: time taken, shorter is better";
  const height = 44 + rows.length * GROUP;
  return `<svg xmlns="http://www.w3.org/2000/svg" width="700" height="${height}" font-family="sans-serif" font-size="13" fill="#1f2328">
<title>${title}</title>
<rect width="700" height="${height}" fill="#fff"/>
<text x="16" y="26" font-size="15" font-weight="bold">${title}</text>
${groups.join("\n")}
</svg>
`;
}
