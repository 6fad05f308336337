import { existsSync, mkdirSync, rmdirSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { type Address, matchesGlob } from "../core/address.ts";
import { mapLimited } from "../core/concurrency.ts";
import { HlxError } from "../core/error.ts";
import type { Finding } from "../core/finding.ts";
import { didYouMean, listOf } from "../core/words.ts";
import { defaultNamespaceOf } from "../folder/config.ts";
import { KINDS } from "../kinds/index.ts";
import { labelOf } from "../ledger/storage.ts";
import { Cluster } from "../nomad/cluster.ts";
import { isDenied, isOutage, unlessDenied } from "../nomad/failure.ts";
import type { Session } from "../project/session.ts";
import { Masker } from "../secrets/mask.ts";
import { readExisting } from "./existing.ts";
import type { Candidate, Recovered, Recovery } from "./importer.ts";
import { Names } from "./names.ts";
import { verifyRoundTrip } from "./round-trip.ts";
import { settingsFor, unselected } from "./settings.ts";
import { type Encrypted, writeFiles } from "./write.ts";

export interface Remark {
  address: Address;
  why: string;
}

export interface Imported {
  written: Address[];
  /** Objects that got no file. */
  leftOut: Remark[];
  /** What the files of written objects lack. */
  gaps: Remark[];
  /** How many objects the folder declared already. */
  declared: number;
  encrypted: Encrypted;
  findings: Finding[];
}

const PARTIAL: Finding = {
  severity: "warning",
  code: "import-partial",
  message:
    "This import may be partial: Nomad silently hides what the token may not see. ACL policies and roles were left " +
    "out, and objects of a project whose ledger is hidden were not.",
  hint: "Run it again with a management token. It adds only what is missing.",
};

/** Runs `work` with the folder in place, and takes back the folders that it made if they stay empty. */
export async function withFolder<T>(dir: string, work: () => Promise<T>): Promise<T> {
  const made: string[] = [];
  for (let path = resolve(dir); !existsSync(path); path = dirname(path)) made.push(path);
  if (made.length > 0) mkdirSync(dir, { recursive: true });
  try {
    return await work();
  } finally {
    try {
      for (const path of made) rmdirSync(path);
    } catch {
      // The folder is not empty, because the import wrote files into it.
    }
  }
}

/** Writes a file for each object that neither this folder nor another project manages. It only reads the cluster. */
export async function importCluster(session: Session, targets: string[] = []): Promise<Imported> {
  const { config, env } = session;
  const cluster = new Cluster(session.client);
  const { seesAll } = await cluster.identity();
  const existing = await readExisting(session);
  const importers = KINDS.flatMap(({ importer }) => importer ?? []);
  const lists = await Promise.all(importers.map((importer) => unlessDenied(importer.list(cluster))));
  const all = lists.flatMap((list = []) => list.sort((a, b) => (a.address < b.address ? -1 : 1)));
  const chosen = choose(all, targets);
  const undeclared = chosen.filter(({ address }) => !existing.declared.has(address));

  const defaultNamespace = defaultNamespaceOf(config, env) || "default";
  const names = new Names(config.dir);
  // Names are claimed before the first await, so that the same cluster always gives the same files.
  const outcomes = await mapLimited(undeclared, 16, async (candidate) => {
    const { address } = candidate;
    const owner = existing.holders.get(address)?.[0]?.id;
    if (owner)
      return {
        address,
        why: `Owned by project ${labelOf(owner)}. If that folder is lost, import with its --project to write it again.`,
      };
    return attempt(candidate, {
      stem: names.claim(candidate.place),
      defaultNamespace,
      named: targets.includes(address),
      verifyRoundTrip: (files) => verifyRoundTrip(config, defaultNamespace, address, files),
    });
  });
  const recovered = outcomes.filter((outcome) => "files" in outcome);
  const written = recovered.map(({ address }) => address);
  const registered = recovered.flatMap(({ address, registered }) => (registered ? address : []));
  const settings = settingsFor(config, registered);
  const declaring = recovered.map(({ files: [first] }) => first);
  const supporting = [...settings.files, ...recovered.flatMap(({ files }) => files.slice(1))];
  // A run that is cut short must not leave a job without its inputs, or a volume without its mode.
  const encrypted = await writeFiles(config.dir, declaring.length > 0 ? [supporting, declaring] : [], env);

  const covered = new Set([...existing.declared, ...written]);
  return {
    written,
    leftOut: outcomes.filter((outcome) => "why" in outcome),
    gaps: recovered.flatMap(({ address, gaps = [] }) => gaps.map((why) => ({ address, why }))),
    declared: chosen.length - undeclared.length,
    encrypted,
    findings: [
      ...(seesAll ? [] : [PARTIAL]),
      ...existing.findings,
      ...recovered.flatMap(({ findings = [] }) => findings),
      ...settings.findings,
      ...unselected(
        config,
        declaring.map(({ file }) => file),
      ),
      ...aboutToPurge(existing.owned.filter((address) => !covered.has(address))),
    ],
  };
}

function choose(all: Candidate[], targets: string[]): Candidate[] {
  const addresses = all.map(({ address }) => address);
  const unmatched = targets.find((glob) => !addresses.some((address) => matchesGlob(glob, address)));
  if (unmatched !== undefined) {
    const message = `Nothing that hlx can import matches "${unmatched}".${didYouMean(unmatched, addresses)}`;
    throw new HlxError("target-unmatched", message, {
      hint: "A target is a glob over addresses, such as 'job/default/web' or 'job/*'.",
    });
  }
  if (targets.length === 0) return all.filter(({ isUntouched }) => !isUntouched);
  return all.filter(({ address }) => targets.some((glob) => matchesGlob(glob, address)));
}

/** One object's trouble leaves out only that object. Trouble with the cluster as a whole ends the import. */
async function attempt(
  { address, recover }: Candidate,
  recovery: Recovery,
): Promise<Remark | (Recovered & { address: Address })> {
  try {
    const recovered = await recover(recovery);
    recovery.verifyRoundTrip(recovered.files);
    return { ...recovered, address };
  } catch (error) {
    if (!(error instanceof HlxError) || isOutage(error)) throw error;
    if (isDenied(error)) return { address, why: "The token may not read it." };
    // Nomad's refusals can quote the job.
    return { address, why: error.code === "left-out" ? error.message : new Masker().text(error.message) };
  }
}

function aboutToPurge(addresses: Address[]): Finding[] {
  if (addresses.length === 0) return [];
  return [
    {
      severity: "warning",
      code: "import-uncovered",
      message: `This project owns ${listOf(addresses)}, which no file declares. The next apply would purge that.`,
      hint: "Write the missing files, or keep each object with `hlx forget ADDRESS`.",
    },
  ];
}
