import type { Kind } from "../engine/kind.ts";
import { job } from "./job/index.ts";
import { namespace } from "./namespace.ts";
import { nodePool } from "./node-pool.ts";
import { variable } from "./variable/index.ts";

/** Every kind, each after those that it may depend on. Files are offered to them in the reverse order. */
export const KINDS: readonly Kind[] = [namespace, nodePool, variable, job];
