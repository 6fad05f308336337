// The value of `.` in a pack's templates.
import { HlxError } from "../../core/error.ts";
import { fn, type GoFunction } from "../go/function.ts";
import { ANY, dictOf, type GoKey, GoList, GoMap, GoObject, type GoValue, stringList } from "../go/value.ts";

export const SELF = "_self";

export interface Metadata {
  /** Its folder, from the project's top. It is the same in every checkout, unlike nomad-pack's absolute path. */
  path: string;
  name: string;
  alias: string;
  description: string;
  version: string;
  appUrl: string;
  integration?: { identifier: string; name: string; flags: string[] };
  dependencies: PackDependency[];
}

export interface PackDependency {
  name: string;
  alias: string;
  source: string;
  isEnabled: boolean;
  line: number;
}

/** One pack's variables and metadata. Only functions such as `var` can look inside. */
export class PackData extends GoObject {
  readonly type = "parser.PackData";
  #metas: GoMap | undefined;

  constructor(
    readonly metadata: Metadata,
    readonly variables: GoMap,
  ) {
    super();
  }

  get metas(): GoMap {
    this.#metas ??= metasOf(this.metadata);
    return this.#metas;
  }

  method(): undefined {
    return undefined;
  }

  override toString(): string {
    return `{${this.metadata.name}}`;
  }
}

/** A pack under `_self`, and the context of each dependency under its name. */
export class PackContext extends GoMap {
  override get type(): string {
    return "parser.PackTemplateContext";
  }

  get data(): PackData | undefined {
    const own = this.entries.get(SELF);
    return own instanceof PackData ? own : undefined;
  }

  override method(name: string): GoFunction | undefined {
    return name === "Name" ? fn([], () => this.data?.metadata.name) : undefined;
  }

  override missing(key: GoKey): GoValue {
    if (key !== "my" && key !== "nomad_pack" && key !== this.data?.metadata.name) return null;
    const replacement = key === "nomad_pack" ? 'meta "pack.name" .' : 'var "NAME" .';
    const old = key === "nomad_pack" ? ".nomad_pack.pack.name" : `.${key}.NAME`;
    throw new HlxError("template-unsupported", `.${key} is the old pack syntax, from before nomad-pack 0.1.`, {
      hint: `Write [[ ${replacement} ]] for [[ ${old} ]].`,
    });
  }
}

function metasOf({ path, name, description, version, appUrl, integration, dependencies }: Metadata): GoMap {
  const describe = (each: PackDependency): GoMap => {
    const id = each.alias || each.name;
    return dictOf({
      [id]: dictOf({ id, name: each.name, alias: each.alias, source: each.source, enabled: each.isEnabled }),
    });
  };
  return dictOf({
    app: dictOf({ url: appUrl }),
    pack: dictOf({ name, description, version, path }),
    dependencies: new GoList(dependencies.map(describe), `map[string]${ANY}`),
    ...(integration && { integration: dictOf({ ...integration, flags: stringList(integration.flags) }) }),
  });
}
