import { pause } from "../../core/concurrency.ts";
import type { Explanation } from "../../engine/wait.ts";
import { explainMount, isMountFailure } from "../../explain/mount.ts";
import type { Folder } from "../../folder/folder.ts";
import type { Allocation, Job } from "../../nomad/api/jobs.ts";
import { listVariables, readVariable, type VariableStub } from "../../nomad/api/variables.ts";
import type { Cluster } from "../../nomad/cluster.ts";
import { unlessDenied } from "../../nomad/failure.ts";

const LOG_BYTES = 16_384;
const LOG_LINES = 10;
const EVENTS = 4;
/** Nomad buffers a task's output, so its last words can reach the log after the news of its failure. */
const LOG_FLUSH_MS = 200;

/** Why an allocation failed: its tasks' last events, and the end of their logs. */
export async function explainFailure(
  cluster: Cluster,
  folder: Folder,
  job: Job,
  allocation: Allocation,
): Promise<Explanation> {
  const tasks = Object.entries(allocation.TaskStates ?? {});
  const setup = tasks
    .flatMap(([, { Events }]) => Events ?? [])
    .findLast(({ Type }) => Type === "Setup Failure")?.DisplayMessage;
  const mayShowLogs = await learnVariables(cluster, folder, job);
  const indented = (text: string): string[] =>
    folder.masker
      .text(text)
      .trimEnd()
      .split("\n")
      .map((line) => `  ${line}`);
  if (setup && isMountFailure(setup)) {
    const { cause, fix } = explainMount(setup);
    const words = setup.replace(/^[\s\S]*rpc error: code = \w+ desc = /, "");
    return {
      details: [
        `A volume could not be mounted on node ${allocation.NodeName}. The plugin said:`,
        ...indented(words),
        `Likely cause: ${cause}`,
      ],
      hint: fix,
    };
  }

  const failed = tasks.filter(([, task]) => task.Failed || task.Restarts > 0);
  const details: string[] = [];
  await pause(LOG_FLUSH_MS);
  for (const [name, { Events }] of (failed.length > 0 ? failed : tasks).slice(0, 2)) {
    const events = (Events ?? []).slice(-EVENTS).map(({ Type, DisplayMessage }) => `${Type}: ${DisplayMessage}`);
    details.push(`Last events of task "${name}":`, ...indented(events.join("\n")));
    if (!Events?.some(({ Type }) => Type === "Started")) continue;
    const log = mayShowLogs ? await stderrOf(cluster, allocation, name) : undefined;
    if (!mayShowLogs)
      details.push("Its stderr is not shown: it may hold variables that the token cannot read to mask.");
    else if (log === undefined) details.push("Its stderr could not be read.");
    else if (log.trim())
      details.push(
        "End of its stderr:",
        ...indented(log)
          .slice(-LOG_LINES)
          .map((line) => line.slice(0, 400)),
      );
  }
  const scope = allocation.Namespace === "default" ? "" : `-namespace ${allocation.Namespace} `;
  return {
    details,
    hint: `Fix the job and apply again. \`nomad alloc status ${scope}${allocation.ID.slice(0, 8)}\` has more.`,
  };
}

async function stderrOf({ client }: Cluster, { ID, Namespace }: Allocation, task: string): Promise<string | undefined> {
  const query = { namespace: Namespace, task, type: "stderr", plain: true, origin: "end", offset: LOG_BYTES };
  const log = await client
    .send<string>({ method: "GET", path: `/v1/client/fs/logs/${ID}`, query, text: true, repeatable: true })
    .then(
      ({ value }) => value,
      // The log is a help, and its absence must not hide the failure itself.
      () => undefined,
    );
  if (log === undefined) return undefined;
  // A secret that the cut went through would no longer be recognised.
  return Buffer.byteLength(log) < LOG_BYTES ? log : log.slice(log.indexOf("\n") + 1 || log.length);
}

/** A task may print any variable that it reads, declared here or not. False if one of them could not be learnt. */
async function learnVariables(cluster: Cluster, folder: Folder, job: Job): Promise<boolean> {
  await folder.learnSecrets();
  const text = JSON.stringify(job);
  const mayBeRead = ({ Namespace, Path }: VariableStub): boolean =>
    text.includes(Path) ||
    (Namespace === job.Namespace && (Path === "nomad/jobs" || `${Path}/`.startsWith(`nomad/jobs/${job.ID}/`)));
  const stubs = (await listVariables(cluster)).filter(mayBeRead);
  const variables = await Promise.all(
    stubs.map(({ Namespace, Path }) =>
      unlessDenied(
        readVariable(cluster.client, { namespace: Namespace, name: Path }).then((found) => found?.Items ?? {}),
      ),
    ),
  );
  for (const items of variables) folder.masker.add(Object.values(items ?? {}));
  return variables.every(Boolean);
}
