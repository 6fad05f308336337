import { type Address, nameOf } from "../../core/address.ts";
import { digestOf } from "../../core/digest.ts";
import { HlxError } from "../../core/error.ts";
import type { ApplyContext, PlanContext, RunContext } from "../../engine/context.ts";
import type { Sync } from "../../engine/kind.ts";
import type { DesiredObject, Loader } from "../../folder/desired.ts";
import type { AclBindingRule } from "../../nomad/api/acl.ts";
import {
  type BindingRuleSpec,
  createBindingRule,
  deleteBindingRule,
  listBindingRules,
  readBindingRule,
  updateBindingRule,
} from "../../nomad/api/binding-rules.ts";
import type { Client } from "../../nomad/client.ts";
import { isOutage } from "../../nomad/failure.ts";
import { type KindDefinition, MANAGEMENT_ONLY } from "../definition.ts";
import { listAsManager, readBlocks } from "../shared/acl.ts";
import { objectsOf } from "../shared/common.ts";
import { INTERIM_DESCRIPTION, plainSync } from "../shared/plain.ts";

/** A rule has no name in Nomad. It is known by its ID, or before that by what it binds. */
interface RuleMemo {
  id?: string;
  content: string;
  /** A write is under way that may replace the rule with a new one, which has `content`. */
  replacing?: true;
}

/** A digest of what a rule binds. */
function contentOf({ AuthMethod, Selector, BindType, BindName }: BindingRuleSpec): string {
  return digestOf(AuthMethod, Selector, BindType, BindName);
}

function view({ Description, AuthMethod, Selector, BindType, BindName }: BindingRuleSpec): unknown {
  return {
    description: Description,
    auth_method: AuthMethod,
    selector: Selector,
    bind_type: BindType,
    bind_name: BindName,
  };
}

function memoOf(address: Address, context: PlanContext | ApplyContext): RuleMemo | undefined {
  const entry = "current" in context ? context.current(address) : context.recorded(address);
  return entry?.memo as RuleMemo | undefined;
}

function declaredRules({ objects }: RunContext): DesiredObject<BindingRuleSpec>[] {
  return objectsOf<BindingRuleSpec>("acl_binding_rule", objects.values());
}

/** The oldest rule with one of these contents. It skips the rules whose IDs the ledger has for a declared block. */
async function findByContent(
  client: Client,
  contents: string[],
  context: PlanContext | ApplyContext,
): Promise<AclBindingRule | undefined> {
  if (contents.length === 0) return undefined;
  const recordedIds = new Set(declaredRules(context).map(({ address }) => memoOf(address, context)?.id));
  const stubs = (await listBindingRules(client)).filter(({ ID }) => !recordedIds.has(ID));
  const rules = await Promise.all(
    stubs.sort((a, b) => a.CreateIndex - b.CreateIndex).map(({ ID }) => readBindingRule(client, ID)),
  );
  return rules.find((rule) => rule && contents.includes(contentOf(rule)));
}

async function read(
  client: Client,
  name: string,
  context: PlanContext | ApplyContext,
): Promise<AclBindingRule | undefined> {
  const address = `acl_binding_rule/${name}`;
  const memo = memoOf(address, context);
  const spec = context.objects.get(address)?.spec as BindingRuleSpec | undefined;
  const known = memo?.id ? await readBindingRule(client, memo.id) : undefined;
  if (known) return known;
  const contents = spec ? [contentOf(spec)] : [];
  // Only an interrupted write can have left a rule under an unrecorded ID. Any other look-alike is not this project's.
  if (memo && (!memo.id || memo.replacing)) contents.push(memo.content);
  return findByContent(client, contents, context);
}

async function remove(client: Client, { ID }: AclBindingRule): Promise<void> {
  try {
    await deleteBindingRule(client, ID);
  } catch (error) {
    // Deleting twice, after a lost reply, is an error too.
    if (await readBindingRule(client, ID)) throw error;
  }
}

/** Nomad can neither move a rule to another method nor clear its bind_name, so such a rule is made anew. */
function canUpdate(stored: AclBindingRule, spec: BindingRuleSpec): boolean {
  return stored.AuthMethod === spec.AuthMethod && Boolean(spec.BindName || !stored.BindName);
}

