import { lstat, mkdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { type Address, kindOf, matchesGlob, scopeOf } from "../core/address.ts";
import { writeAtomically } from "../core/atomic-write.ts";
import { codeOf, HlxError } from "../core/error.ts";
import { type Finding, findingsOf, hasErrors } from "../core/finding.ts";
import { buildGraph } from "../engine/graph.ts";
import { addressesMatching } from "../engine/scope.ts";
import type { DesiredObject } from "../folder/desired.ts";
import type { Folder } from "../folder/folder.ts";
import { UNKNOWN_KIND } from "../folder/identify.ts";
import { KINDS } from "../kinds/index.ts";
import type { JobSpec } from "../kinds/job/identify.ts";
import { type PrintedJob, printJob } from "../kinds/job/print.ts";
import { objectsOf } from "../kinds/shared/common.ts";
import { presentable } from "./findings.ts";

export interface RenderOptions {
  /** Globs over addresses. Without any, every job is rendered. */
  targets?: string[];
  showSecrets?: boolean;
}

export interface JobRendering extends PrintedJob {
  address: Address;
}

/** The folder's jobs as they would be sent to Nomad's parser. There are none if any finding is an error. */
export async function renderJobs(
  folder: Folder,
  { targets = [], showSecrets }: RenderOptions,
): Promise<{ jobs: JobRendering[]; findings: Finding[] }> {
  const isTargeted = (address: Address): boolean =>
    targets.length === 0 || targets.some((glob) => matchesGlob(glob, address));
  const { objects, failures } = await openJobs(folder, isTargeted);
  const graph = buildGraph(objects, KINDS, folder.config);
  const findings = presentable([...folder.findings, ...failures, ...graph.findings], folder);
  if (hasErrors(findings)) return { jobs: [], findings };

  const all = objectsOf<JobSpec>("job", graph.objects.values());
  for (const glob of targets)
    addressesMatching(
      glob,
      all.map(({ address }) => address),
    );
  const chosen = all.filter(({ address, encrypted }) => !encrypted && isTargeted(address));
  const masker = showSecrets ? undefined : folder.masker;
  const jobs = chosen.map(({ address, spec }) => ({ address, ...printJob(spec, masker) }));
  return { jobs: jobs.sort((a, b) => (a.address < b.address ? -1 : 1)), findings };
}

/** Decrypts only the files that a wanted job may rest on. */
async function openJobs(
  folder: Folder,
  isTargeted: (address: Address) => boolean,
): Promise<{ objects: DesiredObject[]; failures: Finding[] }> {
  const mayBeWanted = ({ address, encrypted }: DesiredObject): boolean =>
    encrypted !== undefined &&
    ["job", UNKNOWN_KIND].includes(kindOf(address)) &&
    (encrypted.guessed === true || isTargeted(address));
  const objects: DesiredObject[] = [];
  const failures: Finding[] = [];
  for (const [file, declared] of folder.declared) {
    try {
      objects.push(...(declared.some(mayBeWanted) ? await folder.open(file) : declared));
    } catch (error) {
      failures.push(...findingsOf(error, { file }));
    }
  }
  return { objects, failures };
}

/** Writes each job to `NAMESPACE/NAME.nomad.hcl` under `dir`. With `isPrivate`, only their owner may read the files. */
export async function writeJobs(jobs: JobRendering[], dir: string, isPrivate: boolean): Promise<void> {
  for (const { address, text, format } of jobs) {
    const { namespace, name } = scopeOf(address);
    // A job's name may hold anything, and must not choose where its file goes.
    const path = join(dir, namespace, `${name.replace(/[%/\\\p{Cc}]/gu, encodeURIComponent)}.nomad.${format}`);
    await refuseLink(dirname(path));
    await refuseLink(path);
    await mkdir(dirname(path), { recursive: true }).catch((cause: unknown) => {
      const hint = "Check that --out names a folder that can be written.";
      throw new HlxError("write-failed", `Cannot create ${dirname(path)} (${codeOf(cause)}).`, { hint, cause });
    });
    await writeAtomically(path, text, { mode: isPrivate ? 0o600 : undefined });
  }
}

/** The output folder may be part of a pull request too. */
async function refuseLink(path: string): Promise<void> {
  if (!(await lstat(path).catch(() => undefined))?.isSymbolicLink()) return;
  throw new HlxError("write-failed", `${path} is a symlink, which hlx will not write through.`, {
    hint: "Delete it, or give --out another folder.",
  });
}
