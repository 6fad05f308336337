import { Fault } from "../../hcl/fault.ts";
import { fromBytes, spreadBytes, toBytes } from "../go/bytes.ts";
import { type Functions, fn, type GoFunction } from "../go/function.ts";
import { decodeJson, encodeJson } from "../go/json.ts";
import type { GoValue } from "../go/value.ts";

const BASE32 = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";

const mustFromJson = fn(["string"], decodeJson);
const mustToJson = fn(["any"], (value) => encodeJson(value));
const mustToPrettyJson = fn(["any"], (value) => encodeJson(value, { indent: "  " }));

export const ENCODING_FUNCTIONS: Functions = {
  mustFromJson,
  mustToJson,
  mustToPrettyJson,
  fromJson: forgiving(mustFromJson, null),
  toJson: forgiving(mustToJson, ""),
  toPrettyJson: forgiving(mustToPrettyJson, ""),
  toRawJson: fn(["any"], (value) => encodeJson(value, { isRaw: true })),
  b64enc: fn(["string"], (text) => toBytes(text).toString("base64")),
  b64dec: fn(["string"], decodeBase64),
  b32enc: fn(["string"], encodeBase32),
  b32dec: fn(["string"], decodeBase32),
};

/** The form of a function that gives `fallback` where its `must` form fails. */
export function forgiving(strict: GoFunction, fallback: GoValue): GoFunction {
  return {
    ...strict,
    run(args, caller) {
      try {
        return strict.run(args, caller);
      } catch (error) {
        if (error instanceof Fault && error.kind === "invalid") return fallback;
        throw error;
      }
    },
  };
}

/** Sprig returns the decoder's complaint as if it were the result. */
function decodeBase64(encoded: string): string {
  const text = spreadBytes(encoded).replace(/[\r\n]/g, "");
  const stop = text.search(/[^A-Za-z\d+/]|$/);
  const spare = stop % 4;
  const padding = spare < 2 ? "" : "=".repeat(4 - spare);
  const tail = text.slice(stop);
  if (spare !== 1 && tail === padding) return fromBytes(Buffer.from(text, "base64"));
  let at = stop;
  if (tail === "") at = stop - spare;
  else if (tail.startsWith(padding)) at = stop + padding.length;
  else if (tail === "=") at = text.length;
  return `illegal base64 data at input byte ${at}`;
}

function encodeBase32(text: string): string {
  const bits = Array.from(toBytes(text), (byte) => byte.toString(2).padStart(8, "0")).join("");
  const letters = bits.replace(/.{1,5}/g, (group) => BASE32.charAt(Number.parseInt(group.padEnd(5, "0"), 2)));
  return letters.padEnd(Math.ceil(letters.length / 8) * 8, "=");
}

function decodeBase32(encoded: string): string {
  const text = spreadBytes(encoded).replace(/[\r\n]/g, "");
  const stop = text.search(/[^A-Z2-7]|$/);
  const spare = stop % 8;
  const isValid = ![1, 3, 6].includes(spare) && text.slice(stop) === "=".repeat((8 - spare) % 8);
  if (!isValid) return `illegal base32 data at input byte ${stop === text.length ? stop - spare : stop}`;
  const bits = text.slice(0, stop).replace(/./g, (letter) => BASE32.indexOf(letter).toString(2).padStart(5, "0"));
  return fromBytes(Uint8Array.from(bits.match(/.{8}/g) ?? [], (byte) => Number.parseInt(byte, 2)));
}
