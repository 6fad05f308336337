import type { Comparison, Opaque, Survey } from "../../engine/kind.ts";
import { Secret } from "../../secrets/secret.ts";
import { byNames, compareVariable, type VariableSubject } from "./compare.ts";
import type { VariableSpec } from "./identify.ts";
import { look, type VariableMemo } from "./live.ts";

/** While the file and the live variable are both as applied, the live items stand in for the file's. */
export async function compareSealed(
  subject: VariableSubject<VariableSpec | undefined>,
  survey: Survey,
): Promise<Comparison<VariableMemo> | Opaque> {
  const { address, declared, live, entry } = subject;
  const found = await look(survey, address, live);
  if (found?.items && entry?.digest === declared.digest && entry.index === found.index) {
    const items = Object.fromEntries(Object.entries(found.items).filter(([key]) => !entry.memo?.fed?.[key]));
    const spec = { items: new Secret(items), keys: Object.keys(items) };
    return compareVariable({ ...subject, declared: { ...declared, spec } }, survey);
  }
  const before = found && (found.items ? Object.keys(found.items) : entry?.memo?.keys);
  const after = declared.spec?.keys && [...declared.spec.keys, ...(declared.fed ?? []).map(({ key }) => key)];
  return {
    action: "opaque",
    exists: found !== undefined,
    seen: String(found?.index),
    ...byNames(found ? before : [], after),
  };
}
