import { type Address, kindOf, nameOf, scopeOf } from "../core/address.ts";
import { atLeast } from "../core/version.ts";
import type { Declared } from "../folder/declared.ts";
import type { JobSpec } from "../kinds/job/identify.ts";
import { sourcesOf } from "../kinds/job/outline.ts";
import { objectsOf } from "../kinds/shared/common.ts";
import { LEDGER_ROOT, type LedgerId, prefixOf } from "../ledger/storage.ts";

/** One capability in one block of ACL rules. With `path`, it is about variables in the namespace `label`. */
export interface Grant {
  type: "namespace" | "node_pool" | "host_volume" | "node" | "plugin";
  label: string;
  path?: string;
  capability: string;
}

export interface NeededRights {
  grants: Grant[];
  /** What no policy can cover: Nomad keeps these for management tokens. */
  managementOnly: Address[];
}

export interface Purpose {
  command: "plan" | "apply";
  ledger: LedgerId;
  /** Older servers reject a policy that names a capability they do not have. */
  version: string;
}

/** The least that a token needs for these objects. `owned` adds those that only the ledger still knows. */
export function neededRights(
  objects: Declared[],
  owned: Address[],
  { command, ledger, version }: Purpose,
): NeededRights {
  const applies = command === "apply";
  const grants = new Map<string, Grant>();
  const allow = (type: Grant["type"], label: string, read: string[], write: string[] = [], path?: string): void => {
    for (const capability of applies ? [...read, ...write] : read)
      grants.set([type, label, path, capability].join(), { type, label, path, capability });
  };
  const addresses = [...new Set([...objects.map(({ address }) => address), ...owned])];

  allow("namespace", ledger.namespace, ["read"], [], `${LEDGER_ROOT}*`);
  if (applies) allow("namespace", ledger.namespace, ["read"], ["write", "destroy"], `${prefixOf(ledger)}*`);
  for (const address of addresses) {
    const { namespace, name } = scopeOf(address);
    switch (kindOf(address)) {
      case "job":
        allow(
          "namespace",
          namespace,
          ["list-jobs", "read-job", ...(applies ? [] : ["parse-job"])],
          ["submit-job", "read-logs"],
        );
        if (!applies && atLeast(version, "1.11.2")) allow("namespace", namespace, ["plan-job"]);
        // So that a branch may add the job's first variable.
        allow("namespace", namespace, ["list"], [], "*");
        break;
      case "variable":
        allow("namespace", namespace, ["list"], [], "*");
        if (applies) allow("namespace", namespace, [], ["read", "write", "destroy"], name);
        break;
      case "csi_volume":
        allow("namespace", namespace, ["csi-list-volume", "csi-read-volume"], ["csi-write-volume"]);
        // Before it deletes data, hlx looks for other volumes on the same storage.
        allow("namespace", "*", [], ["csi-list-volume"]);
        allow("plugin", "", ["read"]);
        break;
      case "host_volume":
        allow(
          "namespace",
          namespace,
          ["host-volume-read"],
          ["host-volume-create", "host-volume-register", "host-volume-delete"],
        );
        break;
      case "namespace":
        allow("namespace", nameOf(address), ["list-jobs"]);
        break;
      case "node_pool":
        allow("node_pool", nameOf(address), ["read"], ["write", "delete"]);
        break;
    }
  }
  for (const { outline } of objectsOf<JobSpec>("job", objects).map(({ spec }) => spec)) {
    const { namespace, claims, tasks } = outline;
    if (tasks.some(({ plugin }) => plugin))
      allow("namespace", namespace, [], ["csi-register-plugin", "csi-list-volume"]);
    if (tasks.some(({ plugin }) => plugin) || claims.some(({ type }) => type === "csi")) allow("plugin", "", ["read"]);
    for (const claim of claims) {
      // For the clients' own host volumes, and the servers' version.
      allow("node", "", ["read"]);
      if (claim.type === "csi")
        allow("namespace", namespace, ["csi-list-volume"], ["csi-read-volume", "csi-mount-volume"]);
      else
        for (const source of new Set([claim.source, ...sourcesOf(claim)]))
          allow("host_volume", source, [], [claim.readOnly ? "mount-readonly" : "mount-readwrite"]);
    }
  }
  const managementOnly = addresses.filter(
    (address) => address.startsWith("acl_") || (applies && kindOf(address) === "namespace"),
  );
  return { grants: [...grants.values()], managementOnly };
}
