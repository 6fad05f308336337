import { join } from "node:path";
import { Argument, type Command } from "commander";
import { HlxError } from "../lib/core/error.ts";
import { errorsIn, hasErrors } from "../lib/core/finding.ts";
import { listOf } from "../lib/core/words.ts";
import { withRotation } from "../lib/kinds/acl-token/rotation.ts";
import { NEWEST_NOMAD } from "../lib/nomad/versions.ts";
import { defaultNamespaceIn } from "../lib/project/default-namespace.ts";
import { withPinsIfReadable } from "../lib/project/pins.ts";
import { loadFolder } from "../lib/project/session.ts";
import { smallestPolicy } from "../lib/project/smallest-policy.ts";
import { listManagedTokens, managedSecret, tokenToRotate } from "../lib/project/tokens.ts";
import { validateFolder } from "../lib/project/validate.ts";
import { namesOneVariable, withVariablePrefixes } from "../lib/project/variable-prefixes.ts";
import { JSON_FORMAT } from "../lib/render/json.ts";
import { policyText } from "../lib/render/policy.ts";
import { renderTokens } from "../lib/render/tokens.ts";
import * as shared from "./shared/flags.ts";
import { applyInteractive, type RunFlags, runFlags } from "./shared/interactive.ts";
import { stderr, stdout } from "./shared/output.ts";

export function define(program: Command): void {
  const token = shared
    .command(program, "token", "Work with the ACL tokens that the folder declares.", [
      "hlx token list",
      "hlx token rotate proxy",
    ])
    .helpCommand(false);
  const withFolder = (to: Command): Command => shared.connectionFlags(shared.folderFlags(to));
  const withProject = (to: Command): Command => shared.connectionFlags(shared.projectFlags(to));

  withFolder(
    shared
      .command(token, "list [dir]", "Show each token's age, expiry and deliveries.", ["hlx token list ./cluster"])
      .addOption(shared.formatFlag("text", "json")),
  ).action(list);
  withProject(
    shared.command(token, "show <name> [dir]", "Print a token's secret.", [
      "NOMAD_TOKEN=$(hlx token show drain) nomad node drain -self -enable",
    ]),
  ).action(show);
  withFolder(
    runFlags(
      shared
        .command(token, "rotate <name> [dir]", "Mint and deliver a new secret. A later run revokes the old one.", [
          "hlx token rotate proxy",
          "hlx token rotate proxy --now   # after a leak",
        ])
        .option("--now", "revoke the old secret at once, without its grace")
        .option("-y, --yes", "do not ask, even if other changes must be applied with it"),
    ),
  ).action(rotate);
  withProject(
    shared
      .command(token, "bootstrap [dir]", "Bootstrap a new cluster's ACLs, and save the token encrypted.", [
        "hlx token bootstrap",
        'export "$(hlx secret decrypt bootstrap.sops.env)"',
      ])
      .option("-o, --output <file>", "where to save it (default: bootstrap.sops.env in the folder)"),
  ).action(bootstrap);
  withFolder(
    shared
      .command(token, "policy", "Print the smallest ACL policy that plan or apply needs.", [
        "hlx token policy plan ./cluster | nomad acl policy apply hlx-plan -",
      ])
      .addArgument(new Argument("<command>").choices(["plan", "apply"]))
      .argument("[dir]")
      .option("--variable-prefix <path>", "allow every variable whose path starts so; repeats", shared.repeated)
      .option("--nomad-version <version>", "write it for this version, and ask no cluster"),
  ).action(policy);
}

async function list(dir: string | undefined, flags: shared.SharedFlags & { format: string }): Promise<void> {
  const tokens = await shared.onLedger(dir, flags, listManagedTokens);
  stdout.lines(
    flags.format === "json"
      ? [JSON.stringify({ format: JSON_FORMAT, tokens }, null, 2)]
      : renderTokens(tokens, stdout.style),
  );
}

async function show(name: string, dir: string | undefined, flags: shared.SharedFlags): Promise<void> {
  stdout.lines([(await shared.onLedger(dir, flags, (session) => managedSecret(session, name))).reveal()]);
}

async function rotate(name: string, dir: string | undefined, flags: RunFlags & { now?: boolean }): Promise<void> {
  process.exitCode = await shared.inSession(dir, flags, async (session) => {
    const token = await tokenToRotate(session, name);
    const targets = [token.address, ...(token.deliveries ?? []).map(({ into }) => into)];
    const options = withRotation(
      { targets, noPurge: true },
      { address: token.address, skipsGrace: flags.now === true },
    );
    // Naming the token is approval enough for the rotation itself, but not for edits that would ride along.
    return applyInteractive(session, "token rotate", flags, options, {
      isExpected({ address, cause, diff }) {
        const editsToken = address === token.address && diff.length > 0;
        return targets.includes(address) && cause === "expiry" && !editsToken;
      },
    });
  });
}

async function bootstrap(dir: string | undefined, flags: shared.SharedFlags & { output?: string }): Promise<void> {
  const { bootstrapAcls } = await import("../lib/project/bootstrap.ts");
  const file = flags.output ?? join(dir ?? ".", "bootstrap.sops.env");
  const isNew = await shared.inSession(dir, flags, (session) => bootstrapAcls(session, file));
  stdout.say(
    `${isNew ? "Bootstrapped ACLs" : "ACLs are bootstrapped already"}. The management token is in ${file}, encrypted.`,
  );
  stderr.say(
    /\.env$/.test(file)
      ? `To use it: \`export "$(hlx secret decrypt ${file})"\``
      : `To read it: \`hlx secret decrypt ${file}\``,
  );
}

function policy(
  command: "plan" | "apply",
  dir: string | undefined,
  flags: shared.SharedFlags & { nomadVersion?: string; variablePrefix?: string[] },
): Promise<void> {
  return shared.inSession(dir, flags, async (session) => {
    const { graph, findings } = await validateFolder(
      loadFolder(flags.nomadVersion ? session : await withPinsIfReadable(session)),
    );
    if (hasErrors(findings)) {
      stderr.findings(errorsIn(findings));
      throw new HlxError("has-errors", "The folder has errors, so the policy could lack rights that it needs.");
    }
    const { grants, managementOnly, version } = await smallestPolicy(
      session,
      [...graph.objects.values()],
      command,
      flags.nomadVersion,
    );
    const prefixes = flags.variablePrefix ?? [];
    const widened = withVariablePrefixes(grants, prefixes, command, defaultNamespaceIn(session).used);
    stdout.write(policyText(widened));
    if (widened.some(namesOneVariable))
      stderr.say(
        "It names each variable, so a new one needs a new policy. `--variable-prefix app/` allows all under app/.",
      );
    if (!version)
      stderr.say(
        `The cluster's version is unknown, so this is for Nomad ${NEWEST_NOMAD}. For an older one, pass --nomad-version.`,
      );
    if (managementOnly.length > 0)
      stderr.say(
        `Only a management token can ${command === "plan" ? "check for drift in" : "change"} ${listOf(managementOnly, 3)}.`,
      );
  });
}
