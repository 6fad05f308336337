import { nameOf } from "../../core/address.ts";
import { count } from "../../core/words.ts";
import type { Live, Sync } from "../../engine/kind.ts";
import { listTokens } from "../../nomad/api/acl.ts";
import { type KindDefinition, MANAGEMENT_ONLY } from "../definition.ts";
import { listAsManager, refuseOwn } from "../shared/acl.ts";
import { findTokenUses } from "../shared/acl-uses.ts";
import { compareToken, fingerprintOf } from "./compare.ts";
import { generationsOf, type TokenMemo } from "./generations.ts";
import { identifyTokens, type TokenSpec } from "./spec.ts";
import { revoke } from "./write.ts";

const sync: Sync<TokenSpec, Live, TokenMemo> = {
  // A token can be due or expired with no index having moved, so each is always compared.
  list: (cluster) => listAsManager(cluster, () => listTokens(cluster).then(() => new Map())),
  compare: compareToken,
  isPerEnv: true,
  findUses: findTokenUses,

  async planRemoval({ address, entry }, { cluster, folder }) {
    const { current, older } = generationsOf(await listTokens(cluster), nameOf(address), folder.config, entry.memo);
    const tokens = current ? [...older, current] : older;
    if (tokens.length === 0) return undefined;
    const self = (await cluster.identity()).token?.AccessorID;
    return {
      action: "purge",
      liveFingerprint: fingerprintOf(tokens),
      diff: [],
      notes: [`Revokes ${count(tokens.length, "token")}.`],
      refusal: tokens.some(({ AccessorID }) => AccessorID === self) ? refuseOwn(address) : undefined,
      async remove() {
        for (const { AccessorID } of tokens) await revoke(cluster, AccessorID);
      },
    };
  },

  async explainDenial(address, cluster) {
    const { token } = await cluster.identity();
    return token?.Name.startsWith(`${nameOf(address)} [hlx:`) ? refuseOwn(address) : undefined;
  },
};

export const aclToken: KindDefinition<TokenSpec, Live, TokenMemo> = {
  name: "acl_token",
  isNamespaced: false,
  needsNode: false,
  loader: { files: /\.hcl$/i, sharesFiles: true, identify: identifyTokens },
  sync,
  health: null,
  rights: MANAGEMENT_ONLY,
  importer: null,
  watchedList: null,
  inventory: async (_listed, cluster) =>
    (await listTokens(cluster)).map(({ Name, AccessorID }) => ({
      address: `acl_token/${Name || AccessorID}`,
      isRecordedIn({ memo }) {
        const { accessor, retiring = [] } = (memo ?? {}) as Partial<TokenMemo>;
        return accessor === AccessorID || retiring.some((earlier) => earlier.accessor === AccessorID);
      },
    })),
};
