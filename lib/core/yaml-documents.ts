import type * as Yaml from "yaml";

/** The parser keeps at most two entries on its stack for each level, and hlx takes no data deeper than 200. */
const MAX_STACK = 1000;

type Options = Yaml.ParseOptions & Yaml.DocumentOptions & Yaml.SchemaOptions;

/** Loaded on first use: most runs need no more than `parseSimpleYaml`. */
function library(): typeof Yaml {
  return require("yaml") as typeof Yaml;
}

/**
 * Like the library's `parseAllDocuments`, but in linear time: that compares each key of a map with every other, searches the document for each alias, and
 * reads all of a file before it finds it too deep. Errors have a `pos`, and no `linePos`.
 */
export function parseYamlDocuments(text: string, options: Options): Yaml.Document.Parsed[] {
  const { Composer, Lexer, Parser, YAMLParseError } = library();
  const parser = new Parser();
  const tokens: Yaml.CST.Token[] = [];
  const compose = (forceDocument: boolean): Yaml.Document.Parsed[] => [
    ...new Composer({ ...options, logLevel: "silent", uniqueKeys: false }).compose(tokens, forceDocument, text.length),
  ];
  for (const lexeme of new Lexer().lex(text)) {
    tokens.push(...parser.next(lexeme));
    if (parser.stack.length <= MAX_STACK) continue;
    const documents = compose(true);
    const error = new YAMLParseError([parser.offset, parser.offset], "RESOURCE_EXHAUSTION", "It nests too deep");
    documents[0]?.errors.unshift(error);
    return documents;
  }
  tokens.push(...parser.end());
  const documents = compose(false);
  if (options.uniqueKeys !== false) documents.forEach(reportDuplicateKey);
  if (text.includes("*")) documents.forEach(bindAliases);
  return documents;
}

/** Tells each alias its anchor, for which it would otherwise search the whole document. */
function bindAliases(document: Yaml.Document.Parsed): void {
  const { isAlias, visit } = library();
  const anchored = new Map<string, Yaml.Scalar | Yaml.YAMLMap | Yaml.YAMLSeq>();
  visit(document, {
    Node(_key, node) {
      if (isAlias(node)) {
        const target = anchored.get(node.source);
        const search = node.resolve.bind(node);
        // With a context, the library also counts the uses, which is what stops an alias bomb.
        node.resolve = (within, context) =>
          context ? search(within, { ...context, aliasResolveCache: target ? [target] : [] }) : target;
      } else if (node.anchor) anchored.set(node.anchor, node);
    },
  });
}

/** Adds an error for the first key that its map has already. */
function reportDuplicateKey({ contents, errors }: Yaml.Document.Parsed): void {
  const { isMap, isScalar, isSeq, YAMLParseError } = library();
  const firstIn = (node: unknown): number | undefined => {
    if (isSeq(node)) return node.items.map(firstIn).find((offset) => offset !== undefined);
    if (!isMap(node)) return undefined;
    const seen = new Set<unknown>();
    for (const { key, value } of node.items) {
      if (isScalar(key) && seen.has(key.value)) return key.range?.[0] ?? 0;
      if (isScalar(key)) seen.add(key.value);
      const inside = firstIn(key) ?? firstIn(value);
      if (inside !== undefined) return inside;
    }
    return undefined;
  };
  const offset = firstIn(contents);
  if (offset === undefined) return;
  const later = errors.findIndex(({ pos }) => pos[0] > offset);
  const error = new YAMLParseError([offset, offset + 1], "DUPLICATE_KEY", "Map keys must be unique");
  errors.splice(later < 0 ? errors.length : later, 0, error);
}
