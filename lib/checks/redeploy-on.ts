import { type Address, kindOf, matchesGlob } from "../core/address.ts";
import { type Finding, hasErrors } from "../core/finding.ts";
import { didYouMean } from "../core/words.ts";
import { CONFIG_FILE, type ResourceRule } from "../folder/config.ts";
import type { Check, CheckInput } from "./check.ts";

/** A `redeploy_on` that loses sight of an object by accident would redeploy its job for nothing. */
export const redeployOn: Check = (input) =>
  input.folder.config.resources.flatMap((rule) => (rule.redeployOn.length > 0 ? checkRule(rule, input) : []));

function checkRule(rule: ResourceRule, input: CheckInput): Finding[] {
  const { graph } = input;
  const subjects = [...graph.objects.keys()].filter((address) => matchesGlob(rule.glob, address));
  const jobs = subjects.filter((address) => kindOf(address) === "job");
  if (subjects.length > 0 && jobs.length === 0) {
    const message = `Only a job can be redeployed, and resource "${rule.glob}" matches none.`;
    const hint = "Put redeploy_on in the job's resource block, and name the other object in its list.";
    return [{ severity: "error", code: "redeploy-on", file: CONFIG_FILE, line: rule.line, message, hint }];
  }
  return jobs.flatMap((job) => rule.redeployOn.flatMap((glob) => checkGlob(glob, job, rule, input)));
}

function checkGlob(glob: string, job: Address, { line }: ResourceRule, { graph, folder }: CheckInput): Finding[] {
  const about = { code: "redeploy-on", address: job, file: CONFIG_FILE, line } as const;
  const others = [...graph.objects.keys()].filter((address) => address !== job);
  const isExact = graph.objects.has(glob);
  if (!isExact && hasErrors(folder.findings)) {
    const message = `${job} is left as it is: a file with errors may declare something that its redeploy_on "${glob}" names.`;
    return [{ ...about, severity: "error", message, hint: "Fix the other errors first." }];
  }
  if (others.some((address) => matchesGlob(glob, address))) return [];

  const mayBeEncrypted = [...graph.objects.values()].some(({ encrypted }) => encrypted?.guessed);
  const message = `redeploy_on "${glob}" of ${job} matches no other object in the folder.${didYouMean(glob, others)}`;
  return [
    { ...about, severity: mayBeEncrypted ? "warning" : "error", message, hint: "`hlx graph` lists every address." },
  ];
}
