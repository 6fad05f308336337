// The meta value that `redeploy_on` gives a job. It follows from the folder alone, so every checkout computes the same
// one, with or without the key. Any change to how it is computed redeploys every job that has it.
import { type Address, kindOf } from "../../core/address.ts";
import { isRecord } from "../../core/data.ts";
import { canonical, digestOf, slowDigestOf } from "../../core/digest.ts";
import { listOf } from "../../core/words.ts";
import type { PlanContext } from "../../engine/context.ts";
import { triggersOf } from "../../engine/redeploy.ts";
import { type DesiredObject, ownDigestOf } from "../../folder/desired.ts";
import type { Folder } from "../../folder/folder.ts";
import type { Source } from "../../folder/source.ts";
import type { Body } from "../../hcl/ast.ts";
import { parseHcl } from "../../hcl/parse.ts";
import type { Job } from "../../nomad/api/jobs.ts";
import type { VariableSpec } from "../variable/identify.ts";
import type { JobSpec } from "./identify.ts";
import { edited, type ParsedJob } from "./parse.ts";

const META_KEY = "hlx_redeploy_on";

/** Nomad replaces every allocation of a job whose meta changes, and runs a batch job again. */
export function withRedeployMeta(parsed: ParsedJob, address: Address, context: PlanContext): ParsedJob {
  const { folder, objects } = context.objects.get(address)?.home ?? context;
  const triggers = triggersOf(address, folder.config, objects);
  if (triggers.length === 0) return parsed;
  const value = metaValueOf(triggers, { ...context, folder });
  return edited(parsed, (job) => ({ ...job, Meta: { ...metaOf(job), [META_KEY]: value } }));
}

/** Says why the meta value is among a job's changes. */
export function redeployNotes(address: Address, wanted: Job, live: Job | undefined, context: PlanContext): string[] {
  const [before, after] = [live && metaOf(live)[META_KEY], metaOf(wanted)[META_KEY]];
  const named = triggersOf(address, context.folder.config, context.objects).map((each) => each.address);
  if (!live || named.length === 0 || before === after) return [];
  if (before === undefined) return ["It is redeployed once, because redeploy_on is new to it."];
  return [`It is redeployed for a change in what its redeploy_on names: ${listOf(named)}.`];
}

function metaOf({ Meta }: Job): Record<string, unknown> {
  return isRecord(Meta) ? Meta : {};
}

function metaValueOf(triggers: DesiredObject[], { folder, cluster }: PlanContext): string {
  const digest = digestOf(...triggers.flatMap((each) => [each.address, versionOf(each, folder)]));
  // Anyone with read-job sees the value. A variable whose file is not encrypted may hold a password all the same.
  const mayBeGuessed = triggers.some((each) => kindOf(each.address) === "variable" && !encryptedSources(each, folder));
  if (!mayBeGuessed) return digest;
  return cluster.once(`redeploy ${digest}`, () => slowDigestOf(digest, `${folder.config.project}/${META_KEY}`));
}

/** What stands for one version of an object. It never rests on decrypted content. */
function versionOf(object: DesiredObject, folder: Folder): string {
  const encrypted = encryptedSources(object, folder);
  const kind = kindOf(object.address);
  if (kind === "variable" && encrypted) return digestOf(...encrypted.map(withUnixEndings));
  if (kind === "variable") return canonical((object.spec as VariableSpec).items?.reveal() ?? {});
  const content = kind === "job" && !encrypted ? contentOfJob(object.spec as JobSpec) : undefined;
  return content ?? ownDigestOf(object);
}

/** The encrypted files that an object rests on, whether or not this run has opened them. */
function encryptedSources({ address, file }: DesiredObject, { declared }: Folder): Source[] | undefined {
  const asLoaded = declared.get(file) ?? [];
  const object = asLoaded.find((each) => each.address === address) ?? asLoaded.find((each) => each.encrypted?.guessed);
  return object?.encrypted?.sources;
}

function withUnixEndings({ stored }: Source): string {
  return Buffer.from(stored).toString("latin1").replaceAll("\r\n", "\n");
}

/** Undefined for a job whose text holds a secret, or comes out differently each time. */
function contentOfJob({ source, provenance, volatileTexts }: JobSpec): string | undefined {
  if (volatileTexts || provenance.reveal()) return undefined;
  const job = source.reveal();
  if (typeof job !== "string") return canonical(job);
  return job.startsWith("{") ? canonical(JSON.parse(job)) : canonical(withoutLayout(parseHcl(job)));
}

/** A comment or a change of alignment makes no new version of a job, so it must not run a migration. */
function withoutLayout({ attributes, blocks }: Body): unknown {
  const settings = attributes.map(({ name, expression, source }) => [
    name,
    source.slice(expression.start, expression.end),
  ]);
  return [Object.fromEntries(settings), blocks.map(({ type, labels, body }) => [type, labels, withoutLayout(body)])];
}
