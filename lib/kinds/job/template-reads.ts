// Finds the variables that a task's template reads. Nomad runs the template on the client, so hlx follows only as
// much of Go's template language as tells which paths reach the nomadVar functions.

/** A call of one of the `nomadVar` functions. */
export interface VariableCall {
  how: "value" | "exists" | "list";
  /** Its argument, or as much of the argument's start as is known. */
  target: string;
  isWhole: boolean;
}

export interface TemplateSetting {
  leftDelimiter: string;
  rightDelimiter: string;
  /** The environment variables whose values are known before the task runs. */
  env: Readonly<Record<string, string>>;
}

/** What is known of a value's text: all of it, or its start. */
interface Known {
  text: string;
  isWhole: boolean;
  /** It is a list of variables, or comes from one, so the call that made the list covers any read of it. */
  isListed?: boolean;
}

/** The dot and the variables of one `if`, `with`, `range` or `define`. */
type Scope = Map<string, Known>;

const UNKNOWN: Known = { text: "", isWhole: false };
const CALLS = new Map<string, VariableCall["how"]>([
  ["nomadVar", "value"],
  ["nomadVarExists", "exists"],
  ["nomadVarList", "list"],
  ["nomadVarListSafe", "list"],
]);
const STRING = String.raw`"(?:[^"\\\n]|\\.)*"|\x60[^\x60]*\x60|'(?:[^'\\\n]|\\.)*'`;
const TOKEN = new RegExp(String.raw`${STRING}|:=|\)[\w.]*|[=|(,]|[^\s=|(),:"\x60]+`, "g");
/** Far more parentheses than any template nests, and far fewer than would overflow the stack. */
const MAX_DEPTH = 200;
const USUAL_PIECE = pieceOfAction("}}");

export function variableCallsIn(template: string, setting: TemplateSetting): VariableCall[] {
  const reader = new TemplateReader(setting.env);
  const actions = actionsIn(template, setting);
  // What follows the last call cannot change what any call is given.
  const telling = actions.slice(0, actions.findLastIndex((action) => action.includes("nomadVar")) + 1);
  for (const action of telling) reader.readAction(action.match(TOKEN) ?? []);
  return reader.calls;
}

/** The text inside each pair of delimiters, without comments. Like Go, it stops at anything that is never closed. */
function actionsIn(template: string, { leftDelimiter, rightDelimiter }: TemplateSetting): string[] {
  const piece = rightDelimiter === "}}" ? USUAL_PIECE : pieceOfAction(rightDelimiter);
  const actions: string[] = [];
  for (let open = template.indexOf(leftDelimiter); open !== -1; ) {
    const start = open + leftDelimiter.length;
    piece.lastIndex = start;
    let close = piece.exec(template);
    while (close?.groups?.closed) close = piece.exec(template);
    if (!close?.groups?.end) break;
    const action = template.slice(start, close.index).replace(/^-\s|\s-$/g, "");
    if (!action.trimStart().startsWith("/*")) actions.push(action);
    open = template.indexOf(leftDelimiter, piece.lastIndex);
  }
  return actions;
}

/** Matches a whole comment or string, the delimiter that ends an action, or else the start of a comment or string. */
function pieceOfAction(rightDelimiter: string): RegExp {
  return new RegExp(
    String.raw`(?<closed>/\*[^]*?\*/|${STRING})|(?<end>${RegExp.escape(rightDelimiter)})|/\*|["'\x60]`,
    "g",
  );
}

class TemplateReader {
  readonly calls: VariableCall[] = [];
  /** Innermost first. */
  readonly #scopes: Scope[] = [new Map()];

  constructor(private readonly env: TemplateSetting["env"]) {}

  readAction(tokens: string[]): void {
    const [keyword = ""] = tokens;
    if (keyword === "end") {
      if (this.#scopes.length > 1) this.#scopes.shift();
    } else if (keyword === "else") {
      this.#scopes[0]?.delete(".");
      this.#readBranch(tokens.slice(1));
    } else if (["if", "with", "range", "define", "block"].includes(keyword)) {
      this.#scopes.unshift(new Map());
      this.#readBranch(tokens);
    } else this.#readStatement(tokens);
  }

  #readBranch([keyword, ...tokens]: string[]): void {
    const value = this.#readStatement(tokens, keyword === "range");
    if (keyword === "with" || keyword === "range") this.#scopes[0]?.set(".", value);
    if (keyword === "define" || keyword === "block") this.#scopes[0]?.set(".", UNKNOWN);
  }

