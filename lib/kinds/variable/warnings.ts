import type { Finding } from "../../core/finding.ts";
import type { Items } from "../../nomad/api/variables.ts";

const INPUT_REFERENCE = /(?<!\$)\$\{\s*var\.[A-Za-z_][\w-]*\s*\}/;

/** For a file whose only keys are `path`, `namespace` and the like, which may have been cut off before its items. */
export function cutShortWarnings(items: Items, path: string): Finding[] {
  const hasEmptyItemsKey = items.items === "";
  // `path: /srv/data` is an ordinary item, but `path: nomad/jobs/web` is the path of a variable.
  const hasVariablePath = /^[\w~-]+\//.test(items.path ?? "");
  if (!hasEmptyItemsKey && !hasVariablePath) return [];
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
