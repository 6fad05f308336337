import { HlxError } from "../../core/error.ts";
import type { Entry } from "../../ledger/entry.ts";
import { readToken } from "../../nomad/api/acl.ts";
import type { Client } from "../../nomad/client.ts";
import { Secret } from "../../secrets/secret.ts";
import type { TokenMemo } from "./generations.ts";

/** Tells one secret of a token from the next, without being secret itself. It is the current token's accessor. */
export function secretVersionOf(entry: Entry | undefined): string | undefined {
  return (entry?.memo as TokenMemo | undefined)?.accessor;
}

/** The ledger holds no secret, so it is read from Nomad, which takes a management token. */
export async function readTokenSecret(client: Client, entry: Entry | undefined): Promise<Secret> {
  const accessor = secretVersionOf(entry);
  const token = accessor === undefined ? undefined : await readToken(client, accessor);
  if (token) return new Secret(token.SecretID);
  throw new HlxError("token-missing", "The token does not exist in the cluster.", {
    hint: "Run `hlx apply` with a management token to make it.",
  });
}
