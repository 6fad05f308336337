import { HlxError } from "../core/error.ts";
import { LEDGER_ROOT } from "../ledger/storage.ts";
import type { Grant, Purpose } from "./needed-rights.ts";

export function namesOneVariable({ path }: Grant): boolean {
  return path !== undefined && !path.endsWith("*");
}

/**
 * Puts one rule for each prefix in place of the rules for the variables under it, in each namespace that has any.
 * A prefix with no variable yet goes to the default namespace. A plan reads no variable, so its policy stays as it is.
 */
export function withVariablePrefixes(
  grants: Grant[],
  written: string[],
  command: Purpose["command"],
  defaultNamespace: string,
): Grant[] {
  const prefixes = written.map((prefix) => prefix.replace(/\*$/, ""));
  const overLedgers = prefixes.find((prefix) => LEDGER_ROOT.startsWith(prefix) || prefix.startsWith(LEDGER_ROOT));
  if (overLedgers !== undefined) {
    throw new HlxError("bad-flag", `The prefix "${overLedgers}" covers the ledgers, under ${LEDGER_ROOT}.`, {
      hint: "Give a longer one, such as nomad/jobs/ or app/.",
    });
  }
  if (command === "plan") return grants;

  const isUnder = (grant: Grant, prefix: string): boolean =>
    namesOneVariable(grant) && grant.path?.startsWith(prefix) === true;
  const forPrefixes = prefixes.flatMap((prefix) => {
    const namespaces = new Set(grants.filter((grant) => isUnder(grant, prefix)).map(({ label }) => label));
    return [...(namespaces.size > 0 ? namespaces : [defaultNamespace])].flatMap((label) =>
      ["list", "read", "write", "destroy"].map(
        (capability): Grant => ({ type: "namespace", label, path: `${prefix}*`, capability }),
      ),
    );
  });
  return [...grants.filter((grant) => !prefixes.some((prefix) => isUnder(grant, prefix))), ...forPrefixes];
}
