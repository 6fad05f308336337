// Random changes to the folder and to the cluster. Each says what it did, or nothing if it found nothing to do.
import { put, readLive, remove, scale, stop } from "./live.ts";
import { closure, type KindName, needsOf, type Thing, thing } from "./model.ts";
import type { World } from "./world.ts";

export type Change = (world: World) => Promise<string | undefined>;

/** Few, so that objects often meet their namesakes and their former selves. */
const NAMES_PER_KIND = 3;

/** A random object that refers only to what is `among` the others. Undefined if it would need more. */
function invent(world: World, kind: KindName, among: Thing[], name?: string): Thing | undefined {
  const { pick, below, prefix } = world;
  const one = (...kinds: KindName[]) => pick(among.filter((each) => kinds.includes(each.kind)));
  const make = (refers: (Thing | undefined)[], namespace?: Thing) =>
    thing(
      kind,
      name ?? `${prefix}${kind.replaceAll("_", "-")}${below(NAMES_PER_KIND)}`,
      kind === "acl_token" ? "" : String(below(3)),
      refers.flatMap((each) => each?.address ?? []),
      namespace?.name,
    );
  const maybe = (other: KindName) => (below(2) ? one(other) : undefined);
  const needing = (other: Thing | undefined) => other && make([other]);
  if (kind === "delivery") return undefined;
  if (kind === "acl_role") return needing(one("acl_policy"));
  if (kind === "acl_token") return needing(one("acl_policy", "acl_role"));
  if (kind === "acl_binding_rule") {
    // A rule is known by its method, so a name keeps to one.
    const method = one("acl_auth_method");
    return method && { ...thing(kind, `${method.name}-rule`, String(below(3)), [method.address]) };
  }
  if (kind === "job") return make([maybe("node_pool")], maybe("namespace"));
  return make([], kind === "variable" ? maybe("namespace") : undefined);
}

const declaredIn = ({ model }: World) => [...model.declared.values()];

const filesOf = (world: World) => declaredIn(world).filter(({ kind }) => kind !== "delivery");

function pickFile(world: World, ...kinds: KindName[]) {
  return world.pick(filesOf(world).filter(({ kind }) => kinds.length === 0 || kinds.includes(kind)));
}

const describe = ({ address, value, refers }: Thing) => [address, value, ...refers].join(" ");

export async function add(world: World, kind = world.pick(world.kinds) as KindName) {
  const made = invent(world, kind, declaredIn(world));
  if (!made) return undefined;
  await world.declare(made);
  return `write ${describe(made)}`;
}

const edit: Change = async (world) => {
  const old = pickFile(world);
  const made = old && old.kind !== "acl_binding_rule" ? invent(world, old.kind, declaredIn(world), old.name) : old;
  if (!old || !made) return undefined;
  const value = old.kind === "acl_token" ? "" : String((Number(old.value) + 1) % 3);
  const edited = { ...old, value, refers: made.refers };
  await world.declare(edited);
  return `edit ${describe(edited)}`;
};

const reword: Change = async (world) => {
  const chosen = pickFile(world);
  const form = world.below(2) ? { comment: world.log.length } : { dir: world.pick(["a", "b", "b/c"]) as string };
  if (chosen) await world.declare(chosen, form);
  return chosen && `keep the meaning of ${chosen.address}: ${JSON.stringify(form)}`;
};

const encrypt: Change = async (world) => {
  const chosen = pickFile(world, "variable", "csi_volume");
  const cipher = world.pick(["age", chosen?.kind === "variable" ? "sops" : "age", undefined] as const as (
    | "age"
    | "sops"
  )[]);
  if (chosen) await world.declare(chosen, { cipher });
  return chosen && `encrypt ${chosen.address} with ${cipher ?? "nothing"}`;
};

