import { type Command, Option } from "commander";

/** None of these narrows a run or destroys anything, so a command that has no use for one can let it pass. */
const HARMLESS = [
  "--var <name=value>",
  "--var-file <file>",
  "--allow-env <glob>",
  "--keep-going",
  "--allow-mass-purge",
  "--lock-timeout <duration>",
  "--ssh <hops>",
  "--ssh-key <file>",
  "--ssh-known-hosts <file>",
  "--ssh-client <client>",
  "--yes",
];

/** Lets a script give one set of flags to every command that works on a project. */
export function addIgnoredFlags(command: Command): void {
  const has = (flags: string): boolean => command.options.some(({ long }) => long === flags.split(" ")[0]);
  for (const flags of has("--env") ? HARMLESS.filter((each) => !has(each)) : []) {
    const option = new Option(flags).hideHelp();
    // Kept under a name that nothing reads.
    option.attributeName = (): string => "ignored";
    command.addOption(option);
  }
  for (const below of command.commands) addIgnoredFlags(below);
}
