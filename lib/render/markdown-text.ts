import { printable } from "./style.ts";

/** A word joiner after `@` or `#` looks like nothing, and stops it from naming a person or an issue. */
function inert(text: string): string {
  return printable(text)
    .replace(/\s+/g, " ")
    .replace(/[@#](?=\S)/g, "$&\u2060");
}

function longestTicks(text: string): number {
  return (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 0);
}

function escapeHtml(text: string): string {
  return text.replace(/[&<>"'`|\\*_[\]~$!:]/g, (sign) => `&#${sign.charCodeAt(0)};`);
}

/** Any text as inline code, safe in a table cell and in a summary. */
export function code(text: string): string {
  const safe = inert(text);
  return /^[\w ./:=,-]+$/.test(safe) ? `\`${safe}\`` : html(text);
}

/** The same, for places where Markdown is not read. */
export function html(text: string): string {
  return `<code>${escapeHtml(inert(text))}</code>`;
}

/** Any text as one line of prose. What it has in backticks stays code. */
export function sentence(text: string): string {
  return text
    .split(/`([^`\n]+)`/)
    .map((part, index) =>
      index % 2 === 1 ? code(part) : inert(part).replace(/[&<>`|\\*_[\]~$]|:(?=\S)|(?<=www)\./g, (sign) => `\\${sign}`),
    )
    .join("");
}

/** Any lines in a fence that none of them can close. */
export function fenced(lines: string[], language: string): string[] {
  const fence = "`".repeat(Math.max(3, longestTicks(lines.join("\n")) + 1));
  return [fence + language, ...lines.map(printable), fence];
}
