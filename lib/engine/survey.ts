import { type Address, kindOf } from "../core/address.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { Draft } from "./draft.ts";
import type { Graph } from "./graph.ts";
import type { Kind, Survey } from "./kind.ts";
import { reversed } from "./order.ts";
import { changeOf } from "./step.ts";

type Known = Pick<Survey, "cluster" | "folder" | "options" | "leaving" | "seesAll">;

/** What kinds may look at. It reads the draft and the ledger as they stand at each call. */
export function surveyOf(known: Known, kinds: readonly Kind[], graph: Graph, ledger: Ledger, draft: Draft): Survey {
  let after: Map<Address, Address[]> | undefined;
  return {
    ...known,
    objects: graph.objects,
    entry: (address) => {
      const step = draft.steps.get(address);
      return ledger.get(address) ?? (step?.type === "adopt" ? step.entry : undefined);
    },
    kind: (address) => kinds.find(({ name }) => name === kindOf(address)),
    planned: (address) => changeOf(draft.steps.get(address)),
    dependants: (address) => {
      after ??= reversed(graph.edges);
      return (after.get(address) ?? []).flatMap((each) => graph.objects.get(each) ?? []);
    },
  };
}
