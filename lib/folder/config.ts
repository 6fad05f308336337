import { basename, join, posix, resolve } from "node:path";
import { type Address, matchesGlob } from "../core/address.ts";
import type { Data } from "../core/data.ts";
import type { Environment } from "../core/environment.ts";
import { HlxError } from "../core/error.ts";
import { Faults } from "../core/finding.ts";
import type { Repository } from "../core/git.ts";
import { didYouMean, listOf } from "../core/words.ts";
import { evaluateDocument } from "../hcl/document.ts";
import { type Marks, mergeMarks } from "../secrets/marks.ts";
import { Masker } from "../secrets/mask.ts";
import { Boundary } from "./boundary.ts";
import { Fields } from "./fields.ts";
import { INSTANCE_BLOCK } from "./instances/names.ts";
import { treeForEnv } from "./overlay.ts";
import { Source } from "./source.ts";
import { DISK } from "./tree/disk.ts";
import { type FileTree, targetType } from "./tree/file-tree.ts";

export const CONFIG_FILE = "hlx.hcl";
/** It becomes one part of a variable's path. */
const NAME = /^[A-Za-z0-9_~-]{1,48}$/;

/** A `resource` block: settings for the addresses that its glob matches. */
export interface ResourceRule {
  glob: string;
  line: number;
  dependsOn: string[];
  redeployOn: string[];
  protect?: boolean;
  mode?: "create" | "register";
  /** `mode = "every-node"`. It is kept apart, so that a broad block for one kind of volume leaves the other kind alone. */
  isOnEveryNode?: boolean;
  silence: string[];
}

export interface SshConfig {
  hops: string[];
  key?: string;
}

/** The job inputs of the top level of hlx.hcl, or of an `env` block. */
export interface InputLevel {
  vars: Record<string, Data | undefined>;
  /** From the top of the folder. They rank below `vars`, and a later one beats an earlier. */
  varFiles: string[];
}

/** Where an `env` block sends a run. */
export interface EnvTarget {
  name: string;
  address?: string;
  region?: string;
  /** The folder of files that it lays over the others, from the top of the folder. */
  overlay?: { path: string; line?: number };
}

/** hlx.hcl, with the chosen environment laid over it. */
export interface Config {
  dir: string;
  repository?: Repository;
  /** The tree that the folder is in, and how much of it may be read. */
  boundary: Boundary;
  project: string;
  /** Someone chose the name; it is not just the folder's. */
  named: boolean;
  env?: string;
  /** Every env that is declared. */
  envs: EnvTarget[];
  include?: string[];
  exclude: string[];
  inputs: InputLevel;
  /** Those of the chosen env, which beat `inputs`. */
  envInputs?: InputLevel;
  /** The `var_files` of every level, whichever env is chosen. */
  allVarFiles: string[];
  address?: string;
  region?: string;
  namespace?: string;
  ledgerNamespace: string;
  ssh?: SshConfig;
  silence: string[];
  sensitive: Marks;
  resources: ResourceRule[];
  /** The file's name as it is spelt, if it has `instance` blocks. They are read with the rest of the folder. */
  instanceFile?: string;
  /** The file as stored. */
  stored: Uint8Array;
}

export interface ConfigFlags {
  project?: string;
  env?: string;
  allowPath?: string[];
  /** With `project`, the folder may have no hlx.hcl to declare `env`. */
  needsNoFolder?: boolean;
}

