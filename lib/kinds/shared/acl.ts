import { digestOf } from "../../core/digest.ts";
import { HlxError } from "../../core/error.ts";
import { didYouMean } from "../../core/words.ts";
import type { Listing, Live } from "../../engine/kind.ts";
import type { DesiredObject, LoadContext } from "../../folder/desired.ts";
import { Fields } from "../../folder/fields.ts";
import type { Source } from "../../folder/source.ts";
import { derivedLines } from "../../hcl/derived-lines.ts";
import { evaluateDocument } from "../../hcl/document.ts";
import type { Cluster } from "../../nomad/cluster.ts";
import { Secret } from "../../secrets/secret.ts";

const TYPES = ["acl_policy", "acl_role", "acl_token", "acl_auth_method", "acl_binding_rule"];
const ALLOWED_TYPES = [...TYPES, "scheduler_config"];
const ANY_BLOCK = /^[ \t]*acl_\w+[ \t]+"/m;

type Decoded<Spec> = Pick<DesiredObject<Spec>, "spec" | "dependencies" | "provides" | "deliveries">;

export function hasAclBlocks(source: Source): boolean {
  if (!source.name.endsWith(".hcl") || !source.mentions(ANY_BLOCK)) return false;
  return source.hcl().blocks.some((block) => block.type.startsWith("acl_"));
}

/** The objects that a file's `type "NAME" { … }` blocks declare. Each has a digest of its own block alone. */
export function readBlocks<Spec>(
  type: string,
  source: Source,
  context: LoadContext,
  decode: (fields: Fields, name: string, encrypted: boolean) => Decoded<Spec>,
): DesiredObject<Spec>[] | undefined {
  if (!hasAclBlocks(source)) return undefined;
  const body = source.hcl();
  const stray = [...body.blocks.filter((block) => !ALLOWED_TYPES.includes(block.type)), ...body.attributes][0];
  if (stray) {
    const name = "type" in stray ? stray.type : stray.name;
    throw new HlxError("unknown-key", `"${name}" does not belong in a file of ACL objects.${didYouMean(name, TYPES)}`, {
      line: stray.line,
      hint: `Such a file holds only ${ALLOWED_TYPES.join(", ")} blocks.`,
    });
  }
  return body.blocks
    .filter((block) => block.type === type)
    .flatMap((block) => {
      const includes = context.includes(source);
      return evaluateDocument({ ...body, blocks: [block] }, includes).blocks.map((tree): DesiredObject<Spec> => {
        const fields = new Fields(tree);
        const name = fields.label;
        const sources = [...includes.encrypted];
        const decoded = decode(fields, name, sources.length > 0);
        fields.finish();
        const secrets = [...includes.opened].map((each) => Buffer.from(each.bytes).toString());
        if (secrets.length > 0) secrets.push(...derivedLines({ ...body, blocks: [block] }, context.includes(source)));
        return {
          ...decoded,
          address: `${type}/${name}`,
          file: source.file,
          line: block.line,
          digest: digestOf(source.text().slice(block.start, block.end), context.namespace, ...includes.answers),
          encrypted: sources.length > 0 ? { sources } : undefined,
          secrets: secrets.length > 0 ? new Secret(secrets) : undefined,
        };
      });
    });
}

/** Any other token gets a list of only its own policies and roles, with no sign that it was filtered. */
export async function listAsManager<L extends Live>(
  cluster: Cluster,
  list: () => Promise<Listing<L>>,
): Promise<Listing<L>> {
  const { acls, seesAll } = await cluster.identity();
  if (acls) return seesAll ? list() : { hidden: "a management token" };
  throw new HlxError("acls-disabled", "The folder declares ACL objects, but this cluster has ACLs turned off.", {
    hint: "Set acl { enabled = true } on its agents and run `hlx token bootstrap`, or leave these files out with .hlxignore.",
  });
}

export function refuseOwn(what: string): HlxError {
  return new HlxError(
    "own-token",
    `hlx will not remove or weaken ${what}, because this run's own token depends on it.`,
    {
      hint: "Run it with another management token.",
    },
  );
}
