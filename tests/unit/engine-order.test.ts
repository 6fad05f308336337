import { expect, test } from "bun:test";
import { closure, components, type Edges, inOrder, loopIn, narrowed } from "../../lib/engine/order.ts";
import { seeded } from "../support/seeded.ts";

function graphs(acyclic: boolean): Edges[] {
  const below = seeded(acyclic ? 1 : 2);
  return Array.from({ length: 500 }, () => {
    const size = 1 + below(12);
    const nodes = Array.from({ length: size }, (_, at) => {
      const befores = Array.from({ length: below(4) }, () => below(size));
      return { rank: below(100), at, befores: befores.filter((each) => (acyclic ? each < at : each !== at)) };
    });
    return new Map(nodes.sort((a, b) => a.rank - b.rank).map(({ at, befores }) => [`${at}`, befores.map(String)]));
  });
}

test("a group is exactly the addresses that reach each other, and comes after all that it needs", () => {
  for (const edges of graphs(false)) {
    const groups = components(edges);
    expect(groups.flat().sort()).toEqual([...edges.keys()].sort());
    const place = (address: string) => groups.findIndex((group) => group.includes(address));
    for (const address of edges.keys()) {
      const reached = [...closure([address], edges)];
      const mutual = reached.filter((other) => closure([other], edges).has(address));
      expect(groups[place(address)]?.toSorted()).toEqual(mutual.sort());
      expect(Math.max(...reached.map(place))).toBe(place(address));
    }
  }
});

test("a reported loop follows real edges back to its start", () => {
  for (const edges of graphs(false)) {
    for (const group of components(edges).filter(({ length }) => length > 1)) {
      const loop = loopIn(group, edges);
      expect(loop.length).toBeGreaterThan(2);
      expect(loop.at(-1)).toBe(loop[0] as string);
      for (const [at, next] of loop.slice(1).entries()) expect(edges.get(loop[at] ?? "")).toContain(next);
    }
  }
});

const isKept = (address: string) => Number(address) % 3 > 0;

test("narrowing keeps every order among what is kept, and adds none", () => {
  for (const edges of graphs(true)) {
    const narrow = narrowed(edges, isKept);
    for (const address of [...edges.keys()].filter(isKept))
      expect([...closure([address], narrow)].sort()).toEqual([...closure([address], edges)].filter(isKept).sort());
  }
});

test("narrowing leaves no loop that a run could wait on forever", () => {
  for (const edges of graphs(false)) {
    const started: string[] = [];
    for (const [address, befores] of narrowed(edges, isKept)) {
      expect(befores.filter((before) => !started.includes(before))).toEqual([]);
      started.push(address);
    }
  }
});

test("a chain of 100,000 does not overflow the stack", () => {
  const chain = new Map(Array.from({ length: 100_000 }, (_, at) => [`${at}`, [`${at + 1}`]]));
  expect(inOrder(chain)[0]).toBe("99999");
});
