import type { Command } from "commander";
import { HlxError } from "../lib/core/error.ts";
import { printable } from "../lib/core/printable.ts";
import { count, listOf } from "../lib/core/words.ts";
import type { Draft, Saved } from "../lib/secrets/change/draft.ts";
import { openKeyring } from "../lib/secrets/keyring.ts";

export function define(program: Command): void {
  const secret = program
    .command("secret")
    .description("Create and change encrypted files")
    .addHelpText("after", examples("keygen", "set variables/nomad/jobs/web.sops.yaml db_password"));
  secret
    .command("keygen")
    .description("Make your age key if you have none, and print its public half")
    .option("-o, --output <file>", "keep the key in this file, such as one for CI")
    .addHelpText("after", examples("keygen", "keygen --output ci.key"))
    .action(keygen);
  secret
    .command("encrypt")
    .description("Encrypt files in place, in SOPS format, to the recipients in .sops.yaml")
    .argument("<file...>")
    .addHelpText("after", examples("encrypt variables/nomad/jobs/web.yaml", "encrypt variables/*.nv.hcl"))
    .action(encrypt);
  secret
    .command("decrypt")
    .description("Print the plaintext of a SOPS, age or ansible-vault file")
    .argument("<file>")
    .addHelpText("after", examples("decrypt variables/nomad/jobs/web.sops.yaml"))
    .action(print);
  secret
    .command("edit")
    .description("Edit an encrypted file in $EDITOR, creating it if it is new")
    .argument("<file>")
    .addHelpText("after", examples("edit variables/nomad/jobs/web.sops.yaml"))
    .action(edit);
  secret
    .command("set")
    .description("Set one value, read from stdin or a hidden prompt, creating the file if it is new")
    .argument("<file>")
    .argument("<key>")
    .option("--raw", "keep a single line's final newline, and allow an empty value")
    .addHelpText("after", examples("set variables/web.sops.yaml password", "set variables/web.sops.yaml tls < key.pem"))
    .action(set);
  secret
    .command("rekey")
    .description("Encrypt files afresh, with a new data key, to the recipients now in .sops.yaml")
    .argument("<path...>", "files, or folders to search for SOPS files")
    .addHelpText("after", examples("rekey .", "rekey variables/nomad/jobs/web.sops.yaml"))
    .action(rekeyAll);
}

function examples(...commands: string[]): string {
  return `\nExamples:\n${commands.map((command) => `  hlx secret ${command}`).join("\n")}`;
}

function tell(message: string): void {
  process.stderr.write(`${printable(message)}\n`);
}

async function keygen({ output }: { output?: string }): Promise<void> {
  const { ensureKey } = await import("../lib/secrets/keygen.ts");
  const { recipient, location, created } = await ensureKey(openKeyring(process.env), output);
  tell(
    created
      ? `Wrote a new key to ${location}. Back it up, and keep it out of git. Its public key, for .sops.yaml:`
      : `${location} already holds a key. Its public key:`,
  );
  process.stdout.write(`${recipient}\n`);
}

async function encrypt(paths: string[]): Promise<void> {
  const { encryptFiles } = await import("../lib/secrets/change/encrypt-files.ts");
  for (const result of await encryptFiles(paths, openKeyring(process.env))) {
    if (result.already) {
      tell(`${result.path} is already encrypted.`);
      continue;
    }
    tell(`Encrypted ${result.path} to ${count(result.rule.recipients.length, "recipient")} (${result.rule.origin}).`);
    tellClear(result.clear);
  }
}

async function print(path: string): Promise<void> {
  const { readExisting } = await import("../lib/secrets/change/files.ts");
  const { decrypt } = await import("../lib/secrets/decrypt.ts");
  const plaintext = await decrypt(await readExisting(path), path, openKeyring(process.env));
  await new Promise((flushed) => process.stdout.write(plaintext, flushed));
}

async function edit(path: string): Promise<void> {
  const { editDraft } = await import("../lib/secrets/change/editor.ts");
  const saved = await editDraft(await open(path), path, process.env, async ({ message, place }) => {
    tell(`Not saved: ${message}${place.line ? ` (line ${place.line})` : ""}`);
    if (!process.stdin.isTTY) return;
    const { ask } = await import("../lib/core/prompt.ts");
    await ask("Press Enter to edit again, or Ctrl-C to discard your changes. ");
  });
  tellSaved(path, saved);
}

async function set(path: string, key: string, { raw = false }: { raw?: boolean }): Promise<void> {
  if (key === "" || key.includes("=")) {
    throw new HlxError("invalid-key", "The key must be a name alone, without a value.", {
      hint: "The value is read from stdin or a prompt, which keeps it out of your shell's history.",
    });
  }
  const { withItem } = await import("../lib/secrets/change/set.ts");
  const draft = await open(path);
  // A dry run, so that nobody types a secret only to learn that the file cannot take it.
  withItem(draft, path, key, "");
  tellSaved(path, await draft.save(withItem(draft, path, key, await readValue(key, raw))));
}

async function readValue(key: string, raw: boolean): Promise<string> {
  const { askHidden } = await import("../lib/core/prompt.ts");
  const given = process.stdin.isTTY ? await askHidden(`Value for ${key}: `) : await readStdin();
  // `echo` ends a password with a newline that is no part of it. A PEM file's last newline is.
  const value = raw ? given : given.replace(/^([^\r\n]*)\r?\n$/, "$1");
  if (value !== "" || raw) return value;
  throw new HlxError("invalid-value", `The value for ${key} is empty.`, { hint: "If you mean that, add --raw." });
}

async function readStdin(): Promise<string> {
  const bytes = await Bun.stdin.arrayBuffer();
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new HlxError("invalid-value", "The value is not UTF-8 text.", { hint: "Encode it first, as with base64." });
  }
}

async function rekeyAll(paths: string[]): Promise<void> {
  const { rekey } = await import("../lib/secrets/change/rekey.ts");
  const { rekeyed, skipped } = await rekey(paths, openKeyring(process.env));
  for (const { path, added, removed } of rekeyed) {
    tell(`Rekeyed ${path}.`);
    for (const recipient of added) tell(`  + ${recipient}`);
    for (const recipient of removed) tell(`  - ${recipient}`);
  }
  for (const path of skipped)
    tell(`Skipped ${path}: not SOPS. Name an age file itself, or use \`ansible-vault rekey\`.`);
  if (rekeyed.length === 0) tell("Found no SOPS files.");
  if (rekeyed.some(({ removed }) => removed.length > 0)) {
    tell("A removed key still opens the old versions in git. Change the secrets themselves too.");
  }
}

async function open(path: string): Promise<Draft> {
  const { openDraft } = await import("../lib/secrets/change/draft.ts");
  const { checkVariableText } = await import("../lib/kinds/variable/file.ts");
  return openDraft(path, openKeyring(process.env), checkVariableText);
}

function tellSaved(path: string, { changed, clear, origin }: Saved): void {
  if (!changed) tell(`No changes to ${path}.`);
  else tell(origin ? `Created ${path} (recipients: ${origin}).` : `Saved ${path}.`);
  tellClear(clear);
}

function tellClear(keys: string[]): void {
  if (keys.length > 0) tell(`  Not encrypted, by the file's SOPS settings: ${listOf(keys, 20)}`);
}
