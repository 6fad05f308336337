import { type Address, scopeOf } from "../../core/address.ts";
import { versionSupports } from "../../nomad/versions.ts";
import type { KindRights, Requirement, RightsPurpose } from "../definition.ts";
import type { JobSpec } from "./identify.ts";
import { type JobOutline, sourcesOf } from "./outline.ts";

export const jobRights: KindRights<JobSpec> = {
  managementToken: "never",
  forAddress: rightsForAnyJob,
  forSpec: ({ outline }) => [...rightsForPlugins(outline), ...rightsForVolumes(outline)],
};

function rightsForAnyJob(address: Address, { command, version }: RightsPurpose): Requirement[] {
  const { namespace } = scopeOf(address);
  const read = ["list-jobs", "read-job"];
  // `submit-job` includes these two, so only a token that merely plans names them.
  if (command === "plan") read.push("parse-job");
  if (command === "plan" && versionSupports(version, "plan-job-capability")) read.push("plan-job");
  return [
    { type: "namespace", label: namespace, read, write: ["submit-job", "read-logs"] },
    // Granted before the job has a variable, so that a branch which adds the first one can be planned.
    { type: "namespace", label: namespace, path: "*", read: ["list"] },
  ];
}

function rightsForPlugins({ namespace, tasks, claims }: JobOutline): Requirement[] {
  const servesPlugin = tasks.some(({ plugin }) => plugin);
  const usesPlugin = claims.some(({ type }) => type === "csi");
  const requirements: Requirement[] = [];
  if (servesPlugin)
    requirements.push({ type: "namespace", label: namespace, write: ["csi-register-plugin", "csi-list-volume"] });
  if (servesPlugin || usesPlugin) requirements.push({ type: "plugin", label: "", read: ["read"] });
  return requirements;
}

function rightsForVolumes({ namespace, claims }: JobOutline): Requirement[] {
  // The nodes tell which host volumes their own configuration provides.
  const readNodes: Requirement = { type: "node", label: "", read: ["read"] };
  return claims.flatMap((claim): Requirement[] => {
    if (claim.type === "csi") {
      const write = ["csi-read-volume", "csi-mount-volume"];
      return [readNodes, { type: "namespace", label: namespace, read: ["csi-list-volume"], write }];
    }
    const write = [claim.readOnly ? "mount-readonly" : "mount-readwrite"];
    const sources = [claim.source, ...sourcesOf(claim)];
    return [readNodes, ...sources.map((source): Requirement => ({ type: "host_volume", label: source, write }))];
  });
}
