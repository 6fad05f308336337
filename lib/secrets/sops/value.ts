import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";

export type ValueType = "str" | "int" | "float" | "bool" | "time" | "bytes" | "comment";

/** What SOPS encrypts: bytes, and the type to read them as. */
export interface Value {
  type: ValueType;
  data: Buffer;
}

// "Seal" and "open" are the usual words for authenticated encryption and its reverse.
const SEALED =
  /^ENC\[AES256_GCM,data:([\w+/=]*),iv:([\w+/=]+),tag:([\w+/=]+),type:(str|int|float|bool|time|bytes|comment)\]$/;

export function typed(type: ValueType, text: string): Value {
  return { type, data: Buffer.from(text) };
}

/** `context` is authenticated with the value, which ties it to its place in the file. */
export function sealValue({ type, data }: Value, key: Uint8Array, context: string): string {
  const iv = randomBytes(32);
  const cipher = createCipheriv("aes-256-gcm", key, iv).setAAD(Buffer.from(context));
  const sealed = Buffer.concat([cipher.update(data), cipher.final()]).toString("base64");
  const tag = cipher.getAuthTag().toString("base64");
  return `ENC[AES256_GCM,data:${sealed},iv:${iv.toString("base64")},tag:${tag},type:${type}]`;
}

/** Nothing, unless `text` was sealed with this key and context. */
export function openValue(text: string, key: Uint8Array, context: string): Value | undefined {
  const [, data = "", iv = "", tag = "", type] = SEALED.exec(text) ?? [];
  if (!type) return undefined;
  try {
    const decipher = createDecipheriv("aes-256-gcm", key, Buffer.from(iv, "base64"), { authTagLength: 16 });
    decipher.setAAD(Buffer.from(context)).setAuthTag(Buffer.from(tag, "base64"));
    return { type: type as ValueType, data: Buffer.concat([decipher.update(data, "base64"), decipher.final()]) };
  } catch {
    return undefined;
  }
}

/** A value's path, as SOPS authenticates it with the value. */
export function contextOf(path: string[]): string {
  return `${path.join(":")}:`;
}

/** SOPS parses each value and hashes its own spelling of the result. */
export function macBytes({ type, data }: Value): Buffer {
  if (type === "bool" && /^(?:true|false)$/i.test(data.toString())) {
    return Buffer.from(/^t/i.test(data.toString()) ? "True" : "False");
  }
  const number = type === "float" ? Number(data.toString()) : Number.NaN;
  return Number.isFinite(number) ? Buffer.from(withoutExponent(number)) : data;
}

/** A number, boolean or time, as YAML and JSON write it. */
export function literalOf({ type, data }: Value): string {
  return type === "bool" ? data.toString().toLowerCase() : data.toString();
}

export function isText({ type }: Value): boolean {
  return type === "str" || type === "bytes";
}

function withoutExponent(number: number): string {
  const sign = number < 0 || Object.is(number, -0) ? "-" : "";
  const [mantissa = "", exponent] = Math.abs(number).toExponential().split("e");
  const digits = mantissa.replace(".", "");
  const whole = Number(exponent) + 1;
  if (whole <= 0) return `${sign}0.${"0".repeat(-whole)}${digits}`;
  if (whole >= digits.length) return sign + digits.padEnd(whole, "0");
  return `${sign}${digits.slice(0, whole)}.${digits.slice(whole)}`;
}
