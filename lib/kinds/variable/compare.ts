import { type Address, scopeOf } from "../../core/address.ts";
import { canonical } from "../../core/digest.ts";
import { HlxError } from "../../core/error.ts";
import type { Comparison, Live, Opaque, Owned, Subject, Survey } from "../../engine/kind.ts";
import type { DiffEntry } from "../../engine/plan.ts";
import type { Declared, Feed } from "../../folder/declared.ts";
import { type Items, putVariable, readVariable } from "../../nomad/api/variables.ts";
import { isConflict, isDenied, unlessDenied } from "../../nomad/failure.ts";
import { readRights } from "../../nomad/rights.ts";
import { Secret } from "../../secrets/secret.ts";
import { restartsOnChange } from "../job/outline.ts";
import { changedSincePlan } from "../shared/common.ts";
import { hiddenDiff } from "../shared/diff.ts";
import { sizeOf } from "./file.ts";
import type { VariableSpec } from "./identify.ts";

export interface VariableMemo {
  /** The names of the items that the project wrote. Left out when there are very many. */
  keys?: string[];
  partial?: true;
  /** The version of each fed value, by key. */
  fed?: Record<string, string>;
}

type VariableSubject<Spec = VariableSpec> = Subject<Spec, Live, VariableMemo>;

const MOST_KEYS_KEPT = 100;
const OLD_SIZE_LIMIT = 16_384;

/** The live variable; without `items` when the token may only list it. Undefined only if it surely is absent. */
export async function look(
  { cluster, seesAll }: Survey,
  address: Address,
  live: Live | undefined,
): Promise<{ index: number; items?: Items } | undefined> {
  if (!live && seesAll) return undefined;
  const where = scopeOf(address);
  try {
    const found = await readVariable(cluster.client, where);
    return found && { index: found.ModifyIndex, items: found.Items };
  } catch (error) {
    if (!isDenied(error)) throw error;
    if (live || (await readRights(cluster)).variable(where, "list")) return live;
    throw new HlxError(
      "permission-denied",
      `The token may not list ${address}, so hlx cannot tell whether it exists.`,
      {
        hint: "`hlx token policy plan` prints the policy that a plan needs, and `hlx token policy apply` the one for apply.",
      },
    );
  }
}

export function cannotRead(address: Address): HlxError {
  return new HlxError("permission-denied", `Changing some keys of ${address} needs the right to read its others.`);
}

function setTwice({ address, file }: Declared, { key, from }: Feed): HlxError {
  return new HlxError("delivery-conflict", `Key "${key}" of ${address} is set both by ${from} and by ${file}.`, {
    hint: "Remove it from one of them.",
  });
}

export async function guarded<T>(address: Address, write: () => Promise<T>): Promise<T> {
  return write().catch((error: unknown) => Promise.reject(isConflict(error) ? changedSincePlan(address) : error));
}

function versionOf({ from }: Feed, survey: Survey): string | undefined {
  return survey.kind(from)?.yields?.version(survey.entry(from));
}

/** Whether this plan gives the feeding object a new value. */
function isRenewed({ from }: Feed, survey: Survey): boolean {
  const action = survey.planned(from)?.action;
  return action === "create" || action === "rotate";
}

export function holdsVariable(
  { declared, live, entry }: Owned<Live, VariableMemo> & { declared: Declared },
  survey: Survey,
): boolean {
  if (live?.index !== entry.index) return false;
  const { fed = [] } = declared;
  const written = entry.memo?.fed ?? {};
  const isCurrent = (feed: Feed): boolean =>
    !isRenewed(feed, survey) && written[feed.key] === (versionOf(feed, survey) ?? "");
  return Object.keys(written).length === fed.length && fed.every(isCurrent);
}

/** While the file and the live variable are both as applied, the live items stand in for the file's. */
export async function compareSealed(
  subject: VariableSubject<VariableSpec | undefined>,
  survey: Survey,
): Promise<Comparison<VariableMemo> | Opaque> {
  const { address, declared, live, entry } = subject;
  const found = await look(survey, address, live);
  if (found?.items && entry?.digest === declared.digest && entry.index === found.index) {
    const items = Object.fromEntries(Object.entries(found.items).filter(([key]) => !entry.memo?.fed?.[key]));
    const spec = { items: new Secret(items), keys: Object.keys(items) };
    return compareVariable({ ...subject, declared: { ...declared, spec } }, survey);
  }
  const before = found && (found.items ? Object.keys(found.items) : entry?.memo?.keys);
  const after = declared.spec?.keys && [...declared.spec.keys, ...(declared.fed ?? []).map(({ key }) => key)];
  return {
    action: "opaque",
    exists: found !== undefined,
    seen: String(found?.index),
    ...byNames(found ? before : [], after),
  };
}

