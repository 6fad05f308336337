import type { Address } from "../core/address.ts";

/** For each address, those that must come before it. */
export type Edges = ReadonlyMap<Address, readonly Address[]>;

/**
 * Groups of addresses that all depend on each other, each group after those it depends on (Tarjan).
 * It keeps a stack of its own, so that a long chain cannot overflow the real one.
 */
export function components(edges: Edges): Address[][] {
  const found: Address[][] = [];
  const marks = new Map<Address, { number: number; low: number; open: boolean }>();
  const open: Address[] = [];
  const enter = (address: Address): { address: Address; next: number } => {
    marks.set(address, { number: marks.size, low: marks.size, open: true });
    open.push(address);
    return { address, next: 0 };
  };
  for (const root of edges.keys()) {
    const path = marks.has(root) ? [] : [enter(root)];
    for (let top = path.at(-1); top; top = path.at(-1)) {
      const mark = marks.get(top.address);
      const before = edges.get(top.address)?.[top.next];
      if (!mark) break;
      if (before === undefined) {
        path.pop();
        if (mark.low !== mark.number) continue;
        const group = open.splice(open.lastIndexOf(top.address));
        for (const member of group) Object.assign(marks.get(member) ?? {}, { open: false });
        found.push(group);
      } else if (marks.has(before) || !edges.has(before)) {
        const other = marks.get(before);
        if (other?.open) mark.low = Math.min(mark.low, other.low);
        top.next++;
      } else path.push(enter(before));
    }
  }
  return found;
}

/** Every address after those it depends on. */
export function inOrder(edges: Edges): Address[] {
  return components(edges).flat();
}

/** One loop inside a group from `components`, ending where it starts. */
export function loopIn(group: Address[], edges: Edges): Address[] {
  const path: Address[] = [];
  let at = group[0];
  while (at !== undefined && !path.includes(at)) {
    path.push(at);
    at = edges.get(at)?.find((before) => group.includes(before));
  }
  return at === undefined ? path : [...path.slice(path.indexOf(at)), at];
}

/** The starts, and all that they depend on. */
export function closure(starts: Iterable<Address>, edges: Edges): Set<Address> {
  const reached = new Set(starts);
  for (const address of reached) for (const before of edges.get(address) ?? []) reached.add(before);
  return reached;
}

export function reversed(edges: Edges): Map<Address, Address[]> {
  const result = new Map<Address, Address[]>([...edges.keys()].map((address) => [address, []]));
  for (const [address, befores] of edges) for (const before of befores) result.get(before)?.push(address);
  return result;
}

/**
 * The edges among `kept` alone, in order. An edge through a dropped address is carried over it, and one that
 * closes a loop is left out.
 */
export function narrowed(edges: Edges, kept: (address: Address) => boolean): Map<Address, Address[]> {
  const nearest = new Map<Address, Address[]>();
  const result = new Map<Address, Address[]>();
  for (const address of inOrder(edges)) {
    const befores = [...new Set(edges.get(address)?.flatMap((before) => nearest.get(before) ?? []))];
    if (kept(address)) result.set(address, befores);
    nearest.set(address, result.has(address) ? [address] : befores);
  }
  return result;
}
