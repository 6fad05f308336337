import { canonical } from "../../core/digest.ts";
import { HlxError } from "../../core/error.ts";
import type { Comparison, Live, Owned, Subject, Survey } from "../../engine/kind.ts";
import type { DiffEntry } from "../../engine/plan.ts";
import type { Declared, Feed } from "../../folder/declared.ts";
import type { Items } from "../../nomad/api/variables.ts";
import { restartsOfReaders } from "../job/restarts.ts";
import { hiddenDiff } from "../shared/diff.ts";
import { fedValue, isRenewed, plannedValue, versionOf } from "./feeds.ts";
import { sizeOf } from "./file.ts";
import { secretValues, type VariableSpec } from "./identify.ts";
import { cannotRead, look, type VariableMemo } from "./live.ts";
import { storeVariable } from "./write.ts";

export type VariableSubject<Spec = VariableSpec> = Subject<Spec, Live, VariableMemo>;

const MOST_KEYS_KEPT = 100;
const OLD_SIZE_LIMIT = 16_384;

function setTwice({ address, file }: Declared, { key, from }: Feed): HlxError {
  return new HlxError("delivery-conflict", `Key "${key}" of ${address} is set both by ${from} and by ${file}.`, {
    hint: "Remove it from one of them.",
  });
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

/** What can be said from the names of the items alone. */
export function byNames(
  before: string[] | undefined,
  after: string[] | undefined,
): { diff: DiffEntry[]; notes: string[] } {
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
  folder.masker.add(secretValues(stored ?? {}, spec.encrypted === true));

  // Without a file, the items that others put there stay.
  const foreign = Object.entries(stored ?? {}).filter(([key]) => spec.partial && !entry?.memo?.keys?.includes(key));
  const base: Items = { ...Object.fromEntries(foreign), ...spec.items?.reveal() };
  const keys = [...(spec.keys ?? []), ...fed.map(({ key }) => key)];
  const memo = (): VariableMemo => memoOf(declared, keys, survey);

  const wanted: Record<string, string | null> = { ...base };
  for (const feed of fed) wanted[feed.key] = await plannedValue(feed, found, entry, survey);
  const seen = String(found?.index);
  if (found && canonical(wanted) === canonical(stored)) return { index: found.index, memo: memo(), seen };
  if (sizeOf(base) > OLD_SIZE_LIMIT) await cluster.require("1.5", "Variables over 16 KiB");

  const differing = Object.keys({ ...wanted, ...stored }).filter((key) => stored?.[key] !== wanted[key]);
  const blind = found && !stored ? byNames(entry?.memo?.keys, keys) : undefined;
  const renewed = fed.find(
    (feed) => isRenewed(feed, survey) || entry?.memo?.fed?.[feed.key] !== versionOf(feed, survey),
  );
  const isAsApplied = entry?.digest === declared.digest && entry.index === found?.index;
  const readers = restartsOfReaders(address, found !== undefined, survey);
  return {
    action: found ? "update" : "create",
    cause: isAsApplied ? (renewed && survey.planned(renewed.from)?.cause) || "file" : undefined,
    seen,
    diff: blind?.diff ?? differing.map((key) => hiddenDiff([key], stored?.[key], wanted[key])),
    notes: blind && ["The token may not read its values, so they were not compared.", ...blind.notes],
    restarts: readers.sentences,
    restartsObjects: readers.jobs,
    findings: readers.findings,
    refusal: blind && spec.partial ? cannotRead(address) : undefined,
    claim: (entry ? entry.memo?.partial : spec.partial) ? partialClaim(entry?.memo, keys) : undefined,
    async write({ cluster: { client } }) {
      const items = { ...base };
      // A value that stays is not fetched again, which only a management token could do.
      for (const feed of fed) items[feed.key] = wanted[feed.key] ?? (await fedValue(feed, survey)) ?? "";
      // An identical put would still move the index.
      if (found && canonical(items) === canonical(stored)) return { index: found.index, memo: memo() };
      return {
        index: await storeVariable(client, address, items, found?.index ?? 0),
        memo: memo(),
      };
    },
  };
}

function memoOf({ spec, fed = [] }: Declared<VariableSpec>, keys: string[], survey: Survey): VariableMemo {
  return {
    keys: keys.length <= MOST_KEYS_KEPT || fed.length > 0 ? keys : undefined,
    partial: spec.partial || undefined,
    fed: fed.length > 0 ? Object.fromEntries(fed.map((feed) => [feed.key, versionOf(feed, survey) ?? ""])) : undefined,
  };
}

/** Until the write is known to have happened, the project's keys may be the old ones or the new. */
function partialClaim(before: VariableMemo | undefined, keys: string[]): VariableMemo {
  return { ...before, partial: true, keys: [...new Set([...(before?.keys ?? []), ...keys])] };
}
