import { type Address, kindOf, scopeOf } from "../../core/address.ts";
import type { DesiredObject } from "../../folder/desired.ts";
import type { Planning } from "../planning.ts";
import type { Survivor } from "./decide.ts";
import { isRunning, outlookOfHealth, outlookOfWrite } from "./outlook.ts";

/**
 * The declared objects that take each orphan's place. A rename shows only in the run that first sees it,
 * so the ledger keeps the answer for the runs after.
 */
export async function findSuccessors(orphans: Address[], planning: Planning): Promise<Map<Address, Address[]>> {
  const { graph, entries, builder } = planning;
  const objects = [...graph.objects.values()];
  const byFile = Map.groupBy(objects, ({ file }) => file);
  const newcomers = objects.filter(({ address }) => !entries.has(address));

  const successors = new Map<Address, Address[]>();
  for (const orphan of orphans) {
    const inSameFile = byFile.get(entries.get(orphan)?.file ?? "") ?? [];
    const renamed = inSameFile.filter((object) => takesPlaceInFile(object, orphan, planning));
    const moved = newcomers.filter(({ address }) => isNamesake(address, orphan));
    const certain = [...renamed, ...moved].map(({ address }) => address);
    successors.set(orphan, certain);
  }
  for (const orphan of orphans) {
    const known = [...(successors.get(orphan) ?? []), ...recordedSuccessors(orphan, successors, planning)];
    successors.set(orphan, [...new Set(known)]);
  }

  // When an object is renamed together with its file, nothing links the two. Any newcomer of its kind may be it.
  const explained = new Set([...successors.values()].flat());
  const unexplained = newcomers
    .map(({ address }) => address)
    .filter((address) => !explained.has(address) && builder.steps.has(address));
  for (const orphan of orphans) {
    if (successors.get(orphan)?.length) continue;
    const possible = unexplained.filter((address) => kindOf(address) === kindOf(orphan));
    if (possible.length > 0 && (await isRunning(orphan, planning))) successors.set(orphan, possible);
  }
  return successors;
}

/** An object that has health counts even if it is owned already, as after a first attempt that failed. */
function takesPlaceInFile({ address }: DesiredObject, orphan: Address, { entries, context }: Planning): boolean {
  if (!entries.has(address)) return true;
  return kindOf(address) === kindOf(orphan) && Boolean(context.kind(address)?.health);
}

/** The same kind and name, in another namespace. */
function isNamesake(address: Address, orphan: Address): boolean {
  const hasNamespace = address.split("/").length > 2;
  return hasNamespace && kindOf(address) === kindOf(orphan) && scopeOf(address).name === scopeOf(orphan).name;
}

/** A recorded successor that has lost its own file hands its place on to whatever follows it. */
function recordedSuccessors(orphan: Address, found: Map<Address, Address[]>, { entries, graph }: Planning): Address[] {
  const recorded = entries.get(orphan)?.successors ?? [];
  return recorded.flatMap((address) => (graph.objects.has(address) ? [address] : (found.get(address) ?? [])));
}

export async function outlookOfSuccessor(address: Address, orphan: Address, planning: Planning): Promise<Survivor> {
  const { entries, builder, context } = planning;
  const written = await outlookOfWrite(address, orphan, planning);
  if (written) return written;
  const entry = entries.get(address);
  if (!entry && !builder.steps.has(address)) return { address, outlook: "stuck", why: "this run does not create it" };

  const isUnsettled = entry?.health !== undefined && !context.options.detach;
  if (isUnsettled || (await isRunning(orphan, planning))) return outlookOfHealth(address, planning);
  return { address, outlook: "ready" };
}
