/** Control characters but the tab, Unicode's line and paragraph separators, and the marks that reorder text. */
const UNPRINTABLE = /[^\P{Cc}\t]|[\u2028\u2029\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/gu;
/** The same, without the line feed and the escape character, which hlx itself writes. */
const NEVER_WRITTEN = /[\r\v\f\u0080-\u009f\u2028\u2029\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/gu;
/** What CI runners take for a command: `::error::…` at the start of a line, and `##[error]` anywhere in it. */
const CI_COMMAND = /(?<=^[^\S\n]*):(?=:[^\S\n]*[a-z].*::)|#(?=#(?:vso)?\[)/gim;

/** Text from files, logs and the cluster, on one line, and unable to steer the terminal. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (sign) => (sign === "\n" ? "\\n" : byCode(sign)));
}

/** Whole lines of output, with nothing left that a terminal or a CI runner would obey. JSON keeps its meaning. */
export function withoutCommands(output: string): string {
  return output.replace(NEVER_WRITTEN, byCode).replace(CI_COMMAND, byCode);
}

function byCode(sign: string): string {
  return `\\u${sign.charCodeAt(0).toString(16).padStart(4, "0")}`;
}
