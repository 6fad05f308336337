import { pause } from "../../core/concurrency.ts";
import { printable } from "../../core/printable.ts";
import { shellQuoted } from "../../core/words.ts";
import type { Explanation } from "../../engine/wait.ts";
import { explainMount, isMountFailure } from "../../explain/mount.ts";
import type { Folder } from "../../folder/folder.ts";
import { tailStderr } from "../../nomad/api/job-state.ts";
import type { Allocation, Job } from "../../nomad/api/jobs.ts";
import { listVariablesUnder, readVariable, type VariableStub } from "../../nomad/api/variables.ts";
import type { Cluster } from "../../nomad/cluster.ts";
import { unlessDenied } from "../../nomad/failure.ts";
import { Masker } from "../../secrets/mask.ts";
import { HIDDEN } from "../../secrets/secret.ts";
import { secretTextsOf } from "./secrets/leaves.ts";
import { redactorOf, traceRunningJob } from "./secrets/running-job.ts";
import { readsSecrets } from "./secrets/task-secrets.ts";

const LOG_BYTES = 16_384;
const LOG_LINES = 10;
const LOG_LINE_LENGTH = 400;
const EVENTS = 4;
/** Nomad buffers a task's output, so its last words can reach the log after the news of its failure. */
const LOG_FLUSH_MS = 200;

/** Why an allocation failed: its tasks' last events, and the end of those logs that are safe to show. */
export async function explainFailure(
  cluster: Cluster,
  folder: Folder,
  job: Job,
  allocation: Allocation,
): Promise<Explanation> {
  await folder.learnSecrets();
  const leaves = await traceRunningJob(cluster, folder, job);
  const variables = await valuesOfVariables(cluster, job);
  const redactor = redactorOf(leaves, variables);
  const ownSecrets = new Masker();
  ownSecrets.add([...secretTextsOf(leaves), ...variables]);
  const maskedLines = (text: string): string[] =>
    folder.masker
      .text(ownSecrets.known(text))
      .trimEnd()
      .split("\n")
      .map((line) => `  ${line}`);

  const tasks = Object.entries(allocation.TaskStates ?? {});
  const setup = tasks
    .flatMap(([, { Events }]) => Events ?? [])
    .findLast(({ Type }) => Type === "Setup Failure")?.DisplayMessage;
  if (setup && isMountFailure(setup)) {
    const { cause, fix } = explainMount(setup);
    const words = setup.replace(/^[\s\S]*rpc error: code = \w+ desc = /, "");
    return {
      details: [
        `A volume could not be mounted on node ${printable(allocation.NodeName)}. The plugin said:`,
        ...maskedLines(words),
        `Likely cause: ${cause}`,
      ],
      hint: fix,
    };
  }

  const failed = tasks.filter(([, task]) => task.Failed || task.Restarts > 0);
  const scope = allocation.Namespace === "default" ? "" : `-namespace ${allocation.Namespace} `;
  const shortId = allocation.ID.slice(0, 8);
  const details: string[] = [];
  await pause(LOG_FLUSH_MS);
  for (const [name, { Events }] of (failed.length > 0 ? failed : tasks).slice(0, 2)) {
    const hasSecrets = readsSecrets(job, leaves, allocation.TaskGroup, name);
    const isNameSecret = leaves.some(({ isSecret, text }) => isSecret && text === name);
    const shownName = isNameSecret ? HIDDEN : printable(name);
    details.push(`Last events of task "${shownName}":`);
    for (const { Type, DisplayMessage } of (Events ?? []).slice(-EVENTS)) {
      const message = hasSecrets ? redactor.redact(DisplayMessage ?? "") : DisplayMessage;
      details.push(...maskedLines(printable(`${Type}: ${message}`)));
    }
    if (!Events?.some(({ Type }) => Type === "Started")) continue;

    // No search makes such a log safe: it can hold an old value, a part of one, or one in any encoding.
    if (hasSecrets && !folder.showLogs) {
      const command = `nomad alloc logs ${scope}-stderr ${shortId} ${isNameSecret ? "TASK" : shellWord(shownName)}`;
      details.push(`Its log is not shown, because the task reads secrets. Run \`${command}\`, or pass --show-logs.`);
      continue;
    }
    const log = await stderrOf(cluster, allocation, name);
    if (log === undefined) details.push("Its stderr could not be read.");
    if (!log?.trim()) continue;
    const end = maskedLines(log).slice(-LOG_LINES);
    details.push("End of its stderr:", ...end.map((line) => line.slice(0, LOG_LINE_LENGTH)));
  }
  return { details, hint: `Fix the job and apply again. \`nomad alloc status ${scope}${shortId}\` has more.` };
}

function shellWord(text: string): string {
  return /^[\w.-]+$/.test(text) ? text : shellQuoted(text);
}

async function stderrOf({ client }: Cluster, allocation: Allocation, task: string): Promise<string | undefined> {
  // The log is a help, and its absence must not hide the failure itself.
  const log = await tailStderr(client, allocation, task, LOG_BYTES).catch(() => undefined);
  if (log === undefined) return undefined;
  // A log that was cut loses its first line, because part of a secret would not be recognised there.
  return Buffer.byteLength(log) < LOG_BYTES ? log : log.slice(log.indexOf("\n") + 1 || log.length);
}

/** The values of the variables that the job may read, declared here or not, as far as the token may read them too. */
async function valuesOfVariables(cluster: Cluster, job: Job): Promise<string[]> {
  const text = JSON.stringify(job);
  const isOwnPath = (path: string): boolean => path === "nomad/jobs" || `${path}/`.startsWith(`nomad/jobs/${job.ID}/`);
  const mayBeRead = ({ Namespace, Path }: VariableStub): boolean =>
    text.includes(Path) || (Namespace === job.Namespace && isOwnPath(Path));
  // The list that the plan used lacks the variables that this run has made.
  const all = await unlessDenied(listVariablesUnder(cluster.client, "*", ""));
  const stubs = (all ?? []).filter(mayBeRead);
  const variables = await Promise.all(
    stubs.map(({ Namespace, Path }) =>
      unlessDenied(readVariable(cluster.client, { namespace: Namespace, name: Path })),
    ),
  );
  return variables.flatMap((variable) => Object.values(variable?.Items ?? {}));
}
