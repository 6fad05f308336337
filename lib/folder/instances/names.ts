import { plainName } from "../source.ts";

export const INSTANCE_BLOCK = "instance";

/** Whether a file is `hlx.hcl` or `NAME.hlx.hcl`, the two that may hold `instance` blocks. */
export function isInstanceFile(path: string): boolean {
  return /hlx/i.test(path) && /(^|\.)hlx\.hcl$/i.test(plainName(path));
}
