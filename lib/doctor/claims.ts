import { mapLimited, pause } from "../core/concurrency.ts";
import { listOf } from "../core/words.ts";
import { isLive } from "../nomad/api/jobs.ts";
import { type CsiVolumeStub, claimsOf, csiAddress, listCsiVolumes, readCsiVolume } from "../nomad/api/volumes.ts";
import { MAX_CONNECTIONS } from "../nomad/client.ts";
import { type Check, failed, orElse } from "./check.ts";
import { token } from "./token.ts";

/** A claim outlasts its allocation by up to 4 s when all is well. */
const RELEASE_MS = 5000;

export const claims: Check = {
  id: "claims",
  title: "Claims",
  after: token,
  async run(context) {
    const cluster = await context.cluster();
    const orphans = async (stub: CsiVolumeStub): Promise<{ stub: CsiVolumeStub; ended: string[] }[]> => {
      const volume = await readCsiVolume(cluster.client, { namespace: stub.Namespace, name: stub.ID });
      const live = new Set(volume?.Allocations?.filter(isLive).map(({ ID }) => ID));
      const ended = volume ? claimsOf(volume).filter((id) => !live.has(id)) : [];
      return ended.length > 0 ? [{ stub, ended }] : [];
    };
    const suspects = (await mapLimited(await listCsiVolumes(cluster), MAX_CONNECTIONS, orphans)).flat();
    if (suspects.length > 0) await pause(RELEASE_MS);
    const stuck = (await mapLimited(suspects, MAX_CONNECTIONS, ({ stub }) => orphans(stub))).flat();
    const problems = stuck.map(({ stub, ended }) =>
      failed(
        "claim-stuck",
        `${csiAddress(stub)} is still claimed by allocations that have ended: ${listOf(ended.map((id) => id.slice(0, 8)))}.`,
        `Claims clear only while plugin "${stub.PluginID}" runs on their node, so start it again. If it is gone for good, this keeps the data:\nnomad volume deregister -force -namespace ${stub.Namespace} ${stub.ID}`,
      ),
    );
    return orElse(problems, "No CSI volume has a stuck claim.");
  },
};
