// One episode's folder, cluster and model.
import { block } from "../acl.ts";
import type { keyHolder } from "../encrypt.ts";
import { project } from "../project.ts";
import type { startProxy } from "../proxy.ts";
import { seeded } from "../seeded.ts";
import { type Form, fileOf } from "./files.ts";
import type { Site } from "./live.ts";
import { type Model, type Thing, thing } from "./model.ts";

export interface Stage extends Omit<Site, "prefix"> {
  /** hlx reaches the cluster through it, so that its writes can be seen. */
  proxy: Awaited<ReturnType<typeof startProxy>>;
  keys: Awaited<ReturnType<typeof keyHolder>>;
}

export type World = ReturnType<typeof makeWorld>;

export function makeWorld(stage: Stage, seed: number) {
  const prefix = `s${seed}-`;
  const below = seeded(seed);
  const app = project(stage.proxy, {}, `${prefix}project`);
  const model: Model = { declared: new Map(), protect: new Map(), owned: new Map(), live: new Map() };
  const files = new Map<string, Form & { path: string }>();

  function undeclare(address: string) {
    const file = files.get(address);
    if (file) app.remove(file.path);
    files.delete(address);
    model.declared.delete(address);
  }

  /** Writes an object's file, in place of any that it had. */
  async function declare(of: Thing, edit: Partial<Form> = {}) {
    const form = { dir: "a", comment: 0, ...files.get(of.address), ...edit };
    const { path, content } = await fileOf(of, form, stage.keys);
    undeclare(of.address);
    app.write(path, content);
    files.set(of.address, { ...form, path });
    model.declared.set(of.address, of);
    if (of.kind !== "acl_token") return;
    const delivery = thing("delivery", `${of.name}-delivered`, "current", [of.address]);
    model.declared.set(delivery.address, delivery);
  }

  function writeConfig() {
    const blocks = [...model.protect].map(([address, protect]) => block(`resource "${address}"`, { protect }));
    app.write("hlx.hcl", blocks.join(""));
  }
  writeConfig();

  return {
    ...stage,
    prefix,
    app,
    model,
    files,
    declare,
    undeclare,
    writeConfig,
    below,
    pick: <T>(from: T[]): T | undefined => (from.length > 0 ? from[below(from.length)] : undefined),
    /** Sorted, because the order of Nomad's lists depends on random IDs. */
    liveThings: () => [...model.live.values()].sort((a, b) => (a.address < b.address ? -1 : 1)),
    /** The steps so far, for the report of a failure. */
    log: [] as string[],
    /** The folders of volumes, each holding a file that must survive. */
    data: new Set<string>(),
    /** The secret of every token that has existed. */
    secrets: new Set<string>(),
    /** All that hlx has printed or saved since the last search for secrets. */
    printed: [] as string[],
  };
}
