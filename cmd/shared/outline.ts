import type { Command } from "commander";
import type { CommandOutline } from "../../lib/render/completions.ts";

/** A command and all below it, as plain data. */
export function outlineOf(command: Command, words: string[] = []): CommandOutline[] {
  const flags = command
    .createHelp()
    .visibleOptions(command)
    .map(({ long = "", description, required, argChoices = [] }) => ({
      name: long,
      summary: description,
      takesValue: required,
      choices: argChoices,
    }));
  const subcommands = command.commands.map((each) => ({ name: each.name(), summary: each.description() }));
  const choices = (command.registeredArguments[0]?.argChoices ?? []).map((name) => ({ name, summary: "" }));
  const own = { words, summary: command.description(), next: [...subcommands, ...choices], flags };
  return [own, ...command.commands.flatMap((each) => outlineOf(each, [...words, each.name()]))];
}