/** Reads hlx.hcl in the folder `given`. All that is loaded with the result comes from the same tree. */
export function readConfig(given: string, flags: ConfigFlags = {}, tree: FileTree = DISK): Config {
  const type = given === "" ? undefined : targetType(tree, resolve(given));
  if (type !== "directory") {
    throw new HlxError("no-folder", `${given} is not a folder.`, {
      hint: type ? "Give the folder that holds it, and choose objects with --target." : "Check the path.",
    });
  }
  const dir = tree.realPath(resolve(given));
  const repository = tree.repositoryOf(dir);
  const roots = [repository?.root ?? dir, ...(flags.allowPath ?? [])];
  const boundary = new Boundary(tree, roots);
  const file = tree.list(dir).find(({ name }) => name.toLowerCase() === CONFIG_FILE)?.name;
  let source = new Source(CONFIG_FILE, "", new Uint8Array());
  try {
    if (file) source = Source.read(tree, file, boundary.check(join(dir, file), file));
    const isNamedByFlags = flags.needsNoFolder && flags.project !== undefined && !file;
    const { attributes, blocks } = source.hcl();
    const settingBlocks = blocks.filter(({ type }) => type !== INSTANCE_BLOCK);
    const { name, ...settings } = decode(
      new Fields(evaluateDocument({ attributes, blocks: settingBlocks })),
      isNamedByFlags ? undefined : flags.env,
    );
    const chosen = flags.project ?? name;
    const project = chosen ?? defaultName(basename(resolve(given)));
    if (!NAME.test(project)) throw badName(`"${project}" cannot be a project's name.`);
    if (!NAME.test(flags.env ?? project)) throw badName(`"${flags.env}" cannot be an environment's name.`);
    const envTree = treeForEnv(dir, settings.envs, flags.env, boundary);
    return {
      ...settings,
      dir,
      repository,
      boundary: envTree === tree ? boundary : new Boundary(envTree, roots),
      project,
      named: chosen !== undefined,
      env: flags.env,
      instanceFile: settingBlocks.length < blocks.length ? file : undefined,
      stored: source.stored,
    };
  } catch (error) {
    const faults = error instanceof Faults ? error.all : [error];
    for (const { place } of faults.filter((fault) => fault instanceof HlxError)) {
      const excerpt = source.excerpt(place.line);
      if (place.line) Object.assign(place, { file: source.file, excerpt: excerpt && new Masker().text(excerpt) });
    }
    throw error;
  }
}

function defaultName(folder: string): string {
  const ascii = folder.normalize("NFD").replace(/\p{M}/gu, "");
  return (
    ascii
      .replace(/[^\w~-]+/g, "-")
      .replace(/^-|-$/g, "")
      .slice(0, 48) || "cluster"
  );
}

function badName(message: string): HlxError {
  return new HlxError("invalid", message, { hint: "Use up to 48 letters, digits, - and _." });
}

type Layer = Pick<
  Config,
  "include" | "exclude" | "inputs" | "address" | "region" | "namespace" | "ssh" | "silence" | "sensitive" | "resources"
>;

type Settings = Layer & Pick<Config, "envs" | "envInputs" | "allVarFiles" | "ledgerNamespace"> & { name?: string };

function decode(top: Fields, env: string | undefined): Settings {
  const name = top.string("name");
  if (name !== undefined && !NAME.test(name)) top.fault("name may hold up to 48 letters, digits, - and _.", "name");
  const ledgerNamespace = top.string("ledger_namespace") ?? "default";
  const base = decodeLayer(top);
  const envs = new Map<string, Layer & Pick<EnvTarget, "overlay">>();
  for (const block of top.blocks("env")) {
    const { label } = block;
    if (!NAME.test(label)) block.fault("An environment's name may hold up to 48 letters, digits, - and _.");
    if (envs.has(label)) block.fault(`env "${label}" is declared twice.`);
    const path = block.string("overlay");
    const overlay = path === undefined ? undefined : { path: posix.normalize(path), line: block.lineOf("overlay") };
    envs.set(label, { ...decodeLayer(block), overlay });
  }
  if (top.blocks(INSTANCE_BLOCK).length > 0)
    top.fault('Write each instance as a block: instance "NAME" { … }', INSTANCE_BLOCK);
  top.finish();
  const targets = [...envs].map(([label, { address = base.address, region = base.region, overlay }]) => ({
    name: label,
    address,
    region,
    overlay,
  }));
  const listed = [base, ...envs.values()].flatMap(({ inputs }) => inputs.varFiles);
  // One that lies in the env's overlay turns up under a second name.
  const overlay = env === undefined ? undefined : envs.get(env)?.overlay?.path;
  const laid = overlay === undefined ? [] : listed.map((file) => posix.relative(overlay, file));
  const allVarFiles = [...listed, ...laid.filter((file) => !file.startsWith("../"))];
  const whole = { name, ledgerNamespace, envs: targets, allVarFiles };
  if (env === undefined) return { ...base, ...whole };
  const over = envs.get(env);
  if (!over && /[,*]/.test(env)) {
    throw new HlxError("unknown-env", "This command works on one env at a time.", {
      hint: "Only validate, plan, apply, reconcile and status take several.",
    });
  }
  if (!over) {
    throw new HlxError("unknown-env", `${CONFIG_FILE} has no env "${env}".${didYouMean(env, envs.keys())}`, {
      hint: envs.size > 0 ? `It has ${listOf([...envs.keys()])}.` : `Add one: env "${env}" { vars = { … } }`,
    });
  }
  return {
    ...whole,
    include: over.include ?? base.include,
    exclude: [...base.exclude, ...over.exclude],
    inputs: base.inputs,
    envInputs: over.inputs,
    address: over.address ?? base.address,
    region: over.region ?? base.region,
    namespace: over.namespace ?? base.namespace,
    ssh: over.ssh ?? base.ssh,
    silence: [...base.silence, ...over.silence],
    sensitive: mergeMarks(base.sensitive, over.sensitive),
    resources: [...base.resources, ...over.resources],
  };
}

