import type { Config } from "../../folder/config.ts";
import type { AclTokenStub } from "../../nomad/api/acl.ts";

/** Accessors name tokens; they are not secrets. */
export interface TokenMemo {
  accessor: string;
  name: string;
  /** Its create index. A marked token that is newer was made by a run that died. */
  created: number;
  retiring?: RetiringToken[];
}

/** An earlier token that still works. */
export interface RetiringToken {
  accessor: string;
  /** When it may be revoked, in milliseconds since the epoch. Unset until the current token has been delivered. */
  until?: number;
}

/** The tokens that hlx has made for one declaration. */
export interface TokenGenerations {
  /** The newest. */
  current: AclTokenStub | undefined;
  older: AclTokenStub[];
}

type Project = Pick<Config, "project" | "env">;

function prefixOf(name: string, { project, env }: Project): string {
  return `${name} [hlx:${project}${env ? `/${env}` : ""}:`;
}

/**
 * Nomad chooses a token's IDs and lets names repeat. A mark in the name is the only way to know a token again
 * after the reply that announced it was lost.
 */
export function markedName(name: string, project: Project): string {
  return `${prefixOf(name, project)}${crypto.randomUUID().slice(0, 8)}]`;
}

export function generationsOf(
  all: AclTokenStub[],
  name: string,
  project: Project,
  memo: TokenMemo | undefined,
): TokenGenerations {
  const recorded = new Set([memo?.accessor, ...(memo?.retiring ?? []).map(({ accessor }) => accessor)]);
  const prefix = prefixOf(name, project);
  const candidates = all
    .filter(({ Name, AccessorID }) => recorded.has(AccessorID) || Name.startsWith(prefix))
    .sort((a, b) => a.CreateIndex - b.CreateIndex);
  // No mark is used twice, so a later token with the very same name is someone's copy.
  const isFirst = (token: AclTokenStub): boolean =>
    candidates.find(({ Name }) => Name === token.Name) === token && token.Name !== memo?.name;
  // Each region gives a global token an index of its own, and the memo may have another region's.
  const created = candidates.find(({ AccessorID }) => AccessorID === memo?.accessor)?.CreateIndex ?? memo?.created ?? 0;
  const own = candidates.filter(
    (token) => recorded.has(token.AccessorID) || (token.CreateIndex > created && isFirst(token)),
  );
  const current = own.findLast(({ CreateIndex }) => CreateIndex >= created);
  return { current, older: own.filter((token) => token !== current) };
}

export function hasExpired({ ExpirationTime }: AclTokenStub): boolean {
  return Boolean(ExpirationTime) && Date.parse(ExpirationTime ?? "") <= Date.now();
}

/** In milliseconds; 0 for a token that never expires. */
export function ttlOf({ ExpirationTime, CreateTime }: AclTokenStub): number {
  return ExpirationTime ? Date.parse(ExpirationTime) - Date.parse(CreateTime) : 0;
}
