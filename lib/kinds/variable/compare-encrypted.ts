import type { PlanContext } from "../../engine/context.ts";
import type { Comparison, UnknownDiff } from "../../engine/kind.ts";
import { Secret } from "../../secrets/secret.ts";
import { compareVariable, diffOfKeys, type VariableSubject } from "./compare.ts";
import type { VariableSpec } from "./identify.ts";
import { findVariable, type VariableMemo } from "./live.ts";

/** While the file and the live variable are both as applied, the live items stand in for the file's. */
export async function compareEncrypted(
  subject: VariableSubject<VariableSpec | undefined>,
  context: PlanContext,
): Promise<Comparison<VariableMemo> | UnknownDiff> {
  const { address, desired, live, entry } = subject;
  const found = await findVariable(context, address, live);
  if (found?.items && entry?.digest === desired.digest && entry.index === found.index) {
    const items = Object.fromEntries(Object.entries(found.items).filter(([key]) => !entry.memo?.fed?.[key]));
    const spec = { items: new Secret(items), keys: Object.keys(items) };
    return compareVariable({ ...subject, desired: { ...desired, spec } }, context);
  }
  const before = found && (found.items ? Object.keys(found.items) : entry?.memo?.keys);
  const after = desired.spec?.keys && [...desired.spec.keys, ...(desired.received ?? []).map(({ key }) => key)];
  return {
    action: "opaque",
    exists: found !== undefined,
    liveFingerprint: String(found?.index),
    ...diffOfKeys(found ? before : [], after),
  };
}
