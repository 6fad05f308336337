import { type Address, isOfKind } from "../../core/address.ts";
import { HlxError } from "../../core/error.ts";
import { listOf } from "../../core/words.ts";
import type { PlanContext } from "../../engine/context.ts";
import type { Dependency, DesiredObject } from "../../folder/desired.ts";

export function changedSincePlan(address: Address): HlxError {
  return new HlxError("conflict", `${address} changed in the cluster after the plan was made, so it was left alone.`, {
    hint: "Run hlx again to plan against its new state.",
  });
}

/** `fields` are those that read back with another value than was written, if the object is there at all. */
export function notStored(address: Address, fields: string[] = []): HlxError {
  const what = fields.length > 0 ? `${listOf(fields)} did not read back as written` : "it did not read back";
  return new HlxError("not-stored", `Nomad accepted the write to ${address}, but ${what}.`, {
    hint: "Check that this version of Nomad supports what the file sets, and that nothing else writes the object.",
  });
}

export function notRemoved(what: string): HlxError {
  return new HlxError("not-stored", `Nomad accepted the deletion of ${what}, but still has it.`, {
    hint: "Check any proxy in front of Nomad, then run hlx again.",
  });
}

const NAME = /^[A-Za-z0-9-]{1,128}$/;

/** Nomad's rule for the names of namespaces, policies, roles and auth methods. */
export function checkName(what: string, name: string, line?: number): void {
  if (NAME.test(name)) return;
  throw new HlxError("invalid", `"${name}" cannot be the name of ${what}.`, {
    line,
    hint: "Nomad allows up to 128 letters, digits and -.",
  });
}

/** Every cluster has `default`, so only other namespaces must be looked for. */
export function inNamespace(namespace: string, line?: number): Dependency {
  if (namespace !== "default") checkName("a namespace", namespace, line);
  return { key: `namespace/${namespace}`, mustExist: namespace !== "default", line };
}

export function inPool(pool: string | undefined): Dependency[] {
  return pool && pool !== "all" && pool !== "default" ? [{ key: `node_pool/${pool}`, mustExist: true }] : [];
}

/** The objects of one kind whose spec can be seen. */
export function objectsOf<Spec>(kind: string, objects: Iterable<DesiredObject>): DesiredObject<Spec>[] {
  return [...objects].filter(
    (each): each is DesiredObject<Spec> => each.spec !== undefined && isOfKind(each.address, kind),
  );
}

/** A narrow token's list is filtered, and any list may be older than the ledger entry of a run that raced this one. */
export function listProvesAbsence(address: Address, context: PlanContext): boolean {
  return context.seesAll && context.recorded(address) === undefined;
}
