import type { Address } from "../core/address.ts";

/** For each address, those that must come before it. */
export type Edges = ReadonlyMap<Address, readonly Address[]>;

interface Visit {
  address: Address;
  /** In the order of the search. */
  number: number;
  /** The lowest number among the ungrouped addresses that it is known to reach. */
  lowLink: number;
  nextEdge: number;
  isGrouped: boolean;
}

/**
 * Groups of addresses that all depend on each other, each group after those it depends on (Tarjan).
 * It keeps a stack of its own, so that a long chain cannot overflow the real one.
 */
export function components(edges: Edges): Address[][] {
  const found: Address[][] = [];
  const visits = new Map<Address, Visit>();
  /** The visited addresses that are in no group yet. */
  const ungrouped: Visit[] = [];
  const enter = (address: Address): Visit => {
    const visit = { address, number: visits.size, lowLink: visits.size, nextEdge: 0, isGrouped: false };
    visits.set(address, visit);
    ungrouped.push(visit);
    return visit;
  };
  const leave = (visit: Visit): void => {
    const reachesEarlierVisit = visit.lowLink < visit.number;
    if (reachesEarlierVisit) return;
    const group = ungrouped.splice(ungrouped.lastIndexOf(visit));
    for (const member of group) member.isGrouped = true;
    found.push(group.map(({ address }) => address));
  };

  for (const root of edges.keys()) {
    const path = visits.has(root) ? [] : [enter(root)];
    for (let top = path.at(-1); top; top = path.at(-1)) {
      const before = edges.get(top.address)?.[top.nextEdge];
      if (before === undefined) {
        path.pop();
        leave(top);
      } else if (edges.has(before) && !visits.has(before)) {
        // `nextEdge` stays, so this edge is looked at again once `before` has been left.
        path.push(enter(before));
      } else {
        const other = visits.get(before);
        if (other && !other.isGrouped) top.lowLink = Math.min(top.lowLink, other.lowLink);
        top.nextEdge++;
      }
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
  /** For each address, itself if it is kept, or else the nearest kept addresses that it depends on. */
  const nearest = new Map<Address, Address[]>();
  const result = new Map<Address, Address[]>();
  for (const address of inOrder(edges)) {
    const befores = [...new Set(edges.get(address)?.flatMap((before) => nearest.get(before) ?? []))];
    if (kept(address)) result.set(address, befores);
    nearest.set(address, result.has(address) ? [address] : befores);
  }
  return result;
}
