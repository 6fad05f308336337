// The functions that reach beyond the template: to the environment, to files and to the network.
import { checkSize } from "../budget.ts";
import { fromBytes } from "../go/bytes.ts";
import { type Caller, type Functions, fn, refused } from "../go/function.ts";
import { STAND_IN } from "../host.ts";
import { SECRET } from "../rendered.ts";

const READ_COST = 100;

export const OUTSIDE_FUNCTIONS: Functions = {
  env: fn(["string"], readEnv),
  expandenv: fn(["string"], (text, caller) => {
    let length = 0;
    return text.replace(/\$(?:\{([^}]*)\}|([*#$@!?\d-]|\w+)|\{)/g, (_, braced?: string, bare?: string) => {
      const value = readEnv(braced ?? bare ?? "", caller);
      length += value.length;
      checkSize(length);
      return value;
    });
  }),
  ...refused(["getHostByName"], "a template cannot reach the network", "Pass the address in as a variable."),
};

function readEnv(name: string, caller: Caller): string {
  if (name === "") return "";
  const { value, isSecret } = caller.host.env(name);
  if (isSecret) caller.addTaint(SECRET);
  return value;
}

export function readFile(path: string, caller: Caller): string {
  caller.host.budget.spend(READ_COST);
  const content = caller.host.files.read(path);
  if (content === "encrypted" || content.secret) caller.addTaint(SECRET);
  return content === "encrypted" ? STAND_IN : fromBytes(content.bytes);
}
