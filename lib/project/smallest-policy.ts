import { HlxError } from "../core/error.ts";
import type { DesiredObject } from "../folder/desired.ts";
import { Ledger } from "../ledger/ledger.ts";
import { Cluster } from "../nomad/cluster.ts";
import { NEWEST_NOMAD } from "../nomad/versions.ts";
import { type NeededRights, neededRights, type Purpose } from "./needed-rights.ts";
import type { Session } from "./session.ts";

/** With `givenVersion`, it asks no cluster. The result has no `version` when that could not be learnt. */
export async function smallestPolicy(
  { client, ledgerId }: Session,
  objects: DesiredObject[],
  command: Purpose["command"],
  givenVersion: string | undefined,
): Promise<NeededRights & { version: string | undefined }> {
  const version = givenVersion ?? (await ifAnswered(new Cluster(client).version()));
  const ledger = givenVersion === undefined ? await ifAnswered(Ledger.open(client, ledgerId)) : undefined;
  const purpose = { command, ledger: ledgerId, version: version ?? NEWEST_NOMAD };
  return { ...neededRights(objects, ledger?.addresses() ?? [], purpose), version };
}

/** Without a cluster, or the rights to ask it, the folder alone decides. */
function ifAnswered<T>(asking: Promise<T>): Promise<T | undefined> {
  return asking.catch((error: unknown) => (error instanceof HlxError ? undefined : Promise.reject(error)));
}
