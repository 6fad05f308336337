import { mapLimited } from "../../../core/concurrency.ts";
import { HlxError } from "../../../core/error.ts";
import { listOf } from "../../../core/words.ts";
import type { ApplyContext } from "../../../engine/context.ts";
import type { Verdict } from "../../../engine/wait.ts";
import { isUp, type NodeStub, readNode } from "../../../nomad/api/nodes.ts";
import { isOutage, NomadError, nomadSaid } from "../../../nomad/failure.ts";

/** Work for one node. `advance` is called until it says ready, so it must look before it writes. */
export interface NodeTask {
  node: Pick<NodeStub, "ID" | "Name">;
  advance(): Promise<Verdict>;
}

const NODES_AT_ONCE = 8;
const MOST_NAMES = 10;
/** How long the servers get to declare a silent node down. With Nomad's defaults they take up to half a minute. */
const SILENCE_MS = 120_000;
const RETRY_MS = 2000;
const NO_ROUTE = /no path to node|unknown node|node "[^"]*" does not exist|session shutdown|stream closed|\bEOF\b/i;

/**
 * Does each task, and passes over a node that goes down meanwhile. One node's failure does not stop the others: it is
 * thrown once they have ended.
 */
export async function onNodes(tasks: NodeTask[], run: ApplyContext): Promise<void> {
  const failures = await mapLimited(tasks, NODES_AT_ONCE, async (task) => {
    try {
      await run.wait(probeOf(task, run));
      return [];
    } catch (error) {
      if (!(error instanceof HlxError) || isOutage(error)) throw error;
      return [{ error, node: task.node.Name }];
    }
  });
  const [first] = failures.flat();
  if (!first) return;
  const alike = Map.groupBy(failures.flat(), ({ error }) => error.message);
  const message = [...alike]
    .map(([reason, some]) => `On ${namesOf(some.map(({ node }) => node))}: ${reason.replace(/\.?$/, ".")}`)
    .join(" ");
  throw new HlxError(first.error.code, message, { hint: first.error.hint });
}

function namesOf(nodes: string[]): string {
  return `${nodes.length === 1 ? "node" : "nodes"} ${listOf(nodes.toSorted(), MOST_NAMES)}`;
}

function probeOf({ node, advance }: NodeTask, { cluster }: ApplyContext): () => Promise<Verdict> {
  const silent: Verdict = {
    state: "failed",
    reason: `Node ${node.Name} does not answer, and Nomad has not declared it down.`,
    hint: "Check that node, then run hlx again.",
    confirmMs: SILENCE_MS,
    blameless: true,
  };
  let nextAttemptAt = 0;
  return async () => {
    const now = await readNode(cluster.client, node.ID);
    if (!now || !isUp(now)) return { state: "ready", reason: `node ${node.Name} is down` };
    if (Date.now() < nextAttemptAt) return silent;
    try {
      return await advance();
    } catch (error) {
      // A connection to the node that breaks reads just like one to the leader. If it was that, the next reading fails.
      const mayBeLost = nomadSaid(error, NO_ROUTE) || (error instanceof NomadError && isOutage(error));
      if (!mayBeLost) throw error;
      nextAttemptAt = Date.now() + RETRY_MS;
      return silent;
    }
  };
}
