import { type Address, kindOf, scopeOf } from "../core/address.ts";
import { didYouMean } from "../core/words.ts";
import type { VariableRead } from "../kinds/job/outline.ts";
import { formatOf } from "../kinds/variable/file.ts";
import { listVariables } from "../nomad/api/variables.ts";
import { unlessDenied } from "../nomad/failure.ts";
import { about, type Check } from "./check.ts";

/** A task whose template reads a variable that does not exist never starts. */
export const variableMissing: Check = async ({ jobs, graph, context, folder }) => {
  const addressOf = ({ namespace, path }: VariableRead): Address => `variable/${namespace}/${path}`;
  const isUnmet = (read: VariableRead): boolean => read.how === "value" && !graph.objects.has(addressOf(read));
  const waiting = jobs.filter(({ spec }) => spec.outline.reads.some(isUnmet));
  const unmet = waiting.flatMap((job) => {
    const firstReads = new Map<Address, VariableRead>();
    for (const read of job.spec.outline.reads.filter(isUnmet)) firstReads.getOrInsert(addressOf(read), read);
    return [...firstReads].map(([address, read]) => ({ job, read, address }));
  });
  if (unmet.length === 0) return [];
  // A variable file that did not load has its own error, and may be the one that declares what is missing.
  if (folder.findings.some(({ severity, file }) => severity === "error" && file && formatOf(file))) return [];
  const variables = [...graph.objects.values()].filter(({ address }) => kindOf(address) === "variable");
  // So may a file that is still encrypted.
  if (variables.some(({ encrypted }) => encrypted?.guessed)) return [];
  // A narrow token's list may leave the variable out, so with such a token only a likely typo is reported.
  const isListPartial = context?.seesAll === false;
  const live = new Set(
    context &&
      (await unlessDenied(listVariables(context.cluster)))?.map(
        ({ Namespace, Path }) => `variable/${Namespace}/${Path}`,
      ),
  );
  return unmet
    .filter(({ address }) => !live.has(address) || context?.toPurge.has(address))
    .flatMap(({ job, read, address }) => {
      const scopes = variables.map((each) => scopeOf(each.address));
      const elsewhere = scopes.find(({ name }) => name === read.path);
      const suggestion = elsewhere
        ? ` The folder has it in namespace "${elsewhere.namespace}".`
        : didYouMean(
            read.path,
            scopes.map(({ name }) => name),
          );
      if (isListPartial && !suggestion) return [];
      const why = live.has(address)
        ? "which this plan purges"
        : `which no file provides${context && !isListPartial ? " and the cluster does not have" : ""}`;
      return about(job, "warning", "variable-missing", {
        line: read.line,
        message: `Task "${read.task.name}" reads variable ${read.path}, ${why}.${suggestion}`,
        hint: `The task waits until it exists. Add variables/${read.path}.yaml${read.namespace === "default" ? "" : `, with namespace: ${read.namespace}`}.`,
      });
    });
};
