// What the design says a run must do, worked out with none of hlx's code.

/** Each after those that it may depend on. A delivery is a variable that has no file and holds a token. */
export const KINDS = [
  "namespace",
  "node_pool",
  "acl_policy",
  "acl_role",
  "acl_token",
  "delivery",
  "acl_auth_method",
  "acl_binding_rule",
  "variable",
  "csi_volume",
  "host_volume",
  "job",
] as const;
export type KindName = (typeof KINDS)[number];

export interface Thing {
  kind: KindName;
  address: string;
  name: string;
  namespace: string;
  /** A digit, which each kind keeps in some field that can be edited. */
  value: string;
  /** The addresses that it refers to, apart from its namespace. */
  refers: string[];
}

export interface Live extends Thing {
  /** Changes when the object is written. */
  stamp: string;
  id?: string;
  count?: number;
  stopped?: boolean;
  /** A token's secret. */
  secret?: string;
  /** Where a volume keeps its data. */
  dir?: string;
}

export interface Model {
  declared: Map<string, Thing>;
  /** The `protect` settings in hlx.hcl. */
  protect: Map<string, boolean>;
  owned: Map<string, { needs: string[]; protect: boolean }>;
  live: Map<string, Live>;
}

export interface RunOptions {
  target?: string;
  noPurge?: boolean;
  destroy?: boolean;
  deleteVolumes?: boolean;
}

export interface Expected {
  action: string;
  address: string;
  refused?: boolean;
}

export function thing(
  kind: KindName,
  name: string,
  value: string,
  refers: string[] = [],
  namespace = "default",
): Thing {
  const scoped = ["job", "variable", "delivery", "csi_volume", "host_volume"].includes(kind);
  const address = [kind === "delivery" ? "variable" : kind, ...(scoped ? [namespace] : []), name].join("/");
  return { kind, address, name, namespace, value, refers };
}

export const needsOf = ({ refers, namespace }: Thing) =>
  namespace === "default" ? refers : [...refers, `namespace/${namespace}`];

/** Half of the jobs have a scaling policy, so that their count is not hlx's to set. */
export const isScaled = ({ kind, name }: Thing) => kind === "job" && /[02468]$/.test(name);

export const stateOf = ({ value, refers, count, stopped }: Partial<Live>) =>
  JSON.stringify({ value, refers, count, stopped: stopped || undefined });

export function closure(starts: string[], next: (address: string) => string[]) {
  const reached = new Set(starts);
  for (const address of reached) for (const each of next(address)) reached.add(each);
  return reached;
}

/** The changes that a run must plan, and the model once it has made them. */
export function predict(model: Model, options: RunOptions = {}) {
  const after = structuredClone(model);
  const changes = options.destroy ? [] : write(after, options);
  const held = options.noPurge || options.target ? [] : heldPurges(after, options);
  if (!options.noPurge && !options.target) changes.push(...remove(after, options, held));
  return { changes, after, held };
}

function write({ declared, live, owned, protect }: Model, { target }: RunOptions) {
  const changes: Expected[] = [];
  const scope = closure(target ? [target] : [...declared.keys()], (each) => needsOf(declared.get(each) as Thing));
  const ordered = [...declared.values()].sort((a, b) => KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind));
  for (const wanted of ordered.filter(({ address }) => scope.has(address))) {
    const { address, kind } = wanted;
    const found = live.get(address);
    const count = kind === "job" ? (isScaled(wanted) && found ? found.count : 1) : undefined;
    const next = { ...wanted, count, stamp: "" };
    if (found && stateOf(found) === stateOf(next)) {
      if (!owned.has(address)) changes.push({ action: "adopt", address });
    } else {
      changes.push({ action: found ? "update" : "create", address });
      live.set(address, next);
    }
    if (!found && kind === "acl_token") {
      for (const each of live.values()) if (each.refers.includes(address)) each.value = "stale";
    }
    owned.set(address, { needs: needsOf(wanted), protect: protect.get(address) ?? false });
  }
  return changes;
}

function orphansOf({ declared, owned, protect }: Model, { destroy }: RunOptions) {
  const orphans = [...owned.keys()].filter((address) => destroy || !declared.has(address));
  return { orphans, guarded: orphans.filter((address) => protect.get(address) ?? owned.get(address)?.protect) };
}

/** The policies and roles that a token or a role from outside the project holds. They stay, and the run exits 1. */
function heldPurges(model: Model, options: RunOptions) {
  const { orphans, guarded } = orphansOf(model, options);
  const holders = [...model.live.values()].filter(
    ({ kind, address }) => (kind === "acl_token" || kind === "acl_role") && !model.owned.has(address),
  );
  const isHeld = (address: string) => model.live.has(address) && holders.some(({ refers }) => refers.includes(address));
  const kept = closure(guarded, (address) => model.owned.get(address)?.needs ?? []);
  return orphans.filter((address) => !kept.has(address) && isHeld(address));
}

function remove(model: Model, options: RunOptions, held: string[]) {
  const { live, owned } = model;
  const { deleteVolumes } = options;
  const changes: Expected[] = [];
  const { orphans, guarded } = orphansOf(model, options);
  const kept = closure([...guarded, ...held], (address) => owned.get(address)?.needs ?? []);
  const leaving = new Set(orphans.filter((address) => !kept.has(address)));
  for (const address of leaving) {
    const kind = live.get(address)?.kind;
    const isUsed = [...live.values()].some(
      (each) => !leaving.has(each.address) && !each.stopped && needsOf(each).includes(address),
    );
    if (isUsed && (kind === "namespace" || kind === "node_pool")) {
      changes.push({ action: "purge", address, refused: true });
      continue;
    }
    owned.delete(address);
    if (kind === "host_volume" && !deleteVolumes) changes.push({ action: "forget", address });
    else if (live.delete(address)) changes.push({ action: "purge", address });
  }
  return changes;
}
