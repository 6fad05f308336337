import { isRecord } from "../../core/data.ts";
import type { Job } from "../../nomad/api/jobs.ts";
import { looksSecret } from "../../secrets/mask.ts";
import type { FieldChange } from "./diff.ts";
import type { Json } from "./differences.ts";
import { BOOKKEEPING } from "./shape.ts";

/** Maps whose keys are the user's own, so that a missing key is a real difference. */
const USER_MAPS = /^(Env|Meta|Config|Volumes|CanaryMeta|TaggedAddresses|Header|Policy|GetterOptions|GetterHeaders)$/;
/** Nomad fills these in when a job does not, in ways that its parser does not show. */
const FILLED_IN =
  /^(Identity|Identities|Consul|Datacenters|NodePool|Kind|Target|ID|TaskName|Cluster|PortLabel|Mode|HostNetwork|Cores|Disconnect)$/;
/** Constraints that Nomad adds for the features that a job uses. */
const IMPLIED =
  /^\$\{attr\.(vault|consul|os\.signals|nomad\.(service_discovery|version|bridge)|plugins\.|numa|driver\.|kernel\.name)/;

/**
 * Compares a parsed job with the live one without Nomad's planner, for a token that may not plan.
 * It is best effort: where the file sets nothing, it cannot always know what Nomad would fill in.
 */
export function localChanges(live: Job, wanted: Job): FieldChange[] {
  // The job-level update block is copied into each group, where it is compared.
  const strip = (job: Job): Json =>
    Object.fromEntries(
      Object.entries(job).filter(
        ([key]) => ![...BOOKKEEPING, "Region", "Update", "Reschedule", "Migrate"].includes(key),
      ),
    );
  return compareObjects(strip(live), strip(wanted), []);
}

function isEmpty(value: unknown): boolean {
  return !value || (typeof value === "object" && Object.values(value).every(isEmpty));
}

function compareObjects(live: Json, wanted: Json, path: string[], whole = false): FieldChange[] {
  return Object.keys(whole ? { ...live, ...wanted } : wanted).flatMap((key) => {
    const [before, after] = [live[key], wanted[key]];
    // A field that only one side has at all belongs to Nomad's API or to its store, not to the job.
    if (!whole && !(key in live)) return [];
    if (USER_MAPS.test(key) && key !== "Volumes") return compareFlat(flatten(before, key), flatten(after, key), path);
    if ((isEmpty(before) && isEmpty(after)) || (FILLED_IN.test(key) && isEmpty(after)) || BOOKKEEPING.includes(key))
      return [];
    if (Array.isArray(before) || Array.isArray(after))
      return compareLists(key, (before ?? []) as unknown[], (after ?? []) as unknown[], path);
    if (isRecord(before) || isRecord(after)) {
      return compareObjects(
        (before ?? {}) as Json,
        (after ?? {}) as Json,
        [...path, key],
        !before || !after || key === "Volumes",
      );
    }
    if (before === after || (after === null && !whole)) return [];
    return [
      {
        path: [...path, key],
        before: before ? String(before) : undefined,
        after: after === undefined ? undefined : String(after),
      },
    ];
  });
}

function flatten(value: unknown, name: string): [string, string][] {
  if (value === null || value === undefined) return [];
  return typeof value === "object"
    ? Object.entries(value).flatMap(([key, each]) => flatten(each, `${name}[${key}]`))
    : [[name, String(value)]];
}

function compareFlat(live: [string, string][], wanted: [string, string][], path: string[]): FieldChange[] {
  const [before, after] = [new Map(live), new Map(wanted)];
  const followsFlag = (side: [string, string][], name: string): boolean => {
    const flag = side[side.findIndex(([key]) => key === name) - 1]?.[1] ?? "";
    return flag.startsWith("-") && looksSecret(flag);
  };
  return [...new Set([...after.keys(), ...before.keys()])]
    .filter((name) => before.get(name) !== after.get(name))
    .map((name) => ({
      path: [...path, name],
      before: before.get(name),
      after: after.get(name),
      secret: followsFlag(live, name) || followsFlag(wanted, name),
    }));
}

function compareLists(key: string, live: unknown[], wanted: unknown[], path: string[]): FieldChange[] {
  if (![...live, ...wanted].some(isRecord)) {
    return live.join("\0") === wanted.join("\0")
      ? []
      : [{ path: [...path, key], before: live.join(", "), after: wanted.join(", ") }];
  }
  const noun = { TaskGroups: "group", Tasks: "task" }[key] ?? key.replace(/s$/, "");
  const named = (list: unknown[]): Map<string, Json> =>
    new Map(
      (list as Json[]).map((each, index) => {
        // Nomad fills in and interpolates the names of services and checks, so those go by position.
        const identity = /^(Services|Checks)$/.test(key)
          ? undefined
          : (each.DestPath ??
            each.Name ??
            each.Label ??
            (each.LTarget && `${each.LTarget} ${each.Operand} ${each.RTarget}`));
        return [`${noun} "${identity || index + 1}"`, each];
      }),
    );
  const [before, after] = [named(live), named(wanted)];
  return [...new Set([...after.keys(), ...before.keys()])].flatMap((name) => {
    const [old, now] = [before.get(name), after.get(name)];
    if (!now && IMPLIED.test(String(old?.LTarget))) return [];
    const interpolated = old && now && /^$|\$\{/.test(String(now.Name)) ? { Name: old.Name } : {};
    return compareObjects(old ?? {}, { ...now, ...interpolated }, [...path, name], !old || !now);
  });
}
