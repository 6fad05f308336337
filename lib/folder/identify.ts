import { digestOf } from "../core/digest.ts";
import type { DesiredObject, LoadableKind, LoadContext } from "./desired.ts";
import { identifyWithPins } from "./pinned.ts";
import type { Source } from "./source.ts";

/** The kind of an encrypted file that could declare anything. */
export const UNKNOWN_KIND = "encrypted";

/**
 * The objects that one file declares, or undefined if it is of no known kind.
 * The first kind to recognise the file has it, unless that kind shares its files with others.
 */
export function identifyFile(
  source: Source,
  kinds: readonly LoadableKind[],
  context: LoadContext,
): DesiredObject[] | undefined {
  return identifyWithPins(source.file, context.projectPins, (pins) =>
    offerToKinds(source, kinds, pins === context.pins ? context : { ...context, pins }),
  );
}

function offerToKinds(
  source: Source,
  kinds: readonly LoadableKind[],
  context: LoadContext,
): DesiredObject[] | undefined {
  let shared: DesiredObject[] | undefined;
  for (const { loader } of kinds) {
    if (shared && !loader.sharesFiles) continue;
    const objects = loader.identify(source, context);
    if (!objects) continue;
    if (!loader.sharesFiles) return objects;
    shared = [...(shared ?? []), ...objects];
  }
  if (shared) return shared;
  return mayHideAnObject(source, kinds) ? [unknownObject(source, context)] : undefined;
}

function mayHideAnObject({ isCiphertext, encryption, stored }: Source, kinds: readonly LoadableKind[]): boolean {
  if (!isCiphertext) return false;
  const hasReadableKeys = encryption?.scheme === "sops" && encryption.format === "json";
  if (!hasReadableKeys) return true;
  const keys = kinds.flatMap(({ loader }) => loader.jsonKeys ?? []);
  return new RegExp(`"(${keys.join("|")})"\\s*:`, "i").test(Buffer.from(stored).toString());
}

/** Stands for whatever an encrypted file declares, until the file is decrypted or the ledger says. */
function unknownObject(source: Source, { namespace }: LoadContext): DesiredObject {
  return {
    address: `${UNKNOWN_KIND}/${source.file}`,
    file: source.file,
    digest: digestOf(source.digested, namespace),
    spec: undefined,
    dependencies: [],
    encrypted: { sources: [source], guessed: true, hidesInputs: true },
  };
}
