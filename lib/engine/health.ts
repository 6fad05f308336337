import { type Address, kindOf, matchesGlob } from "../core/address.ts";
import type { Finding } from "../core/finding.ts";
import { listOf } from "../core/words.ts";
import { CONFIG_FILE, rulesFor } from "../folder/config.ts";
import type { Planning } from "./planning.ts";
import type { Step } from "./step.ts";

/** Adds a health check for each unchanged object that is not known to be healthy, and for each that a write restarts. */
export async function planHealthChecks(planning: Planning): Promise<void> {
  const { draft, entries, kinds, survey } = planning;
  const { unattended } = survey.options;

  for (const address of draft.unchanged.keys()) {
    // Cron never repeats what has failed: it would rerun a broken migration every few minutes.
    if (entries.get(address)?.health) draft.awaitHealth(address, "unsettled", { retry: !unattended });
  }

  const unchanged = Map.groupBy(draft.unchanged.keys(), kindOf);
  for (const kind of kinds) {
    const addresses = unchanged.get(kind.name);
    const found = addresses && (await kind.findUnhealthy?.(addresses, survey));
    for (const unhealthy of found ?? []) {
      const { address, isRecovering } = unhealthy;
      draft.unhealthy.push(unhealthy);
      const wasTried = entries.get(address)?.health !== undefined;
      const isLeftAlone = unattended && (wasTried || isRecovering);
      if (!isLeftAlone) draft.awaitHealth(address, "unsettled", { retry: true });
    }
  }

  for (const step of [...draft.steps.values()]) {
    if (step.type !== "write") continue;
    for (const address of step.proposal.restartsObjects ?? []) {
      // A new value is a new attempt, so even cron brings back a reader that the old value killed.
      const retry = entries.get(address)?.health === "failed" && planning.scope.covers(address);
      if (!survey.options.detach) draft.awaitHealth(address, "restart", { retry });
    }
  }
}

/** Without waiting, `depends_on` still orders the writes, but cannot keep one back until another is healthy. */
export function ignoredDependencies(steps: readonly Step[], { survey }: Planning): Finding[] {
  if (!survey.options.detach) return [];
  const isUnwatched = (step: Step): boolean => step.type === "health" || (step.type === "write" && step.watched);
  const unwatched = steps.filter(isUnwatched).map(({ address }) => address);
  return steps.flatMap(({ type, address }): Finding[] => {
    const rules = type === "write" ? rulesFor(survey.folder.config, address) : [];
    const globs = rules.flatMap(({ dependsOn }) => dependsOn);
    const isNamed = (other: Address): boolean => other !== address && globs.some((glob) => matchesGlob(glob, other));
    const ignored = globs.length > 0 ? unwatched.filter(isNamed) : [];
    if (ignored.length === 0) return [];
    return [
      {
        severity: "warning",
        code: "depends-on-ignored",
        address,
        file: CONFIG_FILE,
        line: rules.find(({ dependsOn }) => dependsOn.length > 0)?.line,
        message: `With --detach, ${address} is written without waiting for ${listOf(ignored)}, which its depends_on names.`,
        hint: "Leave out --detach to wait until those are healthy.",
      },
    ];
  });
}
