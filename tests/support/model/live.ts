// Reads and changes the cluster straight through Nomad's API.
import { putPolicy, READ } from "../acl.ts";
import { type Cluster, until } from "../cluster.ts";
import { volumeDir } from "../csi.ts";
import { runJob } from "../project.ts";
import { hclOf, MARKER, namesOf, PUBLIC_KEY } from "./files.ts";
import { type KindName, type Live, type Thing, thing } from "./model.ts";

export interface Site {
  cluster: Cluster;
  /** Starts the name of every object of one episode. */
  prefix: string;
  kinds: KindName[];
  pluginRoot: string;
}

export async function readLive({ cluster, prefix, kinds, pluginRoot }: Site) {
  const live = new Map<string, Live>();
  const add = (of: Thing, stamp: unknown, more: Partial<Live> = {}) => {
    if (live.has(of.address)) throw new Error(`${of.address} exists twice`);
    live.set(of.address, { ...of, stamp: String(stamp), ...more });
  };
  async function list(kind: KindName, path: string, key = "Name") {
    const all = kinds.includes(kind) ? ((await cluster.get(path)) ?? []) : [];
    return all.filter((stub) => stub[key].startsWith(prefix));
  }

  for (const each of await list("namespace", "/v1/namespaces"))
    add(thing("namespace", each.Name, each.Description), each.ModifyIndex);
  for (const each of await list("node_pool", "/v1/node/pools"))
    add(thing("node_pool", each.Name, each.Description), each.ModifyIndex);
  for (const { Name, ModifyIndex } of await list("acl_policy", "/v1/acl/policies")) {
    const { Rules } = await cluster.get(`/v1/acl/policy/${Name}`);
    add(thing("acl_policy", Name, /"n(\d)"/.exec(Rules)?.[1] ?? Rules), ModifyIndex);
  }
  const roles = await list("acl_role", "/v1/acl/roles");
  for (const { Name, ID, Description, Policies, ModifyIndex } of roles) {
    const policies = (Policies ?? []).map((each) => `acl_policy/${each.Name}`);
    add(thing("acl_role", Name, Description, policies), ModifyIndex, { id: ID });
  }
  for (const { AccessorID } of await list("acl_token", "/v1/acl/tokens")) {
    const { Name, Policies, Roles, SecretID, ModifyIndex } = await cluster.get(`/v1/acl/token/${AccessorID}`);
    const rights = [
      ...(Policies ?? []).map((name) => `acl_policy/${name}`),
      ...(Roles ?? [])
        .flatMap(({ ID }) => roles.filter((role) => role.ID === ID))
        .map((role) => `acl_role/${role.Name}`),
    ];
    // A token without hlx's mark is a namesake, which no address stands for.
    const name = Name.includes(" [hlx:") ? Name.split(" ")[0] : `${Name} ${AccessorID}`;
    add(thing("acl_token", name, "", rights), ModifyIndex, { id: AccessorID, secret: SecretID });
  }
  for (const { Name, ModifyIndex } of await list("acl_auth_method", "/v1/acl/auth-methods")) {
    const { Config } = await cluster.get(`/v1/acl/auth-method/${Name}`);
    add(thing("acl_auth_method", Name, Config.BoundAudiences.join()), ModifyIndex);
  }
  for (const { ID } of await list("acl_binding_rule", "/v1/acl/binding-rules", "AuthMethod")) {
    const { Description, AuthMethod, ModifyIndex } = await cluster.get(`/v1/acl/binding-rule/${ID}`);
    add(thing("acl_binding_rule", `${AuthMethod}-rule`, Description, [`acl_auth_method/${AuthMethod}`]), ModifyIndex, {
      id: ID,
    });
  }
  for (const { Path, Namespace, ModifyIndex } of await list(
    "variable",
    `/v1/vars?namespace=*&prefix=${prefix}`,
    "Path",
  )) {
    const { Items } = await cluster.get(`/v1/var/${Path}?namespace=${Namespace}`);
    if (Path.endsWith("-delivered")) {
      const token = `acl_token/${Path.replace("-delivered", "")}`;
      add(thing("delivery", Path, live.get(token)?.secret === Items.token ? "current" : "stale", [token]), ModifyIndex);
    } else add(thing("variable", Path, Object.values(Items).join().replace(MARKER, ""), [], Namespace), ModifyIndex);
  }
  // Nomad moves a volume's modify index by itself.
  for (const { ID } of await list("csi_volume", "/v1/volumes?type=csi", "ID")) {
    const { MountOptions, CreateIndex, ExternalID } = await cluster.get(`/v1/volume/csi/${ID}`);
    const dir = volumeDir(pluginRoot, ExternalID);
    add(thing("csi_volume", ID, MountOptions.FSType), `${CreateIndex} ${MountOptions.FSType}`, { dir });
  }
  for (const { ID } of await list("host_volume", "/v1/volumes?type=host")) {
    const { Name, Parameters, HostPath } = await cluster.get(`/v1/volume/host/${ID}`);
    add(thing("host_volume", Name, Parameters.mode[2]), `${ID} ${Parameters.mode}`, { id: ID, dir: HostPath });
  }
  for (const { ID, Namespace } of await list("job", `/v1/jobs?namespace=*&prefix=${prefix}`)) {
    const { TaskGroups, NodePool, Stop, JobModifyIndex, Version } = await cluster.get(
      `/v1/job/${ID}?namespace=${Namespace}`,
    );
    const [{ Count, Tasks }] = TaskGroups;
    const pools = NodePool && NodePool !== "default" ? [`node_pool/${NodePool}`] : [];
    const job = thing("job", ID, Tasks[0].Env.VALUE, pools, Namespace);
    add(job, `${JobModifyIndex} ${Version}`, { count: Count, stopped: Stop });
  }
  return live;
}

