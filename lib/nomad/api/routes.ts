// Nomad takes an object's name from the path of a request, after decoding it, so some names lead somewhere else.
import { type Address, kindOf, nameOf, scopeOf } from "../../core/address.ts";

/** What may follow a job's ID in a path. Nomad looks for these at the end, whatever comes before. */
const JOB_ACTIONS = [
  "action",
  "actions",
  "allocations",
  "deployment",
  "deployments",
  "dispatch",
  "dispatch/payload",
  "evaluate",
  "evaluations",
  "periodic/force",
  "plan",
  "revert",
  "scale",
  "services",
  "stable",
  "submission",
  "summary",
  "tag",
  "versions",
];

/** Why no request can reach the object at this address, if none can. */
export function whyUnreachable(address: Address): string | undefined {
  switch (kindOf(address)) {
    case "job":
      return whyJobIsUnreachable(scopeOf(address).name);
    case "csi_volume": {
      const { name } = scopeOf(address);
      return name.includes("/") ? "Nomad's API ends a volume's ID at the first slash" : whyPathIsRewritten(name);
    }
    case "acl_policy":
      return nameOf(address) === "self" ? `Nomad's API takes "self" for the policies of the token in use` : undefined;
    default:
      return undefined;
  }
}

function whyJobIsUnreachable(id: string): string | undefined {
  const action = id.includes("/") ? JOB_ACTIONS.find((each) => id.endsWith(`/${each}`)) : undefined;
  if (!action) return whyPathIsRewritten(id);
  return `Nomad's API takes this ID for "${action}" on the job "${id.slice(0, -action.length - 1)}"`;
}

function whyPathIsRewritten(name: string): string | undefined {
  return name === "." || name === ".." ? `a URL cannot hold "${name}" as a name` : undefined;
}
