// Reads a nomad-pack pack and the packs that it vendors.
import { posix } from "node:path";
import { HlxError } from "../../core/error.ts";
import { evaluateDocument } from "../../hcl/document.ts";
import { parseHcl } from "../../hcl/parse.ts";
import type { Tree } from "../../hcl/tree.ts";
import { type ParsedFile, parseTemplate } from "../go/parse.ts";
import type { TemplateFile } from "../rendered.ts";
import type { Metadata, PackDependency } from "./context.ts";
import { PACK_FUNCTIONS } from "./functions.ts";
import { type PackVariable, readPackVariables } from "./variables.ts";

export const METADATA_FILE = "metadata.hcl";
export const JOB_ENDING = ".nomad.tpl";
const MAX_PACKS = 200;

/** Paths are from the top of the project's folder. */
export interface PackFiles {
  /** Undefined if there is no such file. */
  read(file: string): TemplateFile | undefined;
  /** The files under a folder, relative to it. */
  list(dir: string): string[];
}

export interface Pack {
  metadata: Metadata;
  /** What its parent calls it. */
  id: string;
  variables: PackVariable[];
  /** By their paths within the pack. Those that start with `_` only define templates for the others. */
  templates: Map<string, ParsedFile>;
  dependencies: Pack[];
}

export function isHelper(path: string): boolean {
  return path.includes("templates/_");
}

export function loadPack(dir: string, files: PackFiles): Pack {
  return loadNested(dir, undefined, files, { count: 0 });
}

function loadNested(dir: string, alias: string | undefined, files: PackFiles, loaded: { count: number }): Pack {
  const required = (name: string): TemplateFile => {
    const file = posix.join(dir, name);
    const found = files.read(file);
    if (found) return found;
    const hint = "A pack's folder holds metadata.hcl, variables.hcl and templates/.";
    throw new HlxError("file-missing", `The pack has no ${file}.`, { hint });
  };
  const metadataFile = required(METADATA_FILE);
  const metadata = inFile(metadataFile, (text) => readMetadata(text, dir));
  const variables = inFile(required("variables.hcl"), readPackVariables);

  const paths = files.list(posix.join(dir, "templates")).map((path) => `templates/${path}`);
  const parse = (path: string): [string, ParsedFile] => [path, parseTemplate(required(path), PACK_FUNCTIONS)];
  const templates = new Map(paths.filter((path) => path.endsWith(JOB_ENDING) || isHelper(path)).map(parse));

  const loadDependency = ({ name, alias, line }: PackDependency): Pack => {
    const vendored = posix.join(dir, "deps", name);
    const place = { file: metadataFile.file, line };
    if (++loaded.count > MAX_PACKS) {
      const hint = "Look for a pack that depends on itself.";
      throw new HlxError("template-limit", `A pack may have at most ${MAX_PACKS} dependencies.`, { ...place, hint });
    }
    if (files.read(posix.join(vendored, METADATA_FILE))) return loadNested(vendored, alias || name, files, loaded);
    throw new HlxError("file-missing", `The dependency "${name}" is not in ${vendored}, and hlx fetches nothing.`, {
      ...place,
      hint: "Copy it there, as `nomad-pack deps vendor` does, and commit it.",
    });
  };
  const dependencies = metadata.dependencies.filter(({ isEnabled }) => isEnabled).map(loadDependency);
  return { metadata, id: alias ?? (metadata.alias || metadata.name), variables, templates, dependencies };
}

function inFile<Result>({ file, text }: TemplateFile, read: (text: string, file: string) => Result): Result {
  try {
    return read(text, file);
  } catch (error) {
    if (error instanceof HlxError) error.place.file ??= file;
    throw error;
  }
}

function readMetadata(text: string, path: string): Metadata {
  const { blocks } = evaluateDocument(parseHcl(text));
  const blockOf = (wanted: string): Tree | undefined => blocks.find(({ type }) => type === wanted);
  const textOf = (block: Tree | undefined, name: string): string => String(block?.attributes[name] ?? "");
  const [pack, integration] = [blockOf("pack"), blockOf("integration")];
  if (textOf(pack, "name") === "") {
    const hint = 'Add pack { name = "NAME" }.';
    throw new HlxError("invalid", "This pack's metadata gives it no name.", { line: pack?.line ?? 1, hint });
  }
  const flags = integration?.attributes.flags;
  return {
    path,
    name: textOf(pack, "name"),
    alias: textOf(pack, "alias"),
    description: textOf(pack, "description"),
    version: textOf(pack, "version"),
    appUrl: textOf(blockOf("app"), "url"),
    integration: integration && {
      identifier: textOf(integration, "identifier"),
      name: textOf(integration, "name"),
      flags: Array.isArray(flags) ? flags.map(String) : [],
    },
    dependencies: blocks
      .filter(({ type }) => type === "dependency")
      .map((block) => ({
        name: block.labels[0] ?? "",
        alias: textOf(block, "alias"),
        source: textOf(block, "source"),
        isEnabled: textOf(block, "enabled") !== "false",
        line: block.line,
      })),
  };
}
