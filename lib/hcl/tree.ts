import { type Data, isRecord } from "../core/data.ts";

/** A block with its expressions evaluated. `undefined` stands for what could not be known. */
export interface Tree {
  /** Empty for a whole file. */
  type: string;
  labels: (string | undefined)[];
  line: number;
  attributes: Record<string, Data | undefined>;
  /** Each attribute's line. */
  lines: Record<string, number>;
  blocks: Tree[];
}

/** The records have no prototype, so that `__proto__` and `constructor` are names like any other. */
export function emptyTree(type: string, labels: (string | undefined)[], line: number): Tree {
  return { type, labels, line, attributes: Object.create(null), lines: Object.create(null), blocks: [] };
}

/** The JSON form of HCL as a tree: objects become blocks. Below a `labelled` key, each key is a block's label. */
export function treeOf(data: Record<string, Data>, labelled: string[] = [], type = "", labels: string[] = []): Tree {
  const tree: Tree = { type, labels, line: 1, attributes: Object.create(null), lines: {}, blocks: [] };
  for (const [key, value] of Object.entries(data)) {
    const objects = objectsIn(value);
    if (objects.length === 0) tree.attributes[key] = value;
    for (const object of objects) {
      if (!labelled.includes(key)) tree.blocks.push(treeOf(object, labelled, key));
      else {
        for (const [label, bodies] of Object.entries(object)) {
          tree.blocks.push(...objectsIn(bodies).map((body) => treeOf(body, labelled, key, [label])));
        }
      }
    }
  }
  return tree;
}

function objectsIn(value: Data): Record<string, Data>[] {
  return (Array.isArray(value) ? value : [value]).filter((each): each is Record<string, Data> => isRecord(each));
}
