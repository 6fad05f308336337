import type { Address } from "../core/address.ts";
import { type Edges, inOrder } from "../engine/order.ts";
import { printable, type Style } from "./style.ts";

export const GRAPH_FORMATS = ["text", "mermaid", "dot"] as const;

/** Arrows point the way that creation runs. */
export function renderGraph(edges: Edges, format: (typeof GRAPH_FORMATS)[number], style: Style): string[] {
  const order = inOrder(edges);
  const arrows = order.flatMap((address) =>
    (edges.get(address) ?? []).map((before): [Address, Address] => [before, address]),
  );
  if (format === "dot") {
    const quoted = (address: Address): string => JSON.stringify(address);
    const body = [...order.map(quoted), ...arrows.map(([from, to]) => `${quoted(from)} -> ${quoted(to)}`)];
    return ["digraph hlx {", "  rankdir=LR;", "  node [shape=box];", ...body.map((line) => `  ${line};`), "}"];
  }
  if (format === "mermaid") {
    const ids = new Map(order.map((address, index) => [address, `n${index}`]));
    const label = (address: Address): string => address.replace(/["#<>`\p{Cc}]/gu, (sign) => `#${sign.charCodeAt(0)};`);
    return [
      "flowchart LR",
      ...order.map((address) => `  ${ids.get(address)}["${label(address)}"]`),
      ...arrows.map(([from, to]) => `  ${ids.get(from)} --> ${ids.get(to)}`),
    ];
  }
  // An object's stage is one after the latest stage of those that it depends on.
  const stages = new Map<Address, number>();
  for (const address of order) {
    const latest = (edges.get(address) ?? []).reduce((most, before) => Math.max(most, stages.get(before) ?? 0), 0);
    stages.set(address, latest + 1);
  }
  return [...Map.groupBy(order, (address) => stages.get(address) ?? 1)]
    .sort(([a], [b]) => a - b)
    .flatMap(([stage, addresses]) => [
      style.bold(`Stage ${stage}`),
      ...addresses.flatMap((address) => [
        `  ${printable(address)}`,
        ...(edges.get(address) ?? []).map((before) => style.dim(`    after ${printable(before)}`)),
      ]),
    ]);
}