/** What can be said from the names of the items alone. */
function byNames(before: string[] | undefined, after: string[] | undefined): { diff: DiffEntry[]; notes: string[] } {
  const kept = after?.filter((key) => before?.includes(key) ?? true) ?? [];
  const added = before && after ? after.filter((key) => !before.includes(key)) : [];
  const removed = before && after ? before.filter((key) => !after.includes(key)) : [];
  return {
    diff: [
      ...added.map((key) => hiddenDiff([key], undefined, "")),
      ...removed.map((key) => hiddenDiff([key], "", undefined)),
    ],
    notes: kept.length > 0 ? [`These keys may have new values: ${kept.join(", ")}.`] : [],
  };
}

export async function compareVariable(
  { address, declared, live, entry }: VariableSubject,
  survey: Survey,
): Promise<Comparison<VariableMemo>> {
  const { cluster, folder } = survey;
  const { spec, fed = [] } = declared;
  // The folder's checks cannot see this while the file's keys are encrypted.
  const clash = fed.find(({ key }) => spec.keys?.includes(key));
  if (clash) throw setTwice(declared, clash);
  const found = await look(survey, address, live);
  const stored = found?.items;
  folder.masker.add(Object.values(stored ?? {}));

  // Without a file, the items that others put there stay.
  const foreign = Object.entries(stored ?? {}).filter(([key]) => spec.partial && !entry?.memo?.keys?.includes(key));
  const base: Items = { ...Object.fromEntries(foreign), ...spec.items?.reveal() };
  const keys = [...(spec.keys ?? []), ...fed.map(({ key }) => key)];
  const memo = (): VariableMemo => ({
    keys: keys.length <= MOST_KEYS_KEPT || fed.length > 0 ? keys : undefined,
    partial: spec.partial || undefined,
    fed: fed.length > 0 ? Object.fromEntries(fed.map((feed) => [feed.key, versionOf(feed, survey) ?? ""])) : undefined,
  });
  const fedValue = async ({ from }: Feed): Promise<string | undefined> => {
    const value = (await survey.kind(from)?.yields?.value(survey.entry(from), cluster))?.reveal();
    folder.masker.add(value ? [value] : []);
    return value;
  };

  const wanted: Record<string, string | null> = { ...base };
  for (const feed of fed) {
    const unmoved = entry?.memo?.fed?.[feed.key] === versionOf(feed, survey) && entry?.index === found?.index;
    // A value that is being renewed may be gone already, so it is not asked for.
    if (isRenewed(feed, survey) || !versionOf(feed, survey)) wanted[feed.key] = null;
    else wanted[feed.key] = (unmoved ? stored?.[feed.key] : await unlessDenied(fedValue(feed))) ?? null;
  }
  const seen = String(found?.index);
  if (found && canonical(wanted) === canonical(stored)) return { index: found.index, memo: memo(), seen };
  if (sizeOf(base) > OLD_SIZE_LIMIT) await cluster.require("1.5", "Variables over 16 KiB");

  const differing = Object.keys({ ...wanted, ...stored }).filter((key) => stored?.[key] !== wanted[key]);
  const blind = found && !stored ? byNames(entry?.memo?.keys, keys) : undefined;
  const renewed = fed.find(
    (feed) => isRenewed(feed, survey) || entry?.memo?.fed?.[feed.key] !== versionOf(feed, survey),
  );
  const isAsApplied = entry?.digest === declared.digest && entry.index === found?.index;
  return {
    action: found ? "update" : "create",
    cause: isAsApplied ? (renewed && survey.planned(renewed.from)?.cause) || "file" : undefined,
    seen,
    diff: blind?.diff ?? differing.map((key) => hiddenDiff([key], stored?.[key], wanted[key])),
    notes: blind && ["The token may not read its values, so they were not compared.", ...blind.notes],
    restarts:
      found &&
      survey
        .dependants(address)
        .flatMap((reader) => restartsOnChange(reader, address, survey.entry(reader.address) !== undefined)),
    refusal: blind && spec.partial ? cannotRead(address) : undefined,
    // Until the write is known to have happened, the project's keys may be the old ones or the new.
    claim: (entry ? entry.memo?.partial : spec.partial)
      ? { ...entry?.memo, partial: true, keys: [...new Set([...(entry?.memo?.keys ?? []), ...keys])] }
      : undefined,
    async write({ cluster: { client } }) {
      const items = { ...base };
      // A value that stays is not fetched again, which only a management token could do.
      for (const feed of fed) items[feed.key] = wanted[feed.key] ?? (await fedValue(feed)) ?? "";
      // An identical put would still move the index.
      if (found && canonical(items) === canonical(stored)) return { index: found.index, memo: memo() };
      return {
        index: await guarded(address, () => putVariable(client, scopeOf(address), items, found?.index ?? 0)),
        memo: memo(),
      };
    },
  };
}