const loader: Loader<BindingRuleSpec> = {
  files: /\.hcl$/i,
  sharesFiles: true,

  identify: (source, context) =>
    readBlocks("acl_binding_rule", source, context, (fields) => {
      if (!fields.has("bind_type")) fields.fault("bind_type is required.");
      const BindType = fields.oneOf("bind_type", ["role", "policy", "management"]) ?? "";
      const spec = {
        Description: fields.string("description") ?? "",
        AuthMethod: fields.required("auth_method"),
        Selector: fields.string("selector") ?? "",
        BindType,
        BindName: BindType === "management" ? "" : fields.required("bind_name"),
      };
      // A name with ${…} in it is filled in at each login.
      const bound =
        spec.BindName && !spec.BindName.includes("${")
          ? [{ key: `acl_${BindType}/${spec.BindName}`, mustExist: true, line: fields.lineOf("bind_name") }]
          : [];
      return {
        spec,
        dependencies: [
          { key: `acl_auth_method/${spec.AuthMethod}`, mustExist: true, line: fields.lineOf("auth_method") },
          ...bound,
        ],
      };
    }),
};

const plain = plainSync<BindingRuleSpec, AclBindingRule>({
  // The list says nothing of addresses, so each rule is read.
  list: (cluster) => listAsManager(cluster, () => cluster.requireSupport("auth-methods").then(() => new Map())),
  read,
  wanted: view,
  found: view,
  // The rule may have been replaced since, and Nomad refuses a new one that brings an ID.
  asSpec: ({ ID: _id, ...rule }) => rule,
  memo: (spec, stored): RuleMemo => ({
    id: stored?.ID,
    content: contentOf(spec),
    replacing: (stored && !canUpdate(stored, spec)) || undefined,
  }),
  interim: (spec) => ({ ...spec, Description: INTERIM_DESCRIPTION }),
  delete: remove,

  async put(client, spec, stored, context) {
    if (stored && canUpdate(stored, spec)) return updateBindingRule(client, stored.ID, spec);
    const made = (): Promise<AclBindingRule | undefined> => findByContent(client, [contentOf(spec)], context);
    try {
      if (!(await made())) await createBindingRule(client, spec);
    } catch (error) {
      // The write may have landed although its reply did not.
      if (!isOutage(error) || !(await made())) throw error;
    }
    return stored && remove(client, stored);
  },
});

const STRAY_NOTE = "Also deletes a second rule, which an interrupted run made in its place.";

/** A run that dies while replacing a rule leaves both. This is the new one, if no block wants it any more. */
async function strayOf(address: Address, context: PlanContext): Promise<AclBindingRule | undefined> {
  const { client } = context.cluster;
  const memo = memoOf(address, context);
  if (!memo?.replacing || declaredRules(context).some(({ spec }) => contentOf(spec) === memo.content)) return undefined;
  const made = await findByContent(client, [memo.content], context);
  return made?.ID === (await read(client, nameOf(address), context))?.ID ? undefined : made;
}

const sync: Sync<BindingRuleSpec> = {
  ...plain,

  async compare(subject, context) {
    const { address, spec } = subject.desired;
    const first = declaredRules(context).find((each) => contentOf(each.spec) === contentOf(spec));
    if (first && first.address !== address)
      throw new HlxError("duplicate", `${address} binds the same as ${first.address}.`, {
        hint: "Remove one of them.",
      });
    const compared = await plain.compare(subject, context);
    const stray = await strayOf(address, context);
    if (!stray) return compared;
    return {
      ...(compared.action ? compared : { action: "update", liveFingerprint: compared.liveFingerprint, diff: [] }),
      notes: [STRAY_NOTE],
      memoBeforeWrite: subject.entry?.memo,
      async write(run) {
        await remove(run.cluster.client, stray);
        return compared.action ? compared.write(run) : compared;
      },
    };
  },

  async planRemoval(subject, context) {
    const find = (address: Address): Promise<AclBindingRule | undefined> =>
      read(context.cluster.client, nameOf(address), context);
    const stored = await find(subject.address);
    for (const { address } of stored ? declaredRules(context) : []) {
      if ((await find(address))?.ID === stored?.ID)
        return { action: "forget", liveFingerprint: "", diff: [], notes: [`The same rule is now ${address}.`] };
    }
    const removal = await plain.planRemoval(subject, context);
    const stray = await strayOf(subject.address, context);
    if (!removal || !stray) return removal;
    return {
      ...removal,
      notes: [STRAY_NOTE],
      async remove(run) {
        await remove(run.cluster.client, stray);
        await removal.remove?.(run);
      },
    };
  },
};

export const aclBindingRule: KindDefinition<BindingRuleSpec> = {
  name: "acl_binding_rule",
  isNamespaced: false,
  needsNode: false,
  loader,
  sync,
  health: null,
  rights: MANAGEMENT_ONLY,
  importer: null,
  watchedList: null,
  inventory: async (_listed, { client }) =>
    (await listBindingRules(client)).map(({ ID }) => ({
      address: `acl_binding_rule/${ID}`,
      isRecordedIn: ({ memo }) => (memo as RuleMemo | undefined)?.id === ID,
    })),
};
