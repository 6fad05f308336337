import type { Template } from "../go/ast.ts";
import { type Dialect, execute } from "../go/execute.ts";
import { fn } from "../go/function.ts";
import { isBlank } from "../go/parse.ts";
import { type GoKey, GoMap, type GoValue } from "../go/value.ts";
import { fromHcl, setVariable } from "../go/variables.ts";
import { STAND_IN, type TemplateHost } from "../host.ts";
import type { TemplateInputs } from "../inputs.ts";
import type { Rendered, TemplateFile } from "../rendered.ts";
import { PackContext, PackData, SELF } from "./context.ts";
import { PACK_FUNCTIONS } from "./functions.ts";
import { isHelper, type Pack } from "./load.ts";
import { validate, valueOfVariable } from "./variables.ts";

/** One `.nomad.tpl` file of a pack or of a dependency. */
export interface PackJob {
  /** Unique within the pack, even if one dependency is used twice. */
  name: string;
  origin: TemplateFile;
  render(inputs: TemplateInputs, host: TemplateHost): Rendered;
}

/** A pack, with the names that lead to it from the pack at the top. */
interface Member {
  pack: Pack;
  path: string[];
}

function membersOf(pack: Pack, path: string[] = []): Member[] {
  return [...pack.dependencies.flatMap((each) => membersOf(each, [...path, each.id])), { pack, path }];
}

export function jobsOf(top: Pack): PackJob[] {
  const members = membersOf(top);
  const nameOf = (path: string[], file: string): string => [top.id, ...path, file].join("/");
  const templatesOf = ({ pack, path }: Member): [string, Template][] =>
    [...pack.templates].flatMap(([file, { main, defined }]) => [[nameOf(path, file), main], ...defined]);
  const dialect: Dialect = {
    functions: { ...PACK_FUNCTIONS, packPath: fn([], () => top.metadata.path) },
    dropsNoValue: true,
  };

  return members.flatMap((member) => {
    const { pack, path } = member;
    // All the packs share their named templates. Where two define a name, nomad-pack picks one at random.
    const candidates = [...members, member].flatMap(templatesOf);
    const named = new Map([...candidates, ...candidates.filter(([, template]) => !isBlank(template))]);
    return [...pack.templates]
      .filter(([file]) => !isHelper(file))
      .map(([file, { main, defined }]) => {
        const visible = new Map([...named, ...[...defined].filter(([, template]) => !isBlank(template))]);
        return {
          name: nameOf(path, file),
          origin: main.origin,
          render: (inputs, host) => execute(main, visible, contextOf(member, inputs, host), dialect, host),
        };
      });
  });
}

function contextOf({ pack, path }: Member, inputs: TemplateInputs, host: TemplateHost): PackContext {
  const variables = new GoMap();
  for (const variable of pack.variables) {
    const name = [...path, variable.name].join(".");
    const input = inputs.get(name);
    const value = valueOfVariable(variable, input);
    if (value !== undefined && value !== null && !input.isEncrypted) validate(variable, value, host.budget);
    if (value === undefined && !input.isEncrypted) inputs.noteUnset(name);
    const known = value === undefined && input.isEncrypted ? STAND_IN : fromHcl(value ?? null, true);
    setVariable(variables, variable.name, known, { name, input, inputs });
  }
  const entries = new Map<GoKey, GoValue>([[SELF, new PackData(pack.metadata, variables)]]);
  for (const each of pack.dependencies)
    entries.set(each.id, contextOf({ pack: each, path: [...path, each.id] }, inputs, host));
  return new PackContext(entries);
}
