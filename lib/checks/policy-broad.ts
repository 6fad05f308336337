import type { PolicySpec } from "../kinds/acl-policy/index.ts";
import { objectsOf } from "../kinds/shared/common.ts";
import { grantsOf, parseRules, type Rule } from "../nomad/policy.ts";
import { about, type Check } from "./check.ts";

/** Grants that reach much further than they read, with what they come to and the narrower choice. */
const SURPRISES: [(rule: Rule) => boolean, string, string][] = [
  [
    (rule) => rule.type === "namespace" && rule.policy === "write",
    'policy = "write" lets its holder run any job and exec into any task there, and so read every job\'s variables and secrets',
    'List only the capabilities that are needed, or use policy = "read".',
  ],
  [
    (rule) => rule.type === "namespace" && grantsOf(rule).includes("alloc-node-exec"),
    "alloc-node-exec gives a shell on the node itself, usually as root",
    "Use alloc-exec, which stays inside isolated tasks.",
  ],
  [
    (rule) => rule.type === "namespace" && grantsOf(rule).includes("csi-register-plugin") && rule.label.includes("*"),
    "csi-register-plugin lets its holder run a storage plugin, which sees every volume and its secrets",
    "Grant it in one namespace only.",
  ],
  [
    (rule) => rule.type === "operator" && rule.policy === "write",
    "operator write can remove servers from the cluster and rotate its keys",
    'Use policy = "read".',
  ],
  [
    (rule) =>
      rule.paths.some(
        (path) =>
          /^(\*|nomad\/\*|nomad\/jobs\/?\*)$/.test(path.label) &&
          path.capabilities.some((each) => each !== "list" && each !== "deny"),
      ),
    "a * in a variables path matches slashes too, so it covers the secrets of every job, and any token delivered to one",
    "Name the paths that are needed.",
  ],
];

export const policyBroad: Check = ({ graph }) =>
  objectsOf<PolicySpec>("acl_policy", graph.objects.values()).flatMap((policy) =>
    (policy.encrypted ? [] : parseRules(policy.spec.Rules)).flatMap((rule) =>
      SURPRISES.filter(([applies]) => applies(rule)).map(([, what, hint]) => {
        const where =
          rule.type === "namespace"
            ? `in ${rule.label === "*" ? "every namespace" : `namespace "${rule.label}"`}, `
            : "";
        const message = `Policy "${policy.spec.Name}" grants more than it seems to: ${where}${what}.`;
        return about(policy, "warning", "policy-broad", {
          line: policy.spec.bare ? rule.line : undefined,
          message,
          hint,
        });
      }),
    ),
  );
