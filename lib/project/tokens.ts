import { type Address, kindOf, nameOf } from "../core/address.ts";
import { HlxError } from "../core/error.ts";
import { errorsIn, throwAll } from "../core/finding.ts";
import { didYouMean } from "../core/words.ts";
import type { DesiredObject } from "../folder/desired.ts";
import type { Folder } from "../folder/folder.ts";
import { generationsOf, hasExpired, type TokenMemo } from "../kinds/acl-token/generations.ts";
import type { TokenSpec } from "../kinds/acl-token/spec.ts";
import { listAsManager } from "../kinds/shared/acl.ts";
import { objectsOf } from "../kinds/shared/common.ts";
import type { VariableMemo } from "../kinds/variable/live.ts";
import type { Entry } from "../ledger/entry.ts";
import { Ledger } from "../ledger/ledger.ts";
import { type AclTokenStub, listTokens, readToken } from "../nomad/api/acl.ts";
import { Cluster } from "../nomad/cluster.ts";
import { Secret } from "../secrets/secret.ts";
import { withPinsIfReadable } from "./pins.ts";
import { loadFolder, type Session } from "./session.ts";

export interface ManagedToken {
  name: string;
  state: "live" | "due" | "expired" | "missing";
  accessor?: string;
  created?: string;
  expires?: string;
  /** How many earlier tokens still work. */
  retiring: number;
  deliveries: { variable: string; key: string; current: boolean }[];
}

async function asManager({ client }: Session): Promise<Cluster> {
  const cluster = new Cluster(client);
  if (!((await listAsManager(cluster, async () => new Map())) instanceof Map)) {
    throw new HlxError("permission-denied", "Nomad shows tokens only to a management token.", {
      hint: "Set NOMAD_TOKEN to one.",
    });
  }
  return cluster;
}

async function openAsManager(session: Session): Promise<{ cluster: Cluster; ledger: Ledger }> {
  return { cluster: await asManager(session), ledger: await Ledger.open(session.client, session.ledgerId) };
}

function ownedTokens(ledger: Ledger): Address[] {
  return ledger.entries().flatMap(([address]) => (kindOf(address) === "acl_token" ? address : []));
}

export async function tokenToRotate(session: Session, name: string): Promise<DesiredObject<TokenSpec>> {
  // A plan would pass over a token that it cannot see, and the rotation would seem to have succeeded.
  await asManager(session);
  const folder = loadFolder(await withPinsIfReadable(session));
  const tokens = tokensIn(folder);
  const token = tokens.find(({ spec }) => spec.name === name);
  if (token) return token;
  // A file that does not load may be the one that declares it.
  const errors = errorsIn(folder.findings);
  throwAll(errors.map(({ code, message, hint, file, line }) => new HlxError(code, message, { hint, file, line })));
  throw unknownToken(
    name,
    tokens.map(({ spec }) => spec.name),
  );
}

function tokensIn(folder: Folder): DesiredObject<TokenSpec>[] {
  return objectsOf<TokenSpec>("acl_token", folder.objects());
}

export async function listManagedTokens(session: Session): Promise<ManagedToken[]> {
  const { cluster, ledger } = await openAsManager(session);
  const all = await listTokens(cluster);
  const declared = new Map(tokensIn(loadFolder(session)).map((token) => [token.address, token]));
  return [...new Set([...declared.keys(), ...ownedTokens(ledger)])].sort().map((address): ManagedToken => {
    const name = nameOf(address);
    const { current, older } = generationsOf(
      all,
      name,
      session.config,
      ledger.get(address)?.memo as TokenMemo | undefined,
    );
    const { spec, deliveries = [] } = declared.get(address) ?? {};
    const isDelivered = (variable: string, key: string): boolean =>
      current !== undefined &&
      (ledger.get(variable)?.memo as VariableMemo | undefined)?.fed?.[key] === current.AccessorID;
    return {
      name,
      state: stateOf(current, spec),
      accessor: current?.AccessorID,
      created: current?.CreateTime,
      expires: current?.ExpirationTime ?? undefined,
      retiring: older.filter((token) => !hasExpired(token)).length,
      deliveries: deliveries.map(({ into, key }) => ({ variable: into, key, current: isDelivered(into, key) })),
    };
  });
}

function stateOf(current: AclTokenStub | undefined, spec: TokenSpec | undefined): ManagedToken["state"] {
  if (!current) return "missing";
  if (hasExpired(current)) return "expired";
  const isDue = spec?.rotateAfter && Date.now() - Date.parse(current.CreateTime) >= spec.rotateAfter;
  return isDue ? "due" : "live";
}

export async function managedSecret(session: Session, name: string): Promise<Secret> {
  const { cluster, ledger } = await openAsManager(session);
  const entry = ledger.get(`acl_token/${name}`) as Entry<TokenMemo> | undefined;
  if (!entry) throw unknownToken(name, ownedTokens(ledger).map(nameOf));
  const { current } = generationsOf(await listTokens(cluster), name, session.config, entry.memo);
  const token = current && !hasExpired(current) ? await readToken(cluster.client, current.AccessorID) : undefined;
  if (token) return new Secret(token.SecretID);
  throw new HlxError("token-missing", `Token "${name}" ${current ? "has expired" : "does not exist in the cluster"}.`, {
    hint: "Run `hlx apply` to make a new one.",
  });
}

function unknownToken(name: string, known: string[]): HlxError {
  return new HlxError("token-unknown", `This project manages no token named "${name}".${didYouMean(name, known)}`, {
    hint: "Declare it in an acl_token block and run `hlx apply`. `hlx token list` shows the others.",
  });
}
