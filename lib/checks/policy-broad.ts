import type { PolicySpec } from "../kinds/acl-policy/index.ts";
import { grantsOf, parseRules, type Rule } from "../nomad/policy.ts";
import { about, type Check } from "./check.ts";

/** A grant that reaches much further than it reads. */
interface BroadGrant {
  applies(rule: Rule): boolean;
  /** What it really allows. */
  what: string;
  /** The narrower choice. */
  hint: string;
}

const BROAD_GRANTS: BroadGrant[] = [
  {
    applies: (rule) => rule.type === "namespace" && rule.policy === "write",
    what: 'policy = "write" lets its holder run any job and exec into any task there, and so read every job\'s variables and secrets',
    hint: 'List only the capabilities that are needed, or use policy = "read".',
  },
  {
    applies: (rule) => rule.type === "namespace" && grantsOf(rule).includes("alloc-node-exec"),
    what: "alloc-node-exec gives a shell on the node itself, usually as root",
    hint: "Use alloc-exec, which stays inside isolated tasks.",
  },
  {
    applies: (rule) =>
      rule.type === "namespace" && grantsOf(rule).includes("csi-register-plugin") && rule.label.includes("*"),
    what: "csi-register-plugin lets its holder run a storage plugin, which sees every volume and its secrets",
    hint: "Grant it in one namespace only.",
  },
  {
    applies: (rule) => rule.type === "operator" && rule.policy === "write",
    what: "operator write can remove servers from the cluster and rotate its keys",
    hint: 'Use policy = "read".',
  },
  {
    applies: (rule) => rule.paths.some(opensEveryJobsVariables),
    what: "a * in a variables path matches slashes too, so it covers the secrets of every job, and any token delivered to one",
    hint: "Name the paths that are needed.",
  },
];

function opensEveryJobsVariables({ label, capabilities }: Rule): boolean {
  const coversEveryJob = /^(\*|nomad\/\*|nomad\/jobs\/?\*)$/.test(label);
  return coversEveryJob && capabilities.some((each) => each !== "list" && each !== "deny");
}

function whereItApplies({ type, label }: Rule): string {
  if (type !== "namespace") return "";
  return label === "*" ? "in every namespace, " : `in namespace "${label}", `;
}

export const policyBroad: Check = ({ ofKind }) =>
  ofKind<PolicySpec>("acl_policy").flatMap((policy) =>
    (policy.encrypted ? [] : parseRules(policy.spec.Rules)).flatMap((rule) =>
      BROAD_GRANTS.filter(({ applies }) => applies(rule)).map(({ what, hint }) => {
        const message = `Policy "${policy.spec.Name}" grants more than it seems to: ${whereItApplies(rule)}${what}.`;
        return about(policy, "warning", "policy-broad", {
          line: policy.spec.bare ? rule.line : undefined,
          message,
          hint,
        });
      }),
    ),
  );
