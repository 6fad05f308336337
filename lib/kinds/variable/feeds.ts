import type { Survey } from "../../engine/kind.ts";
import type { Feed } from "../../folder/declared.ts";
import type { Entry } from "../../ledger/entry.ts";
import { unlessDenied } from "../../nomad/failure.ts";
import type { Found, VariableMemo } from "./live.ts";

export function versionOf({ from }: Feed, survey: Survey): string | undefined {
  return survey.kind(from)?.yields?.version(survey.entry(from));
}

/** Whether this plan gives the feeding object a new value. */
export function isRenewed({ from }: Feed, survey: Survey): boolean {
  const action = survey.planned(from)?.action;
  return action === "create" || action === "rotate";
}

export async function fedValue({ from }: Feed, survey: Survey): Promise<string | undefined> {
  const value = (await survey.kind(from)?.yields?.value(survey.entry(from), survey.cluster))?.reveal();
  survey.folder.masker.add(value ? [value] : []);
  return value;
}

/** What a fed key will hold, or null if that cannot be known before applying. */
export async function plannedValue(
  feed: Feed,
  found: Found | undefined,
  entry: Entry<VariableMemo> | undefined,
  survey: Survey,
): Promise<string | null> {
  const version = versionOf(feed, survey);
  // A value that is being renewed may be gone already, so it is not asked for.
  if (isRenewed(feed, survey) || !version) return null;
  const unmoved = entry?.memo?.fed?.[feed.key] === version && entry.index === found?.index;
  return (unmoved ? found.items?.[feed.key] : await unlessDenied(fedValue(feed, survey))) ?? null;
}
