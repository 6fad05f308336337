import type { NewFile } from "../../import/importer.ts";
import { secretLooking } from "../../import/secret-looking.ts";
import { block, hcl1 } from "../../import/spec-text.ts";
import type { Capability } from "../../nomad/api/volumes.ts";

export function capabilityBlocks(capabilities: Capability[] | null): string[][] {
  return (capabilities ?? []).map(({ AccessMode, AttachmentMode }) =>
    block("capability", hcl1.attributes({ access_mode: AccessMode, attachment_mode: AttachmentMode })),
  );
}

/** Some plugins take their credentials as parameters, which Nomad does not redact. */
export function volumeFile(stem: string, text: string, settings: Record<string, string>): NewFile {
  return secretLooking(Object.entries(settings)).length > 0
    ? { file: `${stem}.volume.sops.hcl`, text, encrypt: "whole" }
    : { file: `${stem}.volume.hcl`, text };
}
