import { type Address, kindOf, matchesGlob } from "../core/address.ts";
import type { Finding } from "../core/finding.ts";
import { listOf } from "../core/words.ts";
import { CONFIG_FILE, rulesFor } from "../folder/config.ts";
import type { Planning } from "./planning.ts";
import type { Step } from "./step.ts";

/** Adds a health check for each unchanged object that is not known to be healthy, and for each that a write restarts. */
export async function planHealthChecks(planning: Planning): Promise<void> {
  const { builder, entries, kinds, context } = planning;
  const { unattended } = context.options;

  // One that is left alone may be a canary, which must go on holding back its dependants.
  for (const address of [...builder.unchanged.keys(), ...builder.leftAlone.map((each) => each.address)]) {
    // Cron never repeats what has failed: it would rerun a broken migration every few minutes.
    if (entries.get(address)?.health) builder.awaitHealth(address, "unsettled", { retry: !unattended });
  }

  const unchanged = Map.groupBy(builder.unchanged.keys(), kindOf);
  for (const kind of kinds) {
    const addresses = unchanged.get(kind.name);
    const found = addresses && (await kind.health?.findUnhealthy?.(addresses, context));
    for (const unhealthy of found ?? []) {
      const { address, isRecovering, neverWorked } = unhealthy;
      builder.unhealthy.push(unhealthy);
      if (unattended && isRecovering) continue;
      const wasTried = neverWorked || entries.get(address)?.health !== undefined;
      builder.awaitHealth(address, "unsettled", { retry: !(unattended && wasTried) });
    }
  }

  for (const step of [...builder.steps.values()]) {
    if (step.type !== "write") continue;
    for (const address of step.write.restartsObjects ?? []) {
      // A new value is a new attempt, so even cron brings back a reader that the old value killed.
      const retry = entries.get(address)?.health === "failed" && planning.scope.covers(address);
      if (!context.options.detach) builder.awaitHealth(address, "restart", { retry });
    }
  }
}

/** Without waiting, `depends_on` still orders the writes, but cannot keep one back until another is healthy. */
export function ignoredDependencies(steps: readonly Step[], { context }: Planning): Finding[] {
  if (!context.options.detach) return [];
  const isUnwatched = (step: Step): boolean => step.type === "health" || (step.type === "write" && step.watched);
  const unwatched = steps.filter(isUnwatched).map(({ address }) => address);
  return steps.flatMap(({ type, address }): Finding[] => {
    const rules = type === "write" ? rulesFor(context.folder.config, address) : [];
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