function decodeLayer(fields: Fields): Layer {
  const ssh = fields.block("ssh");
  return {
    include: fields.strings("include"),
    exclude: fields.strings("exclude") ?? [],
    inputs: {
      vars: fields.record("vars") ?? {},
      varFiles: (fields.strings("var_files") ?? []).map((path) => posix.normalize(path)),
    },
    address: fields.string("address"),
    region: fields.string("region"),
    namespace: fields.string("namespace"),
    // There is no known_hosts here on purpose: a branch could then vouch for a host of its own.
    ssh: ssh && { hops: ssh.strings("hops") ?? ssh.fault("hops is required.") ?? [], key: ssh.string("key") },
    silence: fields.strings("silence") ?? [],
    sensitive: mergeMarks(
      ...fields
        .blocks("sensitive")
        .map((block) => ({ inputs: block.strings("inputs"), files: block.strings("files") })),
    ),
    resources: fields.blocks("resource").map((block) => ({
      glob: block.label,
      line: block.tree.line,
      dependsOn: block.strings("depends_on") ?? [],
      redeployOn: block.strings("redeploy_on") ?? [],
      protect: block.boolean("protect"),
      ...decodeMode(block),
      silence: block.strings("silence") ?? [],
    })),
  };
}

function decodeMode(block: Fields): Pick<ResourceRule, "mode" | "isOnEveryNode"> {
  const mode = block.oneOf("mode", ["create", "register", "every-node"] as const);
  if (mode === "every-node") return { isOnEveryNode: true };
  return mode === "create" ? { mode, isOnEveryNode: false } : { mode };
}

export function rulesFor(config: Config, address: Address): ResourceRule[] {
  return config.resources.filter((rule) => matchesGlob(rule.glob, address));
}

/** The last matching block that has the setting wins. */
export function settingFor<K extends "protect" | "mode" | "isOnEveryNode">(
  config: Config,
  address: Address,
  key: K,
): ResourceRule[K] | undefined {
  return rulesFor(config, address).findLast((rule) => rule[key] !== undefined)?.[key];
}

/** For objects that name none. The environment beats hlx.hcl. */
export function defaultNamespaceOf(config: Config, { NOMAD_NAMESPACE: chosen }: Environment): string | undefined {
  return chosen && chosen !== "*" ? chosen : config.namespace;
}

/** Whether what names this region is another env's to apply. To Nomad, "global" means whichever region it is sent to. */
export function isForOtherRegion(config: Config, region: string | undefined): boolean {
  if (config.env === undefined || config.region === undefined) return false;
  if (region === undefined || region === "global" || region === config.region) return false;
  return config.envs.some((env) => env.region === region);
}