const rename: Change = async (world) => {
  const old = pickFile(world, "job", "variable", "csi_volume", "host_volume");
  const made = old && invent(world, old.kind, declaredIn(world));
  if (!old || !made) return undefined;
  world.undeclare(old.address);
  await world.declare({ ...made, value: old.value });
  return `rename ${old.address} to ${describe({ ...made, value: old.value })}`;
};

/** What refers to it goes too, and so does any `protect` setting, which the ledger must remember. */
const removeFile: Change = async (world) => {
  const guarded = filesOf(world).filter(({ address }) => world.model.owned.get(address)?.protect);
  const chosen = (world.below(2) ? world.pick(guarded) : undefined) ?? pickFile(world);
  if (!chosen) return undefined;
  const users = (address: string) =>
    declaredIn(world).flatMap((each) => (needsOf(each).includes(address) ? each.address : []));
  const gone = closure([chosen.address], users);
  for (const address of gone) {
    world.undeclare(address);
    world.model.protect.delete(address);
  }
  world.writeConfig();
  return `remove the files of ${[...gone].join(", ")}`;
};

export const protect: Change = async (world) => {
  const { protect: settings, owned, declared } = world.model;
  const address = world.pick([...new Set([...owned.keys(), ...declared.keys()])]);
  if (!address) return undefined;
  settings.set(address, !(settings.get(address) ?? owned.get(address)?.protect));
  world.writeConfig();
  return `set protect = ${settings.get(address)} for ${address}`;
};

export const FOLDER_CHANGES: Change[] = [
  add,
  add,
  add,
  edit,
  edit,
  reword,
  encrypt,
  rename,
  removeFile,
  removeFile,
  protect,
];

const drift: Change = async (world) => {
  const { live } = world.model;
  const isWritable = (each: Thing) => each.kind === "acl_token" || needsOf(each).every((address) => live.has(address));
  const chosen = world.pick(world.liveThings().filter(isWritable));
  if (chosen) await put(world.cluster, { ...chosen, value: "7" });
  return chosen && `outside: edit ${chosen.address}`;
};

const stopOrScale: Change = async (world) => {
  const job = world.pick(world.liveThings().filter(({ kind, stopped }) => kind === "job" && !stopped));
  const count = world.below(4);
  if (job) await (count === 0 ? stop(world.cluster, job) : scale(world.cluster, job, count));
  return job && `outside: ${count === 0 ? "stop" : `scale to ${count}`} ${job.address}`;
};

const deleteLive: Change = async (world) => {
  const all = world.liveThings();
  const holdsOthers = ({ kind, address }: Thing) =>
    (kind === "namespace" || kind === "node_pool") && all.some((each) => needsOf(each).includes(address));
  const chosen = world.pick(all.filter((each) => !holdsOthers(each)));
  if (!chosen) return undefined;
  await remove(world.cluster, chosen);
  if (chosen.kind === "host_volume") world.data.delete(chosen.dir as string);
  return `outside: delete ${chosen.address}`;
};

/** It has a name that the folder may use, now or later. */
const foreign: Change = async (world) => {
  const made = invent(world, world.pick(world.kinds) as KindName, world.liveThings());
  if (!made) return undefined;
  // hlx asks before it takes a namesake for a host volume that it owned, and the model has no answer to give.
  if (made.kind === "host_volume" && world.model.owned.has(made.address)) return undefined;
  const namesakes = world.liveThings().filter(({ address }) => address.split(" ")[0] === made.address);
  if (namesakes.some(({ address }) => made.kind !== "acl_token" || address !== made.address)) return undefined;
  await put(world.cluster, made);
  return `outside: create ${describe(made)}`;
};

/** Nomad is not under test, so the model takes over whatever an outside change led to. */
export const OUTSIDE_CHANGES: Change[] = [drift, stopOrScale, deleteLive, foreign, foreign].map(
  (change) => async (world) => {
    const said = await change(world);
    world.model.live = await readLive(world);
    return said;
  },
);
