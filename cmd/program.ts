import { Command, CommanderError } from "commander";
import { addIgnoredFlags } from "./shared/ignored-flags.ts";
import { EXIT, report, stderr, stdout } from "./shared/output.ts";

interface CommandModule {
  define(program: Command): void;
}

/** In the order of the help. Only the module of the command being run is loaded. */
const COMMANDS: Record<string, Record<string, () => Promise<CommandModule>>> = {
  "Deploy:": {
    plan: () => import("./plan.ts"),
    apply: () => import("./apply.ts"),
    reconcile: () => import("./reconcile.ts"),
    rollback: () => import("./rollback.ts"),
    promote: () => import("./promote.ts"),
    abort: () => import("./abort.ts"),
    destroy: () => import("./destroy.ts"),
  },
  "Check and inspect:": {
    validate: () => import("./validate.ts"),
    render: () => import("./render.ts"),
    status: () => import("./status.ts"),
    graph: () => import("./graph.ts"),
    history: () => import("./history.ts"),
    inventory: () => import("./inventory.ts"),
    doctor: () => import("./doctor.ts"),
  },
  "Get started:": {
    init: () => import("./init.ts"),
    sandbox: () => import("./sandbox.ts"),
    import: () => import("./import.ts"),
    completion: () => import("./completion.ts"),
  },
  "Manage secrets and tokens:": {
    secret: () => import("./secret.ts"),
    token: () => import("./token.ts"),
  },
  "Step in by hand:": {
    exec: () => import("./exec.ts"),
    suspend: () => import("./suspend.ts"),
    resume: () => import("./resume.ts"),
    unpin: () => import("./unpin.ts"),
    forget: () => import("./forget.ts"),
    unlock: () => import("./unlock.ts"),
    "repair-ledger": () => import("./repair-ledger.ts"),
  },
};

async function buildProgram(version: string, only?: string): Promise<Command> {
  const program = new Command("hlx")
    .description("Make a Nomad cluster match a folder of jobs, variables, volumes and ACLs.")
    .version(`hlx ${version}`, "--version", "print the version")
    .helpOption("-h, --help", "show this help")
    .helpCommand(false)
    .configureHelp({ subcommandTerm: (command) => command.name() })
    .enablePositionalOptions()
    .showHelpAfterError("Add --help to see the usage.")
    .configureOutput({
      writeOut: stdout.write,
      writeErr: stderr.write,
      outputError: (text, write) => write(withoutValue(text)),
    })
    .addHelpText(
      "after",
      "\nExamples:\n  hlx plan ./cluster\n  hlx apply ./cluster\n\nEach command has its own --help.",
    )
    .exitOverride();
  const isKnownCommand = Object.values(COMMANDS).some((group) => Object.hasOwn(group, only ?? ""));
  // The help and the completions describe every command.
  const loadsAll = !isKnownCommand || only === "completion";
  for (const [heading, group] of Object.entries(COMMANDS)) {
    program.commandsGroup(heading);
    for (const [name, load] of Object.entries(group)) if (loadsAll || name === only) (await load()).define(program);
  }
  addIgnoredFlags(program);
  return program;
}

/** Commander quotes a misspelt option whole, and `--vars=NAME=VALUE` may hold a secret. */
function withoutValue(error: string): string {
  return error.replace(/^(error: unknown option '[^=']*)=.*'$/ms, "$1'");
}

export async function run(args: string[], version: string): Promise<void> {
  try {
    const words = args[0] === "help" ? [...args.slice(1), "--help"] : args;
    await (await buildProgram(version, words[0])).parseAsync(words, { from: "user" });
  } catch (error) {
    // Commander has printed its own message.
    process.exitCode = error instanceof CommanderError ? Math.min(error.exitCode, EXIT.failed) : report(error);
  }
  // Requests that were started ahead of need must not keep a finished run alive.
  process.exit();
}
