// Finds the templates that no instance uses.
import { posix, sep } from "node:path";
import { HlxError } from "../../core/error.ts";
import type { Finding } from "../../core/finding.ts";
import { quote } from "../../hcl/literal.ts";
import type { SourceCache } from "../source-cache.ts";
import type { Engine } from "./block.ts";

const PACK_JOB = /^(?:(.*)\/)?templates\/.*\.nomad\.tpl$/;
const TEMPLATE_ENDING = /\.(tftpl|tpl|tmpl|template|levant)$/i;
const JOB_BLOCK = /^[ \t]*job[ \t]+(?:"|\[\[|\$\{)/m;
/** A field or a function call, which tells it from Bash's `[[ -f x ]]` and TOML's `[[table]]`. */
const LEVANT_ACTION = /\[\[-? *(?:\.\w|(?:if|range|with|or|and|env|template|fileContents) +[."($])/;
/** A directive, or a plain name, which Nomad's own `${var.x}` and `${NOMAD_PORT_http}` are not. */
const TERRAFORM_ACTION = /%\{~? *(?:if|for) |(?<!\$)\$\{~? *(?!NOMAD_)\w+ *[}(~]/;

export interface TemplateSearch {
  sources: SourceCache;
  /** The files that declare nothing and were not left out on purpose. */
  unread: string[];
  /** A job file that does not parse may be a template. */
  errors: Finding[];
  isUsed(file: string): boolean;
}

export function findUnusedTemplates({ sources, unread, errors, isUsed }: TemplateSearch): Finding[] {
  const suspects = errors.flatMap(({ code, file = "", line }) => {
    if (code !== "syntax" || isUsed(file)) return [];
    const source = sources.cached(file);
    const engine = source?.mentions(JOB_BLOCK) && engineOfLine(source.excerpt(line) ?? "");
    return engine ? [[file, engine] as const] : [];
  });
  const candidates = unread.filter((file) => TEMPLATE_ENDING.test(file) && !isUsed(file));

  const known = new Set(unread);
  const packOf = (file: string): string | undefined => {
    const match = PACK_JOB.exec(file);
    const dir = match?.[1] ?? ".";
    return match && known.has(posix.join(dir, "metadata.hcl")) ? dir : undefined;
  };
  const packs = [...new Set(candidates.flatMap((file) => packOf(file) ?? []))];
  const isInPack = (path: string): boolean => packs.some((dir) => path.startsWith(`${dir}/`));
  const singles = candidates.filter((file) => packOf(file) === undefined && !isInPack(file));
  return [
    ...packs.filter((dir) => !isInPack(dir)).map((dir) => unused(posix.join(dir, "metadata.hcl"), dir, "pack")),
    ...singles.flatMap((file) => {
      const engine = engineOf(file, sources);
      return engine ? unused(file, file, engine) : [];
    }),
    ...[...new Map(suspects)].map(([file, engine]) => unused(file, file, engine)),
  ];
}

function engineOfLine(line: string): Engine | undefined {
  if (LEVANT_ACTION.test(line)) return "levant";
  return TERRAFORM_ACTION.test(line) ? "terraform" : undefined;
}

/** Undefined for a template of something other than a job, or for another tool. */
function engineOf(file: string, sources: SourceCache): Engine | undefined {
  try {
    const source = sources.read(sources.boundary.check(sources.top + sep + file, file), file);
    if (!source.mentions(JOB_BLOCK)) return undefined;
    if (source.name.endsWith(".tftpl")) return "terraform";
    if (source.mentions(LEVANT_ACTION)) return "levant";
    return source.mentions(TERRAFORM_ACTION) ? "terraform" : undefined;
  } catch (error) {
    if (error instanceof HlxError) return undefined;
    throw error;
  }
}

function unused(file: string, source: string, engine: Engine): Finding {
  const what = { pack: "pack", levant: "Levant template", terraform: "Terraform template", nomad: "template" }[engine];
  return {
    severity: "warning",
    code: "unused-template",
    file,
    message: `No instance uses this ${what}, so it is not rendered.`,
    hint: `List it in .hlxignore, or add this to hlx.hcl:\n${instanceBlockFor(source, engine)}`,
  };
}

/** The smallest block that renders a source, which is given from the top folder. */
export function instanceBlockFor(source: string, engine: Engine): string {
  const name = posix.basename(source).split(".")[0] || "main";
  const isImplied = engine === "pack" || (engine === "terraform" && /\.tftpl$/i.test(source));
  const settings = [`source = ${quote(source)}`, ...(isImplied ? [] : [`engine = "${engine}"`])];
  return [`instance ${quote(name)} {`, ...settings.map((line) => `  ${line}`), "}"].join("\n");
}
