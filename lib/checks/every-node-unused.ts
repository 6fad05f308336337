import { kindOf, matchesGlob } from "../core/address.ts";
import type { Finding } from "../core/finding.ts";
import { CONFIG_FILE } from "../folder/config.ts";
import { UNKNOWN_KIND } from "../folder/identify.ts";
import type { Check } from "./check.ts";

/** `mode = "every-node"` in a block that matches objects, of which none is a host volume. */
export const everyNodeUnused: Check = ({ folder, graph }) =>
  folder.config.resources
    .filter(({ isOnEveryNode }) => isOnEveryNode)
    .flatMap(({ glob, line }): Finding[] => {
      const matched = [...graph.objects.keys()].filter((address) => matchesGlob(glob, address));
      const mayBeHostVolume = matched.some((address) => ["host_volume", UNKNOWN_KIND].includes(kindOf(address)));
      if (matched.length === 0 || mayBeHostVolume) return [];
      const message = `mode = "every-node" does nothing for ${matched[0]}: it is for dynamic host volumes.`;
      const hint = "Remove it, or have the block match a host_volume address.";
      return [{ severity: "warning", code: "every-node-unused", file: CONFIG_FILE, line, message, hint }];
    });
