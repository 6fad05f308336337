export type Data = null | boolean | number | string | Data[] | { [key: string]: Data };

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
