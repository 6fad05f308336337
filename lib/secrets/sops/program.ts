import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { devNull, tmpdir } from "node:os";
import { join } from "node:path";
import type { Environment } from "../../core/environment.ts";
import { AGE_KEY_HINT } from "../age.ts";
import { damaged, noKey } from "../errors.ts";
import type { Keyring } from "../keyring.ts";
import { splice } from "../text.ts";
import { readTree } from "./formats.ts";
import { describeKey, isForNativeAgeKey, metadataFields, type WrappedKey } from "./metadata.ts";
import type { SopsFile } from "./open.ts";

/** SOPS's exit statuses for a value that does not decrypt, and a MAC that is unreadable, wrong or missing. */
const DAMAGE_STATUSES: number[] = [24, 25, 51, 52];
const AZURE_VAULT = /^https:\/\/[\w-]+\.(?:vault|managedhsm)\.(?:azure\.net|azure\.cn|usgovcloudapi\.net)\/?$/;

/** For a file that hlx's own age keys do not open: asks the `sops` program if that could help, or says why not. */
export async function decryptWithProgram(file: SopsFile, keyring: Keyring): Promise<Uint8Array> {
  const { name, metadata } = file;
  const env = keyring.env();
  const { needSops, problems } = await keyring.ageKeys();
  const keys = metadata.groups.flat();
  const groups = metadata.groups.map((group) => group.filter((key) => isSafeToContact(key, env)));
  const refusals = keys
    .filter((key) => !isSafeToContact(key, env))
    .map((key) => `hlx did not contact ${describeKey(key)}, as it is neither VAULT_ADDR nor an Azure key vault`);
  const fail = (hint: string, ...notes: string[]): never => {
    const reason = `it is encrypted to ${keys.map(describeKey).join(", ")}`;
    throw noKey(name, reason, [...problems, ...refusals, ...notes], hint);
  };

  const foreign = !groups.flat().every(isForNativeAgeKey);
  if (groups.flat().length === 0) return fail("If you trust that Vault, set VAULT_ADDR to its address.");
  if (!foreign && !needSops && groups.length === 1) {
    return fail(`${AGE_KEY_HINT} Or have a recipient add your key to .sops.yaml and run \`hlx secret rekey\`.`);
  }
  const program = Bun.which("sops", { PATH: env.PATH ?? "" });
  if (!program) {
    const note = "KMS, PGP, SSH, plugin and Shamir keys need the `sops` program, which is not installed";
    return fail("Install sops, or use a plain age key.", note);
  }
  const { status, output } = await run(program, file, await withKeys(file, groups), env);
  if (status === 0) return output;
  if (DAMAGE_STATUSES.includes(status)) throw damaged(name, "`sops` could not verify it");
  return fail(`Run \`sops decrypt ${name}\` to see why.`, `\`sops\` could not open it either (status ${status})`);
}

/** The file names the server, and SOPS would send it the user's credentials. */
function isSafeToContact({ kind, recipient }: WrappedKey, env: Environment): boolean {
  const bare = (address: string): string => address.replace(/\/+$/, "");
  if (kind === "hc_vault") return Boolean(env.VAULT_ADDR) && bare(recipient) === bare(env.VAULT_ADDR ?? "");
  return kind !== "azure_kv" || AZURE_VAULT.test(recipient);
}

/** The file with its metadata written afresh, so that `sops` sees only the keys that were checked here. */
async function withKeys({ name, format, tree, metadata }: SopsFile, groups: WrappedKey[][]): Promise<string> {
  const body = await readTree(splice(tree.text, tree.metadata?.removal ?? []), name, format);
  const text = splice(body.text, body.addMetadata(body.spellMetadata(metadataFields({ ...metadata, groups }))));
  // Only SOPS's parser ends a line at these, so a comment could hide other metadata behind one.
  if (format === "yaml" && /\r(?!\n)|[\u0085\u2028\u2029]/.test(text)) throw damaged(name, "it has a stray line break");
  return text;
}

async function run(
  program: string,
  { format }: SopsFile,
  ciphertext: string,
  env: Environment,
): Promise<{ status: number; output: Uint8Array }> {
  const folder = await mkdtemp(join(tmpdir(), "hlx-sops-"));
  try {
    const path = join(folder, "encrypted");
    await writeFile(path, ciphertext);
    const args = ["--config", devNull, "--decrypt", "--input-type", format, "--output-type", format, path];
    const child = Bun.spawn([program, ...args], {
      env: Object.fromEntries(Object.entries(env).filter(([variable]) => !/^NOMAD_/i.test(variable))),
      // A passphrase or PIN is asked for on the terminal itself. Messages may quote values.
      stdin: "ignore",
      stdout: "pipe",
      stderr: "ignore",
    });
    const output = new Uint8Array(await new Response(child.stdout).arrayBuffer());
    return { status: await child.exited, output };
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
