import { kindOf } from "../core/address.ts";
import { count, listOf } from "../core/words.ts";
import type { Imported, Remark } from "../import/import.ts";
import { KINDS } from "../kinds/index.ts";
import { printable, prose, type Style } from "./style.ts";

/** `next` is the command that plans the folder. */
export function renderImport(imported: Imported, dir: string, next: string, style: Style): string[] {
  const { written, leftOut, gaps, declared, encrypted } = imported;
  const kinds = KINDS.flatMap(({ name, importer }) => {
    const { length } = written.filter((address) => kindOf(address) === name);
    return importer && length > 0 ? count(length, ...importer.noun) : [];
  });
  const summary = [
    written.length > 0 ? `Imported ${listOf(kinds, kinds.length)} into ${dir}.` : "Found nothing new to import.",
    declared > 0 && `The folder already declares ${count(declared, "object")}.`,
    encrypted.files > 0 && `Encrypted ${count(encrypted.files, "file")} to ${recipients(encrypted.origins)}.`,
    encrypted.newKey &&
      `You had no age key, so hlx made one in ${encrypted.newKey.location}. Back it up, and keep it out of git.`,
  ];
  return [
    ...summary.flatMap((sentence) => (sentence ? prose(sentence, "", style) : [])),
    ...section("Left out:", leftOut, style),
    ...section("Not recovered:", gaps, style),
    ...(written.length > 0 ? ["", `${style.bold("Next:")} ${printable(next)}`] : []),
  ];
}

function recipients(origins: string[]): string {
  return listOf(origins.map((origin) => (origin.startsWith("your ") ? origin : `the recipients in ${origin}`)));
}

/** Objects that share a reason are listed together. */
function section(title: string, remarks: Remark[], style: Style): string[] {
  const groups = [...Map.groupBy(remarks, ({ why }) => why)].flatMap(([why, group]) => [
    ...prose(why, "  ", style),
    ...group.map(({ address }) => `    ${style.cyan(printable(address))}`),
  ]);
  return groups.length > 0 ? ["", style.bold(title), ...groups] : [];
}
