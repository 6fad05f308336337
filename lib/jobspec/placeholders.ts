import { type Attribute, type Block, type Body, findAttribute, type Span } from "../hcl/ast.ts";
import { positionOf } from "../hcl/position.ts";
import { walkBody, walkExpression } from "../hcl/walk.ts";

export interface Placeholder {
  line: number;
  tool: "Levant" | "Jinja" | "Terraform";
  text: string;
}

/** Enough to show that a file is a template. */
const MAX_PLACEHOLDERS = 100;

/** A cheap test that spares most jobs the search. */
const MAY_HOLD_ANY = /\[\[|\{%|\{\{(?!-? ?(?:[.$]|(?:end|else|if|with|range|env|key)\b))|\$\{(?!var\.|local\.|[A-Z])/;

/** A field or a function call, which tells it from Bash's `[[ -f x ]]` and TOML's `[[table]]`. */
const LEVANT =
  /\[\[-? ?(?:\.[A-Za-z_]|(?:if|range|with|or|and|env|var|template|consulKey\w*|fileContents) +[."($\\])[^\n]{0,120}?\]\]/g;
/** With no space or underscore it is more likely an application's own, as in the LDAP filter `(uid={{username}})`. */
const JINJA =
  /\{\{(?: +(?!end\b|else\b)|(?=\w+_))[a-z_][\w.[\]']{0,80} *(?:\|[^{}\n]{0,80})?\}\}|\{%-? *(?:if|for|set|include) [^\n]{0,120}?%\}/g;
/** Matches strings in actions too, so that `{{ "{{ passed_on }}" }}` is one action. */
const GO_ACTION = /\{\{(?:"(?:[^"\\\n]|\\.){0,500}"|`[^`]{0,5000}`|[^"`{}]){0,500}\}\}/g;
/** consul-template's own functions have no underscore, apart from Sprig's and Spew's. */
const JINJA_IN_TEMPLATE = /^\{\{ *(?!sprig_|spew_)[a-z]+_[\w.]+ *(?:\|[^{}\n]*)?\}\}$/;

const NOMAD_ROOTS = ["var", "local", "attr", "meta", "node", "env", "secret", "device"];
const SHELL = /\b(?:ba|a|z|da)?sh\b/;
const COMMAND_LINE = new Set(["args", "command", "entrypoint"]);

interface Search {
  text: string;
  /** Some template block uses `[[` as its own delimiter. */
  ownsBrackets: boolean;
  /** Names that mean something to Nomad, or that the job defines. */
  defined: Set<string>;
  found: { offset: number; tool: Placeholder["tool"]; text: string }[];
}

/** Finds what another templating tool should have filled in. Nomad would deploy it as literal text. */
export function findPlaceholders(text: string, body: Body): Placeholder[] {
  if (!MAY_HOLD_ANY.test(text)) return [];
  const ownsBrackets = /left_delimiter\s*=\s*"\[\[/.test(text);
  const search: Search = { text, ownsBrackets, defined: new Set(NOMAD_ROOTS), found: [] };
  for (const block of body.blocks) {
    if (block.type === "job") searchBlock(search, block, false);
    // Text in a local or a default may well end up as template data.
    else walkBody(block.body, (node) => node.kind === "literal" && searchTemplateData(search, node, undefined));
  }
  const isSuspect = search.found.some(({ tool }) => tool === "Terraform");
  if (isSuspect) collectDefinitions(search, body);
  return search.found
    .filter(({ tool, text }) => tool !== "Terraform" || !search.defined.has(text.slice(2, -1)))
    .sort((left, right) => left.offset - right.offset)
    .slice(0, MAX_PLACEHOLDERS)
    .map(({ offset, tool, text: found }) => ({ line: positionOf(text, offset).line, tool, text: found }));
}

function searchBlock(search: Search, block: Block, isTemplate: boolean): void {
  searchText(search, { start: block.start, end: block.open });
  for (const attribute of block.body.attributes) {
    if (isTemplate && attribute.name === "data") {
      walkExpression(
        attribute.expression,
        (node) => node.kind === "literal" && searchTemplateData(search, node, block),
      );
    } else if (!attribute.name.endsWith("_delimiter")) {
      searchAttribute(search, block, attribute);
    }
  }
  for (const inner of block.body.blocks) {
    const type = block.type === "dynamic" ? block.labels[0] : inner.type;
    searchBlock(search, inner, type === "template");
  }
}

function searchAttribute(search: Search, block: Block, { name, expression }: Attribute): void {
  const isScript = COMMAND_LINE.has(name) && SHELL.test(search.text.slice(block.open, block.end));
  walkExpression(expression, (node) => {
    if (node.kind === "literal" && typeof node.value === "string") searchText(search, node);
    if (node.kind !== "variable" || isScript || search.defined.has(node.name)) return;
    // Upper-case names are taken for environment variables, which can come from the image or the host.
    const isAlone = /\$\{ *$/.test(search.text.slice(Math.max(node.start - 8, 0), node.start));
    if (isAlone && /^[a-z]/.test(node.name)) {
      search.found.push({ offset: node.start, tool: "Terraform", text: `\${${node.name}}` });
    }
  });
}

function searchText(search: Search, span: Span): void {
  addMatches(search, span, LEVANT, "Levant");
  addMatches(search, span, JINJA, "Jinja");
}

/** `${name}` is never flagged here: scripts and many applications' config files use it themselves. */
function searchTemplateData(search: Search, span: Span, template: Block | undefined): void {
  const hasOwnDelimiters = template
    ? findAttribute(template.body, "left_delimiter") !== undefined
    : search.text.includes("left_delimiter");
  if (!hasOwnDelimiters) addMatches(search, span, GO_ACTION, "Jinja", JINJA_IN_TEMPLATE);
  const mayOwnBrackets = hasOwnDelimiters && (search.ownsBrackets || !template);
  if (!mayOwnBrackets) addMatches(search, span, LEVANT, "Levant");
}

function addMatches(search: Search, span: Span, pattern: RegExp, tool: Placeholder["tool"], only?: RegExp): void {
  for (const { 0: text, index } of search.text.slice(span.start, span.end).matchAll(pattern)) {
    if (!only || only.test(text)) search.found.push({ offset: span.start + index, tool, text });
  }
}

function collectDefinitions(search: Search, body: Body): void {
  const { defined, text } = search;
  // `name=…` as a line of an env template or a script.
  for (const [, name = ""] of text.matchAll(/(?:^|["\s}]|\\n)([a-z]\w*)=/g)) defined.add(name);
  walkBody(body, (node) => {
    if (node.kind === "loop") defined.add(node.valueName).add(node.keyName ?? node.valueName);
  });
  const visit = ({ type, labels, body: inner }: Block): void => {
    if (type === "dynamic") defined.add(labels[0] ?? "");
    for (const { name, expression } of inner.attributes) {
      if (type === "env") defined.add(name);
      if (name === "iterator" && expression.kind === "variable") defined.add(expression.name);
      if (name !== "env" || expression.kind !== "object") continue;
      for (const { key } of expression.entries) if (key.kind === "literal") defined.add(String(key.value));
    }
    inner.blocks.forEach(visit);
  };
  body.blocks.forEach(visit);
}