  /** A pipeline, with the variables that it sets. */
  #readStatement(tokens: string[], isRange = false): Known {
    const at = tokens.findIndex((token) => token === ":=" || token === "=");
    const whole = this.#readPipeline(tokens.slice(at + 1));
    const value = isRange && !whole.isListed ? UNKNOWN : whole;
    for (const name of tokens.slice(0, Math.max(at, 0))) {
      // An assignment may be in a branch that is not taken, so afterwards either value is possible.
      if (tokens[at] === "=") this.#scopeOf(name)?.set(name, eitherOf(this.#valueOf(name), value));
      else this.#scopes[0]?.set(name, value);
    }
    return value;
  }

  /** Takes tokens up to the parenthesis that closes the pipeline, and takes that too. */
  #readPipeline(tokens: string[], depth = 0): Known {
    if (depth > MAX_DEPTH) return UNKNOWN;
    let piped: Known[] = [];
    for (;;) {
      const [name = ""] = tokens;
      const operands: Known[] = [];
      while (tokens[0] !== undefined && !/^[|)]/.test(tokens[0])) operands.push(this.#readOperand(tokens, depth));
      const isCall = /^[a-z]/i.test(name);
      const value = isCall ? this.#call(name, [...operands.slice(1), ...piped]) : (operands[0] ?? UNKNOWN);
      const end = tokens.shift() ?? ")";
      if (end !== "|") return end === ")" ? value : fieldOf(value);
      piped = [value];
    }
  }

  #readOperand(tokens: string[], depth: number): Known {
    const token = tokens.shift() ?? "";
    if (token === "(") return this.#readPipeline(tokens, depth + 1);
    if (/^["`]/.test(token)) return literal(token);
    if (token === ".") return this.#valueOf(".");
    const [subject, field] = token.split(".");
    const value = this.#valueOf(subject || ".");
    return field === undefined ? value : fieldOf(value);
  }

  #call(name: string, args: Known[]): Known {
    const how = CALLS.get(name);
    const [first = how === "list" ? literal('""') : UNKNOWN] = args;
    if (how && !first.isListed) this.calls.push({ how, target: first.text, isWhole: first.isWhole });
    if (how === "list") return { ...UNKNOWN, isListed: true };
    if (name === "print") return joined(args);
    if (name === "printf") return formatted(first, args.slice(1));
    const isKnownEnv = name === "env" && first.isWhole && Object.hasOwn(this.env, first.text);
    return isKnownEnv ? { text: this.env[first.text] as string, isWhole: true } : UNKNOWN;
  }

  #scopeOf(name: string): Scope | undefined {
    return this.#scopes.find((scope) => scope.has(name));
  }

  #valueOf(name: string): Known {
    return this.#scopeOf(name)?.get(name) ?? UNKNOWN;
  }
}

/** No path has a character that needs an escape, so what follows one is left unknown. */
function literal(token: string): Known {
  const [text = "", rest] = token.slice(1, -1).split("\\");
  return { text, isWhole: rest === undefined };
}

function fieldOf(value: Known): Known {
  return value.isListed ? value : UNKNOWN;
}

function joined(parts: Known[]): Known {
  const firstUnknown = parts.findIndex(({ isWhole }) => !isWhole);
  const known = firstUnknown === -1 ? parts : parts.slice(0, firstUnknown + 1);
  const text = known.map((part) => part.text).join("");
  return { text, isWhole: firstUnknown === -1, isListed: text === "" && parts[firstUnknown]?.isListed };
}

function formatted(format: Known, args: Known[]): Known {
  const partOf = (piece: string): Known => {
    if (piece === "%s" || piece === "%v") return args.shift() ?? UNKNOWN;
    return piece.startsWith("%") ? UNKNOWN : { text: piece, isWhole: true };
  };
  const parts = format.text.split(/(%.?)/).map(partOf);
  return joined(format.isWhole ? parts : [...parts, UNKNOWN]);
}

function eitherOf(a: Known, b: Known): Known {
  let length = 0;
  while (length < a.text.length && a.text[length] === b.text[length]) length++;
  const isWhole = a.isWhole && b.isWhole && a.text === b.text;
  return { text: a.text.slice(0, length), isWhole, isListed: a.isListed && b.isListed };
}
