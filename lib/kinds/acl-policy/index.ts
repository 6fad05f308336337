import { nameOf } from "../../core/address.ts";
import { digestOf } from "../../core/digest.ts";
import { HlxError } from "../../core/error.ts";
import type { DesiredObject, LoadContext, Loader } from "../../folder/desired.ts";
import type { Fields } from "../../folder/fields.ts";
import { plainName, type Source } from "../../folder/source.ts";
import type { AclPolicy } from "../../nomad/api/acl.ts";
import { deletePolicy, listPolicies, putPolicy, readPolicy } from "../../nomad/api/acl.ts";
import { meaningOf, parseRules, RULE_TYPES, rulesTree } from "../../nomad/policy.ts";
import { Rights, readRights } from "../../nomad/rights.ts";
import { type KindDefinition, MANAGEMENT_ONLY } from "../definition.ts";
import type { JobOutline, TaskOutline } from "../job/outline.ts";
import { listAsManager, readBlocks, refuseOwn } from "../shared/acl.ts";
import { checkName } from "../shared/common.ts";
import { fieldDiff, valueDiff } from "../shared/diff.ts";
import { listingOf, plainSync } from "../shared/plain.ts";
import { checkRules, grantsAnything, isForeign } from "./rules.ts";

export interface PolicySpec extends Omit<AclPolicy, "ModifyIndex"> {
  /** From a file of rules alone, which says nothing of the description or of a job. Those stay as they are. */
  bare?: boolean;
}

const RULE = new RegExp(`^\\s*(${RULE_TYPES.join("|")})\\s*("[^"]*"\\s*)?=?\\s*\\{`, "m");

/** A file of rules alone, as `nomad acl policy apply` takes it. The policy is named after the file. */
function identifyBare(source: Source): DesiredObject<PolicySpec>[] | undefined {
  const bySuffix = source.name.endsWith(".policy.hcl");
  if (!bySuffix && !(source.name.endsWith(".hcl") && source.isUnder(/^(acl|policies)$/i))) return undefined;
  if (!source.mentions(RULE)) return undefined;
  const tree = rulesTree(source.text());
  if (isForeign(tree) || !(bySuffix || grantsAnything(tree))) return undefined;
  const Name = plainName(source.file).replace(/(\.policy)?\.hcl$/i, "");
  checkName("a policy", Name);
  checkRules(source.text());
  const spec = { Name, Description: "", Rules: source.text(), bare: true };
  return [
    { address: `acl_policy/${Name}`, file: source.file, digest: digestOf(source.digested), spec, dependencies: [] },
  ];
}

function decode(
  fields: Fields,
  Name: string,
  encrypted: boolean,
  { namespace }: LoadContext,
): Pick<DesiredObject<PolicySpec>, "spec" | "dependencies" | "provides"> {
  checkName("a policy", Name, fields.tree.line);
  const Rules = fields.required("rules").replace(/^\uFEFF/, "");
  try {
    if (!encrypted && Rules) checkRules(Rules);
  } catch (error) {
    if (!(error instanceof HlxError)) throw error;
    fields.fault(
      `In the rules${error.place.line ? `, at their line ${error.place.line}` : ""}: ${error.message}`,
      "rules",
      error.hint,
    );
  }
  const job = fields.block("job_acl");
  const JobACL = job && {
    Namespace: job.string("namespace") ?? namespace,
    JobID: job.string("job_id") ?? "",
    Group: job.string("group") ?? "",
    Task: job.string("task") ?? "",
  };
  const lacksGroup = JobACL?.Task && !JobACL.Group;
  const lacksJob = JobACL?.Group && !JobACL.JobID;
  if (lacksGroup || lacksJob) job?.fault("task needs group, and group needs job_id.");
  const spec = { Name, Description: fields.string("description") ?? "", Rules, JobACL };
  return { spec, dependencies: [], provides: JobACL && [`grant/${JobACL.Namespace}/${JobACL.JobID}`] };
}

function bodyOf({ bare, ...spec }: PolicySpec, stored: AclPolicy | undefined): PolicySpec {
  return bare && stored ? { ...spec, Description: stored.Description, JobACL: stored.JobACL } : spec;
}

/** Rules in a form that ignores layout and comments. Those that do not parse are compared as text. */
function meaning(rules: string): string {
  try {
    return meaningOf(parseRules(rules));
  } catch (error) {
    if (error instanceof HlxError) return rules;
    throw error;
  }
}

function view({ Description, JobACL, Rules }: PolicySpec): { Rules: string; Description: string; JobACL: unknown } {
  return { Description, JobACL, Rules: meaning(Rules) };
}

const loader: Loader<PolicySpec> = {
  files: /\.hcl$/i,
  sharesFiles: true,
  identify: (source, context) =>
    readBlocks("acl_policy", source, context, (fields, name, encrypted) => decode(fields, name, encrypted, context)) ??
    identifyBare(source),
};

const sync = plainSync<PolicySpec, AclPolicy>({
  list: (cluster) =>
    listAsManager(cluster, async () => {
      const stubs = await listPolicies(cluster);
      return listingOf("acl_policy", stubs, ({ Name }) => Name);
    }),

  read: readPolicy,
  wanted: (spec, stored) => view(bodyOf(spec, stored)),
  found: view,
  asSpec: (stored) => stored,

  diff(spec, stored, { folder: { masker } }) {
    const { Rules: before, ...old } = stored ? view(stored) : { Rules: undefined };
    const { Rules: after, ...now } = view(bodyOf(spec, stored));
    const asLines = (rules: string | undefined): string | undefined => rules && `${rules.trimEnd()}\n`;
    return [
      ...valueDiff(old, now, masker),
      ...(before === after ? [] : [fieldDiff(["Rules"], asLines(stored?.Rules), asLines(spec.Rules), masker)]),
    ];
  },

  async refusal({ JobACL }, _stored, { cluster }) {
    if (JobACL && !JobACL.JobID) await cluster.requireSupport("namespace-wide-job-acl");
    return undefined;
  },

  put: (client, spec, stored) => putPolicy(client, bodyOf(spec, stored)),
  delete: (client, { Name }) => deletePolicy(client, Name),
  explainDenial: async (address, cluster) =>
    (await readRights(cluster)).policies.includes(nameOf(address)) ? refuseOwn(address) : undefined,
});

/** What the policies attached to a job give one of its tasks. */
export function workloadRights(policies: PolicySpec[], { id, namespace }: JobOutline, task: TaskOutline): Rights {
  const applies = ({ JobACL: to }: PolicySpec): boolean =>
    to?.Namespace === namespace &&
    [id, ""].includes(to.JobID) &&
    [task.group, ""].includes(to.Group) &&
    [task.name, ""].includes(to.Task);
  return new Rights(policies.filter(applies).flatMap(({ Rules }) => parseRules(Rules)));
}

export const aclPolicy: KindDefinition<PolicySpec> = {
  name: "acl_policy",
  isNamespaced: false,
  needsNode: false,
  loader,
  sync,
  health: null,
  rights: MANAGEMENT_ONLY,
  importer: {
    noun: ["policy", "policies"],
    list: async (cluster) => (await import("./import.ts")).importPolicies(cluster),
  },
  watchedList: null,
};