/** Creates an object, or overwrites the one with this ID. */
export async function put(cluster: Cluster, of: Thing & { id?: string }) {
  const { name: Name, value, id: ID } = of;
  const post = (path: string, body: object) => cluster.api("POST", ID ? `${path}/${ID}` : path, body);
  switch (of.kind) {
    case "namespace":
      return post(`/v1/namespace/${Name}`, { Name, Description: value });
    case "node_pool":
      return post(`/v1/node/pool/${Name}`, { Name, Description: value });
    case "acl_policy":
      return putPolicy(cluster, Name, READ.replace("default", `n${value}`));
    case "acl_role": {
      const Policies = namesOf(of, "acl_policy").map((name) => ({ Name: name }));
      return post("/v1/acl/role", { ID, Name, Description: value, Policies });
    }
    case "acl_token": {
      const old = ID ? await cluster.get(`/v1/acl/token/${ID}`) : { Name, Type: "client" };
      return post("/v1/acl/token", { ...old, Roles: null, Policies: [`other-${value}`] });
    }
    case "acl_auth_method": {
      const Config = { JWTValidationPubKeys: [PUBLIC_KEY], BoundAudiences: [value] };
      return post("/v1/acl/auth-method", { Name, Type: "JWT", TokenLocality: "local", MaxTokenTTL: "5m", Config });
    }
    case "acl_binding_rule": {
      const [AuthMethod] = namesOf(of, "acl_auth_method");
      return post("/v1/acl/binding-rule", { ID, AuthMethod, BindType: "management", Description: value });
    }
    case "delivery":
    case "variable": {
      const Items = { [of.kind === "delivery" ? "token" : "password"]: MARKER + value };
      return cluster.api("PUT", `/v1/var/${Name}?namespace=${of.namespace}`, { Items });
    }
    case "csi_volume": {
      const RequestedCapabilities = [{ AccessMode: "multi-node-multi-writer", AttachmentMode: "file-system" }];
      const { Context } = (await cluster.get(`/v1/volume/csi/${Name}`)) ?? {};
      const volume = { ID: Name, Name, PluginID: "dirs", RequestedCapabilities, Context, Secrets: { key: MARKER } };
      const Volumes = [{ ...volume, MountOptions: { FSType: value } }];
      return cluster.api("PUT", `/v1/volume/csi/${Name}/create`, { Volumes });
    }
    case "host_volume": {
      const Volume = { ID, Name, PluginID: "mkdir", Parameters: { mode: `07${value}0` } };
      return cluster.api("PUT", "/v1/volume/host/create", { Volume });
    }
    case "job":
      return runJob(cluster, hclOf(of));
  }
}

export async function stop(cluster: Cluster, { name, namespace }: Thing) {
  await cluster.api("DELETE", `/v1/job/${name}?namespace=${namespace}`);
}

export async function scale(cluster: Cluster, { name, namespace }: Thing, Count: number) {
  await cluster.api("POST", `/v1/job/${name}/scale?namespace=${namespace}`, { Count, Target: { Group: "main" } });
}

export async function remove(cluster: Cluster, { kind, name, namespace, id }: Live) {
  if (kind === "job") {
    // Purging a job with an evaluation still pending can crash the server.
    const evaluations = () => cluster.get(`/v1/job/${name}/evaluations?namespace=${namespace}`);
    await until(async () => (await evaluations()).every(({ Status }) => Status !== "pending"), "evaluations to end");
  }
  const paths: Record<KindName, string> = {
    namespace: `namespace/${name}`,
    node_pool: `node/pool/${name}`,
    acl_policy: `acl/policy/${name}`,
    acl_role: `acl/role/${id}`,
    acl_token: `acl/token/${id}`,
    delivery: `var/${name}`,
    acl_auth_method: `acl/auth-method/${name}`,
    acl_binding_rule: `acl/binding-rule/${id}`,
    variable: `var/${name}?namespace=${namespace}`,
    csi_volume: `volume/csi/${name}`,
    host_volume: `volume/host/${id}`,
    job: `job/${name}?namespace=${namespace}&purge=true`,
  };
  await cluster.api("DELETE", `/v1/${paths[kind]}`);
}
