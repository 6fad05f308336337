import { readFileSync } from "node:fs";
import { join } from "node:path";
import { generateX25519Identity, identityToRecipient } from "age-encryption";
import { folder } from "./folder.ts";
import { run } from "./process.ts";
import { tool } from "./tools.ts";

/** A person's age key and vault password, as the environment that holds them, and the real programs using them. */
export async function keyHolder() {
  const key = await generateX25519Identity();
  const recipient = await identityToRecipient(key);
  const password = join(folder({ password: `${crypto.randomUUID()}\n` }).dir, "password");

  async function output(name: string, plain: string, command: string[]) {
    const { dir } = folder({ [name]: plain });
    const result = await run(command, { cwd: dir, stdin: plain });
    if (result.code !== 0) throw new Error(`${command[0]} failed: ${result.output}`);
    return { stdout: result.stdout, file: (path: string) => readFileSync(join(dir, path)) };
  }

  return {
    key,
    recipient,
    password,
    env: { SOPS_AGE_KEY: key, ANSIBLE_VAULT_PASSWORD_FILE: password },
    /** The ending of `name` picks the format. */
    async sops(name: string, plain: string, flags: string[] = []) {
      return (await output(name, plain, [await tool("sops"), "encrypt", "--age", recipient, ...flags, name])).stdout;
    },
    async age(plain: string, flags: string[] = []) {
      return (await output("in", plain, [await tool("age"), "-r", recipient, "-o", "out", ...flags, "in"])).file("out");
    },
    async vault(plain: string, id = "default") {
      const command = [await tool("ansible-vault"), "encrypt", "--vault-id", `${id}@${password}`, "in"];
      return (await output("in", plain, command)).file("in").toString();
    },
    /** One line of YAML: `name: !vault |…`. */
    async vaultValue(name: string, plain: string) {
      const flags = ["--vault-password-file", password, "--stdin-name", name];
      return `${(await output("in", plain, [await tool("ansible-vault"), "encrypt_string", ...flags])).stdout}\n`;
    },
  };
}
