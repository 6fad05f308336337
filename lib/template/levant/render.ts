import { execute } from "../go/execute.ts";
import { type ParsedFile, parseTemplate } from "../go/parse.ts";
import { GoMap, type GoValue } from "../go/value.ts";
import { fromHcl, setVariable } from "../go/variables.ts";
import { STAND_IN, type TemplateHost } from "../host.ts";
import { namesFor, type TemplateInput, type TemplateInputs } from "../inputs.ts";
import { type Rendered, SECRET, type Taint, type TemplateFile } from "../rendered.ts";
import { LEVANT_FUNCTIONS } from "./functions.ts";
import { readNative } from "./var-files.ts";

/** While a file is encrypted, any name that is absent may be in it. */
class UnopenedVariables extends GoMap {
  override taintOf(key: string): Taint {
    return this.entries.has(key) ? super.taintOf(key) : SECRET;
  }

  override missing(): GoValue {
    return STAND_IN;
  }
}

export class LevantTemplate {
  readonly #parsed: ParsedFile;

  constructor(private readonly origin: TemplateFile) {
    this.#parsed = parseTemplate(origin, LEVANT_FUNCTIONS);
  }

  render(inputs: TemplateInputs, host: TemplateHost): Rendered {
    const variables = host.hasCiphertext ? new UnopenedVariables() : new GoMap();
    for (const name of namesFor(this.origin, inputs)) {
      const input = inputs.get(name);
      // As with Levant's -var, text given for `a.b` sets the member b of a.
      const path = input.given && "text" in input.given ? name.split(".") : [name];
      const holder = path.slice(0, -1).reduce(memberMap, variables);
      setVariable(holder, path.at(-1) ?? name, goValueOf(name, input), { name, input, inputs });
    }
    const { main, defined } = this.#parsed;
    return execute(main, defined, variables, { functions: LEVANT_FUNCTIONS }, host);
  }
}

function goValueOf(name: string, { given, varFile }: TemplateInput): GoValue {
  if (!given) return STAND_IN;
  if ("text" in given) return given.text;
  const native = varFile && readNative(varFile, name);
  return native === undefined ? fromHcl(given.value) : native;
}

function memberMap(map: GoMap, key: string): GoMap {
  const present = map.entries.get(key);
  const member = present instanceof GoMap ? present : new GoMap();
  map.entries.set(key, member);
  return member;
}
