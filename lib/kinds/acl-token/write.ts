import type { Address } from "../../core/address.ts";
import { formatDuration, parseDuration } from "../../core/duration.ts";
import { HlxError } from "../../core/error.ts";
import type { Config } from "../../folder/config.ts";
import type { AclToken, AclTokenStub } from "../../nomad/api/acl.ts";
import {
  createToken,
  deleteToken,
  listTokensAfresh,
  readToken,
  type TokenRights,
  updateTokenRights,
} from "../../nomad/api/acl.ts";
import type { Client } from "../../nomad/client.ts";
import type { Cluster } from "../../nomad/cluster.ts";
import { isOutage, nomadSaid } from "../../nomad/failure.ts";
import { notRemoved, notStored } from "../shared/common.ts";
import { differingFields, readReplicated } from "../shared/read-back.ts";
import { markedName } from "./generations.ts";
import type { TokenSpec } from "./spec.ts";

function rightsOf({ type, policies, roles }: TokenSpec): TokenRights {
  return { Type: type, Policies: policies, Roles: roles.map((Name) => ({ Name })) };
}

/**
 * Makes a new token. The request is never sent twice: after a lost reply, the token is looked for by its unique name.
 * If it appears only later, the next run finds it.
 */
export async function mint(client: Client, spec: TokenSpec, config: Config): Promise<AclTokenStub> {
  const Name = markedName(spec.name, config);
  const body = { Name, Global: spec.global, ExpirationTTL: spec.ttl ? `${spec.ttl}ms` : undefined, ...rightsOf(spec) };
  try {
    return await createToken(client, body);
  } catch (error) {
    if (nomadSaid(error, /expiration time/)) {
      const [, direction, bound = ""] = /cannot be (more|less) than (\S+) in the future/.exec(error.said) ?? [];
      if (direction) throw ttlRefused(spec.ttl, direction === "more" ? "max" : "min", bound);
    }
    const landed = isOutage(error) && (await listTokensAfresh(client)).find((token) => token.Name === Name);
    if (landed) return landed;
    throw error;
  }
}

function ttlRefused(ttl: number, side: "min" | "max", bound: string): HlxError {
  const limit = `${side === "max" ? "at most" : "at least"} ${formatDuration(parseDuration(bound) ?? 0)}`;
  return new HlxError(
    "token-ttl",
    `Nomad refuses a ttl of ${formatDuration(ttl)}: on this cluster a token lives ${limit}.`,
    {
      hint: `Change ttl, or set token_${side}_expiration_ttl in the acl block of every server. With rotate_after and no ttl, a token rotates but never expires.`,
    },
  );
}

/** Gives an existing token the rights of the spec, and keeps its secret. */
export function grant(client: Client, accessor: string, spec: TokenSpec): Promise<AclTokenStub> {
  return updateTokenRights(client, accessor, rightsOf(spec));
}

/** The token as Nomad has it after a write, which must give it the rights that the spec does. */
export async function readBack(
  address: Address,
  { AccessorID }: AclTokenStub,
  spec: TokenSpec,
  cluster: Cluster,
): Promise<AclTokenStub> {
  const sorted = (names: string[]): string[] => [...new Set(names)].sort();
  const wanted = { type: spec.type, policies: sorted(spec.policies), roles: sorted(spec.roles) };
  const droppedFrom = ({ Type, Policies, Roles }: AclTokenStub): string[] => {
    const roles = (Roles ?? []).map(({ Name }) => Name);
    return differingFields({ type: Type, policies: sorted(Policies ?? []), roles: sorted(roles) }, wanted);
  };
  const stored = await readReplicated(
    cluster,
    () => readToken(cluster.client, AccessorID),
    (token) => token !== undefined && droppedFrom(token).length === 0,
  );
  if (!stored) throw notStored(address);
  if (droppedFrom(stored).length > 0) throw notStored(address, droppedFrom(stored));
  return stored;
}

export async function revoke(cluster: Cluster, accessor: string): Promise<void> {
  const { client } = cluster;
  try {
    await deleteToken(client, accessor);
  } catch (error) {
    if (await readToken(client, accessor)) throw error;
    return;
  }
  const read = (): Promise<AclToken | undefined> => readToken(client, accessor);
  if (await readReplicated(cluster, read, (token) => !token)) throw notRemoved(`the token with accessor ${accessor}`);
}
