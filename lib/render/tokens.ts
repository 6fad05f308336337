import { scopeOf } from "../core/address.ts";
import { formatDuration } from "../core/duration.ts";
import type { ManagedToken } from "../project/tokens.ts";
import { printable, type Style, table } from "./style.ts";

function describeExpiry({ created, expires }: Pick<ManagedToken, "created" | "expires">, now: number): string {
  if (!expires) return created ? "never" : "-";
  const left = Date.parse(expires) - now;
  return left > 0 ? `in ${formatDuration(left)}` : `${formatDuration(-left)} ago`;
}

export function renderTokens(tokens: ManagedToken[], style: Style): string[] {
  if (tokens.length === 0) return ["This project manages no tokens."];
  const now = Date.now();
  const rows = tokens.flatMap(({ name, state, created, expires, retiring, deliveries }) => {
    const [first = "-", ...rest] = deliveries.map(({ variable, key, current }) => {
      const { namespace, name: path } = scopeOf(variable);
      return `${path}${namespace === "default" ? "" : `@${namespace}`}: ${printable(key)}${current ? "" : style.yellow(" (pending)")}`;
    });
    return [
      [
        printable(name),
        (state === "live" ? style.green : style.yellow)(state) + (retiring > 0 ? `, ${retiring} retiring` : ""),
        created ? formatDuration(now - Date.parse(created)) : "-",
        describeExpiry({ created, expires }, now),
        first,
      ],
      ...rest.map((delivery) => ["", "", "", "", delivery]),
    ];
  });
  return table([["NAME", "STATE", "AGE", "EXPIRES", "DELIVERED TO"].map(style.dim), ...rows]);
}
