import type { Scoped } from "../core/address.ts";
import { HlxError } from "../core/error.ts";
import type { Config } from "../folder/config.ts";
import type { Items } from "../nomad/api/variables.ts";

export const LEDGER_FORMAT = 1;
export const LEDGER_ROOT = "hlx/";
/** Nomad 1.4 holds 16,384 bytes in a variable. */
export const MAX_PACKED_BYTES = 15_000;

/** Names a ledger: one for each project and environment. */
export interface LedgerId {
  project: string;
  env?: string;
  namespace: string;
}

export function ledgerIdOf({ project, env, ledgerNamespace }: Config): LedgerId {
  return { project, env, namespace: ledgerNamespace };
}

export function prefixOf({ project, env }: Omit<LedgerId, "namespace">): string {
  return `${LEDGER_ROOT}${project}/${env === undefined ? "" : `env/${env}/`}`;
}

/** The variable that holds one part of a ledger, such as `head` or `lock`. */
export function placeOfPart(id: LedgerId, part: string): Scoped {
  return { namespace: id.namespace, name: prefixOf(id) + part };
}

export function labelOf({ project, env }: Omit<LedgerId, "namespace">): string {
  return env === undefined ? project : `${project} (env ${env})`;
}

/** Splits a variable's path into its ledger and the part of that ledger, such as `head` or `shard/3`. */
export function parseLedgerPath(path: string): { project: string; env?: string; part: string } | undefined {
  const [, project, env, part] = /^hlx\/([^/]+)\/(?:env\/([^/]+)\/)?(.+)$/.exec(path) ?? [];
  return project && part ? { project, env, part } : undefined;
}

/** A value as a variable's items. Gzip keeps big projects to a few variables, and its checksum shows damage. */
export function pack(value: unknown): Items & { data: string } {
  return { format: String(LEDGER_FORMAT), data: Buffer.from(Bun.gzipSync(JSON.stringify(value))).toString("base64") };
}

/** Undefined if the items are damaged. */
export function unpack(path: string, items: Items): unknown {
  checkFormat(path, items);
  try {
    return JSON.parse(Buffer.from(Bun.gunzipSync(Buffer.from(items.data ?? "", "base64"))).toString());
  } catch {
    return undefined;
  }
}

export function checkFormat(path: string, items: Items): void {
  if (!(Number(items.format) > LEDGER_FORMAT)) return;
  const message = `A newer hlx wrote ${path}: it has format ${items.format}, and this hlx reads format ${LEDGER_FORMAT}.`;
  throw new HlxError("ledger-newer", message, { hint: "Upgrade hlx. Nothing was changed." });
}
