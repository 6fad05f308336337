import type { Finding } from "../../core/finding.ts";
import type { Items } from "../../nomad/api/variables.ts";

const INPUT_REFERENCE = /(?<!\$)\$\{\s*var\.[A-Za-z_][\w-]*\s*\}/;

/** For a file that is a bare header. A lone `path: /srv/data` is an ordinary item, unlike a variable's path. */
export function cutShortWarnings(items: Items, path: string): Finding[] {
  if (items.items !== "" && !/^[\w~-]+\//.test(items.path ?? "")) return [];
  return [
    {
      severity: "warning",
      code: "cut-short",
      message: `This file looks cut off before its items. As it stands, it is the variable ${path}.`,
      hint: "Restore the rest of it. If these keys are the items, indent them under `items:`.",
    },
  ];
}

/** Only jobs take inputs. No part of a value is quoted from a secret file. */
export function literalInputWarnings(items: Items, isSecret: boolean): Finding[] {
  return Object.entries(items).flatMap(([key, value]): Finding[] => {
    const [reference] = INPUT_REFERENCE.exec(value) ?? [];
    if (reference === undefined) return [];
    const what = isSecret ? "a reference to an input" : reference;
    return [
      {
        severity: "warning",
        code: "literal-input",
        message: `The item "${key}" holds ${what}, which a variable file stores as literal text.`,
        hint: "Write the value itself, or use the input in the job's own template.",
      },
    ];
  });
}
