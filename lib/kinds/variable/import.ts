import { canonical } from "../../core/digest.ts";
import { type Candidate, leftOut, placeIn, type Recovered, stillThere } from "../../import/importer.ts";
import { LEDGER_ROOT } from "../../ledger/storage.ts";
import { listVariables, readVariable, type Variable } from "../../nomad/api/variables.ts";
import type { Cluster } from "../../nomad/cluster.ts";
import { namespacesToImport } from "../namespace/import.ts";
import type { VariableSpec } from "./identify.ts";

/** Some YAML reader takes each of these for other than text. */
const YAML_WORD = /^(y|n|yes|no|on|off|true|false|null)$/i;

export async function importVariables(cluster: Cluster): Promise<Candidate[]> {
  const stubs = (await listVariables(cluster)).filter(({ Path }) => !Path.startsWith(LEDGER_ROOT));
  return stubs.map(({ Namespace: namespace, Path: name }) => ({
    address: `variable/${namespace}/${name}`,
    place: placeIn("variables", namespace, ...name.split("/")),
    async recover({ stem, verifyRoundTrip }) {
      const live = stillThere(await readVariable(cluster.client, { namespace, name }));
      if (live.Lock || !live.Items) throw leftOut("In use as a lock, so its holder writes it.");
      const { seesAll } = await cluster.identity();
      if (seesAll && !(await namespacesToImport(cluster)).some(({ Name }) => Name === namespace))
        throw leftOut("Its namespace does not exist, and an apply would create it.");
      const files: Recovered["files"] = [{ file: `${stem}.sops.yaml`, text: textOf(live), encrypt: "items" }];
      const { items } = verifyRoundTrip(files).spec as VariableSpec;
      if (canonical(items?.reveal()) !== canonical(live.Items)) throw leftOut("Its items do not survive as YAML.");
      return { files };
    },
  }));
}

/** The path and namespace are always stated, so that neither the file's place nor NOMAD_NAMESPACE can move it. */
function textOf({ Path, Namespace, Items }: Variable): string {
  const items = Object.entries(Items).map(([key, value]) => `  ${word(key)}: ${quoted(value)}\n`);
  return `path: ${word(Path)}\nnamespace: ${word(Namespace)}\nitems:\n${items.join("")}`;
}

function word(text: string): string {
  return /^[A-Za-z_][\w./-]*$/.test(text) && !YAML_WORD.test(text) ? text : quoted(text);
}

/** JSON's strings are YAML's too, except that YAML wants more characters escaped. */
function quoted(text: string): string {
  return JSON.stringify(text).replace(
    /[\p{Cc}\u2028\u2029\ufeff\ufffe\uffff]/gu,
    (sign) => `\\u${sign.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}
