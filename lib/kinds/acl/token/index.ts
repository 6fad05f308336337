import { nameOf } from "../../../core/address.ts";
import { HlxError } from "../../../core/error.ts";
import { count } from "../../../core/words.ts";
import type { Kind, Live } from "../../../engine/kind.ts";
import { listTokens, readToken } from "../../../nomad/api/acl.ts";
import { Secret } from "../../../secrets/secret.ts";
import { listAsManager, refuseOwn } from "../blocks.ts";
import { compareToken, seenOf } from "./compare.ts";
import { familyOf, type TokenMemo } from "./family.ts";
import { identifyTokens, type TokenSpec } from "./spec.ts";
import { revoke } from "./write.ts";

export const aclToken: Kind<TokenSpec, Live, TokenMemo> = {
  name: "acl_token",
  sharesFiles: true,
  identify: identifyTokens,

  // A token can be due or expired with no index having moved, so each is always compared.
  list: (cluster) => listAsManager(cluster, () => listTokens(cluster).then(() => new Map())),
  compare: compareToken,

  async remove({ address, entry }, { cluster, folder }) {
    const { current, older } = familyOf(await listTokens(cluster), nameOf(address), folder.config, entry.memo);
    const tokens = current ? [...older, current] : older;
    if (tokens.length === 0) return undefined;
    const self = (await cluster.identity()).token?.AccessorID;
    return {
      action: "purge",
      seen: seenOf(tokens),
      diff: [],
      notes: [`Revokes ${count(tokens.length, "token")}.`],
      refusal: tokens.some(({ AccessorID }) => AccessorID === self) ? refuseOwn(address) : undefined,
      async remove() {
        for (const { AccessorID } of tokens) await revoke(cluster, AccessorID);
      },
    };
  },

  yields: {
    version: (entry) => entry?.memo?.accessor,
    async value(entry, { client }) {
      const token = entry?.memo && (await readToken(client, entry.memo.accessor));
      if (token) return new Secret(token.SecretID);
      throw new HlxError("token-missing", "The token does not exist in the cluster.", {
        hint: "Run `hlx apply` with a management token to make it.",
      });
    },
  },

  async guard(address, cluster) {
    const { token } = await cluster.identity();
    return token?.Name.startsWith(`${nameOf(address)} [hlx:`) ? refuseOwn(address) : undefined;
  },
};
