import { readdirSync } from "node:fs";
import type { Address } from "../core/address.ts";
import type { Finding } from "../core/finding.ts";
import { count, listOf } from "../core/words.ts";
import { CONFIG_FILE, type Config, settingFor } from "../folder/config.ts";
import { selectFiles } from "../folder/select.ts";
import { quote } from "../hcl/literal.ts";
import { KINDS } from "../kinds/index.ts";
import type { NewFile } from "./importer.ts";
import { block, document, hcl2 } from "./spec-text.ts";

/** A new hlx.hcl, or else what to add to the one that is there. */
export function settingsFor(config: Config, registered: Address[]): { files: NewFile[]; findings: Finding[] } {
  const missing = registered.filter((address) => settingFor(config, address, "mode") === undefined);
  if (!readdirSync(config.dir).some((name) => name.toLowerCase() === CONFIG_FILE)) {
    const modes = missing.map((address) => block(`resource ${quote(address)}`, hcl2.attributes({ mode: "register" })));
    const text = document(hcl2.attributes({ name: config.project }), ...modes);
    return { files: [{ file: CONFIG_FILE, text }], findings: [] };
  }
  const findings = missing.map(
    (address): Finding => ({
      severity: "warning",
      code: "volume-mode",
      file: CONFIG_FILE,
      message: `If ${address} is ever purged and applied again, hlx may create new storage instead of finding its own.`,
      hint: `Add resource ${quote(address)} { mode = "register" } to this file.`,
    }),
  );
  return { files: [], findings };
}

/** For written files that the folder's own settings pass over. */
export function unselected(config: Config, written: string[]): Finding[] {
  const selected = new Set(selectFiles(config, KINDS).files);
  const hidden = written.filter((file) => !selected.has(file));
  if (hidden.length === 0) return [];
  return [
    {
      severity: "warning",
      code: "import-unselected",
      message: `A plan will pass over ${count(hidden.length, "new file")}: ${listOf(hidden)}.`,
      hint: "Move them, or change `include` and `exclude` in hlx.hcl, or .hlxignore.",
    },
  ];
}
