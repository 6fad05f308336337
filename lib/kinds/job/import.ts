import { HlxError } from "../../core/error.ts";
import type { Finding } from "../../core/finding.ts";
import { listOf } from "../../core/words.ts";
import {
  type Candidate,
  checkReachable,
  leftOut,
  placeIn,
  type Recovered,
  type Recovery,
  stillThere,
} from "../../import/importer.ts";
import { secretLooking } from "../../import/secret-looking.ts";
import { askPlan, type Job, listJobs, readJob } from "../../nomad/api/jobs.ts";
import type { Cluster } from "../../nomad/cluster.ts";
import { isOutage } from "../../nomad/failure.ts";
import { changesTo } from "./equality.ts";
import type { JobSpec } from "./identify.ts";
import { faithfulJob, tidyJobs } from "./import-json.ts";
import { readSubmission, submittedFiles } from "./import-source.ts";
import { parseJob } from "./parse.ts";
import { cannotPlan } from "./preview.ts";
import { keepScaledCounts, runsOnce, stringsIn } from "./shape.ts";

const STALE = "The submitted HCL: it reads files, or no longer gives the live job. JSON was written instead.";
const UNCHECKED = "The submitted HCL: the token may not plan jobs, so it was not checked. JSON was written instead.";

export async function importJobs(cluster: Cluster): Promise<Candidate[]> {
  const stubs = (await listJobs(cluster)).filter(({ ParentID }) => !ParentID);
  return stubs.map(({ Namespace: namespace, ID: name }) => ({
    address: `job/${namespace}/${name}`,
    place: placeIn("jobs", namespace, name),
    async recover(recovery) {
      checkReachable(`job/${namespace}/${name}`);
      const live = stillThere(await readJob(cluster.client, { namespace, name }));
      if (live.Stop) throw leftOut("Stopped, and an apply would start it.");
      if (runsOnce(live) && !recovery.named) {
        throw leftOut(
          "A batch job that runs once. If Nomad collected it before the first apply, that would run it again. " +
            "To import it anyway, give its whole address to --target.",
        );
      }
      return recoverJob(cluster, live, recovery);
    },
  }));
}

async function recoverJob(cluster: Cluster, live: Job, recovery: Recovery): Promise<Recovered> {
  const differences = async (files: Recovered["files"]): Promise<string[]> => {
    const parsed = await parseJob(cluster, recovery.verifyRoundTrip(files).spec as JobSpec);
    const plan = await askPlan(cluster.client, keepScaledCounts(parsed.asWritten, live), true);
    return (await changesTo(cluster, live, parsed, { plan })).map(({ path }) => path.at(-1) ?? "");
  };
  const fits = async (files: Recovered["files"]): Promise<boolean> => {
    try {
      return (await differences(files)).length === 0;
    } catch (error) {
      if (!(error instanceof HlxError) || isOutage(error) || cannotPlan(error)) throw error;
      return false;
    }
  };
  const asJson = (job: Job): Recovered["files"] => [
    { file: `${recovery.stem}.nomad.json`, text: `${JSON.stringify({ Job: job }, null, 2)}\n` },
  ];
  const faithful = faithfulJob(live);
  const secrets = secretLooking(stringsIn(faithful));
  const submission = await readSubmission(cluster, live);
  const json = (job: Job, gap: string): Recovered => {
    const files = asJson(job);
    return { files, gaps: submission && [gap], findings: inTheClear(files, secrets) };
  };

  try {
    const submitted = submission && submittedFiles(submission, live, secrets, recovery);
    if (submitted && (await fits(submitted.files)))
      return { files: submitted.files, findings: inTheClear(submitted.files, submitted.exposed) };
    for (const job of await tidyJobs(cluster, faithful)) if (await fits(asJson(job))) return json(job, STALE);
    const changed = await differences(asJson(faithful));
    if (changed.length > 0) throw leftOut(`Nomad would change its ${listOf(changed)} if it were submitted again.`);
    return json(faithful, STALE);
  } catch (error) {
    if (!cannotPlan(error)) throw error;
    return json(faithful, UNCHECKED);
  }
}

function inTheClear([{ file }]: Recovered["files"], secrets: [name: string, text: string][]): Finding[] {
  if (secrets.length === 0) return [];
  const names = listOf([...new Set(secrets.map(([name]) => name))]);
  return [
    {
      severity: "warning",
      code: "secret-in-job",
      file,
      message: `This job seems to hold a secret in the clear, in ${names}.`,
      hint: "Look before you commit it. Move the value to a variable, or run `hlx secret encrypt` on the file.",
    },
  ];
}
