import { join } from "node:path";
import { type Address, kindOf, matchesGlob } from "../core/address.ts";
import type { Code } from "../core/codes/index.ts";
import type { Finding } from "../core/finding.ts";
import { didYouMean } from "../core/words.ts";
import { CONFIG_FILE, type Config, isForOtherRegion } from "../folder/config.ts";
import type { Dependency, DesiredObject, LoadableKind } from "../folder/desired.ts";
import { components, loopIn } from "./order.ts";

/** A folder's objects and the order among them. */
export interface Graph {
  objects: Map<Address, DesiredObject>;
  edges: Map<Address, Address[]>;
  findings: Finding[];
}

/** The digest of an object that exists only because others deliver into it. */
export const NO_FILE = "-";

const NONE: readonly Address[] = [];

/** `kinds` gives the order among objects that do not depend on each other. */
export function buildGraph(desired: DesiredObject[], kinds: readonly LoadableKind[], config: Config): Graph {
  const graph: Graph = { objects: new Map(), edges: new Map(), findings: [] };
  const elsewhere: Address[] = [];
  for (const object of desired) {
    if (isForOtherRegion(config, object.region)) elsewhere.push(object.address);
    else add(graph, object, config);
  }
  const delivering = [...graph.objects.values()].filter(({ deliveries }) => deliveries);
  for (const object of delivering) addDeliveries(graph, object, kinds);
  const byKind = Map.groupBy(graph.objects.keys(), kindOf);
  const rank = (kind: string): number => kinds.findIndex(({ name }) => name === kind);
  for (const kind of [...byKind.keys()].sort((a, b) => rank(a) - rank(b))) {
    for (const address of byKind.get(kind)?.sort() ?? []) graph.edges.set(address, []);
  }
  link(graph, config, elsewhere);
  return graph;
}

function add({ objects, findings }: Graph, object: DesiredObject, { dir, boundary }: Config): void {
  const { address, file, line } = object;
  const first = objects.get(address);
  if (!first) {
    objects.set(address, object);
    if (object.findings?.length) findings.push(...object.findings.map((finding) => ({ file, address, ...finding })));
    return;
  }
  const realPath = (name: string): string => boundary.tree.realPath(join(dir, name));
  const isSameFileByAnotherName = first.file !== file && realPath(first.file) === realPath(file);
  if (isSameFileByAnotherName) return;
  // A guessed address may be wrong, so a clash with one proves nothing.
  if (first.encrypted?.guessed || object.encrypted?.guessed) return;
  findings.push({
    severity: "error",
    code: "duplicate",
    address,
    file,
    line,
    message: `${address} is declared twice: in ${first.file}${first.line ? `:${first.line}` : ""} and in ${file}.`,
    hint: "Rename one, or leave one out with .hlxignore.",
  });
}

/** Each delivery orders its target after its source, and brings the target into being if no file declares it. */
function addDeliveries(
  { objects }: Graph,
  { deliveries = [], file }: DesiredObject,
  kinds: readonly LoadableKind[],
): void {
  for (const each of deliveries) {
    const { into: address, from, line } = each;
    const spec = (): unknown => kinds.find(({ name }) => name === kindOf(address))?.loader.imply?.(address);
    const target = objects.get(address) ?? {
      address,
      file,
      line,
      digest: NO_FILE,
      spec: spec(),
      dependencies: each.dependencies,
    };
    objects.set(address, {
      ...target,
      received: [...(target.received ?? []), each],
      dependencies: [...target.dependencies, { key: from }],
    });
  }
}

/** Adds the edges that follow from content, then those of `depends_on`. */
function link(graph: Graph, config: Config, elsewhere: Address[]): void {
  const { objects, edges } = graph;
  const providers = new Map<string, Address[]>();
  for (const { address, provides = [] } of objects.values()) {
    for (const key of provides) providers.getOrInsert(key, []).push(address);
  }
  const resolve = (key: string): readonly Address[] => {
    if (key.endsWith("*")) return [...objects.keys()].filter((address) => address.startsWith(key.slice(0, -1)));
    return objects.has(key) ? [key] : (providers.get(key) ?? NONE);
  };

  const soft = new Map<Address, Address[]>();
  for (const { address, dependencies } of objects.values()) {
    for (let at = 0; at < dependencies.length; at++) {
      const dependency = dependencies[at] as Dependency;
      const found = resolve(dependency.key);
      if (found.length === 0 && !dependency.soft) continue;
      const befores = found.filter((before) => before !== address);
      if (dependency.soft) soft.set(address, [...(soft.get(address) ?? []), ...befores]);
      else edges.get(address)?.push(...befores);
    }
  }
  linkRules(graph, config, elsewhere);
  if (config.resources.length > 0 || soft.size > 0) resolveCycles(graph, soft);
  for (const [address, befores] of edges) if (befores.length > 1) edges.set(address, [...new Set(befores)]);
}

/** `elsewhere` are the objects of other regions, which a rule may name without being mistaken. */
function linkRules({ objects, edges, findings }: Graph, config: Config, elsewhere: Address[]): void {
  const matching = (glob: string): Address[] => [...objects.keys()].filter((address) => matchesGlob(glob, address));
  const someUnknown = [...objects.values()].some(({ encrypted }) => encrypted?.guessed);
  for (const { glob, line, dependsOn } of config.resources) {
    const subjects = matching(glob);
    const unmatched = (severity: Finding["severity"], code: Code, what: string, text: string): void => {
      if (elsewhere.some((address) => matchesGlob(text, address))) return;
      const message = `${what} "${text}" matches no object in the folder.${didYouMean(text, objects.keys())}`;
      findings.push({ severity, code, file: CONFIG_FILE, line, message, hint: "`hlx graph` lists every address." });
    };
    if (subjects.length === 0) unmatched("warning", "resource-unmatched", "resource", glob);
    for (const wanted of subjects.length > 0 ? dependsOn : []) {
      const befores = matching(wanted);
      if (befores.length === 0)
        unmatched(someUnknown ? "warning" : "error", "unknown-dependency", "depends_on", wanted);
      for (const subject of subjects) edges.get(subject)?.push(...befores.filter((before) => before !== subject));
    }
  }
}

/** Adds the soft edges that close no loop, and reports the loops that are left. */
function resolveCycles({ objects, edges, findings }: Graph, soft: Map<Address, Address[]>): void {
  const all = new Map([...edges].map(([address, befores]) => [address, [...befores, ...(soft.get(address) ?? [])]]));
  const groupOf = new Map(components(all).flatMap((group) => group.map((address) => [address, group] as const)));
  for (const [address, befores] of soft) {
    edges.get(address)?.push(...befores.filter((before) => groupOf.get(before) !== groupOf.get(address)));
  }
  for (const group of components(edges).filter(({ length }) => length > 1)) {
    const message = `These depend on each other in a loop: ${loopIn(group, edges).join(" → ")}.`;
    const hint = `Remove one of the depends_on entries in ${CONFIG_FILE}.`;
    findings.push({
      severity: "error",
      code: "cycle",
      address: group[0],
      file: objects.get(group[0] ?? "")?.file,
      message,
      hint,
    });
  }
}
