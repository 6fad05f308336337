import { join } from "node:path";
import { type Command, Option } from "commander";
import { choosePlacement, DRIVERS, type Driver, initFolder, SECRET_FILE } from "../lib/project/init.ts";
import { prose } from "../lib/render/style.ts";
import { command } from "./shared/flags.ts";
import { stdout } from "./shared/output.ts";

export function define(program: Command): void {
  command(program, "init [dir]", "Write a small working folder, with an encrypted variable.", [
    "hlx init cluster",
    "hlx init cluster --driver docker",
  ])
    .addOption(
      new Option("--driver <name>", "for the example job (default: one that NOMAD_ADDR's nodes have)").choices(DRIVERS),
    )
    .option("--project <name>", "the project's name (default: the folder's)")
    .action(run);
}

async function run(dir: string | undefined, flags: { driver?: Driver; project?: string }): Promise<void> {
  const folder = dir ?? ".";
  const placement = await choosePlacement(process.env, flags.driver);
  const { files, key } = await initFolder(folder, placement, flags.project, process.env);
  stdout.lines(files.map((file) => `${stdout.style.green("+")} ${join(folder, file)}`));
  if (key?.created)
    stdout.lines(
      prose(
        ["", `Your new key is in ${key.location}. Back it up: nothing else opens your encrypted files.`],
        "",
        stdout.style,
      ),
    );
  const trial =
    placement.driver === "raw_exec"
      ? ["To try it on a throwaway Nomad on this machine:", `  hlx sandbox ${folder} --run`]
      : [];
  stdout.lines([
    "",
    ...trial,
    "To deploy it to the cluster in NOMAD_ADDR:",
    `  hlx apply ${folder}`,
    "To change the secret:",
    `  hlx secret edit ${join(folder, SECRET_FILE)}`,
  ]);
}
