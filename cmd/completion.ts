import { Argument, type Command } from "commander";
import { completionScript, SHELLS } from "../lib/render/completions.ts";
import { command } from "./shared/flags.ts";
import { outlineOf } from "./shared/outline.ts";
import { stdout } from "./shared/output.ts";

export function define(program: Command): void {
  command(program, "completion", "Print the completion script for a shell.", [
    'eval "$(hlx completion bash)"      # in ~/.bashrc',
    'eval "$(hlx completion zsh)"       # in ~/.zshrc, after compinit',
    "hlx completion fish > ~/.config/fish/completions/hlx.fish",
  ])
    .addArgument(new Argument("<shell>").choices(SHELLS))
    .action((shell: (typeof SHELLS)[number]) => stdout.write(completionScript(shell, outlineOf(program))));
}
