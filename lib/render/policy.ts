import type { Grant } from "../project/needed-rights.ts";

/** Grants as the text of an ACL policy. */
export function policyText(grants: Grant[]): string {
  const quoted = (text: string): string => JSON.stringify(text);
  const list = (some: Grant[]): string =>
    `capabilities = [${some
      .map(({ capability }) => quoted(capability))
      .sort()
      .join(", ")}]`;
  // A block without a label, such as `operator`, takes a level instead of capabilities.
  const level = (some: Grant[]): string =>
    `policy = ${quoted(some.some(({ capability }) => capability === "write") ? "write" : "read")}`;
  const blocks = [...Map.groupBy(grants, ({ type, label }) => (label ? `${type} ${quoted(label)}` : type))].sort();
  const text = blocks.map(([head, all]) => {
    const own = all.filter(({ path }) => path === undefined);
    const paths = [
      ...Map.groupBy(
        all.filter(({ path }) => path !== undefined),
        ({ path }) => path ?? "",
      ),
    ].sort();
    const variables = paths.flatMap(([path, some]) => [`  path ${quoted(path)} {`, `    ${list(some)}`, "  }"]);
    const body = [
      ...(own.length === 0 ? [] : [own[0]?.label ? list(own) : level(own)]),
      ...(paths.length > 0 ? ["variables {", ...variables, "}"] : []),
    ];
    return [`${head} {`, ...body.map((line) => `  ${line}`), "}"].join("\n");
  });
  return `${text.join("\n\n")}\n`;
}
