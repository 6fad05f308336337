import { IS_ROOT, NEEDS_ROOT } from "../../scripts/needs-root.ts";

/** Defines a test or a group of tests if this is root. Otherwise `npm test` names it as left out. */
export function asRoot<Body>(define: (name: string, body: Body) => unknown, name: string, body: Body) {
  if (IS_ROOT) define(name, body);
  else console.log(NEEDS_ROOT + name);
}
