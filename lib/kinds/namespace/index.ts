import { nameOf } from "../../core/address.ts";
import { digestOf } from "../../core/digest.ts";
import { HlxError } from "../../core/error.ts";
import { listOf } from "../../core/words.ts";
import type { PlanContext } from "../../engine/context.ts";
import type { Loader } from "../../folder/desired.ts";
import { Fields } from "../../folder/fields.ts";
import type { Source } from "../../folder/source.ts";
import { listJobsIn } from "../../nomad/api/job-state.ts";
import { isWanted } from "../../nomad/api/jobs.ts";
import {
  deleteNamespace,
  listNamespaces,
  type Namespace,
  type NamespaceAccess,
  type NamespaceSpec,
  putNamespace,
  readNamespace,
} from "../../nomad/api/namespaces.ts";
import { listVariablesUnder } from "../../nomad/api/variables.ts";
import { listCsiVolumesAfresh } from "../../nomad/api/volumes.ts";
import type { Client } from "../../nomad/client.ts";
import { unlessDenied } from "../../nomad/failure.ts";
import type { KindDefinition, KindRights } from "../definition.ts";
import { checkName } from "../shared/common.ts";
import { listingOf, plainSync } from "../shared/plain.ts";

/** A `name` key, in HCL or JSON, that is indented by one level at most. */
const TOP_LEVEL_NAME = /(^|^[^\S\n]*\{|^ {1,4}|^\t)"?name"?\s*[=:]/im;

function isNamespaceFile(source: Source): boolean {
  if (/\.namespace\.(hcl|json)$/.test(source.name)) return !source.isCiphertext;
  return /\.(hcl|json)$/.test(source.name) && source.isUnder(/^namespaces$/i) && source.mentions(TOP_LEVEL_NAME);
}

function decode(fields: Fields): NamespaceSpec {
  const access = (name: string, apiName: string): NamespaceAccess | undefined => {
    const block = fields.block(fields.has(apiName) ? apiName : name);
    return (
      block && { Default: block.string("default"), Allowed: block.strings("allowed"), Denied: block.strings("denied") }
    );
  };
  const capabilities = fields.block("capabilities");
  return {
    Name: fields.required("name"),
    Description: fields.string("description"),
    Quota: fields.string("quota"),
    Meta: fields.stringMap("meta"),
    Capabilities: capabilities && {
      EnabledTaskDrivers: capabilities.strings("enabled_task_drivers"),
      DisabledTaskDrivers: capabilities.strings("disabled_task_drivers"),
      EnabledNetworkModes: capabilities.strings("enabled_network_modes"),
      DisabledNetworkModes: capabilities.strings("disabled_network_modes"),
    },
    NodePoolConfiguration: access("node_pool_config", "NodePoolConfiguration"),
    VaultConfiguration: access("vault", "VaultConfiguration"),
    ConsulConfiguration: access("consul", "ConsulConfiguration"),
    RequiredExtraClaims: fields.stringMap("required_extra_claims"),
    OptionalExtraClaims: fields.stringMap("optional_extra_claims"),
  };
}

function view(of: NamespaceSpec, spec: NamespaceSpec = of): unknown {
  const { Description, Quota, Meta, Capabilities, RequiredExtraClaims, OptionalExtraClaims } = of;
  // Nomad Enterprise fills in these blocks when a spec has none.
  const ifSet = (key: `${"NodePool" | "Vault" | "Consul"}Configuration`): object => ({ [key]: spec[key] && of[key] });
  return {
    Description,
    Quota,
    Meta,
    Capabilities,
    RequiredExtraClaims,
    OptionalExtraClaims,
    ...ifSet("NodePoolConfiguration"),
    ...ifSet("VaultConfiguration"),
    ...ifSet("ConsulConfiguration"),
  };
}

/** Nomad 1.4 deletes a namespace that still holds variables, and any version one that holds dead jobs. */
async function refuseIfInUse(
  client: Client,
  namespace: string,
  toPurge: PlanContext["toPurge"] = new Set(),
): Promise<HlxError | undefined> {
  const [jobs = [], variables = [], volumes = []] = await Promise.all([
    unlessDenied(listJobsIn(client, namespace)),
    unlessDenied(listVariablesUnder(client, namespace)),
    unlessDenied(listCsiVolumesAfresh(client, namespace)),
  ]);
  const left = [
    ...jobs.filter(isWanted).map(({ ID }) => `job/${namespace}/${ID}`),
    ...variables.map(({ Path }) => `variable/${namespace}/${Path}`),
    ...volumes.map(({ ID }) => `csi_volume/${namespace}/${ID}`),
  ].filter((address) => !toPurge.has(address));
  if (left.length === 0) return undefined;
  return new HlxError("in-use", `Namespace ${namespace} still holds ${listOf(left)}.`, {
    hint: `Remove what is in it, or keep it with \`hlx forget namespace/${namespace}\`.`,
  });
}

const loader: Loader<NamespaceSpec> = {
  files: /\.(hcl|json)$/i,

  identify(source) {
    if (!isNamespaceFile(source)) return undefined;
    const fields = new Fields(source.spec());
    if (!fields.has("name") && !source.name.includes(".namespace.")) return undefined;
    const spec = decode(fields);
    fields.finish("lenient");
    const line = fields.lineOf("name");
    checkName("a namespace", spec.Name, line);
    const findings = fields
      .unknown()
      .map(({ code, message, place }) => ({ severity: "warning" as const, code, message, ...place }));
    return [
      {
        address: `namespace/${spec.Name}`,
        file: source.file,
        line,
        digest: digestOf(source.digested),
        spec,
        dependencies: [],
        findings,
      },
    ];
  },

  imply: (address) => ({ Name: nameOf(address) }),
};

const sync = plainSync<NamespaceSpec, Namespace>({
  list: async ({ client }) => listingOf("namespace", await listNamespaces(client), ({ Name }) => Name),
  read: readNamespace,
  wanted: (spec) => view(spec),
  found: view,
  asSpec: (stored) => stored,

  // An older Nomad silently drops these settings, which every later plan would then show again.
  async refusal({ Capabilities, RequiredExtraClaims, OptionalExtraClaims }, _stored, { cluster }) {
    if (Capabilities?.EnabledNetworkModes?.length || Capabilities?.DisabledNetworkModes?.length)
      await cluster.requireSupport("namespace-network-modes");
    if (Object.keys({ ...RequiredExtraClaims, ...OptionalExtraClaims }).length > 0)
      await cluster.requireSupport("namespace-extra-claims");
    return undefined;
  },

  put: putNamespace,

  async delete(client, { Name }) {
    const refusal = await refuseIfInUse(client, Name);
    if (refusal) throw refusal;
    await deleteNamespace(client, Name);
  },

  async removal({ Name }, { cluster, toPurge }) {
    if (Name === "default") return { action: "forget", remove: undefined, notes: ["It is built in, so it stays."] };
    return { refusal: await refuseIfInUse(cluster.client, Name, toPurge) };
  },
});

const rights: KindRights = {
  managementToken: "to-apply",
  // Nomad shows a namespace to a token that has any capability in it.
  forAddress: (address) => [{ type: "namespace", label: nameOf(address), read: ["list-jobs"] }],
};

export const namespace: KindDefinition<NamespaceSpec> = {
  name: "namespace",
  isNamespaced: false,
  needsNode: false,
  loader,
  sync,
  health: null,
  rights,
  importer: { noun: ["namespace"], list: async (cluster) => (await import("./import.ts")).importNamespaces(cluster) },
  watchedList: null,
  inventory: (listed) => listed.flatMap((address) => (nameOf(address) === "default" ? [] : { address })),
};
