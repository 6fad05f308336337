// A kind whose objects live in memory, for testing the planner and the executor with none of the real kinds' rules.
import { digestOf } from "../../lib/core/digest.ts";
import { HlxError } from "../../lib/core/error.ts";
import type { Kind } from "../../lib/engine/kind.ts";
import { noteWrite } from "../../lib/nomad/write-tracker.ts";

/** The content of `NAME.toy.json`. */
export interface ToySpec {
  value?: string;
  /** The names of the toys that it depends on. */
  needs?: string[];
  followUp?: boolean;
  /** It never becomes ready. */
  hangs?: boolean;
}

export function toyKind() {
  const stored = new Map<string, { index: number; value: string | undefined }>();
  /** What was done, in order, such as "write a". */
  const log: string[] = [];
  /** Each runs just before the action of its name, and fails that action by throwing. */
  const before: Record<string, () => unknown> = {};
  let lastIndex = 0;

  async function act(verb: string, address: string, effect: () => unknown = () => undefined) {
    const action = `${verb} ${address.slice("toy/".length)}`;
    await before[action]?.();
    await noteWrite(Promise.resolve(effect()));
    log.push(action);
  }

  const kind: Kind<ToySpec> = {
    name: "toy",
    health: { probe: () => async () => ({ state: "ready", reason: "ready" }) },
    loader: {
      files: /\.toy\.json$/,
      identify(source) {
        const [{ file, name }, text] = [source, source.text()];
        const spec: ToySpec = JSON.parse(text);
        const dependencies = (spec.needs ?? []).map((needed) => ({ key: `toy/${needed}` }));
        return [{ address: `toy/${name.split(".")[0]}`, file, digest: digestOf(text), spec, dependencies }];
      },
    },
    sync: {
      list: async () => new Map(stored),
      async compare({ address, desired: { spec } }) {
        const live = stored.get(address);
        const liveFingerprint = String(live?.index);
        if (live && live.value === spec.value) return { index: live.index, liveFingerprint };
        const written = { index: 0, value: spec.value };
        const store = () => {
          written.index = ++lastIndex;
          stored.set(address, written);
        };
        const hanging = async () => ({ state: "waiting", reason: "it hangs" }) as const;
        const followUp = async () => {
          await act("follow up", address);
          return { index: written.index, memo: "followed up" };
        };
        return {
          action: live ? "update" : "create",
          diff: [],
          liveFingerprint,
          memoBeforeWrite: "writing",
          async write() {
            await act("write", address, store);
            return { index: written.index, memo: "written", ready: spec.hangs ? hanging : undefined };
          },
          followUp: spec.followUp ? followUp : undefined,
        };
      },
      async planRemoval({ address, live }) {
        const remove = () => act("purge", address, () => stored.delete(address));
        return live && { action: "purge", diff: [], liveFingerprint: String(live.index), remove };
      },
    },
  };
  return { kind, stored, log, before };
}

export function refuse(): never {
  throw new HlxError("refused", "The toy says no.");
}
